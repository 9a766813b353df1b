"""The audit trail. Nothing changes or removes an entry."""

from collections.abc import AsyncGenerator, Awaitable, Callable

from agui_hitl.approvals.access import LOCAL
from agui_hitl.core.values import Caller
from agui_hitl.operations import paging
from agui_hitl.operations.schemas import AuditEntry, Page
from agui_hitl.operations.viewer import Viewer
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import layout

_MOST_READS = 20
"""For one page. A caller who may see little then gets a short page, not a scan of everything."""


class Audit:
    def __init__(self, ready: Callable[[], Awaitable[Worker]], operator_role: str) -> None:
        self._ready = ready
        self._operator_role = operator_role

    async def list(
        self,
        *,
        thread_id: str | None = None,
        cursor: str | None = None,
        limit: int = paging.DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[AuditEntry]:
        """Oldest first. Only a null `next` means the end."""
        paging.check_limit(limit)
        store, viewer = (await self._ready()).repository.store, Viewer(caller, self._operator_role)
        key = None if thread_id is None else layout.thread_key(thread_id)
        items: list[AuditEntry] = []
        for _ in range(_MOST_READS):
            found = await store.journal(cursor, paging.MAX_LIMIT, key)
            for stored in found:
                line = layout.read_journal_line(stored.body)
                if viewer.sees(line.audience):
                    if len(items) == limit:
                        return Page(items=items, next=cursor)
                    items.append(AuditEntry.model_validate(line.entry))
                cursor = stored.cursor
            if len(found) < paging.MAX_LIMIT:
                return Page(items=items, next=None)
        return Page(items=items, next=cursor)

    async def export(
        self, *, thread_id: str | None = None, caller: Caller = LOCAL
    ) -> AsyncGenerator[str, None]:
        """The whole trail as JSON Lines."""
        cursor = None
        while True:
            page = await self.list(
                thread_id=thread_id, cursor=cursor, limit=paging.MAX_LIMIT, caller=caller
            )
            for entry in page.items:
                yield entry.model_dump_json(ensure_ascii=True) + "\n"
            if (cursor := page.next) is None:
                return
