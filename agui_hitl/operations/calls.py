"""Keyed calls: a program's call of one tool, without a chat or a model.

Each is the one turn of a thread whose id follows from the caller and the key. So the store's
compare-and-set picks one of any number of submissions, and the gate and the loop do the rest.
"""

import hashlib
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agui_hitl.approvals import waiting
from agui_hitl.approvals.access import LOCAL, LOCAL_PROGRAM
from agui_hitl.approvals.request import Decision
from agui_hitl.approvals.rules import REASON_CHARS
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.errors import Conflict, InvalidInput, NotFound, Unavailable
from agui_hitl.core.parts import Keyed
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, Duration, ThreadAddress, well_formed
from agui_hitl.operations.agents import agent_named
from agui_hitl.operations.schemas import CallStatus, KeyedCall
from agui_hitl.operations.submissions import checked_args, checked_key, checked_wait
from agui_hitl.runner import keyed
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import REQUEST_PATIENCE
from agui_hitl.storage.watcher import RECHECK_SECONDS


class Calls:
    """A service's keyed calls, as `service.calls`. `Service.call` makes one.

    A key belongs to the caller who used it, so each method takes the same `caller` as that call.
    """

    def __init__(self, ready: Callable[[], Awaitable[Worker]]) -> None:
        self._ready = ready

    async def get(self, key: str, *, wait: Duration = 0, caller: Caller = LOCAL) -> KeyedCall:
        """Return the call that a key names, or raise NotFound.

        Args:
            wait: How long to wait for the call to end, in seconds or as a `timedelta`.
        """
        worker, patience = await self._ready(), checked_wait(wait)
        thread = await worker.storage.load(_address_of(key, program(caller)), REQUEST_PATIENCE)
        return describe(await settled(worker, _stored(thread), patience), key)

    async def withdraw(self, key: str, *, caller: Caller = LOCAL) -> KeyedCall:
        """Take back a call whose tool has not started. Its key goes on naming the cancelled call.

        Raises Conflict if the tool has started, or the call has ended otherwise.
        """
        owner = program(caller)

        async def change(thread: Thread, now: float) -> bool:
            call = keyed.latest_call(_stored(thread))
            if call.status == "waiting":
                waiting.close(thread, call, Decision("cancelled", now, owner.id))
            elif call.status == "ready":
                thread.end_call(call, "cancelled", "Not run: its caller took it back.", owner.id)
            elif call.status != "cancelled":
                message = f"The call is already {call.status}, and cannot be taken back."
                raise Conflict(message, code="already_decided")
            return False

        try:
            entered = await (await self._ready()).enter(_address_of(key, owner), change)
        except NotFound:
            raise _missing() from None
        return describe(entered.thread, key)


async def submit(
    worker: Worker,
    tool: str,
    args: Mapping[str, Any],
    *,
    key: str,
    wait: Duration,
    note: str | None,
    agent: str | None,
    caller: Caller,
) -> KeyedCall:
    """Make the call that a key names, unless it has been made. `Service.call` has the arguments."""
    owner, patience, note = program(caller), checked_wait(wait), _checked_note(note)
    address, name = _address_of(key, owner), agent_named(worker.agents, agent).name
    arguments = written(tool, args, worker)
    digest = submission_digest(agent, tool, arguments)

    async def change(thread: Thread, now: float) -> bool:
        if not thread.is_new:
            await _check_same(worker, thread, digest, name, tool, arguments)
            return False
        mark(thread, name, digest, worker)
        async with Scope(thread, worker.config) as scope:
            submitted = await keyed.validate(scope, tool, arguments)
            call, judged = await keyed.judge(scope, submitted, note)
        keyed.add(thread, call, judged, worker.limits, now)
        return call.status == "ready"

    entered = await worker.enter(address, change, sender=owner)
    return describe(await settled(worker, entered.thread, patience), key)


async def settled(
    worker: Worker, thread: Thread, patience: float, call_id: str | None = None
) -> Thread:
    """Wait up to `patience` seconds for a thread's call to end, and return the stored thread.

    If the store fails or the worker shuts down first, the call is returned as it was last seen.
    """
    storage, deadline = worker.storage, time.monotonic() + patience
    call_id = call_id or keyed.latest_call(thread).id
    if thread.is_running:
        # The loop has this very object, and changes it before each commit.
        thread = _stored(await storage.load(thread.address, REQUEST_PATIENCE))
    with suppress(Unavailable):
        while _is_open(thread, call_id) and (left := deadline - time.monotonic()) > 0:
            await storage.changed(thread, min(left, RECHECK_SECONDS))
            thread = _stored(await storage.load(thread.address, min(left, REQUEST_PATIENCE)))
    return thread


def describe(thread: Thread, key: str) -> KeyedCall:
    call = keyed.latest_call(thread)
    request, decision, original = call.approval, call.decision, call.proposed_arguments
    return KeyedCall(
        key=key,
        tool=call.name,
        status=keyed_status(call),
        open=call.is_open,
        args=call.args,
        original_args=jsontext.loads_object(original) if original else None,
        result=None if call.is_open else text_of(call.result),
        content=None if isinstance(call.result, str) else call.result,
        structured=call.structured,
        told=call.told,
        approval_id=request.id if request else None,
        decided_by=decision.by if decision else None,
        reason=decision.reason if decision else None,
    )


def program(caller: Caller) -> Caller:
    """The caller as the owner of a keyed call. Trusted code must remain able to approve that."""
    if not isinstance(caller, Caller):
        raise TypeError(f"caller takes a Caller, not {type(caller).__name__}.")
    return replace(caller, id=LOCAL_PROGRAM) if caller.id == LOCAL.id else caller


def address_for(owner: Caller, *name: str) -> ThreadAddress:
    digest = hashlib.sha256(jsontext.dumps([owner.id, *name]).encode()).hexdigest()
    return ThreadAddress(owner.tenant, f"keyed-call-{digest[:48]}")


def mark(thread: Thread, agent: str, digest: str, worker: Worker) -> None:
    """Make a new thread that of a keyed call."""
    thread.head.agent, thread.head.keyed = agent, Keyed(digest, worker.config.operator_role)


def mark_of(thread: Thread) -> Keyed:
    if thread.head.keyed is None:
        raise Conflict("A chat on a worker of an earlier release has taken this call's thread.")
    return thread.head.keyed


def written(tool: str, args: Mapping[str, Any], worker: Worker) -> str:
    """Check a tool's name, and write its arguments as JSON."""
    if not isinstance(tool, str) or tool != well_formed(tool):
        raise InvalidInput("tool: give the tool's name as text.")
    return jsontext.dumps(checked_args(args, "args", worker.limits.depth))


def submission_digest(agent: str | None, tool: str, arguments: str) -> str:
    args = jsontext.in_key_order(jsontext.loads_object(arguments, exact=True))
    return hashlib.sha256(jsontext.dumps([agent, tool, args]).encode()).hexdigest()


async def _check_same(
    worker: Worker, thread: Thread, digest: str, agent: str, tool: str, arguments: str
) -> None:
    """Raise Conflict unless a submission is the stored one, as it was written or as it is read."""
    if mark_of(thread).digest == digest:
        return
    call = keyed.latest_call(thread)
    if (call.name, thread.head.agent) == (tool, agent):
        with suppress(InvalidInput):
            async with Scope(thread, worker.config) as scope:
                submitted = await keyed.validate(scope, tool, arguments)
            proposed = call.proposed_arguments or call.arguments
            if submission_digest(agent, tool, submitted.arguments.json) == submission_digest(
                agent, tool, proposed
            ):
                return
    message = f"This key names a call of {call.name} that differs from this one. Use a new key."
    raise Conflict(message, code="key_reused")


def _address_of(key: str, owner: Caller) -> ThreadAddress:
    return address_for(owner, checked_key(key))


def _checked_note(note: str | None) -> str | None:
    if note is not None and not (isinstance(note, str) and len(note) <= REASON_CHARS):
        raise InvalidInput(f"note: a note is text of up to {REASON_CHARS} characters.")
    return well_formed(note) if note else None


def keyed_status(call: Call) -> CallStatus:
    if call.status == "waiting":
        return "pending"
    return "running" if call.status == "ready" or call.status == "delegated" else call.status


def _is_open(thread: Thread, call_id: str) -> bool:
    return any(call.id == call_id for call in thread.open_calls)


def _stored(thread: Thread | None) -> Thread:
    if thread is None or thread.head.keyed is None:
        raise _missing()
    return thread


def _missing() -> NotFound:
    return NotFound("This caller has no call with this key.")
