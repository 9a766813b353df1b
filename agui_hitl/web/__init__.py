"""The HTTP routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter

from agui_hitl.operations.backend import Backend
from agui_hitl.web import (
    approvals,
    calls,
    inbox,
    mcp,
    records,
    runs,
    signin,
    slack,
    status,
    threads,
)
from agui_hitl.web.guard import Guard
from agui_hitl.web.route import PROBLEMS, route_class


def build_router(backend: Backend) -> APIRouter:
    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        worker = await backend.ready()
        try:
            with backend.draining_on_signal(worker):
                yield
        finally:
            await backend.stop()

    router = APIRouter(
        lifespan=lifespan, route_class=route_class(backend.settings.cors), responses=PROBLEMS
    )
    guard = Guard(backend.settings)
    for routes in (runs, approvals, calls, mcp, records, threads, status, signin, slack, inbox):
        routes.add_routes(router, backend, guard)
    return router
