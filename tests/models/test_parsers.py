"""Properties of the event splitter and of the readers."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl.core.errors import ModelError
from agui_hitl.models.openai.chat import ChatReader
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.responses import ResponsesReader
from agui_hitl.models.sse import MAX_EVENT_BYTES, EventSplitter
from tests.models.canned import delta, finish, fragment

seeded = settings(derandomize=True, deadline=None, max_examples=200)


def cut(data, whole):
    places = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=8)))
    return [whole[start:end] for start, end in pairwise([0, *places, len(whole)])]


def split(chunks):
    splitter = EventSplitter()
    return [event for chunk in chunks for event in splitter.feed(chunk)]


def read(reader, chunks):
    events = [event for chunk in chunks for event in reader.feed(json.dumps(chunk).encode())]
    return events + reader.end()


lines = st.lists(st.text("a: é\u2028\x0b\x85😀", min_size=1, max_size=5), min_size=1, max_size=3)


@seeded
@given(st.lists(lines, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.data())
def test_events_survive_any_line_ending_and_any_cuts(events, newline, data):
    noise = st.lists(st.sampled_from([": comment", "event: x", "id: 1", "database: x"]), max_size=2)
    sent = []
    for event in events:
        sent += [*data.draw(noise), *(f"data: {line}" for line in event), ""]
    stream = data.draw(st.sampled_from(["", "\ufeff"])) + "".join(line + newline for line in sent)
    assert split(cut(data, stream.encode())) == ["\n".join(event).encode() for event in events]


@seeded
@given(st.lists(st.sampled_from([b"data:", b"data: ", b"\n", b"\n\n", b"\r", b"x"])), st.data())
def test_cuts_never_change_what_any_bytes_mean(pieces, data):
    stream = b"".join(pieces)
    byte_by_byte = split(bytes([byte]) for byte in stream)
    assert split(pieces) == split(cut(data, stream)) == split([stream]) == byte_by_byte


@pytest.mark.parametrize("chunk", [b"x" * 2**20, b"data: " + b"x" * 2**20 + b"\n"], ids=len)
def test_an_endless_event_is_refused(chunk):
    with pytest.raises(ModelError, match="more than"):
        split([chunk] * (MAX_EVENT_BYTES // 2**20 + 1))


@seeded
@given(st.text("aé😀𝄞", max_size=8), st.data())
def test_text_may_be_cut_between_any_two_utf16_units(text, data):
    raw = text.encode("utf-16-be")
    units = "".join(chr(int.from_bytes(raw[at : at + 2])) for at in range(0, len(raw), 2))
    *deltas, _ = read(ChatReader("m"), [delta(content=piece) for piece in cut(data, units)])
    assert "".join(delta.text for delta in deltas) == text
    assert all(delta.text.encode() for delta in deltas)


arguments = st.recursive(
    st.integers(0, 3) | st.text('{}" ', max_size=3),
    lambda inner: st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=4,
).map(lambda value: {"value": value})


@seeded
@given(
    calls=st.lists(st.tuples(st.sampled_from("fg"), arguments), min_size=1, max_size=4),
    framing=st.sampled_from(
        [
            ("own", "own"),
            ("own", "none"),
            ("own", "same"),
            ("own", "changing"),
            ("zero", "own"),
            ("zero", "changing"),
            ("none", "own"),
        ]
    ),
    repeat=st.sampled_from(["nothing", "name", "whole"]),
    data=st.data(),
)
def test_calls_survive_any_known_framing(calls, framing, repeat, data):
    indexes, ids = framing
    chunks = []
    for number, (name, args) in enumerate(calls):
        index = {"own": number, "zero": 0, "none": None}[indexes]
        id = {"none": None, "same": "call_0"}.get(ids, f"call_{number}")
        chunks.append(fragment(index, id, name, ""))
        for piece in cut(data, json.dumps(args)):
            if ids == "changing":
                chunks.append(fragment(index, f"new_{len(chunks)}", None, piece))
            elif repeat == "name":
                chunks.append(fragment(index, id, name, piece))
            else:
                chunks.append(fragment(index, arguments=piece))
        if repeat == "whole":
            chunks.append(fragment(index, id, name, args))
    [reply] = read(ChatReader("m"), [*chunks, finish()])
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == calls


anything = st.recursive(
    st.none() | st.integers(-1, 500) | st.sampled_from(["", "a", "{}", "length", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["code", "message", "text", "thinking"]), inner)
    ),
    max_leaves=3,
)
kinds = ["output_text.delta", "output_item.done", "completed", "incomplete", "failed"]
odd_chunks = st.one_of(
    st.builds(fragment, st.integers(0, 1), anything, anything, anything, extra_content=anything),
    st.builds(delta, content=anything),
    st.builds(finish, anything),
    st.dictionaries(st.sampled_from(["usage", "error", "choices"]), anything),
    st.fixed_dictionaries(
        {
            "type": st.sampled_from([f"response.{kind}" for kind in kinds]),
            "delta": anything,
            "item": st.fixed_dictionaries({"type": st.just("function_call"), "name": anything}),
            "response": st.fixed_dictionaries({"usage": anything, "error": anything}),
        }
    ),
)


@seeded
@given(st.sampled_from([ChatReader, ResponsesReader]), st.lists(odd_chunks, max_size=3))
def test_odd_events_give_a_model_error_or_well_formed_text(reader, chunks):
    try:
        *deltas, reply = read(reader("m"), chunks)
        texts = [delta.text for delta in deltas]
        texts += [call.name + call.arguments + str(call.echo) for call in reply.calls]
    except ProviderError as error:
        texts = [str(error.to_error("m", []))]
    except ModelError as error:
        texts = [str(error)]
    assert all(text.encode() for text in texts)
