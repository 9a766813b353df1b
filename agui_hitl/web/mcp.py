"""The MCP endpoint. The SDK is imported only by a service that has one."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from agui_hitl.core import jsontext
from agui_hitl.core.values import Caller
from agui_hitl.operations.backend import Backend
from agui_hitl.telemetry import logger
from agui_hitl.web.guard import Guard
from agui_hitl.web.route import later

_NO_AUTH = (
    "This service has an MCP endpoint and no auth, so an agent that can send HTTP requests could "
    "approve its own calls. Set auth=, or use `agui-hitl proxy`."
)


class _Delegated(Response):
    """A response that the SDK writes, and that keeps its place among the streams until then."""

    def __init__(
        self, answer: Callable[[Scope, Receive, Send], Awaitable[None]], place: ExitStack
    ) -> None:
        super().__init__()
        self._answer, self._place = answer, place

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._place:
            await self._answer(scope, receive, send)


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings
    if not settings.mcp:
        return
    from agui_hitl.mcp.server import Gate
    from agui_hitl.mcp.server_transports import answer_http

    if settings.auth is None:
        logger.warning(_NO_AUTH)

    async def respond(request: Request, caller: Caller, agent: str | None) -> Response:
        own_path = "/mcp" if agent is None else f"/agent/{agent}/mcp"
        seen_url = str(request.url.replace(query="")).removesuffix(own_path)
        gate = Gate(await backend.ready(), caller, settings.public_url or seen_url, agent)
        with ExitStack() as place:
            place.enter_context(guard.opening_stream())
            body = jsontext.dumps(await guard.json(request)).encode()
            return _Delegated(partial(answer_http, gate, body), place.pop_all())

    @router.post("/mcp", include_in_schema=False)
    @later
    async def mcp(request: Request, caller: Caller = guard.caller) -> Response:
        return await respond(request, caller, None)

    @router.post("/agent/{name}/mcp", include_in_schema=False)
    @later
    async def mcp_of_agent(name: str, request: Request, caller: Caller = guard.caller) -> Response:
        return await respond(request, caller, name)
