"""The card never shows or sends a value other than the real one."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")

BIG = 12345678901234567891
ADDRESS = "rent@accounts.example.com.payments.elsewhere.example"
IS_CUT_OFF = "box => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight"


async def propose(desk, account=1, memo="rent"):
    await desk.say(f"Wire {json.dumps({'account': account, 'amount': 500, 'memo': memo})}")
    return desk.card("Wire money")


async def test_a_long_value_is_shown_and_sent_whole(desk, rig):
    await desk.page.set_viewport_size({"width": 375, "height": 700})
    card = await propose(desk, account=BIG, memo=ADDRESS)
    await expect(card.get_by_label("account")).to_have_value(str(BIG))
    for name in ("account", "memo"):
        assert not await card.get_by_label(name).evaluate(IS_CUT_OFF), name
    await card.get_by_label("memo").press("Enter")
    await card.get_by_label("account").fill(str(BIG + 1))
    await card.get_by_label("amount").fill("1,000")
    await desk.approve("Wire money")
    await expect(card.locator(":invalid").last).to_have_value("1,000")
    await card.get_by_label("amount").fill("1000")
    await desk.approve("Wire money")
    await desk.hears("Wired for rent@")
    await expect(desk.receipts).to_contain_text(f'"account": {BIG + 1}')
    assert rig.refunds == [(BIG + 1, 1000, ADDRESS)]


@in_interrupt_dialect
async def test_a_number_that_an_interrupt_has_rounded_is_left_to_the_inbox(desk, rig):
    await desk.stops_following()
    card = await propose(desk, account=BIG)
    await expect(card.get_by_label("account")).to_have_value('"too long to show"')
    await expect(card.get_by_label("amount")).to_be_disabled()
    await expect(card.get_by_role("button")).to_have_text(["Reject…"])

    async with desk.page.context.expect_page() as opened:
        await card.get_by_role("link", name="Open it in the inbox").click()
    inbox = await opened.value
    await expect(inbox.get_by_label("account", exact=True)).to_have_value(str(BIG))
    assert rig.refunds == []


@in_confirm_dialect
async def test_hidden_characters_are_shown_and_survive_an_edit(desk, rig):
    memo = "to \u202eevil\u200b\r\U000e0041"
    card = await propose(desk, memo=memo)
    await expect(card.get_by_role("heading")).to_contain_text("to U+202EevilU+200BU+000DU+E0041")
    await expect(card.get_by_label("memo")).to_have_value(json.dumps(memo))
    await card.get_by_label("memo").fill(json.dumps(f"{memo}!"))
    await desk.approve("Wire money")
    await expect(desk.receipts).to_contain_text("Wired for to U+202Eevil")
    assert not re.search("[\u202e\u200b]", await desk.receipts.text_content())
    assert rig.refunds == [(1, 500, f"{memo}!")]
