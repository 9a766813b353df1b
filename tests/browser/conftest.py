from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.browser.desk import EXAMPLE, PATIENCE_SECONDS, Desk, Rig
from tests.browser.studio import Studio
from tests.support.browser import chromium
from tests.support.redis_servers import HOST


@pytest.fixture(scope="session")
def shared_rig(shared_redis, tmp_path_factory):
    assert (EXAMPLE / "dist").is_dir(), "Run `make examples/copilotkit/dist` first."
    return Rig(tmp_path_factory.mktemp("rig"), f"{shared_redis.url}?prefix=desk")


@pytest.fixture(scope="session")
def shared_backend(shared_rig):
    with shared_rig.server() as server:
        yield server


@pytest.fixture
def rig(shared_rig):
    shared_rig.reset()
    yield shared_rig
    shared_rig.reset()


@pytest.fixture
def backend(shared_backend, rig):
    if not shared_backend.alive:
        shared_backend.start()
    return shared_backend


@pytest.fixture(params=["useHumanInTheLoop", "useInterrupt"])
def hook(request):
    return request.param


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    """One for each module, whose tests therefore share an event loop."""
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def open_tab(browser):
    """Opens tabs, and fails the test if one throws or asks another host for anything."""
    faults = []

    def check_host(request):
        if urlsplit(request.url).hostname not in (HOST, None):
            faults.append(request.url)

    async def open_tab(url):
        page = await context.new_page()
        await page.goto(url)
        return page

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    async with await browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on("console", lambda message: print(message.text[:500]))
        context.on("request", check_host)
        context.on("weberror", lambda thrown: faults.append(thrown.error))
        yield open_tab
    assert faults == []


@pytest.fixture
def site(backend):
    """The server that the page talks to."""
    return backend


@pytest_asyncio.fixture(loop_scope="module")
async def desk(open_tab, site, hook):
    desk = Desk(await open_tab(f"{site.url}/?hook={hook}"))
    await expect(desk.suggestions.first).to_be_visible()
    return desk


@pytest_asyncio.fixture(loop_scope="module")
async def studio(open_tab, monkeypatch):
    async with Studio(open_tab, monkeypatch).serving() as studio:
        yield studio
