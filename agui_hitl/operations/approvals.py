"""Reading and deciding approvals from outside the chat."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Literal, get_args

from agui_hitl.agui import snapshot
from agui_hitl.approvals import access, grants, reassigning, view, waiting
from agui_hitl.approvals.access import LOCAL, Approvers, Viewer
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.request import Decision
from agui_hitl.approvals.rules import REASON_CHARS, names
from agui_hitl.approvals.schemas import ApprovalEvent, ApprovalFilter, ApprovalRecord
from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import OPEN, Call
from agui_hitl.core.entries import Entry, Turn, is_user
from agui_hitl.core.errors import (
    ArgumentsChanged,
    Conflict,
    Error,
    Forbidden,
    InvalidInput,
    NotFound,
    ToolUnavailable,
)
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Room, fit_result
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, Duration, ThreadAddress, seconds, shorten, well_formed
from agui_hitl.operations.schemas import DEFAULT_LIMIT, Page, check_limit
from agui_hitl.runner import answers, toolbox
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.indexes import IndexedApproval

_CONVERSATION_ENTRIES = 20


class Approvals:
    """A service's approvals, as `service.approvals`.

    Each method takes `caller`, and then does only what that person may. An approval that they may
    not see raises NotFound. Without `caller`, the code is trusted with every approval of
    every tenant.
    """

    def __init__(self, ready: Callable[[], Awaitable[Worker]], operator_role: str) -> None:
        self._ready = ready
        self._operator_role = operator_role

    async def list(
        self,
        *,
        status: ApprovalFilter | None = None,
        thread_id: str | None = None,
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ApprovalRecord]:
        """Return a page of approvals, newest first.

        Args:
            status: Only those with this status. `decided` means all but `pending`, and `unknown`
                finds the calls whose outcome an operator has to record.
            thread_id: Only those of this thread.
            cursor: The `next` of the page before.
            limit: The most approvals to return, up to 500.
        """
        if status is not None and status not in get_args(ApprovalFilter):
            raise InvalidInput(f"status: choose one of {', '.join(get_args(ApprovalFilter))}.")
        check_limit(limit)
        worker, viewer = await self._ready(), self._viewer(caller)
        indexes = worker.storage.indexes
        found, following = await indexes.approvals(viewer, status, thread_id, cursor, limit)
        items = [toolbox.with_problem(each.record, worker.agents, each.agent) for each in found]
        return Page(items=items, next=following)

    async def get(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        """Return the approval with this id, with its decision and outcome if it has them."""
        worker, found = await self._ready(), await self._find(approval_id, caller)
        return toolbox.with_problem(found.record, worker.agents, found.agent)

    async def wait(
        self, approval_id: str, *, timeout: Duration | None = None, caller: Caller = LOCAL
    ) -> ApprovalRecord:
        """Wait until an approval's call has ended, on any worker, and return the approval.

        Its `outcome` then says how: the tool ran, or the call was rejected, expired or cancelled.
        If the thread is deleted first, this raises NotFound.

        Args:
            timeout: How long to wait, in seconds or as a `timedelta`, before raising TimeoutError.
                Giving up changes nothing. None waits for as long as it takes.
        """
        start, record = await self.position(), await self.get(approval_id, caller=caller)
        if _has_ended(record):
            return record
        events = self._watch(_thread_of(record), start, caller)
        async with asyncio.timeout(None if timeout is None else seconds(timeout)), aclosing(events):
            async for event in events:
                if event.approval.id == approval_id and _has_ended(event.approval):
                    break
        return await self.get(approval_id, caller=caller)

    async def conversation(self, approval_id: str, *, caller: Caller = LOCAL) -> Sequence[Json]:
        """Return the last 20 AG-UI messages up to an approval's call.

        They hold only what the user and the agent said, without tool results or reasoning.
        """
        record = await self.get(approval_id, caller=caller)
        thread = await (await self._ready()).storage.load(_thread_of(record))
        if thread is None or (call := thread.find_approval(approval_id)) is None:
            raise _missing()
        spoken: list[Entry] = []
        for entry in thread.transcript:
            if isinstance(entry, Turn):
                spoken.append(Turn(entry.id, entry.text))
                if call in entry.calls:
                    return snapshot.messages(spoken)[-_CONVERSATION_ENTRIES:]
            elif is_user(entry):
                spoken.append(entry)
        return []

    async def decide(
        self,
        approval_id: str,
        *,
        approved: bool | None = None,
        edited_args: Json | None = None,
        reason: str | None = None,
        context: Any = None,
        remember: bool = False,
        answer: str | None = None,
        revision: int | None = None,
        caller: Caller | None = None,
    ) -> ApprovalRecord:
        """Store an answer and return the approval. The run then goes on in the background.

        After a yes, the approval is still pending if its rules ask for more people. Repeating an
        answer that stands is harmless.

        Args:
            approved: Yes or no. Only a question can do without it.
            edited_args: All the arguments to run instead of the proposed ones. They are validated,
                and judged by the policy.
            reason: Why. After a no, the model and the requester read it.
            context: Any JSON for the tool alone, which gets it as `ctx.approval_context`.
            remember: Also allow this tool for the rest of the thread, if its rules permit that.
            answer: The reply to a question.
            revision: The approval's `revision` as the person saw it, which binds a yes to the
                arguments that they were shown.
            caller: Who answers. Without it, the service itself decides: its yes skips the roles,
                the users and the quorum, and is audited as the service's. For a call that has been
                edited, it must give `revision`.

        Raises:
            Conflict: It has already been decided otherwise, or has been edited since `revision`.
            Forbidden: The caller is not one of its approvers.
            InvalidInput: The edit is invalid or denied, or the call does not allow this decision.
            Unavailable: This worker cannot run the call, or cannot reach the store. Try again.
        """
        if not isinstance(approved, bool) and (approved is not None or answer is None):
            raise InvalidInput("approved: say true or false, or give a question's answer.")
        said = Answer(
            approval_id,
            "no" if approved is False else "yes",
            edited_args=jsontext.plain(edited_args, "editedArgs", exact=True),
            reason=reason and well_formed(reason),
            context=jsontext.plain(context, "context"),
            remember=remember,
            text=None if approved is False or answer is None else well_formed(answer),
            revision=revision,
            by_service=caller is None,
        )
        worker, who = await self._ready(), caller or LOCAL
        found = await self._find(approval_id, who)
        # An edit that overtakes this answer must not get its yes. The service's yes lifts every
        # rule, and often follows an event that is older still, so it is never taken on trust.
        assumed = found.record.revision if caller else 0
        bound = replace(said, revision=assumed) if revision is None else said
        refusal: Error | None = None

        async def change(thread: Thread, call: Call, now: float) -> bool:
            nonlocal refusal
            refusal = None
            if approved is None and call.kind != "question":
                raise InvalidInput("approved: this is not a question, so say true or false.")
            if call.status != "waiting":
                if not await answers.repeats(thread, worker.config, call, said, who):
                    raise _already_decided(call)
                return False
            try:
                await answers.take(thread, worker.config, call, bound, who, now)
            except (ArgumentsChanged, InvalidInput, Forbidden, ToolUnavailable) as error:
                # Raised only once the refusal is in the audit trail.
                refusal = error
                waiting.refuse(thread, call, str(error), caller.id if caller else None)
                return False
            waiting.apply_grants(thread, now)
            Room(thread, worker.limits).check(with_reserve=True)
            return call.status != "waiting"

        record = await self._change(found, who, change)
        if refusal:
            raise refusal
        return record

    async def reassign(
        self,
        approval_id: str,
        *,
        roles: Collection[str] = (),
        users: Collection[str] = (),
        rule: int | None = None,
        reason: str | None = None,
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Name other approvers for a waiting call, as an operator who did not ask for it.

        The quorum stays, and so do the yeses of those who are still named.

        Args:
            roles: The roles that may decide from now on.
            users: The ids of the users who may.
            rule: Which of the approval's `rules` to change, from 0. It is needed for several.
            reason: Why, for the audit trail.
        """
        try:
            named = Approvers(names("roles", roles), names("users", users))
        except (TypeError, ValueError) as error:
            raise InvalidInput(str(error)) from None
        if not named.principals:
            raise InvalidInput("roles: name the roles or the users who are to decide.")

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not self._viewer(caller).may_reassign(thread.head.owner):
                role = self._operator_role
                raise Forbidden(f"Only the role {role} may reassign a call, and not their own.")
            if call.status != "waiting":
                raise _already_decided(call)
            reassigning.reassign(thread, call, rule, named, caller.id, _reason(reason))
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def cancel(
        self, approval_id: str, *, reason: str | None = None, caller: Caller = LOCAL
    ) -> ApprovalRecord:
        """Take back a waiting call, as its requester or as an operator. The run then goes on.

        Args:
            reason: Why. The model and the requester read it.
        """

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not (self._viewer(caller).is_operator or access.owns(caller, thread.head.owner)):
                role = self._operator_role
                raise Forbidden(f"Only its requester or the role {role} may cancel a call.")
            if view.status_of(call) == "cancelled":
                return False
            if call.status != "waiting":
                raise _already_decided(call)
            waiting.close(thread, call, Decision("cancelled", now, caller.id, _reason(reason)))
            return True

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def resolve(
        self,
        approval_id: str,
        *,
        status: Literal["done", "failed"],
        result: str,
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Record what really happened to a call whose outcome is unknown. This is for operators.

        Args:
            status: `done` if the call took effect, and `failed` if it did not.
            result: The details. The model reads them, and the status, on its next turn.
        """
        if status not in ("done", "failed"):
            raise InvalidInput("status: choose done or failed.")
        limits = (await self._ready()).limits

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not self._viewer(caller).is_operator:
                raise Forbidden(f"Only the role {self._operator_role} may record an outcome.")
            text = fit_result(thread, well_formed(result), limits)
            steps.resolve_call(thread, call, status, text, caller.id)
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def revoke(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        """End the grant for this approval's tool in its thread, so that the tool asks again.

        Calls that the grant approved, and that have not started, are cancelled.
        """

        async def change(thread: Thread, call: Call, now: float) -> bool:
            grants.revoke(thread, call, caller.id)
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def watch(
        self, *, thread_id: str | None = None, after: str | None = None, caller: Caller = LOCAL
    ) -> AsyncGenerator[ApprovalEvent, None]:
        """Yield an event when an approval is requested, changed, decided or ended on any worker.

        Args:
            thread_id: Only the events of this thread.
            after: The `id` of an earlier event, or a `position`, to start after. By default only
                events from now on are given.
        """
        thread = None if thread_id is None else ThreadAddress(caller.tenant, thread_id)
        async with aclosing(self._watch(thread, after or await self.position(), caller)) as events:
            async for event in events:
                yield event

    async def position(self, after: str | None = None) -> str:
        """Return a value for `watch(after=...)` that stands for the present moment.

        Args:
            after: A value to check and return instead. A bad one raises InvalidInput.
        """
        return await (await self._ready()).storage.journal.position(after)

    async def _watch(
        self, thread: ThreadAddress | None, after: str, caller: Caller
    ) -> AsyncGenerator[ApprovalEvent, None]:
        journal = (await self._ready()).storage.journal
        async with aclosing(journal.follow(self._viewer(caller), after, thread)) as lines:
            async for line in lines:
                if line.event:
                    line.event.id = line.cursor
                    if line.event.approval.sensitive:
                        await self._reveal(line.event.approval, caller)
                    yield line.event

    async def _reveal(self, approval: ApprovalRecord, caller: Caller) -> None:
        """Put back the sensitive values, which the journal lacks but the caller may see."""
        with suppress(NotFound):
            now = (await self._find(approval.id, caller)).record
            was_edited = now.original_args is not None, approval.original_args is not None
            if now.revision == approval.revision and was_edited[0] == was_edited[1]:
                for name in ("args", "original_args", "digest", "description", "preview", "why"):
                    setattr(approval, name, getattr(now, name))

    async def _find(self, approval_id: str, caller: Caller) -> IndexedApproval:
        indexes = (await self._ready()).storage.indexes
        if found := await indexes.approval(approval_id, self._viewer(caller)):
            return found
        raise _missing()

    async def _change(
        self,
        found: IndexedApproval,
        caller: Caller,
        change: Callable[[Thread, Call, float], Awaitable[bool]],
    ) -> ApprovalRecord:
        worker, viewer = await self._ready(), self._viewer(caller)

        def call_in(thread: Thread) -> Call:
            if call := thread.find_approval(found.record.id):
                return call
            raise _missing()

        entered = await worker.enter(
            _thread_of(found.record), lambda thread, now: change(thread, call_in(thread), now)
        )
        return view.seen_by(viewer, view.record(entered.thread, call_in(entered.thread)))

    def _viewer(self, caller: Caller) -> Viewer:
        return Viewer(caller, self._operator_role)


def _thread_of(approval: ApprovalRecord) -> ThreadAddress:
    return ThreadAddress(approval.tenant, approval.thread_id)


def _reason(given: str | None) -> str | None:
    return given and shorten(well_formed(given), REASON_CHARS)


def _has_ended(approval: ApprovalRecord) -> bool:
    return approval.outcome is not None and approval.outcome.status not in OPEN


def _already_decided(call: Call) -> Conflict:
    by = f" by {call.decision.by}" if call.decision and call.decision.by else ""
    message = f"It is already {view.status_of(call)}{by}, and that stands."
    return Conflict(message, code="already_decided")


def _missing() -> NotFound:
    return NotFound("There is no such approval.")
