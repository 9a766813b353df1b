"""Plans, forms, progress, predicted state, and results that are more than text."""

from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")


@in_interrupt_dialect
async def test_a_plan_runs_with_the_steps_that_stay_ticked(desk, rig):
    await desk.say("Make a plan")
    card = desk.card("Close the shop")
    steps = card.get_by_role("checkbox")
    await expect(card).to_contain_text("minutes: 5")
    for step in await steps.all():
        await step.uncheck()
    await expect(card.get_by_role("button", name="Approve")).to_be_disabled()
    await steps.nth(1).check()
    await steps.nth(2).check()
    await expect(card).to_contain_text("2 of 3 will run")
    await desk.approve("Close the shop")
    await expect(desk.receipts).to_contain_text("Approved with changes")
    assert rig.refunds == [("Sweep", "Lock up")]


async def test_a_question_with_a_schema_is_a_form(desk):
    await desk.say("Book a pickup")
    card = desk.card("When shall we come?")
    await card.get_by_label("Day").fill("2027-01-15")
    await card.get_by_label("Slot").select_option("afternoon")
    await card.get_by_label("Parcels").fill("0")
    await card.get_by_label("tape").check()
    await card.get_by_role("button", name="Answer").click()
    await expect(card.get_by_role("alert")).to_contain_text("parcels")
    await expect(card.get_by_label("Slot")).to_have_value("afternoon")
    await is_accessible(desk.page)

    await card.get_by_label("Parcels").fill("2")
    await card.get_by_role("button", name="Answer").click()
    for given in ("2027-01-15", "afternoon", '"parcels":2', '["tape"]'):
        await expect(desk.receipts).to_contain_text(given)


@in_confirm_dialect
async def test_progress_and_then_images_and_files(desk, rig):
    rig.on("hold_tool")
    await desk.say("Write a report")
    working = desk.page.get_by_role("status").filter(has_text="Working on report")
    await expect(working).to_contain_text("Read <b>2</b> of 4 orders")
    await desk.page.reload()
    await expect(working).to_contain_text("Read <b>2</b> of 4 orders")
    rig.off("hold_tool")

    await expect(desk.receipts.get_by_role("img", name="chart.png")).to_have_js_property(
        "naturalWidth", 1
    )
    await expect(desk.receipts.locator("img")).to_have_count(1)
    links = desk.receipts.get_by_role("link")
    await expect(links).to_have_text(["Download drawing.svg", "Open image at charts.invalid"])
    await expect(desk.receipts).to_contain_text("document cannot be shown here")
    async with desk.page.expect_download() as started:
        await links.first.click()
    assert Path(await (await started.value).path()).read_text() == "<svg/>"


@in_confirm_dialect
async def test_a_predicted_argument_shows_until_its_stream_breaks(desk, rig, backend):
    await desk.say("Refund order 1045")
    await desk.approve("1045")
    await desk.hears("Is there anything else?")
    await desk.is_idle()
    rig.on("hold_end")
    await desk.say("Rewrite the books")
    await expect(desk.total).to_have_text("$7.00")
    await expect(desk.cards).to_have_count(0)
    backend.kill()
    await expect(desk.error).to_be_visible()
    await expect(desk.total).to_have_text("$24.00")
