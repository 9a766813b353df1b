"""What every route shares: how errors are answered, and CORS.

A router cannot bring middleware or exception handlers into the app that includes it.
"""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from agui_hitl.core import errors
from agui_hitl.core.values import name_fields, well_formed
from agui_hitl.operations.schemas import Problem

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


def route_class(cors: Sequence[str]) -> type[APIRoute]:
    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def answering_errors(request: Request) -> Response:
                try:
                    return await handler(request)
                except errors.Error as error:
                    return _problem(error)
                except RequestValidationError as error:
                    return _problem(errors.InvalidInput(name_fields(error.errors())))
                except ClientDisconnect:
                    return _problem(errors.InvalidInput("The body ended early."))

            return answering_errors

        async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
            if not cors:
                return await super().handle(scope, receive, send)
            # A preflight gets here too, as a partial match that would otherwise be a 405.
            with_cors = CORSMiddleware(
                super().handle,
                allow_origins=cors,
                allow_methods=["*"],
                allow_headers=["*"],
                allow_credentials="*" not in cors,
                expose_headers=["Retry-After"],
            )
            return await with_cors(scope, receive, send)

    return Route


def _problem(error: errors.Error) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    body = {"code": error.code, "detail": well_formed(str(error))}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    return JSONResponse(body, status, headers)
