"""Finding a request among many: search, filters, order, counts and the address."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from agui_hitl import Approval, tool
from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox.office import (
    APPROVER,
    LEAD,
    REQUESTER,
    alerts,
    button,
    field,
    is_live,
    lists,
    rows,
    set_hidden,
    shows,
    tab,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def choose(page, name, value):
    await field(page, name).fill(value)
    await field(page, name).press("Enter")


async def test_a_search_is_kept_in_the_address_and_follows_the_news(office):
    await office.start()
    wanted = await office.refund("Lisbon-7")
    await office.refunds(55)
    page = await office.open()
    await expect(tab(page, "Pending")).to_have_text("Pending 56")
    await expect(rows(page).first).not_to_contain_text("default")
    await field(page, "Search").press_sequentially("LISBON")
    await lists(page, "Lisbon-7")
    await expect(page.get_by_text("1 match", exact=True)).to_be_visible()
    await expect(field(page, "Search")).to_be_focused()

    await office.refund("Porto-1")
    await office.refund("Lisbon-8")
    await lists(page, "Lisbon-8", "Lisbon-7")
    await expect(tab(page, "Pending")).to_have_text("Pending 58")
    await rows(page).last.click()
    await expect(page).to_have_url(re.compile(rf"#pending/{wanted.id}\?q=LISBON$"))
    await page.reload()
    await expect(field(page, "Search")).to_have_value("LISBON")
    await button(page, "Approve").click()
    await lists(page, "Lisbon-8")
    await page.get_by_role("link", name="Next pending").click()
    await shows(page, "Lisbon-8")

    await tab(page, "History").click()
    await lists(page, "Lisbon-7")
    await choose(page, "Search", "a&b=#? <i>")
    await expect(page.get_by_text("Nothing in History matches")).to_be_visible()
    await page.reload()
    await expect(field(page, "Search")).to_have_value("a&b=#? <i>")
    await page.go_back()
    await lists(page, "Lisbon-8")
    await button(page, "Clear").click()
    await expect(rows(page)).to_have_count(50)
    await page.go_back()
    await expect(field(page, "Search")).to_have_value("LISBON")

    await page.goto(f"{office.url}/inbox#pending/{wanted.id}?sort=nonsense&limit=x")
    await shows(page, "Refunded 120 on Lisbon-7")
    await expect(rows(page)).to_have_count(50)
    await choose(page, "Search", "long " * 500)
    await expect(page.locator("#empty")).to_contain_text("Nothing in Pending matches")
    office.refusals.add(422)
    await page.goto(f"{office.url}/inbox#pending?q={'long+' * 500}")
    await expect(page.locator("#empty")).to_contain_text("200 characters")


async def test_a_search_that_finds_nothing_says_why_that_may_be(office):
    @tool(approval=Approval(description="Pay to {iban}"), sensitive=["iban"])
    def transfer(iban: str) -> str:
        return "Paid"

    await office.start()
    office.agent.tools["transfer"] = transfer
    await office.refund("A-3004")
    page = await office.open("#pending?q=A-30")
    remark = page.locator("#empty")
    await expect(remark).to_have_text(re.compile("three digits.* word. If .* is in History.$"))
    await office.propose(call("transfer", iban="NL91ABNA0417164300"))
    await choose(page, "Search", "NL91ABNA0417164300")
    await expect(remark).to_contain_text("matches. Sensitive values are shown, but are not")


async def test_filters_and_waiting_for_me_narrow_the_list_and_its_news(office):
    await office.start_with_keys(other_agents=["billing"])
    await office.refund("A-1", caller=REQUESTER)
    await office.refund("B-2", caller=REQUESTER, agent="billing")
    await office.refund("Own-3", caller=APPROVER)
    await office.propose(call("wire", amount=5), caller=LEAD)
    page = await office.open(caller=APPROVER)
    await lists(page, "wire", "Own-3", "B-2.*billing", "A-1.*default")
    await page.get_by_role("checkbox", name="Waiting for me 3").check()
    await lists(page, "wire", "B-2", "A-1")
    await button(page, "Filters").click()
    await choose(page, "Requester", "requester")
    await lists(page, "B-2", "A-1")
    await choose(page, "Agent", "billing")
    await lists(page, "B-2")
    await is_accessible(page)

    asked = len(office.listings)
    await office.refund("C-4", caller=REQUESTER)
    await office.refund("D-5", caller=LEAD, agent="billing")
    await office.propose(call("wire", amount=6), caller=REQUESTER, agent="billing")
    await lists(page, "wire", "B-2")
    await expect(page.get_by_role("checkbox", name="Waiting for me 6")).to_be_checked()
    assert len(office.listings) == asked
    await choose(page, "Tool", "refund")
    await lists(page, "B-2")

    shared = await office.open(page.url[page.url.index("#") :], caller=LEAD)
    await lists(shared, "B-2")
    await expect(field(shared, "Agent")).to_have_value("billing")


async def test_the_orders_hold_as_news_arrives(office):
    async def refund(order, hours):
        approval = office.agent.tools["refund"].approval
        object.__setattr__(approval, "timeout", hours and hours * 3600)
        return await office.refund(order)

    await office.start()
    late, never, soon = [
        await refund(*each) for each in (("Late", 9), ("Never", None), ("Soon", 1))
    ]
    page = await office.open()
    await lists(page, "Soon", "Never", "Late")
    await field(page, "Order").select_option("Expiring soonest")
    await lists(page, "Soon", "Late", "Never")
    await refund("Between", 5)
    await lists(page, "Soon", "Between", "Late", "Never")

    for record in (soon, late):
        await office.service.approvals.decide(record.id, approved=False)
    await tab(page, "History").click()
    await lists(page, "Late", "Soon")
    await office.service.approvals.decide(never.id, approved=True)
    await lists(page, "Never.*Done", "Late", "Soon")
    await is_accessible(page)


async def test_three_hundred_requests_are_counted_paged_and_worked_through(office):
    await office.start()
    for batch in range(12):
        await office.refunds(25, f"B{batch}")
    oldest = (await office.service.approvals.list(limit=300)).items[-1]
    page = await office.open(f"#pending/{oldest.id}")
    await expect(rows(page)).to_have_count(50)
    await expect(tab(page, "Pending")).to_have_text("Pending 300")
    await expect(page.get_by_role("heading", level=2)).to_be_focused()
    for _ in range(12):
        await page.keyboard.press("Tab")
        if await button(page, "Approve").evaluate("element => element.matches(':focus')"):
            break
    await expect(button(page, "Approve")).to_be_focused()

    await is_live(page)
    asked = len(office.listings)
    loaded = [
        link.split("/")[1] for link in await rows(page).evaluate_all("all => all.map(a => a.hash)")
    ]
    for approval_id in loaded:
        await office.service.approvals.decide(approval_id, approved=False)
    await expect(tab(page, "Pending")).to_have_text("Pending 250")
    await expect(rows(page)).to_have_count(50)
    await expect(rows(page).first).to_contain_text("B9-")
    await office.refunds(40, "Burst")
    await expect(tab(page, "Pending")).to_have_text("Pending 290")
    assert len(office.listings) - asked < 20

    await button(page, "Show more").click()
    await expect(rows(page)).to_have_count(140)
    await expect(rows(page).nth(90)).to_be_focused()
    await tab(page, "History").click()
    await expect(rows(page)).to_have_count(50)
    await expect(rows(page).first).to_be_in_viewport()
    await rows(page).last.scroll_into_view_if_needed()
    await tab(page, "Pending").click()
    await expect(rows(page).first).to_be_in_viewport()


async def test_a_count_and_a_page_that_news_has_overtaken_end_up_true(office):
    async def overtake(route):
        response = await route.fetch()
        for record in (records[0], records[-1]):
            await office.service.approvals.decide(record.id, approved=False)
        await office.refund("Newest")
        await expect(tab(page, "Pending")).to_have_text("Pending 59")
        await route.fulfill(response=response)

    await office.start()
    await office.refunds(60)
    records = (await office.service.approvals.list(limit=60)).items
    page = await office.open()
    await is_live(page)
    await page.route(re.compile("toolName=refund"), overtake, times=1)
    await page.goto(f"{office.url}/inbox#pending?toolName=refund")
    await expect(rows(page).first).to_contain_text("Newest")
    await expect(page.locator(f"a[href*='{records[0].id}']")).to_have_count(0)
    await expect(page.get_by_text("59 matches")).to_be_visible()

    await set_hidden(page, True)
    await office.service.approvals.decide(records[-2].id, approved=False)
    await page.goto(f"{office.url}/inbox#pending?agent=default")
    await expect(page.get_by_text("58 matches")).to_be_visible()
    await asyncio.sleep(2.1)  # The page doubts any event that comes sooner after a count.
    async with page.expect_response(re.compile("agent=default.*limit=1$")):
        await set_hidden(page, False)
    await expect(tab(page, "Pending")).to_have_text("Pending 58")
    await expect(page.get_by_text("58 matches")).to_be_visible()


async def test_a_list_that_fails_to_load_says_so_and_is_tried_again(office):
    await office.start()
    record = await office.refund("A-1")
    await office.service.approvals.decide(record.id, approved=False)
    page = await office.open()
    await is_live(page)
    await page.route("**/*status=decided*", lambda route: route.fulfill(body="<p>A portal</p>"))
    await tab(page, "History").click()
    await alerts(page, "The service did not answer.")
    await page.unroute_all()
    await lists(page, "A-1")
    await is_live(page)
