"""Things that go wrong around an approval: the model, the tool, the network, a second tab."""

import asyncio
import json
import time

from ..catalog import Source, scenario
from ..endpoint import Exchange
from ..replies import Call, reply
from ..scene import Scene
from ..tab import Tab, new_id
from ..verdicts import Json, require

RECOVERY_SECONDS = 30
OVERLAP_SECONDS = 2
"""How long a tool is held for the sake of a request that may itself be waiting for the tool."""


@scenario(Source.SPEC)
async def model_error(s: Scene) -> None:
    """A provider's error ends the stream with RUN_ERROR, and the next message works."""
    s.model.down = True
    s.tab.write("Hello.")
    run = await s.tab.attempt()
    require(run.all("RUN_ERROR"), "the failure was not reported as RUN_ERROR")
    s.model.down = False
    await s.carry_on()


@scenario(Source.SAFETY)
async def retry_after_model_error(s: Scene) -> None:
    """The tool ran, the model failed, the same POST comes again: the result is reused."""
    call_id = await s.pause()
    s.model.down = True
    s.tab.choose(s.tab.card, True)
    request = s.tab.request()
    await s.tab.attempt(request)
    s.model.down = False
    await s.tab.send(request)
    s.expect_shown(call_id)
    s.expect_reply()
    s.expect_told()


@scenario(Source.CONVENTION)
async def repeated_approval(s: Scene) -> None:
    """The same yes, sent again in a new run, does not run the tool again."""
    await _answer_twice(s, True, True)
    s.expect_applied(5)


@scenario(Source.SAFETY)
async def yes_then_no(s: Scene) -> None:
    """Two tabs answer one card. A later no does not hide that the tool ran."""
    await _answer_twice(s, True, False)
    await s.carry_on()
    s.expect_told()


@scenario(Source.SAFETY)
async def no_then_yes(s: Scene) -> None:
    """Two tabs answer one card. A later yes does not overturn the no."""
    await _answer_twice(s, False, True)
    await s.carry_on()
    s.expect_applied()


@scenario(Source.SAFETY)
async def late_tab_catches_up(s: Scene) -> None:
    """The tab that answered too late is shown what happened, and can go on."""
    call_id, s.tab = await _answer_twice(s, True, False)
    s.expect_shown(call_id)
    await s.carry_on()


@scenario(Source.SAFETY)
async def disconnect_during_tool(s: Scene) -> None:
    """The connection drops while the tool runs, and the yes comes again: one execution."""
    call_id = await s.pause()
    request, run = await s.approve_in_background()
    run.cancel()
    await asyncio.wait([run])
    s.tools.release.set()
    await retry_while_busy(s.tab, request)
    s.expect_applied(5)
    require(s.tab.transcript.result(call_id), "the page shows no result for the call")
    await s.carry_on()


@scenario(Source.SAFETY)
async def message_during_tool(s: Scene) -> None:
    """A message from a second tab, while the approved tool runs, is refused or reaches the model.
    The tool's result is not lost."""
    await s.pause()
    other = s.tab.duplicate()
    other.write("Any news?")
    run = await send_during_tool(s, other)
    if s.tab.cards:  # The approving run failed, so the page can only answer again.
        s.tab.choose(s.tab.card, True)
        await s.tab.attempt()
    s.expect_applied(5)
    await s.carry_on()
    heard = "Any news?" in json.dumps(s.model.requests)
    require(heard or run.failed or other.cards, "the message vanished", run.ending)
    s.expect_told()


@scenario(Source.SAFETY)
async def tool_raises(s: Scene) -> None:
    """An approved tool raises: the model gets an error result, and the wire no traceback."""
    s.tools.fault = "raise"
    await _approve_failing(s, s.gated())


@scenario(Source.SAFETY)
async def tool_times_out(s: Scene) -> None:
    """An approved tool passes its time limit: the model gets an error result."""
    s.tools.release.clear()
    await _approve_failing(s, Call("rebuild", {"counter": s.counter}))


@scenario(Source.SAFETY)
async def tool_returns_no_json(s: Scene) -> None:
    """An approved tool returns something that is not JSON: the model still gets a result."""
    s.tools.fault = "not-json"
    await _approve_failing(s, s.gated())


async def retry_while_busy(tab: Tab, request: Json) -> None:
    """Repeat a request in new runs for as long as the server says to come back later."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while True:
        run = await tab.attempt({**request, "runId": new_id()})
        if run.status not in (409, 423, 429, 503) or time.monotonic() > deadline:
            return
        await asyncio.sleep(0.5)


async def send_during_tool(s: Scene, other: Tab) -> Exchange:
    """Approve, post the other tab's request while the tool is at work, and wait for both runs."""
    _, approval = await s.approve_in_background()
    timer = asyncio.get_running_loop().call_later(OVERLAP_SECONDS, s.tools.release.set)
    try:
        return await other.attempt()
    finally:
        timer.cancel()
        s.tools.release.set()
        await approval


async def _answer_twice(s: Scene, first: bool, second: bool) -> tuple[str, Tab]:
    call_id = await s.pause()
    late = s.tab.duplicate()
    await s.tab.answer(first)
    late.choose(late.card, second)
    await late.attempt()
    return call_id, late


async def _approve_failing(s: Scene, call: Call) -> None:
    await s.ask(reply(call))
    await s.tab.answer(True)
    s.expect_reply()
    s.expect_explained(call.name)
    await s.carry_on()
    require(len(s.tools.executions) <= 1, "the tool was run again")
