"""The example's own server.py, as `make example` starts it."""

import sys

import pytest
from playwright.async_api import expect

from agui_hitl.testing import StrictProvider, call
from tests.browser.desk import EXAMPLE, Desk, Process


@pytest.fixture
def example(sqlite_url, tmp_path):
    script = EXAMPLE / "server.py"
    return Process(
        lambda port: [sys.executable, script, "--port", port, "--store", sqlite_url],
        tmp_path / "server.log",
    )


async def test_with_no_key_a_script_plays_the_model(example, open_tab):
    with example:
        desk = Desk(await open_tab(example.url))
        await desk.suggestions.get_by_text("Refund order 1042").click()
        await desk.approve("1042")
        await expect(desk.total).to_have_text("$68.00")
        await desk.goes_on()


async def test_with_a_key_it_calls_the_provider(example, open_tab, monkeypatch):
    def reply(request):
        if "copilotkitSuggest" in request.tools:
            return call("copilotkitSuggest", suggestions=[])
        last = request.messages[-1]
        if last["role"] == "user":
            return call("list_orders")
        if "Pour-over kettle" in last["content"]:
            return call("refund", order="1042", amount=10, reason="goodwill")
        return "The provider says that it is done."

    with StrictProvider(reply) as provider:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        with example:
            desk = Desk(await open_tab(example.url))
            await desk.suggestions.get_by_text("Refund order 1042").click()
            await desk.approve("1042")
            await desk.hears("The provider says that it is done.")
            await expect(desk.total).to_have_text("$10.00")
        assert provider.refusals == []
