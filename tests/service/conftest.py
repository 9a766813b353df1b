import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.testing import ScriptedModel
from tests.support.chat import DIALECTS, Chat
from tests.support.serving import serving


class Counter:
    """The tools of most tests, and the record of what they did."""

    def __init__(self):
        self.ran = []
        self.started = asyncio.Event()
        self.may_finish = asyncio.Event()
        self.may_finish.set()

    async def get_value(self) -> str:
        """Return the current value."""
        self.ran.append("get")
        return f"value is {sum(delta for delta in self.ran if delta != 'get'):g}"

    @tool(approval=True)
    async def apply_delta(self, delta: float) -> str:
        """Change the value by delta."""
        self.ran.append(delta)
        self.started.set()
        await self.may_finish.wait()
        return f"applied {delta:g}"


@pytest.fixture
def counter():
    return Counter()


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
async def serve(sqlite_url, counter):
    """Starts a worker. Workers of one test share a store, which is SQLite unless it is given."""
    async with AsyncExitStack() as stack:

        async def serve(*agents, **settings):
            service = Service(*agents, **{"store": sqlite_url, **settings})
            return await stack.enter_async_context(serving(service))

        yield serve
        counter.may_finish.set()


@pytest.fixture
def agent_with(counter):
    def agent_with(*replies, delay=0, model=None, **options):
        options.setdefault("tools", [counter.get_value, counter.apply_delta])
        return Agent(model or ScriptedModel(*replies, delay=delay), **options)

    return agent_with


@pytest.fixture
def chat_with(serve, agent_with, dialect):
    """A chat, in each dialect, with a model that gives these replies."""

    async def chat_with(*replies, settings=None, **options):
        agent = agent_with(*replies, **options)
        chat = Chat(await serve(agent, **(settings or {})), dialect)
        chat.agent, chat.model, chat.service = agent, agent.model, chat.http.service
        return chat

    return chat_with


@pytest.fixture
def hours_pass(monkeypatch):
    """Puts the wall clock two hours forward each time that it is called."""

    def hours_pass():
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 7200)

    return hours_pass
