from contextlib import AsyncExitStack

import pytest

from tests.calls.shop import Shop


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def start(shop, stack):
    """Starts one of the shop's services, without HTTP."""
    return lambda *args, **settings: stack.enter_async_context(shop.service(*args, **settings))
