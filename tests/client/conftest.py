import asyncio
import inspect
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from agui_hitl.client import AsyncClient, Client
from tests.client.bank import CLERK, OPERATOR, PROGRAM, build, token
from tests.support.serving import serving


class InThread:
    """A blocking client, or a part of one, with methods to await, so that one test serves both."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        member = getattr(self._inner, name)
        if not callable(member):
            return InThread(member)
        if name == "watch":
            return lambda **options: self._events(member(**options))
        assert not inspect.iscoroutinefunction(member)
        return lambda *args, **options: asyncio.to_thread(member, *args, **options)

    async def _events(self, events):
        try:
            while True:
                yield await asyncio.to_thread(next, events)
        finally:
            events.close()


@pytest.fixture(params=["async", "blocking"])
async def connect(request):
    async with AsyncExitStack() as stack:

        async def connect(url, **options):
            if request.param == "async":
                return await stack.enter_async_context(AsyncClient(url, **options))
            return InThread(stack.enter_context(Client(url, **options)))

        yield connect


class Bank:
    """A service under a prefix, and a client for each of its callers."""

    service = url = program = clerk = operator = None


@pytest.fixture
def open_bank(connect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @asynccontextmanager
    async def open_bank(**options):
        bank = Bank()
        bank.service = build(store="memory://", **options)
        async with serving(bank.service, "/bank") as http:
            bank.url = str(http.base_url)
            bank.program, bank.clerk, bank.operator = [
                await connect(bank.url, token=token(each)) for each in (PROGRAM, CLERK, OPERATOR)
            ]
            yield bank

    return open_bank


@pytest.fixture
async def bank(open_bank):
    async with open_bank() as bank:
        yield bank
