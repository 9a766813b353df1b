"""Several cards in one pause, whose answers CopilotKit would hold back until the last."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect
from tests.support.serving import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

CLICK_ONCE_ALONE = """button => new Promise((resolve) => {
    const cards = button.closest(".hitl");
    new MutationObserver((_, observer) => {
        if (cards.querySelectorAll(".hitl-card").length > 1) return;
        observer.disconnect();
        const { x, y, width, height } = button.getBoundingClientRect();
        const target = document.elementFromPoint(x + width / 2, y + height / 2);
        target.click();
        resolve(button.form.contains(target));
    }).observe(cards, { childList: true });
})"""


@in_interrupt_dialect
async def test_one_card_is_decided_elsewhere_and_one_here(desk, rig, backend):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    # A click that was aimed at one card lands on the other, which has slid into its place.
    button = await desk.card("1045").get_by_role("button", name="Approve").element_handle()
    await button.scroll_into_view_if_needed()
    stray_click = asyncio.create_task(button.evaluate(CLICK_ONCE_ALONE))
    first = (await desk.approvals())["1043"]["id"]
    url = f"{backend.url}/approvals/{first}/decision"
    await desk.page.request.post(url, data={"approved": True})
    await expect(desk.receipts).to_contain_text("Approved by local")
    assert await stray_click

    await desk.reject("1045")
    await desk.hears("The customer gets $42.00 back for 1043. I did not refund order 1045.")
    await expect(desk.receipts).to_contain_text(["Approved", "Rejected"])
    await desk.goes_on()
    assert rig.refunds == [("1043", 42)]


async def test_the_first_answer_takes_effect_at_once_and_survives_a_reload(desk, rig):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    await desk.card("1043").get_by_label("amount").fill("5")
    await desk.approve("1043")
    await expect(desk.receipts).to_contain_text("Refunded $5.00 on order 1043")
    await expect(desk.receipts).to_contain_text("Approved with changes by local")
    await expect(desk.total).to_have_text("$5.00")
    await expect(desk.cards).to_have_count(1)
    assert (await desk.approvals())["1045"]["status"] == "pending"

    await desk.page.reload()
    await expect(desk.receipts).to_contain_text("Refunded $5.00")
    await desk.approve("1045")
    await desk.hears("$5.00 back for 1043. The customer gets $24.00 back for 1045.")
    await desk.goes_on()
    assert rig.refunds == [("1043", 5), ("1045", 24)]


@in_confirm_dialect
async def test_an_answer_that_is_lost_or_refused_leaves_the_card_and_its_draft(desk, rig):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    card = desk.card("1043")
    await card.get_by_label("amount").fill("-5")
    await desk.page.route("**/run", lambda route: route.abort(), times=1)
    for problem in ("no record of your answer", "Your changes were not accepted: amount"):
        await desk.approve("1043")
        await expect(card.get_by_role("alert")).to_contain_text(problem)
        await expect(card.get_by_label("amount")).to_have_value("-5")

    await card.get_by_label("amount").fill("5")
    await desk.approve("1043")
    await desk.approve("1045")
    await desk.hears("$5.00 back for 1043. The customer gets $24.00 back for 1045.")
    await desk.goes_on()
    await expect(desk.total).to_have_text("$29.00")
    assert rig.refunds == [("1043", 5), ("1045", 24)]


async def test_a_card_is_answered_while_the_one_before_it_runs(desk, rig):
    rig.on("hold_tool")
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    await desk.approve("1043")
    await eventually(lambda: rig.refunds)
    await desk.approve("1045")
    await expect(desk.cards).to_contain_text("Approved by local")
    rig.off("hold_tool")
    await desk.hears("$42.00 back for 1043. The customer gets $24.00 back for 1045.")
    await desk.goes_on()
    assert rig.refunds == [("1043", 42), ("1045", 24)]
