"""The plain endpoint behind @copilotkit/runtime, which replays threads from its own memory."""

import pytest
from playwright.async_api import expect

from tests.browser.desk import HERE, WHOLE_REPLY, Process
from tests.browser.hooks import in_confirm_dialect, in_interrupt_dialect

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def runtime(shared_backend, tmp_path_factory):
    script = HERE / "runtime" / "server.mjs"
    assert script.with_name("node_modules").is_dir(), f"Run `npm ci` in {script.parent} first."
    log = tmp_path_factory.mktemp("runtime") / "server.log"
    with Process(lambda port: ["node", script, port, shared_backend.url], log) as server:
        yield server


@pytest.fixture
def site(runtime, backend):
    return runtime


async def test_approve_and_replay(desk, rig):
    await desk.say("Refund order 1042")
    await expect(desk.card("1042")).to_be_visible()
    await desk.page.reload()
    await desk.approve("1042")
    await desk.hears(WHOLE_REPLY)
    await desk.goes_on()

    await desk.page.reload()
    await expect(desk.receipts).to_contain_text("Refunded $68.00 on order 1042")
    await expect(desk.receipts).to_contain_text("Approved by local")
    await desk.goes_on()
    assert rig.refunds == [("1042", 68)]


@in_interrupt_dialect
async def test_stop_during_a_resumed_run(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    await desk.stop()
    await desk.is_idle()
    rig.off("hold_reply")
    await desk.goes_on()
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    assert rig.refunds == [("1042", 68)]


@in_confirm_dialect
async def test_model_failure_in_a_resumed_run(desk, rig):
    await desk.approve_and_hold_the_reply(rig)
    rig.on("fail_reply")
    rig.off("hold_reply")
    await expect(desk.error).to_contain_text("The provider is down.")
    rig.off("fail_reply")
    await desk.goes_on()
    await expect(desk.receipts).to_contain_text("Refunded $68.00")
    assert rig.refunds == [("1042", 68)]
