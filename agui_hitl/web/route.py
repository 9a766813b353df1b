"""What every route shares: how errors are answered, CORS, and when a long response begins.

These are in the route class, because a router cannot bring middleware or exception handlers into
the app that includes it.
"""

import asyncio
import contextvars
import functools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, ParamSpec

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, StringConvertor, register_url_convertor
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from agui_hitl.core import errors
from agui_hitl.core.values import name_fields, well_formed
from agui_hitl.operations.schemas import Problem
from agui_hitl.web import queries

P = ParamSpec("P")

_STATUS: dict[type[errors.Error], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.RateLimited: 429,
    errors.Unavailable: 503,
}

PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": kind.__doc__} for kind, status in _STATUS.items()
}


_DEFERRED = "agui_hitl.deferred"


class _AnyText(PathConvertor):
    """Matches an id with any character. Starlette's `path` stops at a line break."""

    regex = "(?s:.*)"


class _Nothing(StringConvertor):
    """Lets `/prefix` match as `/prefix/` does. Many clients do not follow a redirected POST."""

    regex = ""


register_url_convertor("agui_hitl_text", _AnyText())
register_url_convertor("agui_hitl_nothing", _Nothing())


class _Later(Response):
    """A response that is made and sent only after the request's dependencies have been closed.

    FastAPI keeps a dependency open until its response ends. An `auth` dependency with a database
    session would then hold a connection through every upload, wait and stream.

    Args:
        make: Makes the real response. It sees the context variables that the route saw.
    """

    def __init__(self, make: Callable[[], Awaitable[Response]]) -> None:
        self.status_code, self.background, self.raw_headers = 200, None, []
        self._make = make
        self._context = contextvars.copy_context()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[_DEFERRED].append(self)

    async def respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        making = _answering_errors(self._make())
        response = await asyncio.create_task(making, context=self._context)
        await response(scope, receive, send)
        if self.background:
            await self.background()


def later(route: Callable[P, Awaitable[Response]]) -> Callable[P, Awaitable[Response]]:
    """Decorate a route that streams or waits, so that it runs after its dependencies close."""

    @functools.wraps(route)
    async def deferring(*args: P.args, **kwargs: P.kwargs) -> Response:
        return _Later(lambda: route(*args, **kwargs))

    return deferring


def route_class(cors: Sequence[str]) -> type[APIRoute]:
    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def checked(request: Request) -> Response:
                if request.scope["query_string"]:
                    queries.check(request.query_params, self.dependant)
                return await handler(request)

            async def answering_errors(request: Request) -> Response:
                return await _answering_errors(checked(request))

            return answering_errors

        async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
            if not cors:
                return await self._respond(scope, receive, send)
            # A preflight gets here too, as a partial match that would otherwise be a 405.
            with_cors = CORSMiddleware(
                self._respond,
                allow_origins=cors,
                allow_methods=["*"],
                allow_headers=["*"],
                allow_credentials="*" not in cors,
                expose_headers=["Retry-After"],
            )
            return await with_cors(scope, receive, send)

        async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
            deferred: list[_Later] = []
            scope[_DEFERRED] = deferred

            async def send_at_once(message: Message) -> None:
                # A dependency that fails as it closes gets the error response, and nothing starts.
                deferred.clear()
                await send(message)

            await super().handle(scope, receive, send_at_once)
            # Left in the scope, it would form a cycle that keeps the request until a collection.
            if deferred:
                await deferred.pop().respond(scope, receive, send)

    return Route


async def _answering_errors(making: Awaitable[Response]) -> Response:
    try:
        return await making
    except errors.Error as error:
        return _problem(error)
    except RequestValidationError as error:
        return _problem(errors.InvalidInput(name_fields(error.errors())))
    except ClientDisconnect:
        return _problem(errors.InvalidInput("The body ended early."))


def _problem(error: errors.Error) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    body = {"code": error.code, "detail": well_formed(str(error))}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    return JSONResponse(body, status, headers)
