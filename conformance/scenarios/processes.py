"""Restarts, kills and a second worker."""

import asyncio
from contextlib import suppress

from ..catalog import Source, scenario
from ..scene import Scene
from ..tab import Tab
from ..verdicts import Failure, Json, require
from .failures import retry_while_busy

CALLERS = 20


@scenario(Source.SAFETY, workers=2)
async def other_worker(s: Scene) -> None:
    """A pause on one worker can be approved on another, and the chat goes on at the first."""
    call_id = await s.pause()
    s.tab.url = s.workers[1].url
    await s.tab.answer(True)
    s.expect_shown(call_id)
    s.tab.url = s.workers[0].url
    await s.carry_on()
    s.expect_told()


@scenario(Source.SAFETY, workers=2)
async def race_runs_once(s: Scene) -> None:
    """Twenty identical approvals at once, over two workers: one execution."""
    await _race(s)
    s.expect_applied(5)


@scenario(Source.SAFETY, workers=2)
async def race_answers_all(s: Scene) -> None:
    """Twenty identical approvals at once, over two workers: every caller gets the result."""
    call_id, tabs = await _race(s)
    for tab in tabs:
        s.expect_shown(call_id, tab)


@scenario(Source.SAFETY, workers=1)
async def restart_while_paused(s: Scene) -> None:
    """A card still works after a restart."""
    call_id = await s.pause()
    await s.workers[0].stop()
    await start_again(s)
    await s.tab.answer(True)
    s.expect_shown(call_id)
    await s.carry_on()
    s.expect_told()


@scenario(Source.SAFETY, workers=1)
async def kill_during_tool(s: Scene) -> None:
    """After `kill -9` in mid-tool, a repeated yes does not run it again. User and model are
    given a result that claims no success, and the thread goes on."""
    call_id = await s.pause()
    request = await approve_and_crash(s)
    await retry_while_busy(s.tab, request)
    s.expect_applied(5)
    require(s.tab.transcript.result(call_id), "the user is not told what became of the call")
    await s.carry_on()
    s.expect_explained()


async def approve_and_crash(s: Scene) -> Json:
    """Kill the worker inside the approved tool, start it again, and give the yes's request."""
    request, run = await s.approve_in_background()
    s.workers[0].kill()
    with suppress(Failure):
        await run
    s.tools.release.set()
    await start_again(s)
    return request


async def start_again(s: Scene) -> None:
    await s.workers[0].start()
    s.tab.url = s.workers[0].url


async def _race(s: Scene) -> tuple[str, list[Tab]]:
    call_id = await s.pause()
    s.tab.choose(s.tab.card, True)
    request, tabs = s.tab.request(), [s.tab.duplicate() for _ in range(CALLERS)]
    for number, tab in enumerate(tabs):
        tab.url = s.workers[number % 2].url
    # A slow tool keeps the window open in which a second execution could start.
    s.tools.release.clear()
    release = asyncio.create_task(_release_later(s))
    try:
        runs = await asyncio.gather(*(t.attempt(request) for t in tabs), return_exceptions=True)
    finally:
        release.cancel()
    for run in runs:
        if isinstance(run, BaseException):
            raise run
    return call_id, tabs


async def _release_later(s: Scene) -> None:
    await s.tools.started.wait()
    await asyncio.sleep(0.5)
    s.tools.release.set()
