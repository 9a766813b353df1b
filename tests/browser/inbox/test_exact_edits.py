"""What is typed into a field is what runs, and a mistake is shown where it was made."""

import re
from decimal import Decimal

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox import tools
from tests.browser.inbox.office import alerts, button, field, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")

LONG = "0.123456789012345678"
LINES = [{"account": f"6{n}00", "qty": n} for n in (1, 2, 3)]


async def test_every_digit_reaches_the_tool_or_the_field_says_that_it_cannot(office):
    await tools.start(office)
    await office.propose(call("convert"))
    page = await office.open()
    await field(page, "No value for rate").uncheck()
    await button(page, "Add to fees").click()
    await button(page, "Add to fees").click()
    for name, text in {"rate": LONG, "fees 1": LONG, "fees 2": "0.30", "share": LONG}.items():
        await field(page, name).fill(text)
    await button(page, "Approve").click()
    await alerts(page, "share: this has more digits than the tool keeps.")
    await field(page, "share").fill("0.12345678901234568")
    await button(page, "Approve").click()
    await shows(page, "Converted")
    fees = [Decimal(LONG), Decimal("0.30")]
    assert repr(office.ran) == repr([(Decimal(LONG), fees, 0.12345678901234568)])


async def test_enter_adds_no_line_and_whitespace_at_the_edges_is_named(office):
    await tools.start(office)
    await office.propose(call("label", code="  A-1\n"))
    page = await office.open()
    code = field(page, "code")
    await expect(code).to_have_accessible_description(
        "Starts with a space. Ends with a line break."
    )
    await expect(field(page, "size").get_by_role("option")).to_have_text(["S", '"S "'])
    await code.fill("A-1\t")
    await expect(page.get_by_role("cell")).to_have_text(["2 spacesA-1line break", "A-1tab"])
    await is_accessible(page)
    await button(page, "Approve").click()
    await shows(page, "Labelled")
    await expect(page.get_by_role("definition").first.locator("mark")).to_have_text("tab")

    record = await office.refund()
    await page.goto(f"{office.url}/inbox#pending/{record.id}")
    order = field(page, "order")
    await order.fill("A-3004")
    await order.press("Shift+Enter")
    await expect(order).to_have_accessible_description("Ends with a line break.")
    await order.press("Backspace")
    await order.press("Enter")
    await expect(order).to_have_accessible_description("For a new line, press Shift+Enter.")
    await button(page, "Approve").click()
    await shows(page, "Refunded 120")
    assert office.ran == [("A-1\t", "S"), ("A-3004", 120)]


@pytest.mark.parametrize("name", ["order", "order_by_schema"])
async def test_a_mistake_is_marked_in_its_item_after_another_was_removed(office, name):
    office.refusals.add(422)
    await tools.start(office)
    await office.propose(call(name, lines=LINES))
    page = await office.open()
    await button(page, "Remove lines 1").click()
    third = page.get_by_role("group", name="lines 3")
    account, qty = field(third, "account"), field(third, "qty")
    await qty.fill("many")
    await button(page, "Approve").click()
    await alerts(page, "lines 3 \u203a qty: enter a whole number")

    await account.fill("x; y: z")
    await qty.fill("0")
    await button(page, "Approve").click()
    await alerts(page, "lines 3 \u203a account: this is not in the form that the tool expects.")
    await expect(account).to_be_focused()
    await expect(qty).to_have_accessible_description("lines 3 \u203a qty: enter 1 or more.")
    await expect(page.locator("[aria-invalid]")).to_have_count(2)
    await expect(page.get_by_text(tools.ACCOUNT)).to_be_hidden()
    await third.get_by_text("The exact rule").click()
    await expect(page.get_by_text(tools.ACCOUNT)).to_be_visible()
    await is_accessible(page)
    await account.fill("6300")
    await expect(page.locator("[aria-invalid]")).to_have_count(1)

    await button(page, "Edit as JSON").click()
    await field(page, "Arguments as JSON").fill('{"lines": [{"account": "6300"}]}')
    await button(page, "Approve").click()
    await alerts(page, "lines 1 \u203a qty: this cannot be left out.")
    await expect(field(page, "Arguments as JSON")).to_be_focused()

    await button(page, "Edit as a form").click()
    await button(page, "Approve").click()
    await expect(field(page, "Leave out for qty")).to_be_focused()
    await page.keyboard.press("Space")
    await field(page, "qty").fill("4")
    await button(page, "Approve").click()
    await shows(page, "Ordered")
    assert office.ran == [[{"account": "6300", "qty": 4}]]


async def test_a_phone_shows_only_the_nested_fields_that_changed(office):
    await tools.start(office)
    buyer = {"name": "Purchasing", "address": {"street": "1 Harbour Road", "city": "Rotterdam"}}
    record = await office.propose(call("order", lines=LINES, buyer=buyer))
    page = await office.open(f"#pending/{record.id}", **tools.PHONE)
    await button(page, "Remove lines 1").tap()
    await field(page.get_by_role("group", name="lines 2"), "qty").fill("20")
    await field(page, "city").fill("Amsterdam")

    async def is_readable():
        names = ["lines 1", "lines 2 \u203a qty", "buyer \u203a address \u203a city"]
        await expect(page.get_by_role("rowheader")).to_have_text(names)
        await expect(page.get_by_role("table")).not_to_contain_text(re.compile("Harbour|6300"))
        words = page.get_by_role("article").locator("bdi", has_text=re.compile(r"^\w+$"))
        assert set(await words.evaluate_all("all => all.map(e => e.getClientRects().length)")) == {
            1
        }
        assert await page.locator(".card").evaluate("e => e.scrollWidth <= e.clientWidth")
        assert await page.locator("html").evaluate("e => e.scrollHeight === e.clientHeight")
        await is_accessible(page)

    await is_readable()
    await button(page, "Approve").tap()
    await shows(page, "Ordered")
    await is_readable()
