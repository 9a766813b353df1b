"""The form for a call's arguments."""

import re
from datetime import date

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.inbox.office import BIG, Period, alerts, button, field, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_form_follows_the_schema(office):
    await office.start()
    lines = [{"account": "6100", "amount": "10.10"}, {"account": "6200", "amount": "20.20"}]
    record = await office.propose(
        call("pay", invoice=BIG, payee={"name": "Supplier"}, lines=lines, tags=[], extra={"n": BIG})
    )
    page = await office.open()
    await expect(field(page, "invoice")).to_have_value(str(BIG))
    await field(page, "currency").select_option("USD")
    await field(page, "urgent").check()
    await field(page, "No value for memo").uncheck()
    await field(page, "memo").fill("First line\nSecond line")
    await field(page, "No value for parent").uncheck()
    await field(page.get_by_role("group", name="parent"), "name").fill("Holding")
    await button(page, "Remove lines 1").click()
    await button(page, "Add to lines").click()
    await page.keyboard.type("6300")
    await field(page.get_by_role("group", name="lines 3"), "amount").fill("0.30")
    await button(page, "Add to tags").click()
    await field(page, "tags 1").fill("q4")
    await button(page, "Approve").click()
    await shows(page, "Paid")
    assert office.ran == [BIG]
    assert (await office.service.approvals.get(record.id)).args == {
        "invoice": BIG,
        "payee": {"name": "Supplier", "parent": {"name": "Holding", "parent": None}},
        "lines": [lines[1], {"account": "6300", "amount": "0.30"}],
        "currency": "USD",
        "urgent": True,
        "memo": "First line\nSecond line",
        "tags": ["q4"],
        "extra": {"n": BIG},
    }


async def test_dates_enums_tuples_and_keys_that_were_left_out(office):
    await office.start()
    await office.propose(call("schedule", start="2030-01-01", period=1, terms={}, span=[1, "a"]))
    page = await office.open()
    await field(page, "start").fill("2030-02-01")
    await field(page, "period").select_option("12")
    await field(page, "Leave out for days").uncheck()
    await field(page, "days").fill("30")
    await field(page, "span").fill('[2, "b"]')
    await button(page, "Approve").click()
    await shows(page, "Scheduled")
    assert office.ran == [(date(2030, 2, 1), Period.YEAR, {"days": 30}, (2, "b"))]


async def test_json_and_the_form_carry_the_same_edits(office):
    await office.start()
    extra = {"__proto__": {"a": 1.0}}
    await office.propose(
        call("pay", invoice=1, payee={"name": "S"}, lines=[], tags=[], extra=extra)
    )
    page = await office.open()
    await field(page, "invoice").fill(str(BIG))
    await button(page, "Edit as JSON").click()
    editor = field(page, "Arguments as JSON")
    text = await editor.input_value()
    for broken, why in ((text[:-1], "not valid JSON"), ("[]", "enter a JSON object")):
        await editor.fill(broken)
        await button(page, "Approve").click()
        await alerts(page, why)
    await editor.fill(text.replace('"EUR"', '"USD"'))
    await button(page, "Edit as a form").click()
    await expect(field(page, "currency")).to_have_value("USD")
    await button(page, "Approve").click()
    await shows(page, "Paid")
    [sent] = [decision["editedArgs"] for decision in office.decisions]
    assert (sent["invoice"], sent["currency"], repr(sent["extra"])) == (BIG, "USD", repr(extra))


async def test_a_bad_edit_is_explained_and_kept(office):
    office.refusals.add(422)
    await office.start()
    await office.refund()
    page = await office.open()
    await field(page, "amount").fill("1,000")
    await button(page, "Approve").click()
    await alerts(page, "amount: enter a number")
    await expect(field(page, "amount")).to_be_focused()
    await field(page, "amount").fill("-5")
    await button(page, "Approve").click()
    await alerts(page, "amount: enter more than 0.")
    await expect(field(page, "amount")).to_have_value("-5")
    assert office.ran == []


async def test_markup_stays_text_and_hidden_characters_are_shown(office):
    markup = "<img src=x><b>bold</b>"
    order = f"{markup}\u202e1-A\u200b\r\n\\u0041\U000e0041"
    await office.start(preview=lambda call: call.args["order"])
    await office.propose(markup, call("refund", order=order, amount=1), says=markup)
    page = await office.open()
    await expect(page.get_by_role("heading", level=2)).to_contain_text(f"{markup}U+202E1-AU+200B")
    escaped = f"{markup}\\u202e1-A\\u200b\\u000d\n\\\\u0041\\udb40\\udc41"
    await expect(field(page, "order")).to_have_value(escaped)
    await shows(page, "Contains hidden characters")
    await expect(page.get_by_text(markup, exact=True)).to_have_count(2)
    await field(page, "amount").fill("2")
    await button(page, "Approve").click()
    await shows(page, "Refunded 2")
    await expect(page.get_by_role("definition").first).to_contain_text("U+E0041")
    assert office.ran == [(order, 2)]
    assert await page.locator("main img, main b").count() == 0
    assert not re.search("[\u202e\u200b]", await page.locator("body").text_content())
