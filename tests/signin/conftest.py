import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.signin.firm import PATIENCE_MS, Firm
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def issuer():
    command, pipe = ["node", "provider.mjs"], subprocess.PIPE
    folder = Path(__file__).parent
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as provider:
        url = next((line.strip() for line in provider.stdout if line.startswith("http")), None)
        assert url, f"The provider did not start. Run `npm ci` in {folder}."
        yield url


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    expect.set_options(timeout=PATIENCE_MS)
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def firm(browser, issuer, tmp_path):
    """Fails the test on an error in a page, or a breach of its Content Security Policy."""
    async with AsyncExitStack() as stack:
        firm = Firm(browser, issuer, tmp_path, stack)
        yield firm
        assert firm.faults == []
