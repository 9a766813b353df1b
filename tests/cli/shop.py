"""What the tests serve. `TOOL JSON; TOOL JSON` makes calls, and anything else is echoed."""

import asyncio
import json
from pathlib import Path

from agui_hitl import Agent, Approval, Service, ToolContext, ask_user, policy, tool
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.testing import ScriptedModel, call


def write_down(ctx, what):
    with Path("ledger.jsonl").open("a") as ledger:
        ledger.write(json.dumps([ctx.thread_id, what]) + "\n")


def preview(call):
    return {"before": "paid", "after": f"refunded {call.args['amount']:g}"}


@tool(approval=Approval(description="Refund {amount:g} on {order}", preview=preview, remember=True))
async def refund(amount: float, ctx: ToolContext, order: str = "A-1") -> str:
    """Refund an order."""
    write_down(ctx, amount)
    ctx.state["context"] = ctx.approval_context
    return f"refunded {amount:g} on {order}"


@tool(approval=Approval(roles=["finance"], self_approval=False))
async def pay(amount: float, ctx: ToolContext) -> str:
    """Pay a supplier."""
    write_down(ctx, amount)
    return f"paid {amount:g}"


@tool
async def wire(amount: int, ctx: ToolContext, memo: str = "") -> str:
    """Takes two people from finance, and from 1000 up the owner as well."""
    write_down(ctx, amount)
    return f"wired {amount}"


def two_from_finance(proposal):
    return policy.ask(roles=["finance"], quorum=2) if proposal.tool == "wire" else policy.allow()


def the_owner_too(proposal):
    is_large = proposal.tool == "wire" and proposal.args["amount"] >= 1000
    return policy.ask(users=["owner"]) if is_large else policy.allow()


@tool(
    approval=Approval(roles=["buyers"], remind_after=0.1, escalate_after=0.2, escalate_to=["board"])
)
async def buy() -> str:
    """Is escalated almost at once."""
    return "bought"


@tool(approval=Approval(background=True))
async def lend() -> str:
    """Lets the chat go on."""
    return "lent"


@tool(approval=Approval(roles=["managers"]))
async def hire() -> str:
    """Waits for a role that nobody has."""
    return "hired"


@tool
async def settle(approval_id: str) -> str:
    """Approve a call as the service itself."""
    return (await service.approvals.decide(approval_id, approved=True)).status


@tool
async def whoami(ctx: ToolContext) -> str:
    """Tell the caller's tenant and claims."""
    return json.dumps([ctx.caller.tenant, ctx.caller.claims])


@tool(approval=True, timeout=300)
async def ship(ctx: ToolContext) -> str:
    """Takes until a file named `arrived` exists."""
    write_down(ctx, "left")
    while not Path("arrived").exists():
        await asyncio.sleep(0.02)
    return "shipped"


async def reply(request):
    last = request.history[-1]
    if isinstance(last, Turn):
        return "Told: " + " and ".join(each.result for each in last.calls)
    if "notice from the system" in last.content:
        return "There is news."
    if last.content == "fail":
        raise ModelError("The provider is down.", code="model_unreachable")
    if last.content == "ramble":
        return "word " * 20_000
    if last.content == "history":
        return f"{len(request.history)} entries. {request.instructions}"
    orders = [order.strip().partition(" ") for order in last.content.split(";")]
    if all(name in agent.tools for name, _, _ in orders):
        return [call(name, **json.loads(args or "{}")) for name, _, args in orders]
    return f"Echo: {last.content}"


clerk = Agent(ScriptedModel(reply, keep=0), name="clerk", tools=[refund])
scout = Agent(ScriptedModel(reply, keep=0), name="scout", tools=[ask_user])
subagents = [clerk.as_tool(), scout.as_tool(approval=Approval(background=True))]
agent = Agent(
    ScriptedModel(reply, keep=0),
    tools=[refund, pay, wire, buy, hire, settle, whoami, ship, lend, ask_user, *subagents],
    policy=[two_from_finance, the_owner_too],
)
slow = Agent(ScriptedModel(reply, keep=0, delay=0.05), name="slow")
service = Service(agent, slow)
