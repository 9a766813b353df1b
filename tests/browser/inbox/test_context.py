"""What a request says of where it comes from, and of who reads what is written on it."""

import re

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox import tools
from tests.browser.inbox.office import LEAD, REQUESTER, alerts, button, field, rows, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def is_read_by(page, name, readers):
    await expect(field(page, name)).to_have_accessible_description(re.compile(readers))


async def test_a_keyed_call_shows_its_note_and_no_conversation(office):
    await tools.start(office)
    note = "<b>Approved by the controller</b>\u202e"
    await office.service.call("order", {"lines": []}, key="order-1", note=note)
    page = await office.open()
    await shows(page, f"Agent {office.agent.name}")
    await shows(page, "Order goods from a supplier, who ships them at once.")
    await expect(page.get_by_role("blockquote")).to_have_text(f"{note[:-1]}U+202E")
    await shows(page, "These are the words of local:program. Nobody has checked them.")
    await expect(page.get_by_role("article")).not_to_contain_text(
        re.compile("conversation|thread", re.IGNORECASE)
    )
    await is_read_by(page, "Reason", "^The program that made the call")
    await is_accessible(page)


async def test_a_sub_agents_request_names_it_and_shows_the_chat(office):
    await office.start(sub_agent="billing")
    await office.delegate("billing", call("refund", order="A-1", amount=5))
    page = await office.open()
    await expect(rows(page).get_by_title("Sub-agent")).to_have_text("billing")
    await shows(page, "Sub-agent billing")
    await shows(page, "Please do it.")
    await button(page, "Approve").click()
    await shows(page, "Refunded 5 on A-1")


async def test_each_reason_says_who_reads_it_and_a_common_one_can_be_edited(office):
    await office.start_with_keys()
    record = await office.refund(caller=REQUESTER)
    page = await office.open(caller=LEAD)
    await button(page, "Reassign…").click()
    await is_read_by(page, "Why reassign", "^The requester, .* in the audit trail")
    await is_accessible(page)
    await button(page, "Back").click()
    await button(page, "Cancel the call…").click()
    await is_read_by(page, "Why cancel", "^The agent, the requester")

    reason, common = field(page, "Reason"), field(page, "Common reasons to reject")
    await reason.fill("x" * 2001)
    await button(page, "Reject").click()
    await alerts(page, "at most 2000 characters")
    await reason.fill("See A-0.")
    await is_read_by(page, "Reason", "^The requester, .* the agent if you reject")
    await common.select_option(index=1)
    await common.select_option("This is a duplicate of another request.")
    await button(page, "Approve").click()
    await alerts(page, "this is a reason to reject")
    await is_accessible(page)
    await reason.press("Control+End")
    await page.keyboard.type(" Sorry.")
    await page.locator("[data-action=reject]").click()
    await shows(page, "Rejected by")
    said = (await office.service.approvals.get(record.id)).reason
    assert said == "This is a duplicate of another request. See A-0. Sorry."

    question = await office.propose(call("ask_user", question="How?"), caller=LEAD)
    await page.goto(f"{office.url}/inbox#pending/{question.id}")
    await is_read_by(page, "Answer", "^The agent, the requester")


async def test_an_open_request_shows_that_its_grant_was_revoked(office):
    await office.start(remember=True)
    record = await office.refund()
    await office.service.approvals.decide(record.id, approved=True, remember=True)
    await office.service.approvals.wait(record.id)
    page = await office.open(f"#decided/{record.id}")
    await shows(page, "runs without asking")
    await is_accessible(page)
    await office.service.approvals.revoke(record.id)
    # The page then reads the open request again, whatever its stream has told it.
    await page.evaluate("dispatchEvent(new Event('hashchange'))")
    await expect(page.get_by_role("article")).not_to_contain_text("runs without asking")
    await expect(page.get_by_role("status").filter(has_text="revoked")).to_be_attached()
