"""The approvals API and the audit trail."""

from collections.abc import AsyncGenerator
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from agui_hitl.core.values import Caller
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.paging import DEFAULT_LIMIT, MAX_LIMIT
from agui_hitl.operations.schemas import (
    ApprovalFilter,
    ApprovalRecord,
    AuditEntry,
    Conversation,
    DecisionBody,
    OutcomeBody,
    Page,
)
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.sse import STREAMS, EventStream, Subscription, frame

ApprovalId = Annotated[str, Path(alias="id")]
OfThread = Annotated[str | None, Query(alias="threadId")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
LastEventId = Annotated[str | None, Header(alias="Last-Event-ID")]


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    approvals, audit = backend.approvals, backend.audit

    @router.get("/approvals", tags=["approvals"])
    async def list_approvals(
        status: ApprovalFilter | None = None,
        thread_id: OfThread = None,
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        caller: Caller = guard.caller,
    ) -> Page[ApprovalRecord]:
        """The caller's own requests and those meant for them, newest first."""
        return await approvals.list(
            status=status, thread_id=thread_id, cursor=cursor, limit=limit, caller=caller
        )

    @router.get("/approvals/stream", tags=["approvals"], responses=STREAMS)
    async def stream_approvals(
        thread_id: OfThread = None, after: LastEventId = None, caller: Caller = guard.caller
    ) -> Response:
        """`approval_required`, `approval_decision` and `approval_outcome`, from any worker."""
        with guard.opening_stream():
            start = await approvals.position(after)

        async def frames() -> AsyncGenerator[bytes, None]:
            # So that a client which reconnects before any event still misses none.
            yield f"id: {start}\n\n".encode()
            async for event in approvals.watch(thread_id=thread_id, after=start, caller=caller):
                yield frame(event, event=event.type, id=event.id)

        return EventStream(Subscription(frames()), guard)

    @router.get("/approvals/{id}", tags=["approvals"])
    async def get_approval(
        approval_id: ApprovalId, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        return await approvals.get(approval_id, caller=caller)

    @router.get("/approvals/{id}/conversation", tags=["approvals"])
    async def conversation(approval_id: ApprovalId, caller: Caller = guard.caller) -> Conversation:
        """What the user and the agent said before the call."""
        messages = await approvals.conversation(approval_id, caller=caller)
        return Conversation(messages=list(messages))

    @router.post(
        "/approvals/{id}/decision", tags=["approvals"], openapi_extra=documented(DecisionBody)
    )
    async def decide(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """The run then goes on in the background. A repeat is harmless; a conflict gets 409."""
        body = await guard.body(request, DecisionBody)
        return await approvals.decide(approval_id, **dict(body), caller=caller)

    @router.post(
        "/approvals/{id}/outcome", tags=["approvals"], openapi_extra=documented(OutcomeBody)
    )
    async def resolve(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """For an operator: record what really happened to an `unknown` call."""
        body = await guard.body(request, OutcomeBody)
        return await approvals.resolve(approval_id, **dict(body), caller=caller)

    @router.delete("/approvals/{id}/grant", tags=["approvals"])
    async def revoke(approval_id: ApprovalId, caller: Caller = guard.caller) -> ApprovalRecord:
        """End the standing grant that `remember` made."""
        return await approvals.revoke(approval_id, caller=caller)

    @router.get("/audit", tags=["audit"])
    async def list_audit(
        thread_id: OfThread = None,
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        caller: Caller = guard.caller,
    ) -> Page[AuditEntry]:
        """Oldest first."""
        return await audit.list(thread_id=thread_id, cursor=cursor, limit=limit, caller=caller)

    @router.get(
        "/audit/export", tags=["audit"], responses={200: {"content": {"application/jsonl": {}}}}
    )
    async def export_audit(thread_id: OfThread = None, caller: Caller = guard.caller) -> Response:
        """All of it, as JSON Lines."""
        # A store that is down should give a status, not a cut-off 200.
        await approvals.position(None)
        lines = audit.export(thread_id=thread_id, caller=caller)
        return StreamingResponse(lines, media_type="application/jsonl")
