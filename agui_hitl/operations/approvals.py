"""Approvals and the audit trail, from outside the chat."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, Literal, get_args

from agui_hitl.agui import snapshot
from agui_hitl.approvals import decisions, views
from agui_hitl.approvals.access import LOCAL
from agui_hitl.approvals.decisions import Answer
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Turn, is_user
from agui_hitl.core.errors import Conflict, Error, Forbidden, InvalidInput, NotFound
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, shorten, well_formed
from agui_hitl.operations import paging
from agui_hitl.operations.schemas import (
    ApprovalEvent,
    ApprovalFilter,
    ApprovalRecord,
    Json,
    Page,
)
from agui_hitl.operations.viewer import Viewer
from agui_hitl.runner import answers
from agui_hitl.runner.advance import check_size
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import layout

_CONVERSATION_ENTRIES = 20


class Approvals:
    """`caller` limits each verb to what that person may do. Without one, code is trusted."""

    def __init__(self, ready: Callable[[], Awaitable[Worker]], operator_role: str) -> None:
        self._ready = ready
        self._operator_role = operator_role

    async def list(
        self,
        *,
        status: ApprovalFilter | None = None,
        thread_id: str | None = None,
        cursor: str | None = None,
        limit: int = paging.DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ApprovalRecord]:
        """Newest first."""
        if status is not None and status not in get_args(ApprovalFilter):
            raise InvalidInput(f"status: choose one of {', '.join(get_args(ApprovalFilter))}.")
        viewer, wanted = self._viewer(caller), status or layout.ANY
        tags = [layout.approval_tag(wanted, principal) for principal in viewer.index_principals]
        if thread_id is not None:
            tags = [layout.thread_approvals_tag(thread_id)]

        def keep(listing: layout.Listing) -> bool:
            return viewer.sees(listing.audience) and wanted in layout.approval_statuses(
                listing.item
            )

        store = (await self._ready()).repository.store
        found, following = await paging.find(store, tags, cursor, limit, keep)
        return Page(items=[viewer.approval(listing.item) for listing in found], next=following)

    async def get(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        store, viewer = (await self._ready()).repository.store, self._viewer(caller)
        body = await store.record(layout.approval_key(approval_id))
        listing = layout.read_listing(body) if body else None
        if listing is None or not viewer.sees(listing.audience):
            raise _missing()
        return viewer.approval(listing.item)

    async def conversation(self, approval_id: str, *, caller: Caller = LOCAL) -> Sequence[Json]:
        """The messages that led to a call. An approver gets words only, and none from later."""
        record = await self.get(approval_id, caller=caller)
        thread = await (await self._ready()).repository.load(record.thread_id)
        if thread is None or (call := thread.asked(approval_id)) is None:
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
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Store a decision, and let the run go on in the background.

        Repeating the decision that stands is harmless. Any other raises Conflict.
        """
        if not isinstance(approved, bool) and (approved is not None or answer is None):
            raise InvalidInput("approved: say true or false, or give a question's answer.")
        said = Answer(
            approval_id,
            "no" if approved is False else "yes",
            edited_args=jsontext.plain(edited_args, "editedArgs"),
            reason=reason and well_formed(reason),
            context=jsontext.plain(context, "context"),
            remember=remember,
            text=None if approved is False or answer is None else well_formed(answer),
        )
        worker = await self._ready()
        refusal: Error | None = None

        async def change(thread: Thread, call: Call, now: float) -> bool:
            nonlocal refusal
            refusal = None
            agent = worker.agents.get(thread.head.agent)
            if approved is None and call.kind != "question":
                raise InvalidInput("approved: this is not a question, so say true or false.")
            if call.status == "waiting":
                try:
                    await answers.decide(thread, agent, call, said, caller, now)
                except (InvalidInput, Forbidden) as error:
                    refusal = error
                    thread.record("refusal", call, caller.id, reason=str(error))
                    return False
                check_size(thread, worker.limits, answering=True)
                return True
            if not answers.repeats(agent, call, said):
                standing = views.verdict(call)
                by = f" by {standing['decidedBy']}" if "decidedBy" in standing else ""
                message = f"It is already {standing['status']}{by}, and that stands."
                raise Conflict(message, code="already_decided")
            return False

        record = await self._change(approval_id, caller, change)
        if refusal:
            raise refusal
        return record

    async def resolve(
        self,
        approval_id: str,
        *,
        status: Literal["done", "failed"],
        result: str,
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Record what really happened to an `unknown` call. The model reads it on its next turn."""
        if status not in ("done", "failed"):
            raise InvalidInput("status: choose done or failed.")
        text = shorten(well_formed(result), (await self._ready()).limits.result_chars)

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not self._viewer(caller).is_operator:
                raise Forbidden(f"Only the role {self._operator_role} may record an outcome.")
            decisions.resolve(thread, call, status, text, caller.id)
            return False

        return await self._change(approval_id, caller, change)

    async def revoke(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        """End the standing grant that a decision made, so that the tool asks again."""

        async def change(thread: Thread, call: Call, now: float) -> bool:
            decisions.revoke(thread, call, caller.id)
            return False

        return await self._change(approval_id, caller, change)

    async def watch(
        self, *, thread_id: str | None = None, after: str | None = None, caller: Caller = LOCAL
    ) -> AsyncGenerator[ApprovalEvent, None]:
        """Events from any worker, from now on or `after` the id of an earlier one."""
        repository, viewer = (await self._ready()).repository, self._viewer(caller)
        after = after or await self.position()
        async with aclosing(repository.follow_journal(after, thread_id)) as lines:
            async for cursor, line in lines:
                if event := viewer.event(cursor, line):
                    yield event

    async def position(self, after: str | None = None) -> str:
        """An `after` for `watch`: the given one, checked, or else the present moment."""
        store = (await self._ready()).repository.store
        if not after:
            return await store.journal_end()
        await store.journal(after, 1)
        return after

    async def _change(
        self,
        approval_id: str,
        caller: Caller,
        change: Callable[[Thread, Call, float], Awaitable[bool]],
    ) -> ApprovalRecord:
        record = await self.get(approval_id, caller=caller)

        def call_in(thread: Thread) -> Call:
            if call := thread.asked(approval_id):
                return call
            raise _missing()

        entered = await (await self._ready()).enter(
            record.thread_id, lambda thread, now: change(thread, call_in(thread), now)
        )
        return self._viewer(caller).approval(
            views.approval(entered.thread, call_in(entered.thread))
        )

    def _viewer(self, caller: Caller) -> Viewer:
        return Viewer(caller, self._operator_role)


def _missing() -> NotFound:
    return NotFound("There is no such approval.")
