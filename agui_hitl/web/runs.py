"""The AG-UI endpoint, and the routes that CopilotKit expects of a runtime."""

from dataclasses import replace
from typing import Annotated, Any

from ag_ui.core import RunAgentInput
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import JSONResponse

from agui_hitl.agui.request import EXACT_FIELDS, RunRequest, read_request
from agui_hitl.core.values import Caller
from agui_hitl.operations import direct
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import RunResult
from agui_hitl.web.copilotkit import Envelope, runtime_info
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.route import later
from agui_hitl.web.sse import STREAMS, EventStream, RunSource

ThreadId = Annotated[str, Path(alias="threadId")]


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings
    as_run: dict[str, Any] = {"responses": STREAMS, "openapi_extra": documented(RunAgentInput)}

    def as_run_request(body: Any) -> RunRequest:
        return read_request(body, settings.pause, settings.limits)

    async def read(request: Request) -> RunRequest:
        return as_run_request(await guard.json(request, EXACT_FIELDS))

    async def start(
        run: RunRequest, request: Request, caller: Caller, agent: str | None
    ) -> Response:
        with guard.opening_stream():
            runs = await backend.runs()
            # Only the plain endpoint lacks a stop call, so only there does leaving mean Stop.
            follower = await runs.start(run, caller, agent, stops_on_leave=agent is None)
        accept = request.headers.get("accept", "")
        if "application/json" in accept and "text/event-stream" not in accept and "*" not in accept:
            result = await direct.result_of(follower, run, caller, settings)
            return Response(result.model_dump_json(), media_type="application/json")
        return EventStream(RunSource(follower), guard)

    async def rejoin(run: RunRequest, caller: Caller, agent: str) -> Response:
        runs = await backend.runs()
        runs.check_agent(agent)
        # This route is CopilotKit's, which marks only its runs as its own.
        run = replace(run, from_copilotkit=True)
        with guard.opening_stream():
            return EventStream(RunSource(await runs.connect(run, caller)), guard)

    async def forward(envelope: Envelope, request: Request, caller: Caller) -> Response:
        if envelope.method == "info":
            return JSONResponse(await info(caller))
        agent = envelope.param("agentId")
        if envelope.method == "agent/stop":
            return JSONResponse(await stop(agent, envelope.param("threadId"), caller))
        run = as_run_request(envelope.run_input(settings.limits))
        if envelope.method == "agent/connect":
            return await rejoin(run, caller, agent)
        return await start(run, request, caller, agent)

    @router.post("{end:agui_hitl_nothing}", include_in_schema=False)
    @router.post("/", tags=["runs"], response_model=RunResult, **as_run)
    @later
    async def run(request: Request, caller: Caller = guard.caller) -> Response:
        """Run an agent on a thread, or answer its pause, and stream the AG-UI events.

        A request without messages only reads the thread. With `Accept: application/json` alone,
        the reply is one JSON object instead of a stream. CopilotKit's `useSingleEndpoint` sends
        the requests for its four routes here, each as `{method, params, body}`.
        """
        body = await guard.json(request, (*EXACT_FIELDS, "body"))
        if envelope := Envelope.around(body):
            return await forward(envelope, request, caller)
        return await start(as_run_request(body), request, caller, None)

    @router.post("/agent/{name}/run", tags=["copilotkit"], response_model=RunResult, **as_run)
    @later
    async def run_agent(name: str, request: Request, caller: Caller = guard.caller) -> Response:
        """Do what `POST /` does, with a named agent. The run goes on if the client leaves."""
        return await start(await read(request), request, caller, name)

    @router.post("/agent/{name}/connect", tags=["copilotkit"], **as_run)
    @later
    async def connect(name: str, request: Request, caller: Caller = guard.caller) -> Response:
        """Send a thread's history, state and open cards, and follow any run. It changes nothing."""
        return await rejoin(await read(request), caller, name)

    @router.post("/agent/{name}/stop/{threadId:agui_hitl_text}", tags=["copilotkit"])
    async def stop(
        name: str, thread_id: ThreadId, caller: Caller = guard.caller
    ) -> dict[str, bool]:
        """Stop the thread's run, on whichever worker. A tool that has started finishes."""
        runs = await backend.runs()
        runs.check_agent(name)
        return {"stopped": await runs.stop(thread_id, caller)}

    @router.get("/info", tags=["copilotkit"])
    async def info(caller: Caller = guard.caller) -> dict[str, Any]:
        """Give the version, the agents and what they can do, as CopilotKit expects of a runtime."""
        return runtime_info(settings)
