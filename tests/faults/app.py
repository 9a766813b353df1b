"""The service that the fault tests serve.

"pay A B" calls that tool once for each order. The model then repeats the results that it was told.
Any other message is echoed, and the word WAIT in it stops the reply while the ledger holds "reply".
"""

from agui_hitl import Agent, Service, policy
from agui_hitl.core.entries import Turn
from agui_hitl.models import TextDelta
from agui_hitl.testing import ScriptedModel, call
from tests.faults.tools import TOOLS, ledger


def reply(request):
    last = request.history[-1]
    if isinstance(last, Turn):
        return "Told: " + " / ".join(each.told for each in last.calls)
    before, _, orders = last.content.partition("pay")
    if not orders:
        return last.content
    suffix, *orders = orders.split(" ")
    return [before, *(call(f"pay{suffix}", order=order) for order in orders)]


class HoldableModel(ScriptedModel):
    async def stream(self, request):
        async for event in super().stream(request):
            if event == TextDelta(" WAIT"):
                await ledger.passage("reply")
            yield event


def funds(proposal):
    is_spent = proposal.args["order"] == "last" and ledger.read("ran")
    return policy.deny("Not enough money.") if is_spent else policy.allow()


service = Service(Agent(HoldableModel(reply, keep=0), tools=TOOLS, policy=funds))
