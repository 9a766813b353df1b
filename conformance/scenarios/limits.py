"""Threads that grow large, or hold something that the model cannot take."""

import json

from ..catalog import Source, scenario
from ..history import text_of
from ..replies import Call, reply, stream
from ..scene import Scene
from ..verdicts import Json, NotApplicable, require
from .events import PIXEL

CALLS = 1001
PAGE = "word " * 10_000
CONTEXT_CHARS = len(PAGE) // 2


@scenario(Source.SAFETY, heavy=True)
async def many_calls(s: Scene) -> None:
    """A reply with 1,001 calls may fail, but the server takes back the history that it sent."""
    s.model.will(reply(*(Call("ping", {}, f"c{number:08}") for number in range(CALLS))))
    await _go_on_after_reply(s)


@scenario(Source.SAFETY, heavy=True)
async def long_reply(s: Scene) -> None:
    """A reply of 1.2 MB may fail, but the server takes back the history that it sent."""
    s.model.will(stream(*[{"content": PAGE}] * 24, finish="stop"))
    await _go_on_after_reply(s)


@scenario(Source.SAFETY)
async def context_overflow(s: Scene) -> None:
    """If a server shortens a history that overflows the context, it keeps calls with their results,
    and keeps the user's last message."""

    def too_long(messages: list[Json]) -> Json | None:
        if sum(len(text_of(message)) for message in messages) <= CONTEXT_CHARS:
            return None
        words = "This model's maximum context length is 6250 tokens."
        return {"message": words, "code": "context_length_exceeded", "param": "messages"}

    # The long text shares a message with the call, so that a careless cut parts it from its result.
    asking = [*stream({"content": PAGE}, finish=None), *reply(s.gated())]
    await s.ask(asking)
    await s.tab.answer(True)
    s.model.limits.append(too_long)
    if not await _gets_a_reply(s):
        raise NotApplicable("the target does not shorten a history")
    require("Are you there?" in json.dumps(s.history), "the last message was cut", s.history)
    s.expect_applied(5)


@scenario(Source.SAFETY)
async def refused_attachment(s: Scene) -> None:
    """An image that the provider refuses may fail its own run, but not every later one."""

    def text_only(messages: list[Json]) -> Json | None:
        return {"message": "unsupported content[].type"} if PIXEL in json.dumps(messages) else None

    s.model.limits.append(text_only)
    source = {"type": "data", "value": PIXEL, "mimeType": "image/png"}
    s.tab.write("What is this?", {"type": "image", "source": source})
    if (await s.tab.attempt()).status != 200:
        raise NotApplicable("the target takes no images")
    require(await _gets_a_reply(s), "later messages fail too, so the thread is dead")


async def _go_on_after_reply(s: Scene) -> None:
    s.tab.write("Hello.")
    await s.tab.attempt()
    await s.carry_on()


async def _gets_a_reply(s: Scene) -> bool:
    """A server may need one failed run to learn what the provider refuses."""
    for _ in range(2):
        asked = len(s.model.requests)
        s.tab.write("Are you there?")
        if not (await s.tab.attempt()).failed and len(s.model.requests) > asked:
            return True
    return False
