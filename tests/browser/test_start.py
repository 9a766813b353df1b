"""The example's own server.py, as `make example` starts it."""

import sys

import pytest
from playwright.async_api import expect

from agui_hitl.testing import StrictProvider, call
from tests.browser.desk import EXAMPLE, Desk, Process, sign_in

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def example(sqlite_url, tmp_path):
    script = EXAMPLE / "server.py"
    return lambda *options: Process(
        lambda port: [sys.executable, script, "--port", port, "--store", sqlite_url, *options],
        tmp_path / "server.log",
    )


async def test_with_no_key_a_script_plays_the_model(example, open_tab):
    with example() as server:
        desk = Desk(await open_tab(server.url))
        await desk.suggestions.get_by_text("Refund order 1042").click()
        await desk.approve("1042")
        await expect(desk.total).to_have_text("$68.00")
        await desk.say("Claim 1045 from the courier")
        await desk.approve("1045")
        await desk.hears("The courier has our claim")
        await desk.goes_on()


async def test_with_team_only_finance_is_offered_approve(example, open_tab):
    with example("--team") as server:
        desk = Desk(await open_tab(server.url))
        await sign_in(desk.page, "requester-key")
        await desk.suggestions.get_by_text("Refund order 1042").click()
        await expect(desk.card("1042")).to_contain_text("Waiting for someone else in finance")
        await expect(desk.card("1042").get_by_role("button")).to_have_text(["Withdraw…"])

        async with desk.page.context.expect_page() as opened:
            await desk.page.get_by_role("link", name="Inbox").click()
        inbox = await opened.value
        await sign_in(inbox, "finance-key")
        await inbox.get_by_role("button", name="Approve").click()
        await expect(desk.receipts).to_contain_text("Approved by finance-lead")
        await expect(desk.total).to_have_text("$68.00")

        await desk.say("Replace order 1043")
        await expect(desk.card("1043")).to_contain_text("Waiting for someone else in finance")
        await expect(desk.card("1043").get_by_role("button")).to_have_text(["Withdraw…"])
        await expect(desk.box).to_be_enabled()
        await inbox.get_by_role("link", name="Send a replacement").click()
        await inbox.get_by_role("button", name="Approve").click()
        await desk.hears("The replacement is on its way.")


async def test_with_team_a_large_refund_takes_two(example, open_tab):
    with example("--team") as server:
        desk = Desk(await open_tab(server.url))
        await sign_in(desk.page, "requester-key")
        await desk.say("Refund order 1044")
        for key, count in (("finance-key", "0 of 2"), ("controller-key", "1 of 2")):
            await expect(desk.card("1044")).to_contain_text(count)
            inbox = await open_tab(f"{server.url}/inbox")
            await sign_in(inbox, key)
            await inbox.get_by_role("button", name="Approve").click()
        await expect(desk.receipts).to_contain_text("Approved by finance-lead and controller")
        await expect(desk.total).to_have_text("$149.00")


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
        with example() as server:
            desk = Desk(await open_tab(server.url))
            await desk.suggestions.get_by_text("Refund order 1042").click()
            await desk.approve("1042")
            await desk.hears("The provider says that it is done.")
            await expect(desk.total).to_have_text("$10.00")
        assert provider.refusals == []
