"""Stored threads: listing, reading, naming, moving and removing them."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

import msgspec
from pydantic import ValidationError

from agui_hitl.agent import Agent
from agui_hitl.agui import repair, snapshot
from agui_hitl.agui.messages import check_id, read_messages
from agui_hitl.approvals import access, view, waiting
from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import jsontext
from agui_hitl.core.errors import Conflict, InvalidInput, NotFound
from agui_hitl.core.events import Logged
from agui_hitl.core.limits import Room
from agui_hitl.core.thread import Thread, ThreadStatus
from agui_hitl.core.values import NAME, Caller, ThreadAddress, explain, new_id, well_formed
from agui_hitl.operations.intake import Busy, check_is_chat
from agui_hitl.operations.schemas import (
    DEFAULT_LIMIT,
    Page,
    ThreadEvent,
    ThreadExport,
    ThreadRecord,
    check_choice,
    check_limit,
)
from agui_hitl.runner import toolbox
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.summaries import ThreadSummary, summary

_NAME_CHARS = 200


class Threads:
    """A service's threads, as `service.threads`.

    Each method takes `caller`, and then reaches only that person's threads. Any other raises
    NotFound. Without `caller`, the code is trusted with every thread. It lists those of all
    tenants, but an id then names a thread that has no tenant. `Caller("local", tenant=...)` is
    trusted within one tenant.
    """

    def __init__(self, ready: Callable[[], Awaitable[Worker]]) -> None:
        self._ready = ready

    async def list(
        self,
        *,
        agent: str | None = None,
        status: ThreadStatus | None = None,
        include_archived: bool = False,
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ThreadSummary]:
        """Return a page of threads, newest first.

        Args:
            agent: Only those in which this agent answered last.
            status: Only those with this status.
            include_archived: The archived ones as well.
            cursor: The `next` of the page before.
            limit: The most threads to return, up to 500.
        """
        if status is not None:
            check_choice("status", status, ThreadStatus)
        if agent is not None and not NAME.fullmatch(agent):
            raise InvalidInput("agent: a name has 1 to 64 letters, digits, _ and -.")
        check_limit(limit)
        storage = (await self._ready()).storage
        items, following = await storage.summaries.page(
            caller,
            agent=agent,
            status=status,
            include_archived=include_archived,
            cursor=cursor,
            limit=limit,
        )
        return Page(items=items, next=following)

    async def get(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadRecord:
        """Return a thread with its messages, state, runs and pending approvals."""
        return await self._record(await self._load(thread_id, caller), caller)

    async def update(
        self,
        thread_id: str,
        *,
        name: str | None = None,
        archived: bool | None = None,
        caller: Caller = LOCAL,
    ) -> ThreadSummary:
        """Rename a thread, archive it or bring it back, even while it runs. None changes nothing.

        Args:
            name: Up to 200 characters. An empty name brings back the one from the first message.
            archived: Whether `list` is to leave it out. Its runs and approvals go on either way.
        """
        given = _read_name(name)
        if not isinstance(archived, bool | None):
            raise InvalidInput("archived: pass true or false.")

        async def change(thread: Thread, now: float) -> bool:
            head = _owned(thread, caller).head
            thread.set_labels(
                head.name if name is None else given,
                head.archived if archived is None else archived,
            )
            return False

        entered = await (await self._ready()).enter(ThreadAddress(caller.tenant, thread_id), change)
        return ThreadSummary.model_validate(summary(entered.thread))

    async def delete(self, thread_id: str, *, caller: Caller = LOCAL) -> None:
        """Remove a thread with its log. The audit trail stays, and so do others' decisions.

        Raises Conflict while the thread runs, or while an approved call's outcome is unknown.
        """
        storage = (await self._ready()).storage
        while True:
            thread, now = await self._load(thread_id, caller), time.time()
            if thread.awaits_operator():
                message = "An approved call's outcome is unknown. An operator must record it first."
                raise Conflict(message, code="outcome_unknown")
            _empty(thread, "The thread was deleted.", caller, now)
            if await storage.delete(thread, now):
                return

    async def clear(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadRecord:
        """Empty a thread of its messages, state, pending approvals and grants, and keep its id."""

        async def change(thread: Thread, now: float) -> bool:
            _empty(_owned(thread, caller), "The thread was cleared.", caller, now)
            thread.set_state({})
            return False

        entered = await (await self._ready()).enter(ThreadAddress(caller.tenant, thread_id), change)
        return await self._record(entered.thread, caller)

    async def export(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadExport:
        """Return a thread's name, messages and state, in the shape that `import_` takes."""
        thread = await self._load(thread_id, caller)
        return ThreadExport(
            thread_id=thread.id,
            agent=thread.head.agent,
            name=thread.head.name,
            archived=thread.head.archived,
            messages=snapshot.of(thread),
            state=thread.state.value,
        )

    async def import_(
        self,
        data: ThreadExport | Mapping[str, Any],
        *,
        thread_id: str | None = None,
        caller: Caller = LOCAL,
    ) -> ThreadRecord:
        """Repair a history and store it as a new thread. Nothing in it runs.

        Args:
            data: What `export` gave, or a mapping of that shape. Only `messages` is required.
            thread_id: The new thread's id, if not the one in `data`. A taken id raises Conflict.
        """
        worker = await self._ready()
        export = _read_export(data)
        thread_id = export.thread_id if thread_id is None else thread_id
        thread_id = new_id() if thread_id is None else thread_id
        check_id("threadId", thread_id, worker.limits)
        check_is_chat(thread_id)
        name = _read_name(export.name)
        entries = repair.transcript(read_messages(export.messages, worker.limits))

        async def change(thread: Thread, now: float) -> bool:
            if not thread.is_new:
                raise Conflict(
                    "A thread with this id exists. Choose another.", code="thread_exists"
                )
            if export.agent is not None and export.agent in worker.agents:
                thread.head.agent = export.agent
            thread.set_labels(name, export.archived)
            for entry in entries:
                thread.append(entry)
            thread.set_state(export.state or {})
            thread.touch(thread.state)  # An empty thread is stored too.
            # With the reserve, so that a full thread can be restored from its own export.
            Room(thread, worker.limits).check(with_reserve=True)
            return False

        entered = await worker.enter(ThreadAddress(caller.tenant, thread_id), change, sender=caller)
        return await self._record(entered.thread, caller)

    async def fork(
        self,
        thread_id: str,
        *,
        at: str | None = None,
        new_thread_id: str | None = None,
        caller: Caller = LOCAL,
    ) -> ThreadRecord:
        """Copy a thread's name, messages and state to a new thread. Nothing in it runs.

        Args:
            at: The id of the last message to copy. A turn is kept whole, with its results.
            new_thread_id: The id of the copy. By default it is random.
        """
        export = await self.export(thread_id, caller=caller)
        export.thread_id, export.archived, messages = new_thread_id, False, export.messages
        if at is not None:
            end = next((i + 1 for i, message in enumerate(messages) if message["id"] == at), None)
            if end is None:
                raise InvalidInput("at: the thread has no message with this id.")
            if messages[end - 1]["role"] == "reasoning":
                end += 1
            while end < len(messages) and messages[end]["role"] in ("tool", "activity"):
                end += 1
            del messages[end:]
        return await self.import_(export, caller=caller)

    async def events(
        self,
        thread_id: str,
        *,
        run_id: str | None = None,
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ThreadEvent]:
        """Return a page of a thread's event log, oldest first.

        Args:
            run_id: Only the events of this run.
            cursor: The `seq` of the event to start after.
            limit: The most events to return, up to 500.
        """
        check_limit(limit)
        thread = await self._load(thread_id, caller)
        after, end = _sequence_number(cursor), thread.head.events
        if run_id is not None:
            starts = [run.first_event for run in thread.runs]
            mine = [run.first_event for run in thread.runs if run.id == run_id]
            if not mine:
                raise NotFound("The thread has no such run.")
            after, end = max(after, mine[0]), min([s for s in starts if s > mine[-1]] or [end])
        count = min(limit, end - after)
        storage = (await self._ready()).storage
        found = await storage.events(thread, after, count) if count > 0 else []
        return Page(
            items=[_event(logged) for logged in found if run_id in (None, logged.run_id)],
            next=str(after + count) if after + count < end else None,
        )

    async def follow(
        self,
        thread_id: str,
        *,
        run_id: str | None = None,
        cursor: str | None = None,
        caller: Caller = LOCAL,
    ) -> AsyncGenerator[ThreadEvent, None]:
        """Yield a thread's event log, and then each new event, from any worker.

        Args:
            run_id: Only the events of this run.
            cursor: The `seq` of the event to start after.
        """
        thread, storage = await self._load(thread_id, caller), (await self._ready()).storage
        async with aclosing(storage.follow(thread, _sequence_number(cursor))) as batches:
            async for batch in batches:
                for logged in batch:
                    if run_id in (None, logged.run_id):
                        yield _event(logged)

    async def _record(self, thread: Thread, caller: Caller) -> ThreadRecord:
        details = {
            "messages": snapshot.of(thread),
            "state": thread.state.value,
            "runs": [{"run_id": run.id, **msgspec.structs.asdict(run)} for run in thread.runs],
            "approvals": open_approvals(thread, caller, (await self._ready()).config.every_agent),
        }
        return ThreadRecord.model_validate(summary(thread) | details)

    async def _load(self, thread_id: str, caller: Caller) -> Thread:
        address = ThreadAddress(caller.tenant, thread_id)
        return _owned(await (await self._ready()).storage.load(address), caller)


def open_approvals(
    thread: Thread, caller: Caller, agents: Mapping[str, Agent]
) -> list[ApprovalRecord]:
    records = (toolbox.pending_record(thread, call, agents) for call in thread.pending_approvals)
    return [view.seen_by(Viewer(caller), record) for record in records]


def _owned(thread: Thread | None, caller: Caller) -> Thread:
    if thread is None or thread.head.keyed or not access.owns(caller, thread.head.owner):
        raise NotFound("There is no such thread.")
    return thread


def _empty(thread: Thread, reason: str, caller: Caller, now: float) -> None:
    if thread.is_running:
        raise Busy(thread)
    waiting.cut(thread, 0, reason, caller.id, now)


def _read_name(name: str | None) -> str | None:
    """Put a name on one line. One without any words is no name."""
    if not isinstance(name, str | None):
        raise InvalidInput("name: pass a string.")
    line = " ".join(well_formed(name or "").split())
    if len(line) > _NAME_CHARS:
        raise InvalidInput(f"name: it has {len(line)} characters, and the limit is {_NAME_CHARS}.")
    return line or None


def _read_export(data: ThreadExport | Mapping[str, Any]) -> ThreadExport:
    """Check an export, and copy it into plain JSON."""
    try:
        return ThreadExport.model_validate(jsontext.plain(data, "The thread"))
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def _event(logged: Logged) -> ThreadEvent:
    return ThreadEvent.model_validate(msgspec.to_builtins(logged))


def _sequence_number(cursor: str | None) -> int:
    if cursor is None:
        return 0
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 16):
        raise InvalidInput("cursor: pass the `seq` of an event.")
    return int(cursor)
