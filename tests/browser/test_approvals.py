"""Answering cards in the example, under both of CopilotKit's hooks."""

import pytest
from playwright.async_api import expect

from tests.browser.desk import WHOLE_REPLY, Desk
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_approve(desk, rig):
    await desk.say("Refund order 1042")
    card = desk.card("Refund $68.00 on order 1042")
    await expect(card).to_contain_text("$0.00 of $68.00 refunded")
    await expect(card).to_contain_text("$68.00 of $68.00 refunded")
    await expect(desk.box).to_be_disabled()
    assert rig.refunds == []

    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    await expect(desk.receipts).to_contain_text("Refunded $68.00 on order 1042")
    await expect(desk.receipts).to_contain_text("Approved by local")
    await expect(desk.total).to_have_text("$68.00")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_reject(desk, rig):
    await desk.say("Refund order 1042")
    await desk.reject("1042", "Ask for a <b>photo</b> first")
    await desk.hears("I did not refund order 1042.")
    await expect(desk.receipts).to_contain_text("Ask for a <b>photo</b> first")
    await expect(desk.receipts).to_contain_text("Rejected by local")
    await desk.goes_on()
    await expect(desk.total).to_have_text("$0.00")
    assert rig.refunds == []


async def test_edit(desk, rig):
    await desk.say("Refund order 1042")
    await desk.card("1042").get_by_label("amount").fill("20.5")
    await desk.card("1042").get_by_label("reason").select_option("goodwill")
    await expect(desk.card("1042")).to_contain_text("As proposed, without your changes")
    await expect(desk.card("1042")).to_contain_text("After, without your changes")
    await desk.approve("1042")
    await desk.hears("The customer gets $20.50 back")
    await expect(desk.receipts).to_contain_text("Approved with changes")
    await expect(desk.receipts).to_contain_text('"reason": "goodwill"')
    await desk.goes_on()
    assert rig.refunds == [("1042", 20.5)]


async def test_an_answer_travels_in_a_run(desk, rig):
    requests = []
    desk.page.on("request", lambda request: requests.append(request.url))
    await desk.say("Refund order 1042")
    await desk.card("1042").get_by_label("amount").fill("-5")
    await desk.approve("1042")
    await expect(desk.card("1042").get_by_role("alert")).to_be_visible()
    await desk.card("1042").get_by_label("amount").fill("68")
    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    assert not [url for url in requests if url.endswith("/decision")]


@in_confirm_dialect
async def test_enter_in_a_field_does_not_approve(desk, rig):
    await desk.say("Refund order 1042")
    await desk.card("1042").get_by_label("amount").fill("2")
    await desk.page.keyboard.press("Enter")
    await desk.card("1042").get_by_label("amount").fill("20")
    await desk.card("1042").get_by_role("button", name="Approve").press("Enter")
    await desk.hears("The customer gets $20.00 back")
    assert rig.refunds == [("1042", 20)]


@in_interrupt_dialect
async def test_a_card_closes_when_its_thread_is_deleted(desk, backend):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    thread = f"{backend.url}/threads/{desk.thread_id}"
    await desk.page.request.delete(thread)
    await expect(desk.cards).to_contain_text("This request no longer exists")
    await expect(desk.cards.get_by_role("button")).to_have_count(0)
    await desk.page.reload()
    await expect(desk.suggestions.first).to_be_visible()
    assert (await desk.page.request.get(thread)).status == 404
    await desk.goes_on()


async def test_a_bad_edit_brings_the_card_back_with_the_draft(desk, rig):
    await desk.say("Refund order 1042")
    card = desk.card("1042")
    await card.get_by_label("amount").fill("-5")
    await card.get_by_label("reason").select_option("late")
    await desk.approve("1042")
    await expect(card.get_by_role("alert")).to_have_text(
        "Your changes were not accepted: amount: Input should be greater than 0"
    )
    await expect(card.get_by_label("amount")).to_have_value("-5")
    await expect(card.get_by_label("reason")).to_have_value("late")
    assert rig.refunds == []

    await desk.card("1042").get_by_label("amount").fill("5")
    await desk.approve("1042")
    await desk.hears("The customer gets $5.00 back")
    await expect(desk.receipts).to_contain_text('"reason": "late"')
    await desk.goes_on()
    assert rig.refunds == [("1042", 5)]


@in_confirm_dialect
async def test_a_tool_that_raises_shows_why(desk):
    await desk.say("Refund $500 on order 1042")
    await desk.approve("1042")
    await expect(desk.receipts).to_contain_text("Only $68.00 of order 1042 is left to refund.")
    await desk.hears("I did not refund order 1042.")
    await desk.goes_on()
    await expect(desk.total).to_have_text("$0.00")


async def test_a_second_tab_follows_the_first(desk, rig, open_tab):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    other = Desk(await open_tab(desk.page.url))
    await other.approve("1042")
    for tab in (other, desk):
        await tab.hears(WHOLE_REPLY)
        await expect(tab.total).to_have_text("$68.00")
    await desk.goes_on()
    await other.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_a_late_answer_from_a_stale_tab_changes_nothing(desk, rig, open_tab):
    await desk.stops_following()
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    other = Desk(await open_tab(desk.page.url))
    await other.reject("1042", "A duplicate")
    await other.hears("I did not refund order 1042. Is there anything else?")

    await desk.approve("1042")
    await expect(desk.receipts).to_contain_text("A duplicate")
    await desk.hears("I did not refund order 1042.")
    await desk.goes_on()
    assert rig.refunds == []
