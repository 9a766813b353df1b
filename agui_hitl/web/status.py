"""What the service is, who is asking, and whether it is well."""

from fastapi import APIRouter, Response

from agui_hitl.core.values import Caller
from agui_hitl.operations import agents
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import AgentRecord, Health, Identity, Page
from agui_hitl.web.guard import Guard


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings

    @router.get("/agents", tags=["service"])
    async def list_agents(caller: Caller = guard.caller) -> Page[AgentRecord]:
        """List the agents, each with its tools and AG-UI capabilities. The first is the default."""
        found = [agents.describe(agent, settings.pause) for agent in settings.agents.values()]
        return Page(items=found, next=None)

    @router.get("/me", tags=["service"])
    async def me(caller: Caller = guard.caller) -> Identity:
        """Say who the service takes the caller for."""
        has_auth = settings.auth is not None
        return Identity(id=caller.id, roles=list(caller.roles), auth=has_auth, tenant=caller.tenant)

    @router.get("/health", tags=["service"], responses={503: {"model": Health}})
    async def health(response: Response) -> Health:
        """Say whether this worker should get requests. It needs no credentials.

        The status is 503 while the store is down or the worker shuts down.
        """
        found = await backend.health()
        response.status_code = 200 if found.ready else 503
        return found

    @router.get("/health/live", tags=["service"])
    async def live() -> dict[str, bool]:
        """Say that the process is alive, whatever the store does. It needs no credentials."""
        return {"alive": True}
