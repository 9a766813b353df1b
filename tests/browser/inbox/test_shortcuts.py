"""The keyboard shortcuts."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.inbox.office import button, field, is_live, lists, rows, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")

PAUSE_SECONDS = 0.7
"""The key for Approve counts only after a pause."""


async def opened(office):
    await office.start()
    for order in ("D-4", "C-3", "B-2", "A-1"):
        await office.refund(order)
    page = await office.open()
    await is_live(page)
    await shows(page, "A-1")
    return page


async def test_a_list_is_worked_through_by_keys(office):
    page = await opened(office)
    press = page.keyboard.press
    await page.keyboard.type("jjk")
    await shows(page, "B-2")
    await asyncio.sleep(PAUSE_SECONDS)
    await press("a")
    await expect(button(page, "Approve")).to_be_focused()
    assert office.decisions == []
    await press("Enter")
    await lists(page, "A-1", "C-3", "D-4")
    await press("j")
    await shows(page, "C-3")
    for key, name in (("r", "reject"), ("e", "edit")):
        await press(key)
        await expect(page.locator(f"[data-action={name}]")).to_be_focused()

    await page.keyboard.type("xjxv")
    await expect(page.get_by_role("dialog", name="Review 2 requests")).to_be_visible()
    await press("Enter")
    await press("Escape")
    await press("u")
    await expect(rows(page).last).to_be_focused()
    await press("/")
    await page.keyboard.type("jar")
    await expect(field(page, "Search")).to_have_value("jar")
    await shows(page, "D-4")
    assert office.ran == [("B-2", 120)]
    assert len(office.decisions) == 1


async def test_a_sentence_typed_at_no_field_decides_nothing(office):
    page = await opened(office)
    for sentence in ("java\n", "a bit late, a refund for a\n"):
        await asyncio.sleep(PAUSE_SECONDS)
        await page.keyboard.type(sentence)
        await expect(button(page, "Approve")).not_to_be_focused()
    assert office.decisions == []


async def test_the_shortcuts_are_listed_and_can_be_switched_off(office):
    page = await opened(office)
    await page.keyboard.press("?")
    await expect(page.get_by_role("dialog")).to_contain_text("Open the next request")
    await is_accessible(page)
    await field(page, "Use these shortcuts").uncheck()
    await page.reload()
    await is_live(page)
    await page.keyboard.type("j?")
    await button(page, "Shortcuts").click()
    await shows(page, "A-1")
    await field(page, "Use these shortcuts").check()
    await button(page, "Close").click()
    await page.keyboard.press("j")
    await shows(page, "B-2")
