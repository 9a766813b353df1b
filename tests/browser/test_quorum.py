"""A card that takes two people from finance, of whom the requester is one."""

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.browser.desk import Desk, sign_in
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")

APPROVER, AUDITOR = "key-of-the-approver", "key-of-the-auditor"


@pytest.fixture(scope="module")
def server(shared_rig):
    with shared_rig.server("quorum") as server:
        yield server


@pytest_asyncio.fixture(loop_scope="module")
async def desk(server, rig, open_tab, hook):
    desk = Desk(await open_tab(f"{server.url}/?hook={hook}"))
    await sign_in(desk.page, "key-of-the-requester")
    await expect(desk.suggestions.first).to_be_visible()
    return desk


async def sign(desk, server, order, key=APPROVER, amount=None):
    headers = {"Authorization": f"Bearer {key}"}
    approval = (await desk.approvals(headers=headers))[order]
    edit = {"editedArgs": approval["args"] | {"amount": amount}} if amount else {}
    url = f"{server.url}/approvals/{approval['id']}/decision"
    sent = await desk.page.request.post(url, data={"approved": True, **edit}, headers=headers)
    assert sent.ok


async def ask(desk):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_contain_text("Missing: 2 from the role finance.")
    await desk.is_idle()
    return desk.card("1042")


async def test_the_card_comes_back_after_a_yes_and_an_edit(desk, server, rig):
    async def lose_the_reply(route):
        await route.fetch()
        await route.abort()

    card = await ask(desk)
    await desk.page.route("**/run", lose_the_reply, times=1)
    await desk.approve("1042")
    await expect(card).to_contain_text("You have signed")
    await expect(card.get_by_role("alert")).to_have_count(0)
    await expect(card).to_contain_text("Signed by requester. Missing: 1 from the role finance.")
    await expect(card.get_by_role("button")).to_have_text(["Reject…"])

    await card.get_by_label("amount").fill("50")
    await desk.approve("1042")
    await expect(card).to_contain_text("Edited by requester")
    await expect(card.get_by_role("button")).to_have_text(["Reject…"])
    await expect(desk.cards).to_have_count(1)
    await desk.page.reload()
    await expect(card).to_contain_text("You have signed")
    assert rig.refunds == []

    await sign(desk, server, "1042")
    await expect(desk.receipts).to_contain_text("with changes by requester and finance-lead")
    await desk.goes_on()
    assert rig.refunds == [("1042", 50)]


@in_confirm_dialect
async def test_a_signature_from_elsewhere_shows_and_keeps_the_draft(desk, server, rig):
    card = await ask(desk)
    await card.get_by_label("amount").fill("50")
    await sign(desk, server, "1042")
    await expect(card).to_contain_text("Signed by finance-lead.")
    await expect(card.get_by_label("amount")).to_have_value("50")
    await desk.approve("1042")
    await expect(card).to_contain_text("Signed by requester. Missing: 1")
    await desk.reject("1042")
    await expect(desk.receipts).to_contain_text("Rejected by requester")
    await desk.goes_on()
    assert rig.refunds == []


@in_interrupt_dialect
async def test_an_edit_from_elsewhere_has_to_be_reviewed(desk, server, rig):
    card = await ask(desk)
    await card.get_by_role("button", name="Approve").hover()
    await desk.page.mouse.down()
    await sign(desk, server, "1042", amount=30)
    await expect(card.get_by_role("alert")).to_contain_text("finance-lead edited this call")
    await desk.page.mouse.up()
    await expect(card.get_by_role("alert")).to_contain_text('amount: from "68.00" to "30"')
    await expect(card.get_by_role("button")).to_have_text(["Review the new values"])
    await card.get_by_role("button").dblclick()
    await expect(card.get_by_label("amount")).to_have_value("30")
    assert rig.refunds == []

    async with desk.page.expect_request("**/decision") as sent:
        await desk.approve("1042")
    assert (await sent.value).post_data_json["revision"] == 1
    await expect(desk.receipts).to_contain_text("by finance-lead and requester")
    await desk.goes_on()
    assert rig.refunds == [("1042", 30)]


async def test_an_answer_to_an_outdated_card_brings_the_new_one(desk, server, rig):
    await desk.stops_following()
    card = await ask(desk)
    await sign(desk, server, "1042", amount=30)
    await desk.approve("1042")
    await expect(card.get_by_role("alert")).to_contain_text('amount: from "68.00" to "30"')
    await expect(desk.cards).to_have_count(1)
    assert rig.refunds == []

    await card.get_by_role("button", name="Review").click()
    await desk.approve("1042")
    await desk.hears("The customer gets $30.00 back for 1042.")
    await desk.goes_on()
    assert rig.refunds == [("1042", 30)]


async def test_beside_another_card_an_overtaken_yes_is_asked_again(desk, server, rig):
    async def overtake(route):
        await sign(desk, server, "1043", amount=30)
        await route.continue_()

    await desk.stops_following()
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    await desk.page.route("**/run", overtake, times=1)
    await desk.approve("1043")
    await expect(desk.card("1043").get_by_role("alert")).to_contain_text('from "42.00" to "30"')
    assert rig.refunds == []
    await desk.card("1043").get_by_role("button", name="Review").click()
    await desk.approve("1043")
    await expect(desk.receipts).to_contain_text("by finance-lead and requester")
    await desk.reject("1045")
    await desk.hears("The customer gets $30.00 back for 1043. I did not refund order 1045.")
    assert rig.refunds == [("1043", 30)]


@in_confirm_dialect
async def test_a_signed_card_does_not_hold_up_the_next(desk, server, rig):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    for order in ("1043", "1045"):
        await desk.approve(order)
        await expect(desk.card(order)).to_contain_text("You have signed")
    await sign(desk, server, "1045", AUDITOR)
    await sign(desk, server, "1043")
    await desk.hears("$42.00 back for 1043. The customer gets $24.00 back for 1045.")
    await expect(desk.receipts).to_contain_text(["and finance-lead", "and auditor"])
    await desk.goes_on()
    assert rig.refunds == [("1043", 42), ("1045", 24)]


@in_interrupt_dialect
async def test_a_sub_agents_card_waits_for_the_second_yes(desk, server):
    await desk.say("Claim 1045")
    await desk.approve("1045")
    await expect(desk.card("1045")).to_contain_text("You have signedAsked by the agent claims")
    await sign(desk, server, "1045")
    await expect(desk.page.locator(".hitl-work")).to_contain_text("by requester and finance-lead")
    await desk.hears("The courier has our claim")
