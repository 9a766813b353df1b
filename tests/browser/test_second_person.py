"""A requester in the chat, an approver in the inbox, and a worker for each."""

import pytest
from playwright.async_api import expect

from tests.browser.desk import Desk, sign_in
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")

REQUESTER = "key-of-the-requester"
APPROVER = "key-of-the-approver"


@pytest.fixture(scope="module")
def workers(shared_rig):
    with shared_rig.server("team") as first, shared_rig.server("team") as second:
        yield first, second


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def ask_for_a_refund(page):
    await sign_in(page, REQUESTER)
    desk = Desk(page)
    await desk.suggestions.get_by_text("Refund order 1042").click()
    await expect(desk.card("1042")).to_contain_text("someone else in finance or controller")
    return desk


async def test_an_approver_edits_and_approves_in_the_inbox(workers, rig, open_tab, hook):
    chat_worker, inbox_worker = workers
    desk = await ask_for_a_refund(await open_tab(f"{chat_worker.url}/?hook={hook}"))
    await expect(desk.card("1042").get_by_role("button")).to_have_text(["Withdraw…"])
    loads = []
    desk.page.on("load", loads.append)

    async def read(path):
        url = f"{chat_worker.url}{path}?threadId={desk.thread_id}"
        response = await desk.page.request.get(url, headers=bearer(REQUESTER))
        return (await response.json())["items"]

    [approval] = await read("/approvals")
    own_approval = await desk.page.request.post(
        f"{chat_worker.url}/approvals/{approval['id']}/decision",
        data={"approved": True},
        headers=bearer(REQUESTER),
    )
    assert own_approval.status == 403
    assert rig.refunds == []

    inbox = await open_tab(f"{inbox_worker.url}/inbox")
    await sign_in(inbox, APPROVER)
    await inbox.get_by_role("link", name="Refund $68.00 on order 1042").first.click()
    await inbox.get_by_label("amount").fill("30")
    await inbox.get_by_role("button", name="Approve").click()

    await desk.hears("The customer gets $30.00 back for 1042. Is there anything else?")
    await expect(desk.receipts).to_contain_text("Approved with changes by finance-lead")
    await expect(desk.total).to_have_text("$30.00")
    await desk.goes_on()
    assert loads == []
    assert rig.refunds == [("1042", 30)]

    trail = [(entry["type"], entry["actor"]) for entry in await read("/audit")]
    assert [step for step in trail if step[0] != "verdict"] == [
        ("proposal", "requester"),
        ("approval_required", "requester"),
        ("refusal", "requester"),
        ("approval_decision", "finance-lead"),
        ("execution", None),
        ("outcome", None),
    ]


@in_confirm_dialect
async def test_a_requester_signs_in_withdraws_and_signs_out(workers, rig, open_tab, hook):
    page = await open_tab(f"{workers[0].url}/?hook={hook}")
    await sign_in(page, "a-wrong-key")
    await expect(page.get_by_role("alert")).to_have_text("The service does not know that key.")

    desk = await ask_for_a_refund(page)
    await desk.card("1042").get_by_role("button", name="Withdraw…").click()
    await desk.card("1042").get_by_role("button", name="Withdraw").click()
    await expect(desk.receipts).to_contain_text("Cancelled by requester")
    await desk.goes_on()
    assert rig.refunds == []

    await expect(page.get_by_text("Signed in as requester")).to_be_visible()
    requesters_chat = page.url
    await page.get_by_role("button", name="Sign out").click()
    await sign_in(page, APPROVER)
    await expect(page.get_by_text("Signed in as finance-lead")).to_be_visible()
    await page.goto(requesters_chat)
    await expect(desk.error).to_have_text("This thread belongs to someone else.Reload the page")


@in_interrupt_dialect
async def test_the_second_card_is_withdrawn_and_cannot_be_approved(workers, rig, open_tab, hook):
    desk = Desk(await open_tab(f"{workers[0].url}/?hook={hook}"))
    await sign_in(desk.page, REQUESTER)
    await desk.suggestions.get_by_text("Refund 1043 and 1045").click()
    await expect(desk.cards).to_have_count(2)
    await desk.card("1045").get_by_role("button", name="Withdraw…").click()
    await desk.card("1045").get_by_role("button", name="Withdraw").click()
    await expect(desk.receipts).to_contain_text("Cancelled by requester")

    approvals = await desk.approvals(headers=bearer(APPROVER))
    for order, status in (("1045", 409), ("1043", 200)):
        url = f"{workers[1].url}/approvals/{approvals[order]['id']}/decision"
        sent = await desk.page.request.post(url, data={"approved": True}, headers=bearer(APPROVER))
        assert sent.status == status
    await desk.hears("The customer gets $42.00 back for 1043. I did not refund order 1045.")
    await desk.goes_on()
    assert rig.refunds == [("1043", 42)]
