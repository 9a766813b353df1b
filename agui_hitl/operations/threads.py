"""Stored threads: listing, reading, moving and removing them."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any, get_args

import msgspec
from pydantic import ValidationError

from agui_hitl.agui import repair, snapshot
from agui_hitl.agui.messages import check_id, read_messages
from agui_hitl.approvals import access, decisions, views
from agui_hitl.approvals.access import LOCAL
from agui_hitl.core import jsontext
from agui_hitl.core.errors import Conflict, InvalidInput, NotFound
from agui_hitl.core.events import Logged
from agui_hitl.core.thread import Thread, ThreadStatus
from agui_hitl.core.values import Caller, explain, new_id
from agui_hitl.operations import paging
from agui_hitl.operations.intake import Busy
from agui_hitl.operations.schemas import (
    ApprovalRecord,
    Page,
    ThreadEvent,
    ThreadExport,
    ThreadRecord,
    ThreadSummary,
)
from agui_hitl.operations.viewer import Viewer
from agui_hitl.runner.advance import check_size
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import layout
from agui_hitl.tools.tool import TOOL_NAME


class Threads:
    """`caller` limits each verb to that person's threads. Without one, code is trusted."""

    def __init__(self, ready: Callable[[], Awaitable[Worker]]) -> None:
        self._ready = ready

    async def list(
        self,
        *,
        agent: str | None = None,
        status: ThreadStatus | None = None,
        cursor: str | None = None,
        limit: int = paging.DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ThreadSummary]:
        """Newest first."""
        if status is not None and status not in get_args(ThreadStatus):
            raise InvalidInput(f"status: choose one of {', '.join(get_args(ThreadStatus))}.")
        if agent is not None and not TOOL_NAME.fullmatch(agent):
            raise InvalidInput("agent: a name has 1 to 64 letters, digits, _ and -.")
        principal = layout.ANY if caller.id == LOCAL.id else access.user(caller.id)
        tag = layout.thread_tag(status or layout.ANY, agent or layout.ANY, principal)
        store = (await self._ready()).repository.store
        found, following = await paging.find(store, [tag], cursor, limit)
        items = [ThreadSummary.model_validate(listing.item) for listing in found]
        return Page(items=items, next=following)

    async def get(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadRecord:
        return _record(await self._load(thread_id, caller), caller)

    async def delete(self, thread_id: str, *, caller: Caller = LOCAL) -> None:
        """Its open approvals go with it. The audit trail stays."""
        repository = (await self._ready()).repository
        while True:
            thread, now = await self._load(thread_id, caller), time.time()
            if thread.awaits_operator():
                message = "An approved call's outcome is unknown. An operator must record it first."
                raise Conflict(message, code="outcome_unknown")
            _empty(thread, "The thread was deleted.", caller, now)
            if await repository.delete(thread, now):
                return

    async def clear(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadRecord:
        """Start again under the same id, with no messages, state, open approvals or grants."""

        async def change(thread: Thread, now: float) -> bool:
            _empty(_owned(thread, caller), "The thread was cleared.", caller, now)
            thread.set_state({})
            return False

        return _record((await (await self._ready()).enter(thread_id, change)).thread, caller)

    async def export(self, thread_id: str, *, caller: Caller = LOCAL) -> ThreadExport:
        thread = await self._load(thread_id, caller)
        return ThreadExport(
            thread_id=thread.id,
            agent=thread.head.agent,
            messages=snapshot.messages(thread.transcript),
            state=thread.state.value,
        )

    async def import_(
        self,
        data: ThreadExport | Mapping[str, Any],
        *,
        thread_id: str | None = None,
        caller: Caller = LOCAL,
    ) -> ThreadRecord:
        """Store a history as a new thread, repaired. Nothing runs, and no approval comes along."""
        worker = await self._ready()
        export = _read_export(data)
        thread_id = export.thread_id if thread_id is None else thread_id
        thread_id = new_id() if thread_id is None else thread_id
        check_id("threadId", thread_id, worker.limits)
        entries = repair.transcript(read_messages(export.messages, worker.limits))

        async def change(thread: Thread, now: float) -> bool:
            if not thread.is_new:
                raise Conflict(
                    "A thread with this id exists. Choose another.", code="thread_exists"
                )
            if export.agent is not None and export.agent in worker.agents:
                thread.head.agent = export.agent
            for entry in entries:
                thread.append(entry)
            thread.set_state(export.state or {})
            thread.touch(thread.state)  # An empty thread is stored too.
            check_size(thread, worker.limits)
            return False

        return _record((await worker.enter(thread_id, change, creator=caller)).thread, caller)

    async def fork(
        self,
        thread_id: str,
        *,
        at: str | None = None,
        new_thread_id: str | None = None,
        caller: Caller = LOCAL,
    ) -> ThreadRecord:
        """Copy the thread up to the message `at`. A turn is kept whole, with its results."""
        export = await self.export(thread_id, caller=caller)
        export.thread_id, messages = new_thread_id, export.messages
        if at is not None:
            end = next((i + 1 for i, message in enumerate(messages) if message["id"] == at), None)
            if end is None:
                raise InvalidInput("at: the thread has no message with this id.")
            if messages[end - 1]["role"] == "reasoning":
                end += 1
            while end < len(messages) and messages[end]["role"] == "tool":
                end += 1
            del messages[end:]
        return await self.import_(export, caller=caller)

    async def events(
        self,
        thread_id: str,
        *,
        run_id: str | None = None,
        cursor: str | None = None,
        limit: int = paging.DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[ThreadEvent]:
        """Oldest first. The cursor is the `seq` to start after."""
        paging.check_limit(limit)
        thread = await self._load(thread_id, caller)
        after, end = _sequence_number(cursor), thread.head.events
        if run_id is not None:
            starts = [run.first_event for run in thread.runs]
            mine = [run.first_event for run in thread.runs if run.id == run_id]
            if not mine:
                raise NotFound("The thread has no such run.")
            after, end = max(after, mine[0]), min([s for s in starts if s > mine[-1]] or [end])
        count = min(limit, end - after)
        repository = (await self._ready()).repository
        found = await repository.events(thread, after, count) if count > 0 else []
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
        """The log after `cursor`, then live from any worker."""
        thread, repository = await self._load(thread_id, caller), (await self._ready()).repository
        async with aclosing(repository.follow(thread, _sequence_number(cursor))) as batches:
            async for batch in batches:
                for logged in batch:
                    if run_id in (None, logged.run_id):
                        yield _event(logged)

    async def _load(self, thread_id: str, caller: Caller) -> Thread:
        return _owned(await (await self._ready()).repository.load(thread_id), caller)


def open_approvals(thread: Thread, caller: Caller) -> list[ApprovalRecord]:
    asking = [call for call in thread.waiting_calls if call.ask]
    return [Viewer(caller).approval(views.approval(thread, call)) for call in asking]


def _owned(thread: Thread | None, caller: Caller) -> Thread:
    if thread is None or not access.owns(caller, thread):
        raise NotFound("There is no such thread.")
    return thread


def _empty(thread: Thread, reason: str, caller: Caller, now: float) -> None:
    if thread.head.lease:
        raise Busy(thread)
    decisions.cut(thread, 0, reason, caller.id, now)


def _record(thread: Thread, caller: Caller) -> ThreadRecord:
    runs = [{"run_id": run.id, **msgspec.structs.asdict(run)} for run in thread.runs]
    details = {
        "messages": snapshot.messages(thread.transcript),
        "state": thread.state.value,
        "runs": runs,
        "approvals": open_approvals(thread, caller),
    }
    return ThreadRecord.model_validate(views.thread_summary(thread) | details)


def _read_export(data: ThreadExport | Mapping[str, Any]) -> ThreadExport:
    """A checked copy, in which everything is plain JSON."""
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
