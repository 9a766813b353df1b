import time
from contextlib import AsyncExitStack

import pytest

from tests.company.firm import Firm
from tests.support.chat import DIALECTS
from tests.support.serving import serving


@pytest.fixture
def firm():
    return Firm()


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def start(firm, stack):
    """Starts one of the firm's services, without HTTP."""
    return lambda *args, **settings: stack.enter_async_context(firm.service(*args, **settings))


@pytest.fixture
def serve(firm, stack):
    async def serve(*args, **settings):
        service = firm.service(*args, **settings)
        return await stack.enter_async_context(serving(service))

    return serve


@pytest.fixture
def hours_pass(monkeypatch):
    def hours_pass(hours):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + hours * 3600)

    return hours_pass
