"""A service with lookups that overlap. The first release serves it too, without the overlap."""

import os

from agui_hitl import Agent, Service, tool
from agui_hitl.testing import ScriptedModel, call
from tests.faults.ledger import Ledger


def reply(request):
    """A message names each call as `tool:key`."""
    last = request.history[-1]
    if hasattr(last, "calls"):
        return "Done."
    return [call(word.split(":")[0], key=word.split(":")[1]) for word in last.content.split()]


def agent_for(ledger):
    async def look(key: str) -> str:
        ledger.write("ran", key=key)
        await ledger.passage(key)
        return key

    options = {"parallel": True} if hasattr(tool(look), "parallel") else {}
    tools = [tool(**options)(look), tool(name="peek", idempotent=True, **options)(look)]
    return Agent(ScriptedModel(reply), tools=tools)


if "LEDGER" in os.environ:
    service = Service(agent_for(Ledger(os.environ["LEDGER"])))
