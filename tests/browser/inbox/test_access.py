"""Signing in, and who is offered what."""

import re
from typing import Annotated

import pytest
from fastapi import Cookie, Header
from playwright.async_api import expect

from agui_hitl.errors import Unauthenticated
from agui_hitl.testing import call
from tests.browser.inbox.office import (
    APPROVER,
    LEAD,
    REQUESTER,
    alerts,
    button,
    field,
    rows,
    shows,
    sign_in,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_page_needs_no_credentials_and_has_a_strict_policy(office):
    await office.start_with_keys()
    policy = (await office.http.get("/inbox")).headers["content-security-policy"]
    for rule in ("default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for"):
        assert rule in policy
    assert "unsafe" not in policy
    script = await office.http.get("/inbox/main.js")
    assert script.headers["content-type"].startswith("text/javascript")
    for name in ("missing.js", "index.html", "__init__.py"):
        assert (await office.http.get(f"/inbox/{name}")).status_code == 404


async def test_an_approver_signs_in_at_a_deep_link_edits_and_finds_it_in_the_history(office):
    await office.start_with_keys()
    wanted = await office.refund("A-1", caller=REQUESTER)
    await office.refund("B-2", caller=REQUESTER)
    page = await office.open(f"#pending/{wanted.id}")
    for wrong, why in (("no-such-key", "not accepted"), ("ключ", "only ASCII")):
        await sign_in(page, wrong)
        await alerts(page, why)
    await sign_in(page, "key-of-approver")
    await field(page, "amount").fill("80.5")
    await expect(page.get_by_role("row", name="amount 120.0 80.5")).to_be_visible()
    await button(page, "Approve").click()
    await shows(page, "Refunded 80.5 on A-1")
    await expect(page.get_by_text("Your draft")).to_have_count(0)
    assert office.ran == [("A-1", 80.5)]

    await page.reload()
    await page.get_by_role("link", name="History").click()
    await expect(rows(page)).to_have_text([re.compile("Approved by approver.*Done")])
    await rows(page).click()
    await expect(page.get_by_role("row", name="amount 120.0 80.5")).to_be_visible()
    assert await page.evaluate("localStorage.length") == 0
    await button(page, "Sign out").click()
    await expect(button(page, "Sign in")).to_be_visible()
    assert await page.evaluate("sessionStorage.length") == 0


async def test_a_cookie_signs_in_and_a_draft_outlasts_its_expiry(office):
    sessions = {"first": APPROVER}

    async def auth(session: Annotated[str, Cookie()], authorization: Annotated[str, Header()] = ""):
        return APPROVER if authorization == "Bearer fresh" else sessions.get(session)

    await office.start(auth=auth, roles=["finance"])
    await office.refund(caller=REQUESTER)
    page = await office.open(cookies=[{"name": "session", "value": "first"}])
    await field(page, "amount").fill("7")
    await shows(page, "Please do it.")
    office.refusals.add(401)
    sessions.clear()
    await button(page, "Approve").click()
    await alerts(page, "Your sign-in has expired")
    await sign_in(page, "fresh")
    await button(page, "Approve").click()
    await shows(page, "Refunded 7 on A-1")


async def test_the_error_of_an_expired_token_goes_at_the_next_sign_in(office):
    expired = set()

    async def auth(authorization: Annotated[str, Header()] = ""):
        if authorization in expired:
            raise Unauthenticated("The token has expired.")
        return APPROVER if authorization else None

    office.refusals.add(401)
    await office.start(auth=auth, roles=["finance"])
    await office.refund(caller=REQUESTER)
    page = await office.open(caller=APPROVER)
    await shows(page, "Please do it.")
    expired.add("Bearer key-of-approver")
    await button(page, "Approve").click()
    await alerts(page, "Your sign-in has expired")
    await expect(page.get_by_text("The token has expired.")).to_have_count(1)
    await sign_in(page, "fresh")
    await expect(button(page, "Approve")).to_be_visible()
    assert "expired" not in await page.locator("body").text_content()


async def test_a_requester_is_told_why_not_and_may_withdraw(office):
    office.refusals.add(404)
    await office.start_with_keys()
    others = await office.refund("B-2", caller=LEAD)
    await office.refund("A-1", caller=REQUESTER)
    page = await office.open(f"#pending/{others.id}", caller=REQUESTER)
    await expect(page.get_by_text("no such request, or it is not meant for you")).to_be_visible()
    await rows(page).click()
    await shows(page, "someone else has to approve it: the role finance")
    await expect(page.get_by_role("article").get_by_role("button")).to_have_text(
        ["Withdraw request"]
    )
    await button(page, "Withdraw request").click()
    await shows(page, "Cancelled by requester")


async def test_only_the_allowed_decisions_are_offered(office):
    await office.start(decisions=["approve"], timeout=None)
    await office.refund()
    article = (await office.open()).get_by_role("article")
    await expect(article.get_by_role("button")).to_have_text(["Approve", "Cancel the call…"])
    await expect(article.get_by_role("definition").first).to_have_text("A-1")
    await expect(field(article, "amount")).to_have_count(0)
    await expect(article.get_by_role("checkbox")).to_have_count(0)


async def test_only_an_operator_records_an_unknown_outcome(office):
    await office.start_with_keys()
    record = await office.propose(call("wire", amount=5), caller=REQUESTER)
    approver = await office.open(caller=APPROVER)
    await button(approver, "Approve").click()
    await shows(approver, "An operator can record what really happened")
    await expect(button(approver, "Record outcome")).to_have_count(0)

    lead = await office.open(caller=LEAD)
    await lead.get_by_role("link", name="To check 1").click()
    await rows(lead).click()
    await lead.get_by_role("radio", name="It took effect").check()
    await field(lead, "Result").fill("The bank confirms it.")
    await button(lead, "Record outcome").click()
    await shows(approver, "Recorded by finance-lead")
    outcome = (await office.service.approvals.get(record.id)).outcome
    assert (outcome.status, outcome.result) == ("done", "The bank confirms it.")
