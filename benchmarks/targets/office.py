"""Agents whose calls wait for a role, and callers who say in a header who they are."""

from fastapi import Request

from agui_hitl import Agent, Approval, Caller, tool
from agui_hitl.models import Model
from benchmarks.targets import shop

TIMEOUT = 90 * 86_400
CUSTOMER = Caller("customer")


async def refund(order: str, amount: float, reason: str) -> str:
    """Refund an order."""
    return await shop.refund(order, amount)


async def reship(order: str, amount: float, reason: str) -> str:
    """Send an order again."""
    return await shop.refund(order, amount)


async def settle(order: str, amount: float, reason: str) -> str:
    """Settle a dispute about an order."""
    return await shop.refund(order, amount)


def agents(model: str | Model, timeout: float = TIMEOUT) -> list[Agent]:
    def asking(role: str, verb: str) -> Approval:
        return Approval(roles=[role], timeout=timeout, description=f"{verb} order {{order}}")

    tools = {
        "shop": [
            tool(approval=asking("finance", "Refund"))(refund),
            tool(approval=asking("legal", "Settle"))(settle),
        ],
        "warehouse": [tool(approval=asking("finance", "Reship"))(reship)],
    }
    return [
        Agent(model, name=name, instructions=shop.INSTRUCTIONS, tools=own)
        for name, own in tools.items()
    ]


async def identify(request: Request) -> Caller:
    name, *roles = request.headers.get("X-Caller", CUSTOMER.id).split()
    return Caller(name, roles)


def headers_of(caller: Caller) -> dict[str, str]:
    return {"X-Caller": " ".join([caller.id, *caller.roles])}
