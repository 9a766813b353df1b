"""The tools and callers of format 2's saved data: the office's, and one for each later feature.

A stored call runs only while its tool has the same parameters, so leave those as they are.
"""

import dataclasses
from typing import Annotated

from fastapi import Header

from agui_hitl import (
    Agent,
    Approval,
    Caller,
    Service,
    ToolContext,
    ToolOutput,
    Toolset,
    ask_user,
    tool,
)
from agui_hitl.policy import allow, ask
from tests.storage.office import CENTURY, Office

IMAGE = {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}}
IBAN = "XX00SECRET"
NIGHT = "night"
"""The tenant whose threads were saved with work under way, which a service takes up at once."""

_SIZE = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
pick_size = ask_user.with_schema(_SIZE, name="pick_size")
pick_size.approval = dataclasses.replace(pick_size.approval, timeout=None)


async def auth(
    x_caller: Annotated[str, Header()],
    x_roles: Annotated[str, Header()] = "",
    x_org: Annotated[str, Header()] = "",
):
    return Caller(x_caller, x_roles.split(), x_org or None, {"plan": "large"} if x_org else {})


def policy(proposal):
    is_large = proposal.tool in ("order", "wire")
    return ask("It is large.", roles=["finance"]) if is_large else allow()


class Archive(Toolset):
    def __init__(self, *tools):
        self.tools, self.is_up = tools, True

    async def list_tools(self, context):
        if not self.is_up:
            raise ConnectionError
        return self.tools


class Agency(Office):
    def service(self, model, **settings):
        self.archive = Archive(self.shelve)
        clerk = Agent(model, name="clerk", tools=[self.note, self.chart, self.ship])
        billing = Agent(model, name="billing", tools=[clerk.as_tool()])
        tools = [self.pay, self.refund, self.note, self.ship, self.wire, self.order, self.chase]
        tools += [self.export, self.carry_out, self.write, self.chart, pick_size]
        agent = Agent(model, tools=[*tools, billing.as_tool(), self.archive], policy=policy)
        return Service(agent, auth=auth, public_url="https://agents.example", **settings)

    @tool(
        approval=Approval(
            description="Wire {amount} to {iban}",
            roles=["finance"],
            users=["reviewer"],
            quorum=2,
            timeout=CENTURY,
            remind_after=CENTURY - 2,
            escalate_after=CENTURY - 1,
            escalate_to=["operator"],
        ),
        sensitive=["iban"],
    )
    async def wire(self, amount: int, iban: str, context: ToolContext) -> str:
        """Send money abroad."""
        return await self.work(context, "wire", f"{amount} {iban}")

    @tool(approval=Approval(when=False, timeout=None))
    async def order(self, item: str, context: ToolContext) -> str:
        return await self.work(context, "order", item)

    @tool(
        approval=Approval(
            users=["reviewer"],
            self_approval=False,
            timeout=None,
            remind_after=0.1,
            escalate_after=1,
            escalate_to=["finance"],
        )
    )
    async def chase(self, invoice: int, context: ToolContext) -> str:
        return await self.work(context, "chase", invoice)

    @tool(approval=Approval(background=True, timeout=None))
    async def export(self, table: str, context: ToolContext) -> str:
        return await self.work(context, "export", table)

    @tool(approval=Approval(background=True, timeout=None))
    async def shelve(self, box: int, context: ToolContext) -> str:
        return await self.work(context, "shelve", box)

    @tool(approval=Approval(timeout=None))
    async def carry_out(self, steps: list[str], context: ToolContext) -> str:
        return await self.work(context, "carry_out", " ".join(steps))

    @tool(approval=Approval(timeout=None), predict={"document": "text"})
    async def write(self, text: str, context: ToolContext) -> str:
        return await self.work(context, "write", text)

    @tool
    async def chart(self, context: ToolContext) -> ToolOutput:
        await context.progress({"drawn": 1})
        return ToolOutput(["Sales:", IMAGE], structured={"total": 3})
