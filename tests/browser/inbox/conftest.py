from contextlib import AsyncExitStack

import pytest_asyncio
from playwright.async_api import expect

from tests.browser.inbox.office import PATIENCE_MS, Office


@pytest_asyncio.fixture(loop_scope="module")
async def office(browser, sqlite_url):
    """Fails the test on any console message (CSP violations are such) or outside request."""
    expect.set_options(timeout=PATIENCE_MS)
    async with AsyncExitStack() as stack:
        office = Office(browser, sqlite_url, stack)
        yield office
        assert office.faults == []
