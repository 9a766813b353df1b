"""What the example pays, and where to, is what its card showed."""

import pytest
from playwright.async_api import expect

from tests.browser.hooks import in_confirm_dialect

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    in_confirm_dialect,
]


async def test_where_the_money_goes_is_on_the_card(desk):
    box = desk.page.get_by_label("Propose store credit for new refunds")
    await box.click()
    await desk.say("Refund 1043 and 1045")
    await expect(desk.card("1043").get_by_label("pay to")).to_have_value("store credit")
    await expect(box).to_be_disabled()
    await desk.card("1045").get_by_label("pay to").select_option("card")
    await desk.approve("1043")
    await desk.approve("1045")
    await expect(desk.receipts).to_contain_text(["as store credit.", "to the customer's card."])
    await expect(box).to_be_checked()


async def test_money_is_whole_cents(desk, rig):
    for position, amount in enumerate(("0", "0.004", "10.125")):
        await desk.say(f"Refund ${amount} on order 1042")
        why = "greater than 0" if amount == "0" else "2 decimal places"
        await expect(desk.receipts.nth(position)).to_contain_text(why)
        await desk.is_idle()
        await expect(desk.page.get_by_text("Working on refund")).to_have_count(0)

    await desk.say("Refund $1,000 on order 1042")
    card = desk.card("Refund $1000.00 on order 1042")
    await card.get_by_label("amount").fill("10.125")
    await desk.approve("1042")
    await expect(card.get_by_role("alert")).to_contain_text("2 decimal places")
    await card.get_by_label("amount").fill("10.10")
    await desk.approve("1042")
    await expect(desk.receipts.last).to_contain_text('"amount": "10.10"')
    await expect(desk.total).to_have_text("$10.10")
    assert rig.refunds == [("1042", 10.1)]
