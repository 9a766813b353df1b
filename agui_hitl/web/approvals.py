"""The approvals API."""

from collections.abc import AsyncGenerator
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response

from agui_hitl.approvals.schemas import ApprovalFilter, ApprovalRecord, ApprovalSort
from agui_hitl.core.values import Caller
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    ApprovalPage,
    CancelBody,
    Conversation,
    DecisionBody,
    OutcomeBody,
    ReassignBody,
)
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.route import later
from agui_hitl.web.sse import STREAMS, EventStream, Subscription, frame

ApprovalId = Annotated[str, Path(alias="id")]
OfThread = Annotated[str | None, Query(alias="threadId")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
LastEventId = Annotated[str | None, Header(alias="Last-Event-ID")]


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    approvals = backend.approvals

    @router.get("/approvals", tags=["approvals"])
    async def list_approvals(
        status: ApprovalFilter | None = None,
        thread_id: OfThread = None,
        q: str | None = None,
        tool_name: Annotated[str | None, Query(alias="toolName")] = None,
        agent: str | None = None,
        requested_by: Annotated[str | None, Query(alias="requestedBy")] = None,
        can_decide: Annotated[bool, Query(alias="canDecide")] = False,
        sort: ApprovalSort = "requestedAt",
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        caller: Caller = guard.caller,
    ) -> ApprovalPage:
        """List and count the approvals that the caller asked for or may decide.

        `q` takes words that must all occur in the description, the note or the arguments' values.
        `canDecide=true` keeps those that wait for the caller's yes. The newest request or decision
        comes first, or the soonest expiry, and approvals that lack that time come last.
        """
        return await approvals.list(
            status=status,
            thread_id=thread_id,
            q=q,
            tool_name=tool_name,
            agent=agent,
            requested_by=requested_by,
            can_decide=can_decide,
            sort=sort,
            cursor=cursor,
            limit=limit,
            caller=caller,
        )

    @router.get("/approvals/stream", tags=["approvals"], responses=STREAMS)
    @later
    async def stream_approvals(
        thread_id: OfThread = None, after: LastEventId = None, caller: Caller = guard.caller
    ) -> Response:
        """Stream an event whenever an approval is requested, changed, decided, ended or revoked.

        The stream ends after 15 minutes. Send the last event's id as `Last-Event-ID` to resume.
        """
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
        """Get one approval, with its decision and outcome if it has them."""
        return await approvals.get(approval_id, caller=caller)

    @router.get("/approvals/{id}/conversation", tags=["approvals"])
    async def conversation(approval_id: ApprovalId, caller: Caller = guard.caller) -> Conversation:
        """Get what the user and the agent said before an approval's call."""
        messages = await approvals.conversation(approval_id, caller=caller)
        return Conversation(messages=list(messages))

    @router.post(
        "/approvals/{id}/decision", tags=["approvals"], openapi_extra=documented(DecisionBody)
    )
    async def decide(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """Approve, edit or reject a call, or answer a question. The run goes on in the background.

        After a yes, the approval is still pending if its rules ask for more people.
        Repeating the decision that stands is harmless, and any other gets 409. A worker that cannot
        run the call answers a yes with 503, and stores no decision.
        """
        exact = "editedArgs", "edited_args", "answer"
        body = await guard.body(request, DecisionBody, exact_fields=exact)
        return await approvals.decide(approval_id, **dict(body), caller=caller)

    @router.post(
        "/approvals/{id}/reassign", tags=["approvals"], openapi_extra=documented(ReassignBody)
    )
    async def reassign(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """Name other approvers for a waiting call. Only operators may, and not for their own."""
        body = await guard.body(request, ReassignBody)
        return await approvals.reassign(approval_id, **dict(body), caller=caller)

    @router.post(
        "/approvals/{id}/cancel",
        tags=["approvals"],
        openapi_extra=documented(CancelBody, required=False),
    )
    async def cancel(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """Take back a waiting call. Its requester and operators may."""
        body = await guard.body(request, CancelBody)
        return await approvals.cancel(approval_id, reason=body.reason, caller=caller)

    @router.post(
        "/approvals/{id}/outcome", tags=["approvals"], openapi_extra=documented(OutcomeBody)
    )
    async def resolve(
        approval_id: ApprovalId, request: Request, caller: Caller = guard.caller
    ) -> ApprovalRecord:
        """Record what really happened to a call whose outcome is unknown. Only operators may."""
        body = await guard.body(request, OutcomeBody)
        return await approvals.resolve(approval_id, **dict(body), caller=caller)

    @router.delete("/approvals/{id}/grant", tags=["approvals"])
    async def revoke(approval_id: ApprovalId, caller: Caller = guard.caller) -> ApprovalRecord:
        """End the grant for this approval's tool in its thread, so that the tool asks again."""
        return await approvals.revoke(approval_id, caller=caller)
