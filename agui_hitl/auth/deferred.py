"""A FastAPI dependency that is solved only if a request turns out to need it."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from agui_hitl.core.errors import Unauthenticated
from agui_hitl.core.values import name_fields

_RESULT = "agui_hitl.deferred_dependency"


class DeferredDependency:
    """Solves an auth dependency through a route of its own, which no app serves.

    FastAPI solves all of a route's dependencies beforehand. One that refuses a request without a
    token would then refuse everyone who has a session instead.
    """

    def __init__(self, dependency: Callable[..., Any]) -> None:
        async def endpoint(
            request: Request, response: Response, who: Annotated[Any, Depends(dependency)]
        ) -> Response:
            request.scope[_RESULT] = who, response.headers.raw
            return Response()

        @cache
        def handler(app: Any, *path_names: str) -> Callable[[Request], Awaitable[Response]]:
            path = "/" + "/".join(f"{{{name}}}" for name in path_names)
            return APIRoute(path, endpoint, dependency_overrides_provider=app).get_route_handler()

        self._handler = handler

    async def solve(self, request: Request, response: Response) -> Any:
        try:
            await self._handler(request.app, *request.path_params)(request)
        except RequestValidationError as error:
            raise Unauthenticated(f"Sign in first. {name_fields(error.errors())}") from None
        who, headers = request.scope.pop(_RESULT)
        response.headers.raw.extend(headers)
        return who
