"""Reading the audit trail."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import UTC, datetime
from typing import Literal

from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.approvals.schemas import AuditEntry
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import AuditType
from agui_hitl.core.values import Caller, ThreadAddress
from agui_hitl.operations import spreadsheet
from agui_hitl.operations.schemas import DEFAULT_LIMIT, MAX_LIMIT, Page, check_choice, check_limit
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.trail import AuditFilter

ExportFormat = Literal["jsonl", "csv"]


class Audit:
    """The audit trail, as `service.audit`. Only an erasure or `audit_retention` changes it.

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
        since: datetime | None = None,
        until: datetime | None = None,
        tool_name: str | None = None,
        actor: str | None = None,
        type: str | None = None,
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
        caller: Caller = LOCAL,
    ) -> Page[AuditEntry]:
        """Return a page of entries, oldest first. A page may be short: read until `next` is None.

        Args:
            thread_id: Only the entries of this thread, even if it has been deleted.
            since: Only those from this time on. A time without a zone is in UTC.
            until: Only those from before this time.
            tool_name: Only those about this tool.
            actor: Only those that this person caused.
            type: Only those of this type, such as `approval_decision`.
            cursor: The `next` of the page before.
            limit: The most entries to return, up to 500.
        """
        check_limit(limit)
        if type is not None:
            check_choice("type", type, AuditType)
        since, until = _in_a_zone("since", since), _in_a_zone("until", until)
        if since and until and until <= since:
            raise InvalidInput("until: it is itself left out, so it must be later than since.")
        thread = None if thread_id is None else ThreadAddress(caller.tenant, thread_id)
        wanted = AuditFilter(thread, since, until, tool_name, actor, type)
        trail, viewer = (await self._ready()).storage.trail, Viewer(caller, self._operator_role)
        entries, following = await trail.page(viewer, wanted, cursor, limit)
        return Page(items=entries, next=following)

    async def export(
        self,
        *,
        thread_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tool_name: str | None = None,
        actor: str | None = None,
        type: str | None = None,
        format: ExportFormat = "jsonl",
        caller: Caller = LOCAL,
    ) -> AsyncGenerator[str, None]:
        """Yield the lines of a file that holds the trail, oldest first.

        Args:
            thread_id: Only the entries of this thread.
            since: Only those from this time on. A time without a zone is in UTC.
            until: Only those from before this time.
            tool_name: Only those about this tool.
            actor: Only those that this person caused.
            type: Only those of this type.
            format: `jsonl` for JSON Lines, or `csv` for a spreadsheet.
        """
        check_choice("format", format, ExportFormat)
        cursor = None
        while True:
            page = await self.list(
                thread_id=thread_id,
                since=since,
                until=until,
                tool_name=tool_name,
                actor=actor,
                type=type,
                cursor=cursor,
                limit=MAX_LIMIT,
                caller=caller,
            )
            if format == "csv" and cursor is None:
                yield spreadsheet.header()
            for entry in page.items:
                yield spreadsheet.row(entry) if format == "csv" else _json_line(entry)
            if (cursor := page.next) is None:
                return


def _json_line(entry: AuditEntry) -> str:
    return entry.model_dump_json(ensure_ascii=True) + "\n"


def _in_a_zone(name: str, time: datetime | None) -> datetime | None:
    if not (time is None or isinstance(time, datetime)):
        raise InvalidInput(f"{name}: pass a datetime.")
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time
