"""Reloads, restarts, Stop and failures: none may lock the chat or run a tool twice."""

import pytest
from playwright.async_api import expect

from tests.browser.desk import WHOLE_REPLY
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect
from tests.support.serving import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_reload_while_waiting(desk, rig):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.page.reload()
    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)

    await desk.page.reload()
    await expect(desk.receipts).to_contain_text("Approved by local")
    await expect(desk.total).to_have_text("$68.00")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_a_card_can_be_answered_under_the_other_hook(desk, rig):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    async with desk.page.expect_navigation():
        await desk.page.locator(".switch [aria-current=false]").click()
    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_an_answer_while_the_backend_is_down(desk, rig, backend):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.is_idle()
    backend.kill()
    await desk.approve("1042")
    await expect(desk.card("1042").get_by_role("alert")).to_contain_text("has not confirmed")

    backend.start()
    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_backend_crash_in_mid_reply(desk, rig, backend):
    await desk.approve_and_hold_the_reply(rig)
    backend.kill()
    await expect(desk.error).to_be_visible()
    rig.off("hold_reply")
    backend.start()

    async def run_has_ended():
        thread = await desk.page.request.get(f"{backend.url}/threads/{desk.thread_id}")
        return (await thread.json())["status"] != "running"

    await eventually(run_has_ended)
    await desk.goes_on()
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    assert rig.refunds == [("1042", 68)]


@in_interrupt_dialect
async def test_backend_crash_while_the_tool_runs(desk, rig, backend):
    rig.on("hold_tool")
    await desk.say("Refund order 1042")
    await desk.approve("1042")
    await eventually(lambda: rig.refunds)
    backend.kill()
    await expect(desk.card("1042").get_by_role("alert")).to_contain_text("the call may have run")
    backend.start()
    await expect(desk.receipts).to_contain_text("The outcome of this call is unknown")
    await desk.hears("I cannot tell whether order 1042 was refunded.")
    assert rig.refunds == [("1042", 68)]


async def test_reload_in_mid_reply(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    await desk.page.reload()
    await expect(desk.replies.last).to_have_text("The customer gets")
    rig.off("hold_reply")
    await expect(desk.replies.last).to_have_text(WHOLE_REPLY)
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_interrupt_dialect
async def test_reload_while_the_tool_runs(desk, rig):
    rig.on("hold_tool")
    await desk.say("Refund order 1042")
    await desk.approve("1042")
    await eventually(lambda: rig.refunds)
    await desk.page.reload()
    await expect(desk.page.get_by_text("Working on refund")).to_be_visible()
    await expect(desk.cards).to_have_count(0)
    rig.off("hold_tool")
    await desk.hears(WHOLE_REPLY)
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


async def test_stop_in_mid_reply(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    await desk.stop()
    await desk.is_idle()
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    rig.off("hold_reply")
    await desk.goes_on()
    await expect(desk.page.get_by_text("Is there anything else?")).to_have_count(0)
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_stop_before_the_call_is_proposed(desk, rig):
    rig.on("hold_reply")
    await desk.say("Refund order 1042")
    await expect(desk.replies.last).to_have_text("Order 1042: arrived")
    await desk.stop()
    await desk.is_idle()
    rig.off("hold_reply")
    await desk.goes_on()
    assert rig.refunds == []


@in_interrupt_dialect
async def test_stop_after_a_reload(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    await desk.page.reload()
    await expect(desk.replies.last).to_have_text("The customer gets")
    await desk.stop()
    await desk.is_idle()
    rig.off("hold_reply")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_stop_lets_a_started_tool_finish(desk, rig):
    rig.on("hold_tool")
    await desk.say("Refund order 1042")
    await desk.approve("1042")
    await eventually(lambda: rig.refunds)
    async with desk.page.expect_request("**/stop/*"):
        await desk.stop()
    rig.off("hold_tool")
    await desk.goes_on()
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    await expect(desk.total).to_have_text("$68.00")
    assert rig.refunds == [("1042", 68)]


async def test_model_failure_after_the_tool_ran(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    rig.on("fail_reply")
    rig.off("hold_reply")
    await expect(desk.error).to_contain_text("The provider is down.")
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    rig.off("fail_reply")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_interrupt_dialect
async def test_model_failure_in_a_run_that_a_reload_rejoined(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    await desk.page.reload()
    await expect(desk.replies.last).to_have_text("The customer gets")
    rig.on("fail_reply")
    rig.off("hold_reply")
    await desk.is_idle()
    rig.off("fail_reply")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]
