"""A service with a payment tool under any rules, for the tests of channels."""

from decimal import Decimal

from agui_hitl import Agent, Approval, Caller, Service, tool
from agui_hitl.core.entries import is_user
from agui_hitl.core.values import new_id
from agui_hitl.testing import ScriptedModel, call

PUBLIC_URL = "https://example.com/agent"
CLERK = Caller("clerk", ["finance"])
CONTROLLER = Caller("controller", ["finance"])
TREASURER = Caller("treasurer", ["finance"])


def payments(store, *channels, paid=None, sensitive=(), lease=10, auth=None, **rules):
    @tool(approval=Approval(**{"roles": ["finance"], **rules}), sensitive=sensitive)
    async def pay(payee: str, amount: Decimal = Decimal(5)) -> str:
        """Pay someone."""
        if paid is not None:
            paid.append(payee)
        return "Paid."

    def reply(request):
        last = request.history[-1]
        return call("pay", payee=last.content) if is_user(last) else "Done."

    agent = Agent(ScriptedModel(reply), tools=[pay])
    settings = {"lease": lease, "auth": auth, "public_url": PUBLIC_URL}
    return Service(agent, store=store, channels=channels, **settings)


async def request(service, payee="supplier", caller=CLERK):
    """Gives the id of the approval."""
    thread_id = new_id()
    async for _ in service.run(payee, thread_id=thread_id, caller=caller):
        pass
    return (await service.approvals.list(thread_id=thread_id, caller=caller)).items[0].id


async def notes_of(service, channel):
    """All that the store holds for a channel's notices."""
    notes = (await service._backend.ready()).storage.notes(channel)
    return [(await notes.open(subject)).note async for subject in notes.subjects()]


def has_no_notes(service, channel):
    async def check():
        return not await notes_of(service, channel)

    return check
