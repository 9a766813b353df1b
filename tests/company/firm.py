"""A firm whose payments need other approvers as they grow, and its people in any tenant."""

from typing import Annotated

from fastapi import Header

from agui_hitl import Agent, Approval, Caller, Service, ToolContext, policy, tool
from agui_hitl.core.entries import is_user
from agui_hitl.testing import ScriptedModel, call
from tests.support.chat import Chat

ROLES = {
    "requester": [],
    "controller": ["finance"],
    "treasurer": ["finance"],
    "bookkeeper": ["finance"],
    "counsel": ["legal"],
    "both": ["finance", "legal"],
    "director": ["board"],
    "operator": ["operator"],
}
LARGE = 50_000


def person(name, tenant=None):
    return Caller(name, ROLES[name], tenant)


async def auth(x_caller: Annotated[str, Header()], x_tenant: Annotated[str, Header()] = ""):
    return person(x_caller, x_tenant or None)


def by(name, tenant=None):
    return {"x-caller": name, "x-tenant": tenant or ""}


def tiers(proposal):
    if proposal.args["amount"] > 10_000:
        return policy.ask("A large payment.", roles=["finance"], quorum=2, self_approval=False)
    if proposal.args["amount"] > 1:
        return policy.ask("The requester signs.", users=["requester"])
    return policy.allow()


def reply(request):
    """A message holds the amount of each payment."""
    last = request.history[-1]
    return [call("pay", amount=int(n)) for n in last.content.split()] if is_user(last) else "Done."


class Firm:
    def __init__(self):
        self.paid, self.contexts = [], []

    def service(self, store="memory://", policies=tiers, rules=None, **settings):
        @tool(approval=rules or Approval(when=False))
        async def pay(amount: int, ctx: ToolContext) -> str:
            self.paid.append(amount)
            self.contexts.append(ctx)
            return f"paid {amount}"

        self.model = ScriptedModel(reply)
        agent = Agent(self.model, tools=[pay], policy=policies)
        return Service(agent, store=store, auth=auth, **settings)


async def ask(service, amount, name="requester", tenant=None, thread_id="thread"):
    """Gives the thread's latest approval."""
    caller = person(name, tenant)
    async for _ in service.run(str(amount), thread_id=thread_id, caller=caller):
        pass
    return (await service.approvals.list(thread_id=thread_id, caller=caller)).items[0]


async def say(service, approval, name, approved=True, amount=None, **more):
    edited = None if amount is None else {"amount": amount}
    caller = person(name, approval.tenant)
    return await service.approvals.decide(
        approval.id, approved=approved, edited_args=edited, caller=caller, **more
    )


async def ended(service, approval):
    return (await service.approvals.wait(approval.id, timeout=60)).outcome


async def trail(service, *types):
    entries = (await service.audit.list(limit=500)).items
    return [(each.type, each.actor) for each in entries if each.type in types]


def standing(approval):
    """For each rule, who has signed and how many are missing."""
    return [(rule.signed_by, rule.missing) for rule in approval.rules]


def chat_of(http, dialect="interrupt", name="requester", tenant=None):
    return Chat(http, dialect, thread_id="thread", headers=by(name, tenant))
