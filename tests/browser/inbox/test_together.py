"""Deciding several requests together."""

import asyncio

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox.office import (
    APPROVER,
    BIG,
    LEAD,
    REQUESTER,
    alerts,
    button,
    field,
    is_live,
    lists,
    rows,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


def card(page, text):
    heading = page.get_by_role("heading", name=text)
    return page.get_by_role("dialog").get_by_role("listitem").filter(has=heading)


async def review_all(page, count):
    await is_live(page)
    await expect(rows(page)).to_have_count(count)
    await field(page, "Select all that are listed").check()
    await button(page, "Review…").click()


async def sums_up(page, text):
    await expect(page.get_by_role("dialog").get_by_role("status")).to_have_text(text)


async def test_all_arguments_are_shown_and_each_request_gets_only_what_it_allows(office):
    await office.start(decisions=["edit", "reject"])
    payee = {"name": "<b>Mill</b>\u202e", "parent": {"name": "Holding"}}
    lines = [{"account": "4410", "amount": "0.123456789012345678"}]
    for invoice in (BIG, 2, 3):
        await office.propose(call("pay", invoice=invoice, payee=payee, lines=lines))
    await office.refund("Edit-only")
    await office.propose(call("ask_user", question="Refund how?"))
    page = await office.open()
    await review_all(page, 5)
    payments = card(page, "pay")
    for text in (str(BIG), "<b>Mill</b>U+202E", "Holding", "0.123456789012345678"):
        await expect(payments.last).to_contain_text(text)
    await expect(card(page, "Refund how?")).to_contain_text("needs an answer of its own")
    await expect(card(page, "Edit-only")).to_contain_text("only with changes")
    await expect(button(page, "Approve 3")).not_to_be_in_viewport()
    await is_accessible(page)

    await payments.first.get_by_role("checkbox").uncheck()
    dialog = page.get_by_role("dialog")
    await field(dialog, "Common reasons to reject").select_option(index=1)
    await button(page, "Approve 2").click()
    await alerts(page, "this is a reason to reject")
    await field(dialog, "Reason").fill("")
    await button(page, "Approve 2").dblclick()
    await sums_up(page, "2 approved, 3 not sent.")
    await expect(payments.last).to_contain_text("Done")
    assert office.decisions == [{"approved": True, "revision": 0}] * 2
    await field(dialog, "Reason").fill("Not now.")
    await button(page, "Reject 2").click()
    await sums_up(page, "2 approved, 2 rejected, 1 not sent.")
    assert office.decisions[2:] == [{"approved": False, "reason": "Not now."}] * 2
    await button(page, "Done").click()
    await lists(page, "pay")
    assert sorted(office.ran) == [2, BIG]


async def test_a_request_that_changes_meanwhile_is_not_approved_unseen(office):
    async def edit(record, amount):
        args = {**record.args, "amount": amount}
        await office.service.approvals.decide(
            record.id, approved=True, edited_args=args, caller=LEAD
        )

    async def edit_first(route):
        await edit(racing, 888)
        await route.continue_()

    office.refusals.add(409)
    await office.start_with_keys(quorum=2)
    orders = ("Plain", "Edited", "Racing", "Taken")
    _, edited, racing, taken = [await office.refund(each, caller=REQUESTER) for each in orders]
    await office.refund("Own", caller=APPROVER)
    page = await office.open(caller=APPROVER)
    await review_all(page, 5)
    await expect(button(page, "Approve 4")).to_be_visible()
    await edit(edited, 999)
    await office.service.approvals.decide(taken.id, approved=False, caller=LEAD)
    await expect(card(page, "Edited")).to_contain_text("finance-lead edited this call")
    await expect(card(page, "Taken")).to_contain_text("Rejected by finance-lead")

    await page.route(f"**/{racing.id}/decision", edit_first)
    await button(page, "Approve 2").click()
    await sums_up(
        page, "1 signed and waiting for others, 1 not decided here, 2 edited and left out."
    )
    await is_accessible(page)
    assert office.ran == []

    await button(card(page, "Edited"), "Review the new arguments").click()
    await button(page, "Approve 1").click()
    await expect(card(page, "Refund 999 on Edited")).to_contain_text("Done")
    assert [each["revision"] for each in office.decisions] == [0, 0, 1]
    assert office.ran == [("Edited", 999)]


async def test_a_partial_failure_is_told_truthfully_and_can_be_tried_again(office):
    async def lose_store(route):
        await route.fulfill(status=503, json={"code": "store_unavailable", "detail": "Redis"})

    office.refusals.add(503)
    await office.start()
    _, lost, _ = [await office.refund(order) for order in ("Last", "Lost", "First")]
    await office.propose(call("wire", amount=5))
    page = await office.open()
    await review_all(page, 4)
    del office.agent.tools["wire"]
    await page.route(f"**/{lost.id}/decision", lose_store)
    await button(page, "Approve 4").click()
    await sums_up(page, "1 approved, 1 without a clear answer, 1 failed, 1 not sent.")
    await expect(card(page, "wire")).to_contain_text("Not decided.")
    await expect(card(page, "Lost")).to_contain_text("may have been taken")
    await expect(card(page, "Lost")).to_contain_text("cannot reach its database")

    await office.http.post(f"/approvals/{lost.id}/decision", json=office.decisions[-1])
    await sums_up(page, "2 approved, 1 failed, 1 not sent.")
    await button(page, "Approve 2").click()
    await sums_up(page, "3 approved, 1 failed.")
    await expect(card(page, "Last")).to_contain_text("Done")
    assert sorted(office.ran) == [("First", 120), ("Last", 120), ("Lost", 120)]


async def test_a_selection_outlasts_a_search_and_sending_stops_when_told(office):
    async def hold(route):
        await may_go.wait()
        await route.continue_()

    may_go = asyncio.Event()
    await office.start_with_keys()
    for order in ("Lisbon", "Porto", "Faro"):
        await office.refund(order, caller=REQUESTER)
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
    page = await office.open(caller=APPROVER, **phone)
    for order in ("Lisbon", "Porto"):
        await field(page, "Search").fill(order)
        await lists(page, order)
        await field(page, f"Select: Refund 120 on {order}").tap()
    await expect(page.get_by_text("2 selected, 1 not in view")).to_be_visible()
    await is_accessible(page)
    await button(page, "Review…").tap()
    overflows = "element => element.scrollWidth > element.clientWidth"
    for selector in ("html", ".queue", "dialog"):
        assert not await page.locator(selector).evaluate(overflows)

    await page.route("**/decision", hold)
    # A tap so soon after the one on "Review…", and at its place, would count as a double one.
    await button(page, "Approve 2").click()
    await button(page, "Stop").tap()
    may_go.set()
    await sums_up(page, "1 approved, 1 not sent.")
    await page.evaluate("sessionStorage.clear()")
    await button(page, "Approve 1").click()
    await alerts(page, "Your sign-in has expired")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert [each.args["order"] for each in await pending(office)] == ["Faro", "Porto"]


async def pending(office):
    return (await office.service.approvals.list(status="pending")).items
