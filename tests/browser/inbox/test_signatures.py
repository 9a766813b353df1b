"""Calls that take several people, their edits, and what operators can do about them."""

import re

import pytest
from playwright.async_api import expect

from agui_hitl import Caller, policy
from agui_hitl.auth import ApiKeys
from tests.browser.inbox.office import alerts, button, field, is_live, rows, shows, sign_in

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<img src=x>"
REQUESTER = Caller("requester", tenant="north")
APPROVER = Caller("approver", ["finance"], "north")
CLERK = Caller("clerk", ["finance"], "north")
OWNER = Caller("owner", tenant="north")
OPERATOR = Caller("operator", ["operator"], "north")
KEYS = {f"key-of-{each.id}": each for each in (REQUESTER, APPROVER, CLERK, OWNER, OPERATOR)}


def finance(proposal):
    if proposal.args["amount"] < 10:
        return policy.ask(users=["owner"])
    return policy.ask("A large refund.", roles=["finance"], quorum=2, self_approval=False)


def board(proposal):
    return policy.ask(users=["owner", MARKUP]) if proposal.args["amount"] > 1000 else policy.allow()


@pytest.fixture
def waiting(office):
    """Starts the service, and gives a waiting refund and one person's page with it open."""

    async def waiting(caller, amount=120, keys=KEYS, **rules):
        office.refusals.add(401)
        await office.start(auth=ApiKeys(keys), policy=[finance, board], when=False, **rules)
        record = await office.refund(amount=amount, caller=REQUESTER)
        page = await office.open(caller=caller)
        await is_live(page)
        await shows(page, f"Refund {amount} on A-1")
        return record, page

    return waiting


async def sign(office, record, caller, amount=None):
    edited = amount and {"order": "A-1", "amount": amount}
    await office.service.approvals.decide(
        record.id, approved=True, edited_args=edited, caller=caller
    )


async def test_each_rule_shows_who_has_signed_and_who_is_missing(office, waiting):
    record, page = await waiting(APPROVER, 5000)
    await expect(page.get_by_role("banner")).to_contain_text("approver at north")
    await expect(rows(page)).to_contain_text("0 of 3")
    await shows(page, f"Missing: 1 from owner or {MARKUP}")
    await field(page, "Reason").fill("Checked.")
    await sign(office, record, OWNER)
    await shows(page, "Signed by owner")
    await expect(field(page, "Reason")).to_have_value("Checked.")

    await button(page, "Approve").click()
    await shows(page, "You have signed.")
    await shows(page, "Missing: 1 from the role finance, but not requester")
    await expect(rows(page)).to_contain_text(re.compile("You have signed.*2 of 3"))
    await expect(button(page, "Approve")).to_have_count(0)
    assert office.ran == []

    await sign(office, record, CLERK)
    await shows(page, "Approved by owner, approver, and clerk")
    await shows(page, "Refunded 5000")
    await expect(page.get_by_text("Your draft")).to_have_count(0)


async def test_whoever_has_signed_can_still_edit_and_reject(office, waiting):
    _, page = await waiting(APPROVER)
    await button(page, "Approve").click()
    await button(page, "Sign my changes").click()
    await alerts(page, "You have signed already")
    for amount in (50, 60):
        await field(page, "amount").fill(str(amount))
        await button(page, "Sign my changes").click()
        await expect(page.get_by_role("heading", name=f"Refund {amount} on A-1")).to_be_visible()
        await shows(page, "Last edited by approver")
        await expect(page.get_by_text("while you had it open")).to_have_count(0)
    await button(page, "Reject").click()
    await shows(page, "Rejected by approver")
    assert [each.get("revision") for each in office.decisions] == [0, 0, 1, None]
    assert office.ran == []


async def test_a_click_on_its_way_does_not_approve_an_edit(office, waiting):
    record, page = await waiting(APPROVER)
    await button(page, "Approve").hover()
    await button(page, "Approve").focus()
    await page.mouse.down()
    await sign(office, record, CLERK, 900)
    await alerts(page, "clerk edited this call while you had it open")
    await alerts(page, re.compile(r"amount\s*120.0\s*900.0"))
    await page.mouse.up()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("article").get_by_role("button")).to_have_text(
        ["Review the new arguments"]
    )
    assert office.decisions == []

    await button(page, "Review the new arguments").dblclick()
    await expect(field(page, "amount")).to_have_value("900.0")
    assert office.decisions == []
    await button(page, "Approve").click()
    await shows(page, "Refunded 900")
    assert [each["revision"] for each in office.decisions] == [1]


async def test_a_yes_that_an_edit_overtakes_is_refused_and_asked_again(office, waiting):
    async def overtake(route):
        await sign(office, record, CLERK, 900)
        await route.continue_()

    office.refusals |= {0, 409}
    record, page = await waiting(APPROVER)
    # Without its stream, the page learns of the edit from the refusal alone.
    await page.route("**/stream", lambda route: route.abort())
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    await page.route("**/decision", overtake, times=1)
    await field(page, "amount").fill("110")
    await button(page, "Approve").click()
    await alerts(page, "clerk edited this call")
    await alerts(page, "Your yes was not applied")
    await shows(page, "Your draft below was not applied")
    await expect(field(page, "amount")).to_have_value("110")
    assert office.ran == []

    await button(page, "Review the new arguments").click()
    await button(page, "Approve").click()
    await shows(page, "Approved by clerk and approver")
    assert (await office.service.approvals.wait(record.id)).args["amount"] == 900


async def test_a_late_reply_does_not_take_a_signature_off_the_page(office, waiting):
    async def delay(route):
        response = await route.fetch()
        await sign(office, record, OWNER)
        await expect(rows(page)).to_contain_text("2 of 3")
        await route.fulfill(response=response)

    record, page = await waiting(APPROVER, 5000)
    await page.route("**/decision", delay)
    async with page.expect_response("**/decision"):
        await button(page, "Approve").click()
    await expect(page.locator("[aria-busy]")).to_have_count(0)
    await shows(page, "Signed by owner")


async def test_a_call_that_goes_to_others_leaves_the_list(office, waiting):
    record, page = await waiting(APPROVER)
    await field(page, "amount").fill("5")
    await button(page, "Approve").click()
    await shows(page, "This call now waits for owner, so it has left your inbox.")
    await expect(rows(page)).to_have_count(0)
    await expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)

    users = ["approver"]
    await office.service.approvals.reassign(record.id, users=users, caller=OPERATOR)
    await expect(rows(page)).to_have_count(1)
    await button(page, "Approve").click()
    await shows(page, "Refunded 5")


async def test_an_operator_reassigns_a_rule_and_cancels(office, waiting):
    office.refusals.add(422)
    record, page = await waiting(OPERATOR, 5000)
    await button(page, "Reassign…").click()
    await field(page, "Roles").fill("")
    await button(page, "Reassign").click()
    await alerts(page, "Name at least one")
    await field(page, "Users").fill("clerk")
    await button(page, "Reassign").click()
    await alerts(page, "Not accepted: users")
    await sign(office, record, CLERK)
    await shows(page, "Signed by clerk")
    await expect(field(page, "Users")).to_have_value("clerk")

    await field(page, "Rule").select_option(index=1)
    await expect(field(page, "Users")).to_have_value(f"owner\n{MARKUP}")
    await field(page, "Users").fill("Head, of sales\n\n deputy ")
    await button(page, "Reassign").click()
    await shows(page, "Missing: 1 from Head, of sales or deputy")

    await button(page, "Cancel the call…").click()
    await field(page, "Why cancel").fill("Nobody is in.")
    await button(page, "Cancel the call").click()
    await shows(page, "Cancelled by operator")
    await shows(page, "Nobody is in.")
    await expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
    assert office.ran == []


async def test_a_requester_sees_the_escalation_and_can_only_withdraw(office, waiting):
    timers = {"remind_after": 0.1, "escalate_after": 0.2, "escalate_to": ["board"]}
    _, page = await waiting(REQUESTER, **timers)
    await expect(rows(page)).to_contain_text("Escalated")
    await shows(page, "Missing: 2 from the role finance or the role board")
    await expect(page.get_by_role("article").get_by_role("button")).to_have_text(
        ["Withdraw request"]
    )


async def test_a_namesake_in_another_tenant_does_not_inherit_the_page(office, waiting):
    keys = KEYS | {"key-of-the-namesake": Caller("approver", ["finance"], "south")}
    _, page = await waiting(APPROVER, keys=keys)
    await page.evaluate("sessionStorage.clear()")
    await button(page, "Approve").click()
    async with page.expect_event("load"):
        await sign_in(page, "key-of-the-namesake")
    office.refusals.add(404)
    await expect(page.get_by_role("banner")).to_contain_text("approver at south")
    await expect(page.get_by_text("There is no such request")).to_be_visible()
    await expect(rows(page)).to_have_count(0)
