"""A reply is ended before what the adapter gathers for it can fill the memory."""

import json
import sys
from itertools import count, islice

import pytest

from agui_hitl.core.errors import ModelError
from agui_hitl.models.openai import chat_calls
from agui_hitl.models.openai.chat import ChatReader
from agui_hitl.models.openai.responses import ResponsesReader
from tests.models.canned import ask, event, finish, fragment, frames

MIB = 2**20
BIG = "x" * MIB
CALL = {"type": "function_call", "name": "f", "arguments": "{}"}


def read(reader, chunks):
    for chunk in chunks:
        reader.feed(json.dumps(chunk).encode())
    return reader.end()[-1]


def signed(text):
    return {"google": {"thought_signature": text}}


def item_done(**item):
    return event("output_item.done", item=item)


ENDLESS = {
    "chat: arguments": (ChatReader, 17, lambda n: fragment(0, "a", "f", BIG)),
    "chat: wide characters": (ChatReader, 17, lambda n: fragment(0, "a", "f", "é" * (MIB // 2))),
    "chat: a name": (ChatReader, 18, lambda n: fragment(0, None if n else "a", f"{n}{BIG}")),
    "chat: ids": (ChatReader, 17, lambda n: fragment(n, f"{n}{BIG}", "f")),
    "chat: thought signatures": (
        ChatReader,
        17,
        lambda n: fragment(n, None, "f", extra_content=signed(BIG)),
    ),
    "chat: calls": (ChatReader, 10_001, lambda n: fragment(n, None, "f")),
    "chat: calls without names": (ChatReader, 10_001, lambda n: fragment(n, f"call_{n}")),
    "chat: calls without indexes": (
        ChatReader,
        10_001,
        lambda n: fragment(None, None, "f", {"n": n}),
    ),
    "responses: pieces of arguments": (
        ResponsesReader,
        17,
        lambda n: event("function_call_arguments.delta", delta=BIG),
    ),
    "responses: arguments": (
        ResponsesReader,
        17,
        lambda n: item_done(**CALL | {"arguments": {"text": BIG}}),
    ),
    "responses: reasoning": (
        ResponsesReader,
        17,
        lambda n: item_done(type="reasoning", encrypted_content=BIG),
    ),
    "responses: calls": (ResponsesReader, 10_001, lambda n: item_done(**CALL)),
    "responses: calls that are never done": (
        ResponsesReader,
        10_001,
        lambda n: event("output_item.added", item=CALL),
    ),
    "responses: empty items": (ResponsesReader, 100_000, lambda n: item_done()),
}


@pytest.mark.parametrize(("kind", "most", "chunk"), ENDLESS.values(), ids=ENDLESS)
def test_a_reply_is_ended_while_it_streams(kind, most, chunk):
    reader = kind("m")
    with pytest.raises(ModelError) as raised:
        [reader.feed(json.dumps(each).encode()) for each in islice(map(chunk, count()), most)]
    assert raised.value.code == "reply_too_large"


def test_the_final_output_is_bounded_too():
    with pytest.raises(ModelError, match="10,000 tool calls"):
        read(ResponsesReader("m"), [event("completed", response={"output": [CALL] * 10_001})])


async def test_an_endless_stream_is_hung_up_on(canned, make_model, api):
    piece = event("function_call_arguments.delta", delta=BIG)

    async def endless(request, response):
        while True:
            await response.write(frames(fragment(0, "a", "f", BIG) if api == "chat" else piece))

    canned.runs(endless)
    with pytest.raises(ModelError, match="16 MiB") as raised:
        await ask(make_model(api=api))
    assert raised.value.code == "reply_too_large"


@pytest.mark.parametrize(("calls", "size"), [(10_000, 1), (15, MIB)])
def test_a_reply_within_the_bounds_is_whole(calls, size):
    arguments = json.dumps({"text": "x" * size})
    item = CALL | {"arguments": arguments}
    chat = [fragment(n, f"call_{n}", "f", arguments) for n in range(calls)]
    responses = [
        event("output_item.added", item=CALL),
        event("function_call_arguments.delta", delta=arguments),
        item_done(**item),
    ] * calls
    for reply in [
        read(ChatReader("m"), [*chat, finish()]),
        read(ResponsesReader("m"), [*responses, event("completed", response={})]),
    ]:
        assert [call.arguments for call in reply.calls] == [arguments] * calls


def lines_run(reader, chunks):
    """Count the lines of Python that reading takes, which no load on the machine can change."""
    lines = count()

    def trace(frame, kind, argument):
        next(lines)
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        read(reader, chunks)
    finally:
        sys.settrace(earlier)
    return next(lines)


@pytest.mark.parametrize(
    ("kind", "chunk"),
    [
        (ChatReader, lambda n: fragment(n, f"call_{n}", "f", "{}")),
        (ChatReader, lambda n: fragment(0, f"call_{n}", "f", "{}")),
        (ChatReader, lambda n: fragment(None, f"call_{n}", "f", "{}")),
        (ResponsesReader, lambda n: item_done(**CALL)),
    ],
)
def test_ten_times_the_calls_take_ten_times_the_work(kind, chunk):
    few, many = (lines_run(kind("m"), map(chunk, range(calls))) for calls in (100, 1000))
    assert many < 11 * few


def test_arguments_are_not_parsed_again_without_bound(monkeypatch):
    parsed = []
    monkeypatch.setattr(chat_calls, "_parse", lambda text: parsed.append(len(text)))
    pieces = ['{"text": "' + BIG + "}", *["{}"] * 1000, '"}']
    [call] = read(ChatReader("m"), [fragment(0, arguments=piece) for piece in pieces]).calls
    assert call.arguments == "".join(pieces)
    assert sum(parsed) <= 32 * MIB
