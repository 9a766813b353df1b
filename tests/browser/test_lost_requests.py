"""Requests that fail or hang: no answer goes up later, and no message is lost."""

import pytest
from playwright.async_api import expect

from tests.browser.desk import HELP, WHOLE_REPLY
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_answer_that_failed_to_send_is_dropped(desk, rig):
    await desk.say("Refund order 1042")
    card = desk.card("1042")
    await expect(card).to_be_visible()
    await desk.page.context.set_offline(True)
    await desk.approve("1042")
    await expect(card.get_by_role("alert")).to_contain_text("Your answer was not sent.")
    await desk.page.context.set_offline(False)

    # The example disables its input under a card, which other apps need not do.
    await expect(desk.box).to_be_disabled()
    await desk.box.evaluate("box => { box.disabled = false }")
    await desk.box.fill("Wait, cancel that")
    async with desk.page.expect_response("**/run") as sent:
        await desk.box.press("Enter")
    await (await sent.value).finished()
    await desk.is_idle()
    assert (await desk.approvals())["1042"]["status"] in ("pending", "cancelled")
    await expect(desk.page.get_by_text("Wait, cancel that")).to_be_visible()
    await expect(desk.error).to_have_count(0)
    assert rig.refunds == []


@in_confirm_dialect
async def test_an_answer_that_hangs_is_given_up(desk, rig):
    await desk.page.clock.install()
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.page.route("**/run", lambda route: None, times=1)
    async with desk.page.expect_request("**/run"):
        await desk.approve("1042")
    await expect(desk.cards).to_contain_text("Sending your answer")
    await desk.page.clock.fast_forward(31_000)
    await expect(desk.card("1042").get_by_role("alert")).to_contain_text("has no record")
    await desk.reject("1042")
    await desk.hears("I did not refund order 1042.")
    assert rig.refunds == []


async def test_an_answer_whose_reply_is_lost_is_not_called_unsent(desk, rig):
    async def lose_the_reply(route):
        await route.fetch()
        await route.fulfill(status=504)

    await desk.stops_following()
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.page.route("**/run", lose_the_reply, times=1)
    await desk.approve("1042")
    await expect(desk.card("1042").get_by_role("alert")).to_contain_text("the call may have run")
    assert rig.refunds == [("1042", 68)]

    await desk.page.unroute_all()
    await desk.page.evaluate("dispatchEvent(new Event('online'))")
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_a_message_sent_offline_is_kept(desk):
    await desk.page.context.set_offline(True)
    await desk.say("Hello")
    await expect(desk.error).to_contain_text("Your message was not sent.")
    await desk.page.context.set_offline(False)
    await desk.retry()
    await desk.hears(HELP)

    await desk.is_idle()
    await desk.page.context.set_offline(True)
    await desk.say("Refund order 1042")
    await expect(desk.error).to_be_visible()
    await desk.page.context.set_offline(False)
    await desk.page.reload()
    await expect(desk.unsent).to_contain_text("Refund order 1042")
    await desk.unsent.get_by_role("button", name="Send again").click()
    await expect(desk.card("1042")).to_be_visible()
    await expect(desk.unsent).to_have_count(0)


@in_confirm_dialect
async def test_a_message_typed_during_a_hang_is_kept(desk, rig):
    async def type_during_a_hang(text):
        rig.on("hold_reply")
        await desk.say("Hello")
        await expect(desk.replies.last).to_have_text("I am a")
        await desk.box.fill(text)
        await desk.box.press("Enter")
        await expect(desk.unsent).to_contain_text(f"{text}Waiting for the reply to end")

    await type_during_a_hang("Show order 1044")
    rig.off("hold_reply")
    await desk.hears("Order 1044 is open on the page. Is there anything else?")
    await expect(desk.unsent).to_have_count(0)

    await type_during_a_hang("Are you there?")
    await desk.page.reload()
    rig.off("hold_reply")
    await expect(desk.unsent).to_contain_text("Are you there?Not sent")
    await desk.unsent.get_by_role("button", name="Discard").click()
    await expect(desk.unsent).to_have_count(0)


@in_interrupt_dialect
async def test_a_failure_outlives_a_reload_and_can_be_retried(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    address = desk.page.url
    await desk.page.goto("about:blank")
    rig.on("fail_reply")
    rig.off("hold_reply")
    await desk.page.goto(address)
    await expect(desk.error).to_contain_text("The provider is down.")
    await desk.page.reload()
    await expect(desk.error).to_contain_text("The provider is down.")

    rig.off("fail_reply")
    await desk.retry()
    await desk.hears(WHOLE_REPLY)
    await expect(desk.error).to_have_count(0)
    assert rig.refunds == [("1042", 68)]
