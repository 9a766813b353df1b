"""The service that the chaos run serves: the real adapter, at OPENAI_BASE_URL."""

import random

from agui_hitl import Agent, Approval, Service, Toolset, policy
from agui_hitl.models import OpenAIModel
from tests.faults.chaos.payments import FIRST_TOOLS, payment, record

FINANCE_LATER = Approval(roles=["finance"], self_approval=False, background=True)
TOOLS = [
    *FIRST_TOOLS,
    payment("pay_later", approval=Approval(background=True)),
    payment("pay_soon", approval=Approval(background=True, timeout=2)),
    payment("pay_often", approval=Approval(roles=["finance"], remember=True)),
    payment("pay_jointly", approval=Approval(when=False)),
    payment("pay_jointly_later", approval=FINANCE_LATER),
    payment("look_up", parallel=True),
]
REMOTE_TOOLS = [payment("pay_remotely", approval=Approval(background=True))]


class Remote(Toolset):
    async def list_tools(self, context):
        # It flickers, since a call is only postponed if a yes gets through first.
        outage = f"outage-{context.caller.tenant}-{context.thread_id}"
        if record.is_held(outage) and random.random() < 0.6:
            raise ConnectionError
        return REMOTE_TOOLS


async def signatures(proposal):
    if not proposal.tool.startswith("pay_jointly"):
        return policy.allow()
    quorum = 2 if proposal.args["amount"] < 500 else 3
    signers = proposal.args["signers"]
    return policy.ask("It is signed jointly.", users=signers, quorum=quorum, self_approval=False)


model = OpenAIModel("gpt-4.1", stall_timeout=2)
billing = Agent(model, name="billing", tools=TOOLS)
service = Service(Agent(model, tools=[*TOOLS, Remote(), billing.as_tool()], policy=signatures))
