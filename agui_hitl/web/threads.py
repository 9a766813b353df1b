"""The threads API."""

from collections.abc import AsyncGenerator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import ThreadStatus
from agui_hitl.core.values import Caller
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import (
    DEFAULT_LIMIT,
    ForkBody,
    Page,
    ThreadChanges,
    ThreadEvent,
    ThreadExport,
    ThreadRecord,
)
from agui_hitl.storage.summaries import ThreadSummary
from agui_hitl.web.approvals import LastEventId, Limit
from agui_hitl.web.copilotkit import ThreadPage
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.route import later
from agui_hitl.web.runs import ThreadId
from agui_hitl.web.sse import STREAMS, EventStream, Subscription, frame

# An id may hold a slash, so the routes with a suffix come before the bare one.
_THREAD = "/threads/{threadId:agui_hitl_text}"


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    threads = backend.threads

    @router.get("/threads", tags=["threads"])
    async def list_threads(
        request: Request,
        agent: str | None = None,
        status: ThreadStatus | None = None,
        include_archived: Annotated[bool, Query(alias="includeArchived")] = False,
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        caller: Caller = guard.caller,
    ) -> ThreadPage:
        """List the caller's threads, newest first. `agentId` is CopilotKit's name for `agent`."""
        # Not declared, so that a near miss of either name is pointed to `agent`.
        agent_id = request.query_params.get("agentId")
        if None not in (agent, agent_id) and agent != agent_id:
            raise InvalidInput("agentId: it is another name for agent, so pass only one of them.")
        page = await threads.list(
            agent=agent_id if agent is None else agent,
            status=status,
            include_archived=include_archived,
            cursor=cursor,
            limit=limit,
            caller=caller,
        )
        return ThreadPage.of(page)

    @router.post(
        "/threads/import", tags=["threads"], status_code=201, openapi_extra=documented(ThreadExport)
    )
    async def import_thread(request: Request, caller: Caller = guard.caller) -> ThreadRecord:
        """Repair a history and store it as a new thread. Nothing in it runs."""
        return await threads.import_(await guard.body(request, ThreadExport), caller=caller)

    @router.get(
        f"{_THREAD}/events", tags=["threads"], response_model=Page[ThreadEvent], responses=STREAMS
    )
    @later
    async def thread_events(
        thread_id: ThreadId,
        request: Request,
        run_id: Annotated[str | None, Query(alias="runId")] = None,
        cursor: str | None = None,
        limit: Limit = DEFAULT_LIMIT,
        after: LastEventId = None,
        caller: Caller = guard.caller,
    ) -> Response:
        """Get a page of a thread's event log.

        With `Accept: text/event-stream`, the whole log is streamed, and then each new event.
        """
        cursor = after or cursor
        page = await threads.events(
            thread_id, run_id=run_id, cursor=cursor, limit=limit, caller=caller
        )
        if "text/event-stream" not in request.headers.get("accept", ""):
            return Response(page.model_dump_json(), media_type="application/json")

        async def frames() -> AsyncGenerator[bytes, None]:
            async for event in threads.follow(
                thread_id, run_id=run_id, cursor=cursor, caller=caller
            ):
                yield frame(event, id=str(event.seq))

        with guard.opening_stream():
            return EventStream(Subscription(frames()), guard)

    @router.get(f"{_THREAD}/export", tags=["threads"])
    async def export_thread(thread_id: ThreadId, caller: Caller = guard.caller) -> ThreadExport:
        """Get a thread's name, messages and state, in the shape that an import takes."""
        return await threads.export(thread_id, caller=caller)

    @router.post(
        f"{_THREAD}/fork",
        tags=["threads"],
        status_code=201,
        openapi_extra=documented(ForkBody, required=False),
    )
    async def fork_thread(
        thread_id: ThreadId, request: Request, caller: Caller = guard.caller
    ) -> ThreadRecord:
        """Copy a thread, up to a message, to a new one. Nothing runs, and no approval is copied."""
        body = await guard.body(request, ForkBody)
        return await threads.fork(
            thread_id, at=body.at, new_thread_id=body.thread_id, caller=caller
        )

    @router.post(f"{_THREAD}/clear", tags=["threads"])
    async def clear_thread(thread_id: ThreadId, caller: Caller = guard.caller) -> ThreadRecord:
        """Empty a thread of its messages, state, pending approvals and grants, and keep its id."""
        return await threads.clear(thread_id, caller=caller)

    @router.get(_THREAD, tags=["threads"])
    async def get_thread(thread_id: ThreadId, caller: Caller = guard.caller) -> ThreadRecord:
        """Get a thread with its messages, state, runs and pending approvals."""
        return await threads.get(thread_id, caller=caller)

    @router.post(f"{_THREAD}/archive", tags=["threads"])
    async def archive_thread(thread_id: ThreadId, caller: Caller = guard.caller) -> ThreadSummary:
        """Leave a thread out of lists. Its runs and approvals go on."""
        return await threads.update(thread_id, archived=True, caller=caller)

    @router.patch(_THREAD, tags=["threads"], openapi_extra=documented(ThreadChanges))
    async def update_thread(
        thread_id: ThreadId, request: Request, caller: Caller = guard.caller
    ) -> ThreadSummary:
        """Rename a thread, archive it or bring it back, even while it runs."""
        body = await guard.body(request, ThreadChanges)
        return await threads.update(
            thread_id, name=body.name, archived=body.archived, caller=caller
        )

    @router.delete(_THREAD, tags=["threads"], status_code=204)
    async def delete_thread(thread_id: ThreadId, caller: Caller = guard.caller) -> None:
        """Remove a thread with its log. The audit trail stays, and so do others' decisions."""
        await threads.delete(thread_id, caller=caller)
