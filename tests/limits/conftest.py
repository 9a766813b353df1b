from contextlib import AsyncExitStack

import pytest

from agui_hitl import Agent, Approval, Limits, Service, ToolContext, ask_user, tool
from agui_hitl.testing import ScriptedModel
from tests.support.serving import serving


@tool(approval=True)
async def publish(text: str) -> str:
    """Publish a text."""
    return "published"


async def dump(size: int) -> str:
    """Return that many characters."""
    return "x" * size


async def load(size: int, ctx: ToolContext) -> str:
    """Put that many characters in the shared state."""
    ctx.state["document"] = "x" * size
    return "loaded"


@tool(approval=Approval(preview=lambda call: "x" * call.args["size"]))
async def replace(size: int) -> str:
    """Replace a document, with a preview of that many characters."""
    return "replaced"


@pytest.fixture
async def serve(sqlite_url):
    """Serves a model that gives these replies, under these limits."""
    async with AsyncExitStack() as stack:

        async def serve(*replies, model=None, auth=None, **limits):
            model = model or ScriptedModel(*replies or [lambda request: "Fine."], keep=0)
            agent = Agent(model, tools=[publish, dump, load, replace, ask_user])
            service = Service(agent, store=sqlite_url, auth=auth, limits=Limits(**limits))
            return await stack.enter_async_context(serving(service))

        yield serve
