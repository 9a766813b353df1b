"""Runs, their events and their content."""

import json

from ..catalog import Source, scenario
from ..history import text_of
from ..replies import DONE, chunk, reply
from ..scene import Scene
from ..tab import Dialect
from ..transcript import Transcript
from ..verdicts import Json, NotApplicable, require

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


@scenario(Source.SPEC)
async def text_reply(s: Scene) -> None:
    """A reply arrives whole and once, in well-framed events that open and close in order."""
    words = 'Line one,\nline\u2028two: "naïve" ✓.'
    await s.ask(reply(text=words))
    shown = s.tab.transcript.text("assistant")
    require(shown == words, f"the page shows {shown!r}")


@scenario(Source.SPEC)
async def run_ids(s: Scene) -> None:
    """RUN_STARTED and RUN_FINISHED carry the thread and run ids of the request."""
    s.tab.write("Hello.")
    request = s.tab.request()
    run = await s.tab.send(request)
    for event in run.events[0], run.events[-1]:
        for key in "threadId", "runId":
            require(event[key] == request[key], f"{event['type']} has another {key}", event)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def protocol_version(s: Scene) -> None:
    """A newer 1.x client is served, and RUN_STARTED declares the server's own version."""
    s.tab.write("Hello.")
    started = (await s.tab.send(s.tab.request(protocolVersion="1.99"))).events[0]
    version = started.get("protocolVersion")
    require(version not in (None, "1.99"), f"protocolVersion is {version!r}", started)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def minimal_input(s: Scene) -> None:
    """Optional fields may be left out, and unknown ones are ignored."""
    s.tab.write("Hello.")
    request = s.tab.request(fieldOfTheFuture=1)
    for key in "tools", "context", "state", "forwardedProps":
        del request[key]
    await s.tab.send(request)
    s.expect_reply()


@scenario(Source.SPEC)
async def bad_input(s: Scene) -> None:
    """Malformed JSON or a wrong shape gets a 4xx and no stream."""
    for request in '{"threadId": ', s.tab.request(messages="hello"):
        run = await s.endpoint.post(s.tab.url, request)
        require(400 <= run.status < 500, f"bad input got HTTP {run.status}")


@scenario(Source.SPEC)
async def ungated_tool(s: Scene) -> None:
    """A tool that needs no approval runs once, and both model and page get its result."""
    await s.ask(reply(s.ungated()))
    s.expect_told("get_value")
    receipt = s.execution("get_value").receipt
    require(receipt in s.tab.transcript.text("tool"), "the page lacks the result")
    await s.carry_on()


@scenario(Source.CONVENTION)
async def stable_ids(s: Scene) -> None:
    """Text, call, result, text: a snapshot keeps the stream's ids and grouping."""
    run = await s.ask(reply(s.ungated(), text="Let me look."))
    s.expect_reply()
    streamed = Transcript()
    for event in run.events:
        if event["type"] != "MESSAGES_SNAPSHOT":
            streamed.apply(event)
    snapshots = run.all("MESSAGES_SNAPSHOT")
    if not snapshots:
        raise NotApplicable("the target sent no snapshot")
    expected, last = _outline(streamed.messages), snapshots[-1]
    require(_outline(last["messages"]) == expected, f"streamed: {expected}", last)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def usage_adds_up(s: Scene) -> None:
    """Reasoning tokens are part of `outputTokens`, even if the provider counts them apart."""
    counts: Json = {"prompt_tokens": 12, "completion_tokens": 1, "total_tokens": 303}
    counts["completion_tokens_details"] = {"reasoning_tokens": 290}
    run = await s.ask([*reply(text="Hello.")[:-1], chunk(None, usage=counts), DONE])
    entries = [entry for event in run.all("RUN_FINISHED") for entry in event.get("usage") or ()]
    outputs = [entry["outputTokens"] for entry in entries if "outputTokens" in entry]
    if not outputs:
        raise NotApplicable("the target reports no usage")
    require(sum(outputs) == 291, f"outputTokens is {sum(outputs)}, not 1 + 290", entries)


@scenario(Source.SPEC)
async def image(s: Scene) -> None:
    """An image in a user message reaches the model and stays in the transcript."""
    source = {"type": "data", "value": PIXEL, "mimeType": "image/png"}
    await _send_image(s, {"type": "image", "source": source})


@scenario(Source.CONVENTION)
async def image_as_binary(s: Scene) -> None:
    """An image in the pre-1.0 `binary` shape reaches the model and stays in the transcript."""
    s.tab.dialect = Dialect.CONFIRM  # Such a client declares no protocol version.
    await _send_image(s, {"type": "binary", "mimeType": "image/png", "data": PIXEL})


async def _send_image(s: Scene, part: Json) -> None:
    await s.tab.say("What is this?", part)
    seen = f"data:image/png;base64,{PIXEL}" in json.dumps(s.history)
    require(seen, "the model did not get the image", s.history)
    require(PIXEL in json.dumps(s.tab.transcript.messages), "the page lost the image")
    await s.carry_on()


def _outline(messages: list[Json]) -> list[tuple[str, str, list[str]]]:
    return [
        (m["id"], text_of(m), [call["id"] for call in m.get("toolCalls") or ()])
        for m in messages
        if m["role"] in ("assistant", "tool")
    ]
