"""Answering cards in the example, under both of CopilotKit's hooks."""

from playwright.async_api import expect

from tests.browser.desk import WHOLE_REPLY, Desk


async def test_approve(desk, rig):
    await desk.say("Refund order 1042")
    card = desk.card("Refund $68.00 on order 1042")
    await expect(card).to_contain_text("$0.00 of $68.00 refunded")
    await expect(card).to_contain_text("$68.00 of $68.00 refunded")
    await expect(desk.box).to_be_disabled()
    assert rig.refunds == []

    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    await expect(desk.receipts).to_contain_text("Refunded $68.00 on order 1042")
    await expect(desk.receipts).to_contain_text("Approved by local")
    await expect(desk.total).to_have_text("$68.00")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_reject(desk, rig):
    await desk.say("Refund order 1042")
    await desk.reject("1042", "Ask for a <b>photo</b> first")
    await desk.hears("I did not refund order 1042.")
    await expect(desk.receipts).to_contain_text("Ask for a <b>photo</b> first")
    await expect(desk.receipts).to_contain_text("Rejected by local")
    await desk.goes_on()
    await expect(desk.total).to_have_text("$0.00")
    assert rig.refunds == []


async def test_edit(desk, rig):
    await desk.say("Refund order 1042")
    await desk.card("1042").get_by_label("amount").fill("20.5")
    await desk.card("1042").get_by_label("reason").select_option("goodwill")
    await desk.approve("1042")
    await desk.hears("The customer gets $20.50 back")
    await expect(desk.receipts).to_contain_text("Approved with changes")
    await expect(desk.receipts).to_contain_text('"reason": "goodwill"')
    await desk.goes_on()
    assert rig.refunds == [("1042", 20.5)]


async def test_a_bad_edit_brings_the_card_back(desk, rig):
    await desk.say("Refund order 1042")
    await desk.card("1042").get_by_label("amount").fill("-5")
    await desk.approve("1042")
    await expect(desk.card("1042").get_by_role("alert")).to_contain_text("greater than 0")
    assert rig.refunds == []

    await desk.card("1042").get_by_label("amount").fill("5")
    await desk.approve("1042")
    await desk.hears("The customer gets $5.00 back")
    await desk.goes_on()
    assert rig.refunds == [("1042", 5)]


async def test_two_calls_with_split_verdicts(desk, rig):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    await desk.reject("1043")
    await desk.approve("1045")
    await desk.hears("I did not refund order 1043. The customer gets $24.00 back for 1045.")
    await expect(desk.receipts).to_contain_text(["Rejected", "Approved"])
    await desk.goes_on()
    assert rig.refunds == [("1045", 24)]


async def test_a_tool_that_raises_shows_why(desk):
    await desk.say("Refund $500 on order 1042")
    await desk.approve("1042")
    await expect(desk.receipts).to_contain_text("Only $68.00 of order 1042 is left to refund.")
    await desk.hears("I did not refund order 1042.")
    await desk.goes_on()
    await expect(desk.total).to_have_text("$0.00")


async def test_a_second_tab_follows_the_first(desk, rig, open_tab):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    other = Desk(await open_tab(desk.page.url))
    await other.approve("1042")
    for tab in (other, desk):
        await tab.hears(WHOLE_REPLY)
        await expect(tab.total).to_have_text("$68.00")
    await desk.goes_on()
    await other.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_a_late_answer_from_a_stale_tab_changes_nothing(desk, rig, open_tab):
    await desk.page.route("**/approvals/**", lambda route: route.abort())
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    other = Desk(await open_tab(desk.page.url))
    await other.reject("1042", "A duplicate")
    await other.hears("I did not refund order 1042. Is there anything else?")

    await desk.approve("1042")
    await expect(desk.receipts).to_contain_text("A duplicate")
    await desk.hears("I did not refund order 1042.")
    await desk.goes_on()
    assert rig.refunds == []


async def test_one_card_is_decided_elsewhere_and_one_here(desk, rig, backend):
    await desk.say("Refund 1043 and 1045")
    await expect(desk.cards).to_have_count(2)
    api = desk.page.request
    pending = await (await api.get(f"{backend.url}/approvals?threadId={desk.thread_id}")).json()
    [first] = [each["id"] for each in pending["items"] if each["args"]["order"] == "1043"]
    await api.post(f"{backend.url}/approvals/{first}/decision", data={"approved": True})
    await expect(desk.cards.first).to_contain_text("Approved by local")

    await desk.reject("1045")
    await desk.hears("The customer gets $42.00 back for 1043. I did not refund order 1045.")
    await desk.goes_on()
    assert rig.refunds == [("1043", 42)]
