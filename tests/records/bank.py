"""Tools whose calls hold personal data, and a model that makes the call that a message names."""

import json

from agui_hitl import Agent, Approval, Service, tool
from agui_hitl.core.entries import is_user
from agui_hitl.errors import OutcomeUnknown
from agui_hitl.testing import ScriptedModel, call
from tests.company.firm import auth, person

FINANCE = {"roles": ["finance"], "description": "Send {memo}"}


@tool(approval=Approval(**FINANCE, remember=True, preview=lambda p: p.args["memo"][:20]))
def send(memo: str) -> str:
    if memo == "lost":
        raise OutcomeUnknown("The line went dead.")
    return f"Sent {memo[:20]}"


@tool(approval=Approval(roles=["finance"], quorum=2))
def wire(memo: str) -> str:
    return "Wired."


@tool(approval=Approval(users=["controller"]))
def sign(memo: str) -> str:
    return "Signed."


def look(memo: str) -> str:
    return "Seen."


def reply(request):
    last = request.history[-1]
    if not is_user(last):
        return "Done."
    name, args = json.loads(last.content)
    return call(name, **args)


def bank(store, *more_tools, policy=(), **settings):
    agent = Agent(ScriptedModel(reply), tools=[send, wire, sign, look, *more_tools], policy=policy)
    return Service(agent, store=store, auth=auth, **settings)


async def ask(service, name, /, caller=None, thread_id="thread", **args):
    """Gives the thread's latest approval, if it has one."""
    caller = caller or person("requester")
    async for _ in service.run(json.dumps([name, args]), thread_id=thread_id, caller=caller):
        pass
    found = await service.approvals.list(thread_id=thread_id, caller=caller)
    return next(iter(found.items), None)


async def decide(service, approval, name="controller", approved=True, **more):
    """Also waits for the run that follows."""
    caller = person(name, approval.tenant) if isinstance(name, str) else name
    decided = await service.approvals.decide(approval.id, approved=approved, caller=caller, **more)
    worker = await service._backend.ready()
    while worker._tasks:
        await next(iter(worker._tasks))
    return decided


async def entries(service, **filters):
    found, cursor = [], None
    while True:
        page = await service.audit.list(cursor=cursor, **filters)
        found += page.items
        if (cursor := page.next) is None:
            return found


async def indexed(service):
    trail = (await service._backend.ready()).storage.trail
    while await trail.index():
        pass


async def journal_of(service):
    store = (await service._backend.ready()).storage._store
    return b"\n".join(each.body for each in await store.journal(None, 10_000)).decode()
