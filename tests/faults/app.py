"""The service that the fault tests serve.

"pay A B" calls that tool once for each order. The model then repeats the results that it was told.
Any other message is echoed, and the word WAIT in it stops the reply while the ledger holds "reply".

"billing pay A" hands "pay A" to a sub-agent. The turn after that task, and a report of what ended
in the background, wait while the ledger holds "waking".
"""

import os

from agui_hitl import Agent, Service, policy
from agui_hitl.core.entries import Turn
from agui_hitl.models import TextDelta
from agui_hitl.testing import ScriptedModel, call
from tests.faults.tools import TOOLS, ledger


async def reply(request):
    last = request.history[-1]
    if isinstance(last, Turn):
        if any(each.name == "billing" and not each.is_open for each in last.calls):
            await waking()
        return "Told: " + " / ".join(each.told for each in last.calls)
    if "notice from the system" in last.content:
        await waking()
        turns = [entry for entry in request.history if isinstance(entry, Turn)]
        return "News: " + " / ".join(each.result for turn in turns for each in turn.calls)
    if last.content.startswith("billing "):
        return call("billing", task=last.content.removeprefix("billing "))
    before, _, orders = last.content.partition("pay")
    if not orders:
        return last.content
    suffix, *orders = orders.split(" ")
    return [before, *(call(f"pay{suffix}", order=order) for order in orders)]


async def waking():
    ledger.write("waking", pid=os.getpid())
    await ledger.passage("waking")


async def billing_reply(request):
    ledger.write("billing asked")
    return await reply(request)


class HoldableModel(ScriptedModel):
    async def stream(self, request):
        async for event in super().stream(request):
            if event == TextDelta(" WAIT"):
                await ledger.passage("reply")
            yield event


def funds(proposal):
    is_spent = proposal.args.get("order") == "last" and ledger.read("ran")
    return policy.deny("Not enough money.") if is_spent else policy.allow()


billing = Agent(ScriptedModel(billing_reply, keep=0), name="billing", tools=TOOLS)
tools = [*TOOLS, billing.as_tool()]
service = Service(Agent(HoldableModel(reply, keep=0), tools=tools, policy=funds))
