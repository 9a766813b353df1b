from contextlib import AsyncExitStack

import pytest

from agui_hitl import Agent, Service
from agui_hitl.testing import ScriptedModel
from tests.support.chat import Chat
from tests.support.serving import serving


@pytest.fixture
async def chat_with(sqlite_url):
    """A chat with an agent that has these tools, and whose model gives these replies."""
    async with AsyncExitStack() as stack:

        async def chat_with(tools, *replies, **settings):
            model = ScriptedModel(*replies)
            service = Service(Agent(model, tools=tools), store=sqlite_url, **settings)
            chat = Chat(await stack.enter_async_context(serving(service)), "interrupt")
            chat.model, chat.service = model, service
            return chat

        yield chat_with
