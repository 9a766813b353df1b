"""Deciding a request, and what the page says of it afterwards."""

import re

import pytest
from playwright.async_api import expect

from agui_hitl.policy import ask_for
from agui_hitl.testing import call
from tests.browser.inbox.office import (
    APPROVER,
    REQUESTER,
    alerts,
    button,
    field,
    is_live,
    rows,
    shows,
)
from tests.support.serving import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_request_arrives_live_with_its_context_and_is_approved(office):
    await office.start(
        policy=ask_for("refund", reason="Money leaves the company."),
        preview=lambda call: {"before": {"balance": 500}, "after": {"balance": 380}},
    )
    page = await office.open("/")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await office.propose(
        "I will refund it.", call("refund", order="A-1", amount=120), says="It arrived broken."
    )
    await expect(page.get_by_role("status").filter(has_text="New request")).to_be_attached()
    await rows(page).filter(has_text="Refund 120 on A-1").click()
    for text in ("Money leaves", "It arrived broken.", "I will refund it.", "23 h 59 min left"):
        await shows(page, text)
    await expect(page.get_by_role("row", name="balance 500 380")).to_be_visible()

    await field(page, "amount").fill("1")
    await field(page, "amount").fill("120.0")
    await field(page, "amount").press("Enter")
    assert office.decisions == []
    await button(page, "Approve").dblclick()
    await shows(page, "Refunded 120 on A-1")
    await expect(rows(page)).to_have_count(0)
    assert office.decisions == [{"approved": True, "remember": False, "revision": 0}]
    assert office.ran == [("A-1", 120)]


async def test_a_grant_is_made_and_revoked(office):
    await office.start(remember=True)
    record = await office.refund("A-1")
    page = await office.open()
    await page.get_by_label("Allow refund for the rest of this conversation").check()
    await button(page, "Approve").click()
    await shows(page, "Refunded 120")
    await office.refund("B-2", thread_id=record.thread_id)
    assert len(office.ran) == 2
    await button(page, "Revoke").click()
    await expect(button(page, "Revoke")).to_have_count(0)
    assert (await office.refund("C-3", thread_id=record.thread_id)).status == "pending"


async def test_a_call_that_ran_under_a_grant_is_in_the_history(office):
    await office.start_with_keys(remember=True)
    grant = await office.refund("A-1", caller=REQUESTER)
    page = await office.open(caller=APPROVER)
    await page.get_by_label("Allow refund for the rest of this conversation").check()
    await button(page, "Approve").click()
    await shows(page, "Refunded 120")
    await page.get_by_role("link", name="History").click()
    await office.refund("B-2", thread_id=grant.thread_id, caller=REQUESTER)

    row = rows(page).filter(has_text="B-2")
    await expect(row).to_contain_text(re.compile("under a standing grant by approver.*Done"))
    await row.click()
    await shows(page, "Approved under a standing grant by approver")
    await page.get_by_role("link", name="See the approval that granted it").click()
    await shows(page, "Refunded 120 on A-1")
    await expect(button(page, "Revoke")).to_be_visible()


async def test_an_approved_call_says_that_it_waits_for_an_earlier_one(office):
    await office.start()
    await office.propose(*(call("refund", order=order, amount=1) for order in ("A-1", "slow")))
    records = {each.args["order"]: each for each in (await office.service.approvals.list()).items}
    page = await office.open(f"#pending/{records['slow'].id}")
    await button(page, "Approve").click()
    await shows(page, "Waits for an earlier call")
    assert office.ran == []

    await office.service.approvals.decide(records["A-1"].id, approved=True)
    await shows(page, "In progress")
    office.slow_refund_may_end.set()
    await shows(page, "Refunded 1 on slow")


async def test_an_approved_call_in_the_background_blames_no_earlier_one(office):
    await office.start(background=True)
    slow = await office.refund("slow", thread_id="t1")
    record = await office.refund(thread_id="t1")
    await office.service.approvals.decide(slow.id, approved=True)
    page = await office.open(f"#pending/{record.id}")
    await button(page, "Approve").click()
    await shows(page, "Not started yet")
    office.slow_refund_may_end.set()
    await shows(page, "Refunded 120 on A-1")


@pytest.mark.parametrize("choices", [None, ["Card", "Credit note"]])
async def test_a_question_is_answered(office, choices):
    await office.start()
    record = await office.propose(call("ask_user", question="Refund how?", choices=choices))
    page = await office.open()
    await button(page, "Send answer").click()
    await alerts(page, "Answer:")
    if choices:
        await page.get_by_role("radio", name="Credit note").check()
    else:
        await field(page, "Answer").fill("Credit note")
    await button(page, "Send answer").click()
    await shows(page, "Answered by")
    assert (await office.service.approvals.get(record.id)).outcome.result == "Credit note"


async def test_a_question_with_a_schema_has_a_form(office):
    office.refusals.add(422)
    await office.start()
    record = await office.propose(call("book", question="When?"))
    page = await office.open()
    await field(page, "seats").fill("4")
    await button(page, "Send answer").click()
    await alerts(page, "day: enter a date")
    await field(page, "day").fill("2027-03-01")
    await button(page, "Send answer").click()
    await shows(page, "Answered by")
    answered = await office.service.approvals.get(record.id)
    assert answered.outcome.result == '{"day":"2027-03-01","seats":4}'


async def test_a_request_is_rejected_by_keyboard_alone(office):
    await office.start()
    record = await office.refund()
    page = await office.open("#decided")
    await is_live(page)

    async def tab_to(target):
        async def reached():
            await page.keyboard.press("Tab")
            return await target.evaluate("element => element === document.activeElement")

        await eventually(reached)

    for target in (page.get_by_role("link", name="Pending"), rows(page)):
        await tab_to(target)
        await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=2)).to_be_focused()
    await tab_to(field(page, "Reason"))
    await page.keyboard.type("Already refunded.")
    await tab_to(button(page, "Reject"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status").filter(has_text="Rejected")).to_be_attached()
    await expect(page.get_by_role("heading", level=2)).to_be_focused()
    decided = await office.service.approvals.get(record.id)
    assert (decided.status, decided.reason, office.ran) == ("rejected", "Already refunded.", [])


async def test_it_fits_a_phone_in_the_dark(office):
    await office.start()
    await office.refund("X" * 200)
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
    page = await office.open(color_scheme="dark", **phone)
    await rows(page).tap()
    await expect(rows(page)).to_be_hidden()
    overflows = "element => element.scrollWidth > element.clientWidth"
    for selector in ("html", ".reader", ".card", "textarea"):
        assert not await page.locator(selector).first.evaluate(overflows)
    await expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    await button(page, "Approve").tap()
    await shows(page, "Refunded 120")
    await page.get_by_role("link", name="Back to the list").tap()
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()


async def test_a_request_whose_tool_is_gone_says_so_and_can_be_rejected(office):
    await office.start(decisions=["approve"])
    approval = await office.refund()
    del office.agent.tools["refund"]
    page = await office.open("/")
    await rows(page).first.click()
    await shows(page, "This call cannot run")
    await button(page, "Reject").click()
    assert (await office.service.approvals.wait(approval.id)).status == "rejected"
