"""A sub-agent's work shows under its call, and its cards say who asks."""

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.hooks import in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")

ASKER = "Asked by the agent claims"


async def test_its_steps_and_its_card_outlast_a_lost_answer_and_a_reload(desk, rig):
    work = desk.page.locator(".hitl-work")
    await desk.suggestions.get_by_text("Claim 1045 from the courier").click()
    await expect(work).to_contain_text("Task for claims Get the courier to pay for order 1045.")
    await expect(work).to_contain_text("Delivered nine days late.")
    await expect(desk.card("1045")).to_contain_text(ASKER)
    await desk.is_idle()
    await desk.page.route("**/run", lambda route: route.abort(), times=1)
    await desk.approve("1045")
    await expect(desk.card("1045")).to_contain_text("The service has no record of your answer.")

    rig.on("hold_reply")
    await desk.approve("1045")
    await expect(work).to_contain_text("Claimed $24.00 for order 1045.Approved by local")
    await desk.page.reload()
    await expect(work).to_contain_text("Working on claims…")
    await expect(desk.cards).to_have_count(0)
    await expect(desk.page.get_by_text("The courier has")).to_have_count(0)
    rig.off("hold_reply")
    await desk.hears("The courier has our claim for order 1045. Is there anything else?")
    await desk.goes_on()


@in_interrupt_dialect
async def test_its_question_is_answered_here_and_its_approval_elsewhere(desk):
    await desk.say("Make a claim")
    await expect(desk.card("Which order")).to_contain_text(ASKER)
    await desk.page.reload()
    await desk.card("Which order").get_by_role("button", name="1043").click()
    await expect(desk.card("Claim $42.00")).to_be_visible()
    await desk.decide_elsewhere("1043", approved=False, reason="Our own fault")
    await expect(desk.page.locator(".hitl-work")).to_contain_text("Our own faultRejected by local")
    await desk.hears("I filed no claim.")
    await desk.goes_on()


@in_interrupt_dialect
async def test_a_task_in_the_background_goes_on_asking_two_levels_down(desk):
    await desk.page.set_viewport_size({"width": 375, "height": 700})
    await desk.say("Ask the office")
    await expect(desk.card("1043")).to_contain_text("Asked by the agent office")
    await expect(desk.page.locator(".hitl-work")).to_contain_text("<b>then</b>")
    await desk.say("Any news?")
    await desk.decide_elsewhere("1043", approved=True)
    await expect(desk.card("Which order")).to_contain_text(ASKER)
    await expect(desk.box).to_be_enabled()
    await desk.card("Which order").get_by_role("button", name="1045").click()
    await expect(desk.card("Claim $24.00")).to_contain_text(ASKER)
    await is_accessible(desk.page)
    assert await desk.page.evaluate("document.documentElement.scrollWidth") == 375
    await desk.approve("1045")
    await expect(desk.page.locator(".hitl-work .hitl-work")).to_contain_text("Claimed $24.00")
    await desk.hears("The replacement is on its way.")
    await desk.goes_on()
