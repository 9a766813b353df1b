"""The product: its sign-in, a route of its own, and the service beside them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Annotated, Any

from assistant import agent
from books import DATA, Company, User, engine, open_books, sessions, set_up
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from agui_hitl import ApprovalEvent, Caller, Service


async def signed_in(
    bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
) -> Caller:
    async with sessions() as session:
        user = await session.get(User, bearer.credentials)
        if user is None:
            raise HTTPException(401, "Nobody has this token.", {"WWW-Authenticate": "Bearer"})
        company = await session.get_one(Company, user.company)
        return Caller(user.name, user.roles, tenant=company.id, claims={"plan": company.plan})


def announce(event: ApprovalEvent) -> None:
    """Stands in for mail. It hears of every company, so it has to go by the event's tenant."""
    if event.type in ("approval_required", "approval_reminder", "approval_escalated"):
        approval = event.approval
        asked = ", ".join(name for rule in approval.rules for name in (*rule.users, *rule.roles))
        print(f"{event.type} for {asked} at {event.tenant}: {approval.description!r}", flush=True)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    await set_up()
    yield
    await engine.dispose()


service = Service(
    agent,
    store=f"sqlite:///{DATA / 'threads.db'}",
    auth=signed_in,
    deps=open_books,
    notify=announce,
)
app = FastAPI(title="Payments", lifespan=lifespan)
app.include_router(service.router)


@app.get("/ledger")
async def ledger(caller: Annotated[Caller, Depends(signed_in)]) -> list[dict[str, Any]]:
    async with open_books(caller) as books:
        return [asdict(payment) for payment in await books.payments()]
