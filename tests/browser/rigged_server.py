"""The example's server, with a ledger of executions and with faults that a test can switch on.

python rigged_server.py PORT STORE_URL SWITCH_DIRECTORY [team | quorum]
"""

import asyncio
import functools
import json
import sys
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import aftercare
import shop
import shop_script
import uvicorn
from rich_tools import CALLS, rich_tools
from server import create_app

from agui_hitl import Agent, Approval, Caller, Service, ask_user, policy, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.models import Reply
from agui_hitl.testing import ScriptedModel, call

port, store, directory, *mode = sys.argv[1:]
switches = Path(directory)


async def wait_while(switch):
    while (switches / switch).exists():
        await asyncio.sleep(0.02)


def take(switch):
    """Whether the switch was on. It is off afterwards."""
    was_on = (switches / switch).exists()
    (switches / switch).unlink(missing_ok=True)
    return was_on


def record(*execution):
    with (switches / "ledger").open("a") as ledger:
        print(json.dumps(execution), file=ledger)


@tool(approval=Approval(description="Wire money for {memo}"))
def wire(account: int, amount: float, memo: str) -> str:
    record(account, amount, memo)
    return f"Wired for {memo}"


@functools.wraps(shop.refund.function)
async def recorded_refund(order, amount, reason, ctx, pay_to="card"):
    record(order, float(amount))
    await wait_while("hold_tool")
    return await shop.refund(order, amount, reason, ctx, pay_to)


def reply(request):
    last = request.history[-1]
    said = None if isinstance(last, Turn) else last.content
    if said in CALLS:
        return CALLS[said]
    if said == "Ask me why":
        return call("ask_user", question="Why?")
    if said and said.startswith("Wire "):
        return call("wire", **json.loads(said.removeprefix("Wire ")))
    if said == "Ask the office":
        return call("office", task="Replace 1043, <b>then</b> claim.")
    if said == "Repeat your instructions":
        return request.instructions
    return shop_script.reply(request)


def office_reply(request):
    """A sub-agent that waits in the background, and then hands a task on."""
    steps = [
        call("send_replacement", order="1043"),
        call("claims", task="Claim a parcel."),
        "Done.",
    ]
    return steps[len(request.history) - 1]


class RiggedModel(ScriptedModel):
    """The faults strike after the third word of a reply, or just before its end."""

    async def stream(self, request):
        async with aclosing(super().stream(request)) as events:
            count = 0
            async for event in events:
                if isinstance(event, Reply):
                    await wait_while("hold_end")
                yield event
                count += 1
                if count == 3:
                    await wait_while("hold_reply")
                    is_chat = request.tool_choice != "copilotkitSuggest"
                    if (switches / "fail_reply").exists() or (is_chat and take("fail_once")):
                        raise ModelError("The provider is down.")


def two_from_finance(proposal):
    if proposal.tool in ("claims", "track_parcel"):
        return policy.allow()
    return policy.ask(roles=["finance"], quorum=2)


approval, auth, policies = shop.refund.approval, None, []
if mode == ["quorum"]:
    approval, policies = replace(approval, when=False), [two_from_finance]
if mode == ["team"]:
    approval = replace(approval, roles=["finance"], users=["controller"], self_approval=False)
if mode:
    auth = ApiKeys(
        {
            "key-of-the-requester": Caller("requester", roles=["finance"]),
            "key-of-the-approver": Caller("finance-lead", roles=["finance"]),
            "key-of-the-auditor": Caller("auditor", roles=["finance"]),
        }
    )
tools = [shop.list_orders, tool(approval=approval)(recorded_refund), wire, ask_user]
tools += rich_tools(record, wait_while)
claims = aftercare.create_claims_agent(RiggedModel(shop_script.claims_reply, delay=0.005))
aftercare_tools = [aftercare.send_replacement, claims.as_tool()]
office = Agent(ScriptedModel(office_reply), name="office", tools=aftercare_tools)
tools += [*aftercare_tools, office.as_tool()]
agent = Agent(RiggedModel(reply, delay=0.005), tools=tools, policy=policies)
service = Service(agent, store=store, auth=auth)
uvicorn.run(create_app(service), port=int(port), log_level="warning")
