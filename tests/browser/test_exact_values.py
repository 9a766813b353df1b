"""The card never shows or sends a value other than the real one."""

import json
import re

from playwright.async_api import expect

BIG = 12345678901234567891


async def propose(desk, account=1, memo="rent"):
    await desk.say(f"Wire {json.dumps({'account': account, 'amount': 500, 'memo': memo})}")
    return desk.card("Wire money")


async def test_a_number_that_javascript_rounds_is_left_to_the_inbox(desk, rig):
    card = await propose(desk, account=BIG)
    await expect(card.get_by_label("account")).to_have_value('"too long to show"')
    await expect(card.get_by_label("amount")).to_be_disabled()
    await expect(card.get_by_role("button")).to_have_text(["Reject…"])

    async with desk.page.context.expect_page() as opened:
        await card.get_by_role("link", name="Open it in the inbox").click()
    inbox = await opened.value
    await expect(inbox.get_by_label("account", exact=True)).to_have_value(str(BIG))
    await inbox.get_by_role("button", name="Approve").click()
    await desk.hears("Wired for rent")
    await expect(desk.receipts).to_contain_text('"account": "too long to show"')
    assert rig.refunds == [(BIG, 500, "rent")]


async def test_such_a_number_cannot_be_typed_in_either(desk, rig):
    card = await propose(desk)
    await card.get_by_label("account").fill(str(2**53 + 1))
    await expect(card.get_by_role("alert")).to_contain_text("more digits")
    await expect(card.get_by_role("button", name="Approve")).to_be_disabled()
    await card.get_by_label("account").fill(str(2**53 - 1))
    await desk.approve("Wire money")
    await desk.hears("Wired for rent")
    assert rig.refunds == [(2**53 - 1, 500, "rent")]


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
