"""Finding, reading and watching approvals."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress

from agui_hitl.agui import snapshot
from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.approvals.schemas import ApprovalEvent, ApprovalFilter, ApprovalRecord, ApprovalSort
from agui_hitl.core import subagents
from agui_hitl.core.calls import OPEN
from agui_hitl.core.entries import Entry, Turn, is_user
from agui_hitl.core.errors import (
    InvalidInput,
    NotFound,
)
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Caller, Duration, ThreadAddress, seconds
from agui_hitl.operations.schemas import DEFAULT_LIMIT, ApprovalPage, check_choice, check_limit
from agui_hitl.runner import toolbox
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.indexes import IndexedApproval
from agui_hitl.storage.search import Query
from agui_hitl.storage.words import Words

_CONVERSATION_ENTRIES = 20
_MOST_QUERY_CHARS = 200


class ApprovalReader:
    """The methods of `service.approvals` that change nothing."""

    def __init__(self, ready: Callable[[], Awaitable[Worker]], operator_role: str) -> None:
        self._ready = ready
        self._operator_role = operator_role

    async def list(
        self,
        *,
        status: ApprovalFilter | None = None,
        thread_id: str | None = None,
        q: str | None = None,
        tool_name: str | None = None,
        agent: str | None = None,
        requested_by: str | None = None,
        can_decide: bool = False,
        sort: ApprovalSort = "requestedAt",
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> ApprovalPage:
        """Return a page of the approvals that match all the filters, and how many match in all.

        Args:
            status: Only those with this status. `decided` means all but `pending`, `unknown` finds
                the calls whose outcome an operator has to record, and `granted` the live grants.
            thread_id: Only those of this thread.
            q: Only those that have all these words in their description, their note or their
                arguments' values, in any letter case. It takes up to 200 characters.
            tool_name: Only the calls of this tool.
            agent: Only the calls of this agent.
            requested_by: Only those that this user asked for.
            can_decide: If true, only those that wait for a yes which the caller may give now.
            sort: `requestedAt` and `decidedAt` put the newest first, and `expiresAt` the soonest.
                Approvals that lack that time come last, with the newest request first.
            cursor: The `next` of the page before, which must have had the same `sort`.
            limit: The most approvals to return, up to 500.
        """
        if status is not None:
            check_choice("status", status, ApprovalFilter)
        check_choice("sort", sort, ApprovalSort)
        check_limit(limit)
        query = Query(
            status, thread_id, _words(q), tool_name, agent, requested_by, can_decide, sort
        )
        worker = await self._ready()
        found = await worker.storage.search(self._viewer(caller), query, cursor, limit)
        items = [
            toolbox.with_problem(e.record, worker.config.every_agent, e.agent) for e in found.items
        ]
        return ApprovalPage(
            items=items, next=found.next, total=found.total, total_is_exact=found.total_is_exact
        )

    async def get(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        """Return the approval with this id, with its decision and outcome if it has them."""
        worker, found = await self._ready(), await self._find(approval_id, caller)
        return toolbox.with_problem(found.record, worker.config.every_agent, found.agent)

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
        events = self._watch(thread_of(record), start, caller)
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
        thread = await (await self._ready()).storage.load(thread_of(record))
        if thread is None or (call := thread.find_approval(approval_id)) is None:
            raise missing()
        call = subagents.in_transcript(thread, call)
        spoken: list[Entry] = []
        for entry in thread.transcript:
            if isinstance(entry, Turn):
                spoken.append(Turn(entry.id, entry.text))
                if call in entry.calls:
                    return snapshot.messages(spoken)[-_CONVERSATION_ENTRIES:]
            elif is_user(entry):
                spoken.append(entry)
        return []

    async def watch(
        self, *, thread_id: str | None = None, after: str | None = None, caller: Caller = LOCAL
    ) -> AsyncGenerator[ApprovalEvent, None]:
        """Yield an event when an approval is requested, changed, decided or ended on any worker.

        The end of a grant is an event too.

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
        raise missing()

    def _viewer(self, caller: Caller) -> Viewer:
        return Viewer(caller, self._operator_role)


def thread_of(approval: ApprovalRecord) -> ThreadAddress:
    return ThreadAddress(approval.tenant, approval.thread_id)


def missing() -> NotFound:
    return NotFound("There is no such approval.")


def _has_ended(approval: ApprovalRecord) -> bool:
    return approval.outcome is not None and approval.outcome.status not in OPEN


def _words(q: str | None) -> Words | None:
    if q is None:
        return None
    if not isinstance(q, str) or len(q) > _MOST_QUERY_CHARS:
        raise InvalidInput(f"q: give a text of up to {_MOST_QUERY_CHARS} characters.")
    return Words(q) if q.strip() else None
