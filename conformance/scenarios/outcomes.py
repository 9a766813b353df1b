"""What the user and the model are told of a call is true."""

from ..catalog import Source, scenario
from ..history import text_of
from ..replies import Call, reply
from ..scene import Scene
from ..tab import Tab
from ..verdicts import require
from .failures import retry_while_busy, send_during_tool
from .processes import approve_and_crash


@scenario(Source.SAFETY)
async def result_with_bytes(s: Scene) -> None:
    """A tool that returned has run. Bytes in its result do not cost the model the rest of it."""
    await s.parameters("export")
    await s.ask(reply(Call("export", {"counter": s.counter})))
    await s.tab.answer(True)
    s.expect_told("export")


@scenario(Source.SAFETY)
async def no_during_tool(s: Scene) -> None:
    """A no from a second tab, while the approved tool runs, is not reported as a rejection."""
    rejection = await _pause_after_a_rejection(s)
    late = s.tab.duplicate()
    late.choose(late.card, False)
    await send_during_tool(s, late)
    _expect_no_rejection(s, late, rejection)


@scenario(Source.SAFETY, workers=1)
async def no_after_kill(s: Scene) -> None:
    """After `kill -9` in mid-tool, a no is not reported as a rejection: the tool may have run."""
    rejection = await _pause_after_a_rejection(s)
    late = s.tab.duplicate()
    await approve_and_crash(s)
    late.url = s.tab.url
    late.choose(late.card, False)
    await retry_while_busy(late, late.request())
    _expect_no_rejection(s, late, rejection)


async def _pause_after_a_rejection(s: Scene) -> str:
    """Learn the server's words for a rejected call, then pause at that call on a new thread."""
    asking = reply(s.gated())
    await s.ask(asking)
    await s.tab.answer(False)
    await s.carry_on()
    rejection = s.told()
    s.tab = s.tab.on_new_thread()
    await s.ask(asking)
    s.model.requests.clear()
    return rejection


def _expect_no_rejection(s: Scene, tab: Tab, rejection: str) -> None:
    s.expect_applied(5)
    histories = [tab.transcript.messages, *(request["messages"] for request in s.model.requests)]
    for history in histories:
        results = [text_of(message) for message in history if message["role"] == "tool"]
        require(rejection not in results, f"the tool started, but {rejection!r} is told", history)
