"""The example by keyboard, on a phone, in many tabs, and as axe sees it."""

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.desk import WHOLE_REPLY, Desk
from tests.browser.hooks import in_confirm_dialect

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    in_confirm_dialect,
]


async def test_focus_moves_to_each_card_and_back(desk, rig):
    keyboard = desk.page.keyboard
    await desk.box.fill("Refund 1043 and 1045")
    await keyboard.press("Enter")
    await expect(desk.card("1043")).to_be_focused()
    await keyboard.press("Enter")
    for _ in ("order", "amount", "reason", "pay to", "Reject…"):
        await keyboard.press("Tab")
    await keyboard.press("Enter")
    await keyboard.type("Too late")
    await keyboard.press("Enter")
    await expect(desk.receipts).to_contain_text("Too late")
    await expect(desk.card("1045")).to_be_focused()
    await is_accessible(desk.page)

    await desk.card("1045").get_by_role("button", name="Approve").press("Enter")
    await desk.hears("The customer gets $24.00 back for 1045.")
    await expect(desk.box).to_be_focused()
    assert rig.refunds == [("1045", 24)]


async def test_a_phone_shows_the_order_and_the_card(desk):
    await desk.page.set_viewport_size({"width": 375, "height": 700})
    await desk.say("Show order 1044")
    await expect(desk.page.locator(".order[aria-expanded=true]")).to_be_in_viewport(ratio=0.99)
    await desk.hears("Is there anything else?")
    await desk.say("Refund order 1044")
    await expect(desk.card("1044").get_by_role("button", name="Approve")).to_be_in_viewport()
    await expect(desk.card("1044").get_by_role("heading")).to_be_in_viewport()
    assert await desk.page.evaluate("document.documentElement.scrollWidth") == 375


async def test_as_many_tabs_with_cards_as_a_browser_has_connections(desk, rig, open_tab):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    others = [Desk(await open_tab(desk.page.url)) for _ in range(5)]
    for tab in others:
        await expect(tab.card("1042")).to_be_visible()
    await others[-1].approve("1042")
    for tab in (desk, *others):
        await tab.hears(WHOLE_REPLY)
    assert rig.refunds == [("1042", 68)]
