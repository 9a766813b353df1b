"""What the page says when a proxy, and not the service, answers a decision."""

import re

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox.office import APPROVER, LEAD, REQUESTER, alerts, button, field, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")

CHANGES = re.compile(r"/(decision|cancel|reassign|outcome|grant)$")


async def open_without_stream(office, record, caller):
    """The page has to find out for itself."""
    office.refusals |= {0, 502, 504}
    page = await office.open(f"#pending/{record.id}", caller=caller)
    await shows(page, record.description)
    await page.route("**/stream*", lambda route: route.abort())
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    return page


async def time_out(route):
    assert (await route.fetch()).ok
    await route.fulfill(status=504, body="<h1>Gateway Timeout</h1>")


async def went_through(page, text):
    await shows(page, text)
    await expect(page.locator("article [aria-busy]")).to_have_count(0)
    await expect(page.get_by_role("article")).not_to_contain_text(
        re.compile("draft|not known|answered 504|had it open")
    )


async def test_each_action_that_went_through_is_shown_as_done(office):
    async def show(record):
        await page.goto(f"{office.url}/inbox#pending/{record.id}")
        await shows(page, record.id)

    await office.start_with_keys(remember=True)
    page = await open_without_stream(office, await office.refund(caller=REQUESTER), LEAD)
    await page.route(CHANGES, time_out)
    await field(page, "amount").fill("7")
    await page.get_by_label("Allow refund").check()
    await button(page, "Approve").click()
    await went_through(page, "Approved by finance-lead")
    await button(page, "Revoke").click()
    await expect(button(page, "Revoke")).to_have_count(0)
    await went_through(page, "Approved by finance-lead")

    await show(await office.refund(caller=REQUESTER))
    await field(page, "Reason").fill("Twice.")
    await button(page, "Reject").click()
    await went_through(page, "Rejected by finance-lead")

    await show(await office.refund(caller=REQUESTER))
    await button(page, "Reassign…").click()
    await field(page, "Roles").press("End")
    await page.keyboard.type("\nboard")
    await button(page, "Reassign").click()
    await went_through(page, "the role finance or the role board")
    await expect(page.get_by_label("Allow refund")).to_be_hidden()
    await button(page, "Cancel the call…").click()
    await button(page, "Cancel the call").click()
    await went_through(page, "Cancelled by finance-lead")

    await show(await office.propose(call("ask_user", question="How?"), caller=LEAD))
    await field(page, "Answer").fill("By card.")
    await button(page, "Send answer").click()
    await went_through(page, "Answered by finance-lead")

    lost = await office.propose(call("wire", amount=1), caller=REQUESTER)
    await office.service.approvals.decide(lost.id, approved=True)
    await office.service.approvals.wait(lost.id)
    await show(lost)
    await field(page, "It took effect").check()
    await field(page, "Result").fill("The bank has it.")
    await button(page, "Record outcome").click()
    await went_through(page, "Recorded by finance-lead")
    assert office.ran == [("A-1", 7)]


async def test_an_edit_that_went_through_and_was_signed_meanwhile_is_shown_as_done(office):
    async def sign_and_time_out(route):
        await route.fetch()
        await office.service.approvals.decide(record.id, approved=True, caller=LEAD)
        await route.fulfill(status=504)

    await office.start_with_keys(quorum=2)
    record = await office.refund(caller=REQUESTER)
    page = await open_without_stream(office, record, APPROVER)
    await page.route(CHANGES, time_out)
    await field(page, "amount").fill("7")
    await button(page, "Approve").click()
    await went_through(page, "You have signed")
    await page.route(CHANGES, sign_and_time_out)
    await field(page, "amount").fill("8")
    await button(page, "Sign my changes").click()
    await went_through(page, "Approved by approver and finance-lead")


async def test_an_edit_that_did_not_arrive_is_in_doubt_and_can_be_sent_again(office):
    await office.start()
    page = await open_without_stream(office, await office.refund(), None)
    await field(page, "amount").fill("7")
    # A proxy that wants a new sign-in answers with a page of its own.
    for answer in ({"status": 502}, {"status": 200, "body": "<h1>Sign in</h1>"}):
        await page.route(CHANGES, lambda route, _, answer=answer: route.fulfill(**answer), times=1)
        async with page.expect_response(CHANGES):
            await button(page, "Approve").click()
        await alerts(page, "It is not known whether what you sent went through")
    await is_accessible(page)
    assert office.ran == []
    await button(page, "Approve").click()
    await went_through(page, "Approved by")


async def test_a_draft_in_doubt_is_kept_when_someone_else_decides(office):
    office.refusals.add(504)
    await office.start_with_keys()
    record = await office.refund(caller=REQUESTER)
    page = await office.open(caller=APPROVER)
    await page.route(CHANGES, lambda route: route.fulfill(status=504))
    await field(page, "amount").fill("7")
    await button(page, "Approve").click()
    await alerts(page, "not known")
    await office.service.approvals.decide(record.id, approved=True, caller=LEAD)
    await shows(page, "Approved by finance-lead")
    await shows(page, "your draft is kept below")
    await expect(field(page, "amount")).to_have_value("7")
    await expect(page.get_by_text("safe to send it again")).to_have_count(0)
