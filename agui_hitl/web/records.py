"""The audit trail, and erasure."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator

from agui_hitl.approvals.schemas import AuditEntry
from agui_hitl.core.thread import AuditType
from agui_hitl.core.values import Caller
from agui_hitl.operations.audit import ExportFormat
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import DEFAULT_LIMIT, Erasure, ErasureBody, Page
from agui_hitl.web.approvals import Limit, OfThread
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.route import later


def _read_time(text: str) -> datetime:
    """Pydantic would read a date without dashes, or a year, as seconds since 1970."""
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("give a date or a time, as in 2026-01-31 or 2026-01-31T09:30Z") from None


OfTool = Annotated[str | None, Query(alias="toolName")]
Time = Annotated[datetime, BeforeValidator(_read_time)]

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}
_AS_FILE = {"content-disposition": 'attachment; filename="audit.csv"'}


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    audit = backend.audit

    @router.get("/audit", tags=["audit"])
    async def list_audit(
        thread_id: OfThread = None,
        since: Time | None = None,
        until: Time | None = None,
        tool_name: OfTool = None,
        actor: str | None = None,
        type: AuditType | None = None,
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        caller: Caller = guard.caller,
    ) -> Page[AuditEntry]:
        """List the audit entries that the caller may see, oldest first."""
        return await audit.list(
            thread_id=thread_id,
            since=since,
            until=until,
            tool_name=tool_name,
            actor=actor,
            type=type,
            cursor=cursor,
            limit=limit,
            caller=caller,
        )

    @router.get(
        "/audit/export",
        tags=["audit"],
        responses={200: {"content": {each: {} for each in _MEDIA_TYPES.values()}}},
    )
    @later
    async def export_audit(
        thread_id: OfThread = None,
        since: Time | None = None,
        until: Time | None = None,
        tool_name: OfTool = None,
        actor: str | None = None,
        type: AuditType | None = None,
        format: ExportFormat = "jsonl",
        caller: Caller = guard.caller,
    ) -> Response:
        """Download the audit entries that the caller may see, as JSON Lines or as CSV."""
        # Bad filters, or a store that is down, should give a status and not a cut-off 200.
        await audit.list(since=since, until=until, limit=1, caller=caller)
        lines = audit.export(
            thread_id=thread_id,
            since=since,
            until=until,
            tool_name=tool_name,
            actor=actor,
            type=type,
            format=format,
            caller=caller,
        )
        headers = _AS_FILE if format == "csv" else None
        return StreamingResponse(lines, media_type=_MEDIA_TYPES[format], headers=headers)

    @router.post("/erasures", tags=["audit"], openapi_extra=documented(ErasureBody))
    async def erase(request: Request, caller: Caller = guard.caller) -> Erasure:
        """Erase a person's threads, their id and the content of their calls. Only operators may.

        It reads the whole audit trail, and answers when it is done. It can safely be repeated.
        """
        body = await guard.body(request, ErasureBody)
        return await backend.erase(body.user_id, None, caller)
