from contextlib import ExitStack

import pytest
from aiohttp import web

from agui_hitl.models import OpenAIModel
from agui_hitl.testing import StrictProvider
from tests.models.canned import KEY, Canned


@pytest.fixture
def point_at(monkeypatch):
    def point(url):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", url)

    return point


@pytest.fixture
async def canned(point_at):
    """A Canned server, at which the environment points."""
    server = Canned()
    app = web.Application()
    app.router.add_post("/{path:.*}", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    server.base_url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    point_at(server.base_url)
    yield server
    await runner.cleanup()


@pytest.fixture
def strict(point_at):
    """Starts a StrictProvider, and points the environment at it."""
    with ExitStack() as stack:

        def start(*replies, **options):
            provider = stack.enter_context(StrictProvider(*replies, **options))
            point_at(provider.base_url)
            return provider

        yield start


@pytest.fixture
async def make_model():
    models = []

    def make(name="m", **options):
        models.append(OpenAIModel(name, **options))
        return models[-1]

    yield make
    for model in models:
        await model.aclose()


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param
