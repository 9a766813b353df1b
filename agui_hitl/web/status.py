"""What the service is, who is asking, and whether it is well."""

from fastapi import APIRouter, Response

from agui_hitl.core.errors import StoreError
from agui_hitl.core.values import Caller
from agui_hitl.operations import catalog
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import AgentRecord, Health, Identity, Page
from agui_hitl.web.guard import Guard


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings

    @router.get("/agents", tags=["service"])
    async def list_agents(caller: Caller = guard.caller) -> Page[AgentRecord]:
        """Each agent with its tools and AG-UI capabilities. The first is the default."""
        agents = [catalog.describe(agent, settings.pause) for agent in settings.agents.values()]
        return Page(items=agents, next=None)

    @router.get("/me", tags=["service"])
    async def me(caller: Caller = guard.caller) -> Identity:
        return Identity(id=caller.id, roles=list(caller.roles), auth=settings.auth is not None)

    @router.get("/health", tags=["service"], responses={503: {"model": Health}})
    async def health(response: Response) -> Health:
        """Readiness: 503 while the store is down or the worker drains. Needs no credentials."""
        worker = await backend.lifecycle.ready()
        try:
            await worker.repository.store.ping()
        except StoreError:
            found = Health(ready=False, store="unavailable")
        else:
            # Still ready: reading and deleting threads is how a full store gets room again.
            refuses = worker.repository.outage.refuses_writes
            found = Health(ready=not worker.draining, store="refusing_writes" if refuses else "ok")
        response.status_code = 200 if found.ready else 503
        return found

    @router.get("/health/live", tags=["service"])
    async def live() -> dict[str, bool]:
        """Liveness: 200 whatever the store does. Needs no credentials."""
        return {"alive": True}
