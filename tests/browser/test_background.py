"""A replacement waits in its place in the chat, which goes on and then hears what happened."""

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.desk import HELP
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")

SENT, NOT_SENT = "The replacement is on its way.", "The replacement will not be sent."


async def ask(desk, order="1043"):
    await desk.say(f"Replace order {order}")
    await expect(desk.card(order)).to_contain_text("This waits until")
    await desk.is_idle()


async def test_the_chat_goes_on_and_hears_of_each_decision(desk):
    await desk.suggestions.get_by_text("Replace order 1043").click()
    await expect(desk.card("1043")).to_contain_text("This waits until")
    await expect(desk.card("1043")).not_to_be_focused()
    await desk.say("Replace 1043 and 1045")
    await expect(desk.receipts.filter(has_text="Joined the same call")).to_be_visible()
    await desk.say("Any news?")
    await desk.hears(HELP)
    await desk.page.reload()
    await expect(desk.cards).to_have_count(2)
    await expect(desk.page.get_by_text("2 earlier requests wait for your answer.")).to_be_visible()

    draft = await desk.card("1045").get_by_label("order").element_handle()
    await draft.fill("1044")
    await desk.box.fill("Half a thought")
    await desk.decide_elsewhere("1043", approved=True)
    await desk.hears(SENT)
    await expect(desk.receipts.first).to_contain_text("Sent a replacement for order 1043")
    await expect(desk.box).to_have_value("Half a thought")
    await expect(desk.box).to_be_focused()
    assert await draft.evaluate("field => field.isConnected && field.value") == "1044"

    async with desk.page.expect_request("**/decision") as sent:
        await desk.approve("1045")
    assert (await sent.value).post_data_json["revision"] == 0
    await expect(desk.receipts.last).to_contain_text("Sent a replacement for order 1044")
    await expect(desk.replies.filter(has_text=SENT)).to_have_count(2)
    await desk.goes_on()


@in_confirm_dialect
async def test_it_is_withdrawn_on_a_phone(desk):
    await desk.page.set_viewport_size({"width": 375, "height": 700})
    await ask(desk)
    await is_accessible(desk.page)
    assert await desk.page.evaluate("document.documentElement.scrollWidth") == 375
    await desk.card("1043").get_by_role("button", name="Withdraw…").click()
    await desk.page.keyboard.type("Found it")
    await desk.page.keyboard.press("Enter")
    await desk.hears(NOT_SENT)
    await expect(desk.receipts).to_contain_text("Found itCancelled by local")
    await expect(desk.box).to_be_focused()


@in_interrupt_dialect
async def test_a_decision_waits_its_turn_behind_a_card_and_a_reply(desk, rig):
    await ask(desk)
    await ask(desk, "1045")
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.decide_elsewhere("1043", approved=True)
    await expect(desk.receipts).to_contain_text("Sent a replacement for order 1043")
    await desk.is_idle()
    rig.on("hold_reply")
    await desk.approve("1042")
    await expect(desk.replies.last).to_have_text("The customer gets")
    await desk.decide_elsewhere("1045", approved=False)
    await expect(desk.cards).to_contain_text("Rejected by local")
    rig.off("hold_reply")
    await desk.hears(SENT)
    await expect(desk.receipts).to_contain_text(["Sent a", "Rejected by", "Refunded $68.00"])
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_the_report_comes_after_a_stop_and_after_a_failure(desk, rig):
    await ask(desk)
    await ask(desk, "1045")
    rig.on("hold_reply")
    await desk.say("Any news?")
    await expect(desk.replies.last).to_have_text("I am a")
    await desk.decide_elsewhere("1043", approved=False)
    await desk.stop()
    await expect(desk.replies.last).to_have_text("The replacement will")
    rig.off("hold_reply")
    await desk.hears(NOT_SENT)

    rig.on("fail_reply")
    await desk.approve("1045")
    await expect(desk.error).to_contain_text("The provider is down.")
    rig.off("fail_reply")
    await desk.retry()
    await desk.hears(SENT)
    await desk.goes_on()


async def reject_during_a_reply(desk, rig):
    await ask(desk)
    rig.on("hold_reply")
    await desk.say("Any news?")
    await expect(desk.replies.last).to_have_text("I am a")
    await desk.decide_elsewhere("1043", approved=False)


@in_confirm_dialect
async def test_the_report_comes_after_a_stop_on_a_page_that_never_saw_the_call_wait(desk, rig):
    await reject_during_a_reply(desk, rig)
    await desk.page.reload()
    await expect(desk.replies.last).to_have_text("I am a")
    await desk.stop()
    await expect(desk.replies.last).to_have_text("The replacement will")
    rig.off("hold_reply")
    await desk.hears(NOT_SENT)
    await desk.goes_on()


@in_confirm_dialect
async def test_the_report_comes_after_another_reply_has_failed(desk, rig):
    await reject_during_a_reply(desk, rig)
    rig.on("fail_once")
    rig.off("hold_reply")
    await desk.hears(NOT_SENT)
    await expect(desk.page.get_by_text(HELP)).to_have_count(0)
    await desk.goes_on()


@in_confirm_dialect
async def test_the_reminder_leads_to_a_card_that_the_chat_has_left_behind(desk):
    await ask(desk)
    for _ in range(4):
        await desk.say("Any news?")
    await ask(desk, "1045")
    await expect(desk.page.get_by_text("An earlier request waits")).to_be_in_viewport()
    await expect(desk.card("1043")).not_to_be_in_viewport()
    await is_accessible(desk.page)
    await desk.page.get_by_role("button", name="Show it").press("Enter")
    await expect(desk.card("1043")).to_be_focused()
    await expect(desk.card("1043")).to_be_in_viewport(ratio=1)
