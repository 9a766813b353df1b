"""Single sign-on in Chromium, against oidc-provider."""

import asyncio
import json
import re
import socket

import pytest
from playwright.async_api import expect

from agui_hitl import Caller
from agui_hitl.auth import ApiKeys
from tests.access.test_origins import blank_site
from tests.browser.axe import is_accessible
from tests.signin.firm import (
    SECRET,
    SIGN_ON,
    button,
    go_to_provider,
    is_signed_in,
    log_in,
    our_cookies,
    sign_in,
)
from tests.support.processes import Served
from tests.support.serving import http_client

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_link_leads_through_sign_in_to_a_decision_and_sign_out_ends_it_all(firm):
    await firm.start("https")
    wanted, _ = await firm.request(), await firm.request()
    place = f"#pending/{wanted.id}?q=refund+%26%2F%2Fa.example"
    page = await firm.open(place)
    await expect(button(page, SIGN_ON)).to_be_focused()
    await expect(page.get_by_label("API key or token")).to_be_hidden()
    await is_accessible(page)
    await sign_in(page)
    assert page.url == f"{firm.url}/inbox{place}"
    [cookie] = await our_cookies(page)
    assert cookie["name"].startswith("__Host-")
    assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Lax")
    await button(page, "Approve").click()
    await expect(page.get_by_role("article")).to_contain_text("Refunded 120")
    assert (await firm.service.approvals.get(wanted.id)).decided_by == "approver"

    other = await firm.open(beside=page)
    await is_signed_in(other)
    await button(page, "Sign out").click()
    await button(page, "End session").click()
    for tab in (page, other):
        await expect(button(tab, SIGN_ON)).to_be_visible()
    assert page.url.startswith(f"{firm.url}/inbox")
    assert "_session" not in [each["name"] for each in await page.context.cookies()]
    await sign_in(page, "controller")
    await is_signed_in(other, "controller")


async def test_after_sign_out_the_provider_asks_again_even_if_its_session_was_left(firm):
    await firm.start()
    page = await firm.open()
    await sign_in(page)
    await button(page, "Sign out").click()
    await expect(button(page, "End session")).to_be_visible()
    await page.go_back()
    await go_to_provider(page)


async def test_two_tabs_sign_in_at_once_and_each_gets_back_to_its_place(firm):
    await firm.start()
    places = [f"#pending/{(await firm.request()).id}" for _ in range(2)]
    first = await firm.open(places[0])
    tabs = first, await firm.open(places[1], beside=first)
    for tab in tabs:
        await go_to_provider(tab)
    for tab, place in zip(tabs, places, strict=True):
        await log_in(tab, "approver")
        await is_signed_in(tab)
        assert tab.url.endswith(place)
    assert len(await our_cookies(first)) == 1


async def test_a_draft_outlasts_the_session_and_the_old_error_goes(firm):
    await firm.start()
    await firm.request()
    page = await firm.open()
    await sign_in(page)
    await page.get_by_label("amount", exact=True).fill("7")
    await expect(page.get_by_role("article")).to_contain_text("Refund it.")
    await page.context.clear_cookies()
    await button(page, "Approve").click()
    await expect(page.get_by_text("Your sign-in has expired.")).to_be_visible()
    await expect(page.get_by_text("What you typed is kept here")).to_be_visible()
    await expect(page.get_by_text("Sign in at http")).to_have_count(1)
    await is_accessible(page)
    async with page.context.expect_page() as opened:
        await button(page, SIGN_ON).click()
    spare = await opened.value
    async with spare.expect_event("close"):
        await log_in(spare, "approver")
    await is_signed_in(page)
    await expect(page.get_by_text(re.compile("Sign in at http|expired"))).to_have_count(0)
    await button(page, "Approve").click()
    await expect(page.get_by_role("article")).to_contain_text("Refunded 7")


async def test_the_reason_in_a_review_outlasts_the_session(firm):
    await firm.start()
    wanted = await firm.request()
    page = await firm.open()
    await sign_in(page)
    await page.get_by_role("listitem").get_by_role("checkbox").check()
    await button(page, "Review…").click()
    await page.get_by_role("dialog").get_by_label("Reason", exact=True).fill("Paid twice.")
    await expect(page.get_by_role("article")).to_contain_text("Refund it.")
    await page.context.clear_cookies(name=re.compile("agui-hitl"))
    await button(page, "Reject 1").click()
    await button(page, SIGN_ON).click()
    await button(page, "Review…").click()
    await button(page, "Reject 1").click()
    await expect(page.get_by_role("dialog")).to_contain_text("1 rejected.")
    assert (await firm.service.approvals.get(wanted.id)).reason == "Paid twice."


async def test_a_refusal_is_told_plainly_and_the_link_survives_it(firm):
    await firm.start()
    place = f"#pending/{(await firm.request()).id}"
    page = await firm.open(place)
    await go_to_provider(page)
    await button(page, "Cancel").click()
    await expect(page.get_by_text("The sign-in was cancelled")).to_be_visible()
    await is_accessible(page)
    await page.get_by_role("link", name="Back to the inbox").click()
    await expect(button(page, SIGN_ON)).to_be_visible()
    assert page.url.endswith(place)


async def test_while_the_provider_is_down_the_page_says_so_and_a_key_still_works(firm):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        issuer = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        await firm.start(issuer=issuer, also=ApiKeys({"key": Caller("on-call")}))
        page = await firm.open()
        await button(page, SIGN_ON).click()
        await expect(page.get_by_text("The sign-in provider cannot be reached.")).to_be_visible()
        await is_accessible(page)
        await page.get_by_label("API key or token").fill("key")
        await page.keyboard.press("Enter")
        await is_signed_in(page, "on-call")
        await button(page, "Sign out").click()
        await expect(button(page, SIGN_ON)).to_be_visible()


async def test_two_services_on_one_host_keep_their_own_sessions_even_of_200_groups(firm):
    await firm.start()
    first = await firm.open()
    await sign_in(first, "in-many-groups")
    assert len(await our_cookies(first)) == 2
    await firm.start(only_roles=["finance"])
    second = await firm.open(beside=first)
    await button(second, SIGN_ON).click()
    for page, roles in ((second, 1), (first, 201)):
        await is_signed_in(page, "in-many-groups")
        me = await page.evaluate("fetch('me').then((response) => response.json())")
        assert len(me["roles"]) == roles


async def test_a_page_on_another_port_can_neither_decide_nor_sign_out(firm):
    await firm.start()
    wanted = await firm.request()
    page = await firm.open()
    await sign_in(page)
    post = """(url) => fetch(url, {
      method: "POST", mode: "no-cors", credentials: "include", body: '{"approved": true}',
    })"""
    async with blank_site() as elsewhere:
        await page.goto(elsewhere)
        for path in (f"approvals/{wanted.id}/decision", "inbox/oidc/sign-out"):
            await page.evaluate(post, f"{firm.url}/{path}")
    await is_signed_in(await firm.open(beside=page))
    assert (await firm.service.approvals.get(wanted.id)).status == "pending"


async def test_serve_with_two_workers_finishes_a_sign_in_after_a_restart(firm):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    firm.url = f"http://127.0.0.1:{port}"
    client = await firm.register(firm.url)
    options = [
        *("--port", port, "--workers", 2, "--public-url", firm.url),
        *("--oidc-issuer", firm.issuer, f"--oidc-client-id={client['client_id']}"),
        *("--oidc-roles-claim", "groups", "--oidc-tenant-claim", "org"),
    ]
    env = {
        "AGUI_HITL_OIDC_CLIENT_SECRET": client["client_secret"],
        "AGUI_HITL_OIDC_SESSION_SECRET": SECRET,
        "AGUI_HITL_API_KEYS": json.dumps({"key": {"id": "billing"}}),
    }
    with Served("tests.signin.firm:agent", *options, env=env) as server:
        page = await firm.open()
        await go_to_provider(page)
        await asyncio.to_thread(server.terminate)
        await asyncio.to_thread(server.start)
        await log_in(page, "approver")
        await is_signed_in(page, "approver at acme finance")
        async with http_client(firm.url) as http:
            assert (await http.get("/me", headers={"x-api-key": "key"})).json()["id"] == "billing"
