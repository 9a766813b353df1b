"""The tools and callers of the saved data. The released and the current code both import this.

A stored call runs only while its tool has the same parameters, so leave those as they are.
"""

import asyncio
from typing import Annotated

from fastapi import Header

from agui_hitl import Agent, Approval, Caller, Service, ToolContext, ask_user, tool
from agui_hitl.policy import ask_for
from tests.support.chat import Chat
from tests.support.serving import eventually

CENTURY = 36_500 * 24 * 60 * 60
ROLES = {
    "requester": "staff",
    "accountant": "finance",
    "reviewer": "",
    "operator": "operator",
    "guest": "",
}
MID_RUN = ("shipping", "syncing", "stopping")
"""The threads that were saved while a tool ran. A service recovers them as soon as it starts."""

PICK_COLOUR = {
    "name": "pick_colour",
    "description": "Let the user pick a colour.",
    "parameters": {"type": "object", "properties": {"hint": {"type": "string"}}},
}


def by(caller, roles=None):
    """`acme/requester` is the requester of the tenant `acme`."""
    tenant, _, name = caller.rpartition("/")
    return {"x-caller": name, "x-roles": ROLES[name] if roles is None else roles, "x-org": tenant}


async def auth(x_caller: Annotated[str, Header()], x_roles: Annotated[str, Header()] = ""):
    return Caller(x_caller, x_roles.split())


class Office:
    def __init__(self):
        self.ran = []
        """(thread, tool, argument) for each run of a tool."""
        self.contexts = {}
        """The last `ToolContext` in each thread."""

    async def work(self, context, name, argument):
        self.ran.append((context.thread_id, name, argument))
        self.contexts[context.thread_id] = context
        return f"{name} {argument}"

    def ran_in(self, thread_id):
        return [(name, argument) for thread, name, argument in self.ran if thread == thread_id]

    def service(self, model, careful=None, **settings):
        tools = [self.pay, self.publish, self.refund, self.note, self.hurry, self.stall]
        tools += [self.ship, self.sync, self.count, ask_user]
        agent = Agent(
            model,
            tools=tools,
            policy=ask_for("pay", reason="It moves money."),
            models=[careful] if careful else [],
            extra_instructions=True,
        )
        return Service(agent, auth=auth, **settings)

    @tool(
        approval=Approval(
            description="Pay {amount}",
            preview=lambda proposal: {"before": 0, "after": proposal.args["amount"]},
            roles=["finance"],
            self_approval=False,
            timeout=CENTURY,
        )
    )
    async def pay(self, amount: int, context: ToolContext) -> str:
        return await self.work(context, "pay", amount)

    @tool(
        approval=Approval(
            preview=lambda proposal: "It goes on the front page.",
            users=["reviewer"],
            decisions=["approve", "reject"],
            timeout=None,
        )
    )
    async def publish(self, page: str, context: ToolContext) -> str:
        return await self.work(context, "publish", page)

    @tool(approval=Approval(roles=["finance"], remember=True, timeout=None))
    async def refund(self, amount: int, context: ToolContext) -> str:
        return await self.work(context, "refund", amount)

    @tool(approval=Approval(timeout=None))
    async def note(self, text: str, context: ToolContext) -> str:
        return await self.work(context, "note", text)

    @tool(approval=Approval(timeout=0.1))
    async def hurry(self) -> str:
        return "in time"

    @tool(approval=Approval(timeout=None), timeout=0.01)
    async def stall(self) -> str:
        return await asyncio.Future()

    @tool(approval=Approval(timeout=None), timeout=None)
    async def ship(self, order: int, context: ToolContext) -> str:
        return await self.work(context, "ship", order)

    @tool(idempotent=True, timeout=None)
    async def sync(self, folder: str, context: ToolContext) -> str:
        return await self.work(context, "sync", folder)

    @tool(timeout=None)
    async def count(self, step: int, context: ToolContext) -> str:
        context.state["count"] = context.state.get("count", 0) + step
        return await self.work(context, "count", step)


def chat_in(http, thread_id, caller="requester", **defaults):
    return Chat(http, "interrupt", thread_id=thread_id, headers=by(caller), **defaults)


async def get(http, path, caller="requester"):
    response = await http.get(path, headers=by(caller))
    assert response.status_code == 200, (path, response.text)
    return response.json()


async def approvals_in(http, thread_id, caller="operator"):
    """Oldest first."""
    return (await get(http, f"/approvals?threadId={thread_id}", caller))["items"][::-1]


async def audit_of(http, thread_id):
    return (await get(http, f"/audit?threadId={thread_id}&limit=200", "operator"))["items"]


async def decide(http, approval, caller="requester", roles=None, **answer):
    path = f"/approvals/{approval['id']}/decision"
    return await http.post(path, json=answer or {"approved": True}, headers=by(caller, roles))


async def at_rest(http, thread_id, caller="requester"):
    """The thread, once no run is in progress."""

    async def resting():
        thread = await get(http, f"/threads/{thread_id}", caller)
        return thread["status"] != "running" and thread

    return await eventually(resting)
