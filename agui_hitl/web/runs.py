"""The AG-UI endpoint, and the routes that CopilotKit expects of a runtime."""

from importlib.metadata import version
from typing import Annotated, Any

from ag_ui.core import RunAgentInput
from fastapi import APIRouter, Path, Request, Response
from starlette.convertors import StringConvertor, register_url_convertor

from agui_hitl.agui.request import RunRequest, read_request
from agui_hitl.core.values import Caller
from agui_hitl.operations import direct
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import RunResult
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.sse import STREAMS, EventStream, RunSource

ThreadId = Annotated[str, Path(alias="threadId")]


class _Nothing(StringConvertor):
    """Lets `/prefix` match as `/prefix/` does. Many clients do not follow a redirected POST."""

    regex = ""


register_url_convertor("agui_hitl_nothing", _Nothing())


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings
    as_run: dict[str, Any] = {"responses": STREAMS, "openapi_extra": documented(RunAgentInput)}

    async def read(request: Request) -> RunRequest:
        return read_request(await guard.json(request), settings.pause, settings.limits)

    async def respond(request: Request, caller: Caller, agent: str | None) -> Response:
        with guard.opening_stream():
            run, runs = await read(request), await backend.runs()
            # Only the plain endpoint lacks a stop call, so only there does leaving mean Stop.
            feed = await runs.start(run, caller, agent, stops_on_leave=agent is None)
        accept = request.headers.get("accept", "")
        if "application/json" in accept and "text/event-stream" not in accept and "*" not in accept:
            result = await direct.result_of(feed, run, caller)
            return Response(result.model_dump_json(), media_type="application/json")
        return EventStream(RunSource(feed), guard)

    @router.post("{end:agui_hitl_nothing}", include_in_schema=False)
    @router.post("/", tags=["runs"], response_model=RunResult, **as_run)
    async def run(request: Request, caller: Caller = guard.caller) -> Response:
        """Run, resume or restate a thread. `Accept: application/json` alone gets one reply."""
        return await respond(request, caller, None)

    @router.post("/agent/{name}/run", tags=["copilotkit"], response_model=RunResult, **as_run)
    async def run_agent(name: str, request: Request, caller: Caller = guard.caller) -> Response:
        """The same with one agent. The run outlives its connection."""
        return await respond(request, caller, name)

    @router.post("/agent/{name}/connect", tags=["copilotkit"], **as_run)
    async def connect(name: str, request: Request, caller: Caller = guard.caller) -> Response:
        """Restore history, state and open cards, and rejoin a run in progress. Only reads."""
        runs = await backend.runs()
        runs.check_agent(name)
        with guard.opening_stream():
            return EventStream(RunSource(await runs.connect(await read(request), caller)), guard)

    @router.post("/agent/{name}/stop/{threadId:path}", tags=["copilotkit"])
    async def stop(
        name: str, thread_id: ThreadId, caller: Caller = guard.caller
    ) -> dict[str, bool]:
        """Stop the thread's run, on whichever worker. A tool that has started finishes."""
        runs = await backend.runs()
        runs.check_agent(name)
        return {"stopped": await runs.stop(thread_id, caller)}

    @router.get("/info", tags=["copilotkit"])
    async def info(caller: Caller = guard.caller) -> dict[str, Any]:
        agents = {
            agent.name: {"name": agent.name, "description": agent.description}
            for agent in settings.agents.values()
        }
        return {"version": version("agui-hitl"), "agents": agents}
