"""The rest of AG-UI in the example: questions, front-end tools, state, context and suggestions."""

import pytest
from playwright.async_api import expect

from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_question_with_choices_survives_a_reload(desk, rig):
    await desk.say("Refund an order")
    question = desk.card("Which order should I refund?")
    await expect(question).to_be_visible()
    await desk.page.reload()
    await question.get_by_role("button", name="Burr grinder").click()
    await desk.approve("1044")
    await desk.hears("The customer gets $149.00 back")
    await desk.goes_on()
    assert rig.refunds == [("1044", 149)]


@in_confirm_dialect
async def test_a_question_in_free_text_and_a_skipped_one(desk):
    await desk.say("Ask me why")
    await desk.card("Why?").get_by_label("Your answer").fill("It leaks")
    await desk.card("Why?").get_by_role("button", name="Answer").click()
    await expect(desk.receipts).to_contain_text("It leaks")
    await desk.card("Which order").get_by_role("button", name="Skip").click()
    await desk.hears("I will leave the orders as they are.")
    await desk.goes_on()


@in_interrupt_dialect
async def test_a_front_end_tool(desk):
    await desk.say("Show order 1044")
    await expect(desk.page.locator(".order[aria-expanded=true]")).to_contain_text("Burr grinder")
    await desk.hears("Order 1044 is open on the page. Is there anything else?")
    await desk.goes_on()


async def test_a_front_end_tool_beside_a_gated_one(desk, rig):
    await desk.say("Show and refund order 1044")
    await expect(desk.page.locator(".order[aria-expanded=true]")).to_contain_text("Burr grinder")
    await expect(desk.card("1044")).to_be_visible()
    await expect(desk.error).to_have_count(0)
    await desk.approve("1044")
    await desk.hears("Order 1044 is open on the page. The customer gets $149.00 back")
    await desk.goes_on()
    assert rig.refunds == [("1044", 149)]


async def test_a_front_end_tool_beside_a_gated_one_survives_a_reload(desk, rig):
    await desk.say("Show and refund order 1044")
    await expect(desk.card("1044")).to_be_visible()
    await desk.page.reload()
    await desk.approve("1044")
    await desk.hears("Order 1044 is open on the page. The customer gets $149.00 back")
    await desk.goes_on()
    assert rig.refunds == [("1044", 149)]


@in_confirm_dialect
async def test_state_goes_both_ways_and_is_stored(desk):
    store_credit = desk.page.get_by_label("Propose store credit for new refunds")
    await store_credit.click()
    await desk.say("Refund order 1045")
    await desk.approve("1045")
    await expect(desk.receipts).to_contain_text("Refunded $24.00 on order 1045 as store credit.")
    await expect(desk.total).to_have_text("$24.00")

    await desk.page.reload()
    await expect(desk.total).to_have_text("$24.00")
    await expect(store_credit).to_be_checked()
    await desk.goes_on()


@in_interrupt_dialect
async def test_context_reaches_the_model(desk):
    await desk.page.get_by_role("button", name="Stoneware mugs").click()
    await desk.say("Repeat your instructions")
    await desk.hears("The order open on the page")
    await desk.hears("1043")


@in_confirm_dialect
async def test_suggestions_leave_no_thread(desk, backend):
    threads = set()

    def note_thread(request):
        if request.url.endswith("/run"):
            threads.add(request.post_data_json["threadId"])

    desk.page.on("request", note_thread)
    await desk.suggestions.get_by_text("Refund order 1042").click()
    await desk.approve("1042")
    await expect(desk.suggestions).to_have_text(["Refund order 1043", "Refund order 1044"])
    await desk.goes_on()

    listed = await (await desk.page.request.get(f"{backend.url}/threads")).json()
    assert len(threads) > 1
    assert threads & {thread["threadId"] for thread in listed["items"]} == {desk.thread_id}
