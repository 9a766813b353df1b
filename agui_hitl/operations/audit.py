"""Reading the audit trail."""

from collections.abc import AsyncGenerator, Awaitable, Callable

from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.approvals.view import AuditEntry
from agui_hitl.core.values import Caller, ThreadAddress
from agui_hitl.operations.schemas import DEFAULT_LIMIT, MAX_LIMIT, Page, check_limit
from agui_hitl.runner.worker import Worker


class Audit:
    """The audit trail, as `service.audit`. Nothing changes or removes an entry.

    Each method takes `caller`, and then gives only the entries that this person may see. Without
    it, the code is trusted and sees all.
    """

    def __init__(self, ready: Callable[[], Awaitable[Worker]], operator_role: str) -> None:
        self._ready = ready
        self._operator_role = operator_role

    async def list(
        self,
        *,
        thread_id: str | None = None,
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[AuditEntry]:
        """Return a page of entries, oldest first. A page may be short: read until `next` is None.

        Args:
            thread_id: Only the entries of this thread, even if it has been deleted.
            cursor: The `next` of the page before.
            limit: The most entries to return, up to 500.
        """
        check_limit(limit)
        journal, viewer = (await self._ready()).storage.journal, Viewer(caller, self._operator_role)
        thread = None if thread_id is None else ThreadAddress(caller.tenant, thread_id)
        entries, following = await journal.page(viewer, thread, cursor, limit)
        return Page(items=entries, next=following)

    async def export(
        self, *, thread_id: str | None = None, caller: Caller = LOCAL
    ) -> AsyncGenerator[str, None]:
        """Yield the whole trail as JSON Lines, oldest first.

        Args:
            thread_id: Only the entries of this thread.
        """
        cursor = None
        while True:
            page = await self.list(
                thread_id=thread_id, cursor=cursor, limit=MAX_LIMIT, caller=caller
            )
            for entry in page.items:
                yield entry.model_dump_json(ensure_ascii=True) + "\n"
            if (cursor := page.next) is None:
                return
