"""Seeded property tests of what reads a client's input."""

import json
from contextlib import suppress

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from agui_hitl import Limits
from agui_hitl.agui import payload, repair, snapshot
from agui_hitl.agui.messages import read_messages
from agui_hitl.agui.request import read_request
from agui_hitl.core import jsontext
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import InvalidInput
from agui_hitl.models import ModelRequest
from agui_hitl.models.openai.chat import chat_body
from agui_hitl.models.openai.quirks import ProviderQuirks
from agui_hitl.models.openai.validity import problems
from tests.limits.fuzzing import examples, one_of, places

seeded = examples(200)

TEXT = st.text(max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | TEXT
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
FRAGMENTS = [*'[]{}",:-\\ 0', "NaN", "1e999", "9" * 5000, "\\ud83d", "\ud83d", "\0", "é", '"a"']
JUNK = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


def objects(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


VERDICTS = one_of(True, True, False, "true", 1, None)
ANSWERS = objects(
    approved=VERDICTS,
    accepted=VERDICTS,
    steps=st.lists(objects(status=one_of("enabled", "disabled")), max_size=2) | VALUES,
    reason=VALUES,
    answer=VALUES,
    editedArgs=VALUES,
)
CARD = f"confirm_{'0' * 24}_0"
# Few ids, so that they collide, with each other and with those that a repair makes up.
IDS = one_of(*"abcdef", "a~1", "a~2", "result-x", "result-y", "reasoning-a", "x" * 256)
CALL_IDS = one_of("x", "x", "y", "x_1", "", "call", CARD, "é" * 50, "z" * 256)
JSON_TEXTS = one_of("", "{}", "[]", "{", '{"a":1}', '{"function_call_id":"x"}', '{"id":"x"}')
SOURCES = objects({"type": one_of("data", "url"), "value": TEXT, "mimeType": one_of("image/png")})
PARTS = objects({"type": one_of("text"), "text": TEXT}) | objects(
    {"type": one_of("image", "audio", "document"), "source": SOURCES}
)
CONTENT = TEXT | st.lists(PARTS, max_size=2)
FUNCTIONS = objects({"name": one_of("f", "confirm_changes", "", "a b"), "arguments": JSON_TEXTS})
CALLS = objects(
    {"id": CALL_IDS, "type": one_of("function"), "function": FUNCTIONS}, encryptedValue=JSON_TEXTS
)
RESULTS = one_of('{"accepted":true}', '{"approved":false}', '{"status":"cancelled"}') | CONTENT
METADATA = objects(status=one_of("done", "running", "rejected", [], "?"), note=SCALARS)
HISTORIES = st.lists(
    st.one_of(
        objects({"id": IDS, "role": one_of("user"), "content": CONTENT}, name=TEXT),
        objects({"id": IDS, "role": one_of("system", "developer", "reasoning"), "content": TEXT}),
        objects({"id": IDS, "role": one_of("assistant")}, content=TEXT, encryptedValue=JSON_TEXTS),
        objects({"id": IDS, "role": one_of("assistant"), "toolCalls": st.lists(CALLS, max_size=3)}),
        objects(
            {"id": IDS, "role": one_of("tool"), "toolCallId": CALL_IDS, "content": RESULTS},
            error=TEXT,
            metadata=METADATA,
        ),
    ),
    min_size=1,
    max_size=10,
)
REQUESTS = objects(
    {"threadId": IDS, "runId": IDS, "messages": HISTORIES},
    state=VALUES,
    protocolVersion=one_of("1.0", "2", ""),
    tools=st.lists(objects({"name": one_of("f", "*"), "description": TEXT}, parameters=VALUES)),
    resume=st.lists(objects({"interruptId": IDS, "status": one_of("resolved")}, payload=ANSWERS)),
    forwardedProps=objects(toolChoice=VALUES, runOptions=objects(tools=VALUES, maxTurns=VALUES)),
)


def depth_of(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0


def repaired(messages):
    return repair.transcript(read_messages(json.loads(json.dumps(messages)), Limits()))


@seeded
@given(st.binary(max_size=20) | JUNK | JUNK.map('["{}"]'.format))
def test_json_is_refused_or_can_be_stored_and_read_again(data):
    with suppress(InvalidInput):
        value = jsontext.loads(data, "The text")
        assert json.loads(jsontext.dumps(value).encode()) == value


@seeded
@given(VALUES, st.integers(1, 4))
def test_json_is_read_as_written_up_to_its_depth(value, limit):
    try:
        outcome = jsontext.loads(json.dumps(value), "The text", limit)
    except InvalidInput as error:
        outcome = error.code
    assert outcome == (value if depth_of(value) <= limit else "too_deep")


@seeded
@given(REQUESTS, st.data())
def test_a_damaged_request_is_refused_or_can_be_stored(body, data):
    body = json.loads(json.dumps(body))
    container, key = data.draw(st.sampled_from(list(places(body))))
    container[key] = data.draw(VALUES | objects({"type": one_of("binary")}, data=VALUES))
    with suppress(InvalidInput):
        submission = read_request(body, "auto", Limits()).submission
        for part in (*submission.entries, *submission.whole_history(), submission.setup):
            assert msgspec.json.decode(msgspec.json.encode(part), type=type(part)) == part


@seeded
@given(ANSWERS | VALUES | one_of("yes", " Approved ", "yes, but", "no"))
def test_only_a_clear_yes_is_a_yes(said):
    for answer in (payload.read("id", said), payload.read_text("id", json.dumps(said))):
        assert isinstance(answer.reason, str | None)
        assert isinstance(answer.text, str | None)
        if answer.says == "yes" and isinstance(said, dict):
            verdicts = [said[key] for key in ("approved", "accepted") if key in said]
            assert json.dumps(verdicts) in ("[true]", "[true, true]")
            assert "disabled" not in json.dumps(said.get("steps"))
            assert answer.edited_args == said.get("editedArgs")
        elif answer.says == "yes":
            assert said is True or said in ("yes", " Approved ")


@seeded
@given(JUNK | JUNK.map('{{"approved":true{}'.format))
def test_text_that_is_not_json_is_no_yes(text):
    if jsontext.loads_object(text) is None:
        assert payload.read_text("id", text).says == "no"
        assert not payload.poses_as_result(text)


@examples(400)
@given(HISTORIES)
def test_a_repaired_history_is_valid_for_providers_and_clients(messages):
    entries = repaired(messages)
    calls = [call for entry in entries if isinstance(entry, Turn) for call in entry.calls]
    assert not any(
        call.is_open or call.approval or call.name == "confirm_changes" for call in calls
    )
    for model in ("gpt-4.1", "mistral-large"):
        body = chat_body(ModelRequest("", entries), ProviderQuirks.guess(model), {})
        assert problems(msgspec.to_builtins(body["messages"])) == []
    ids = [message["id"] for message in snapshot.messages(entries)]
    assert len(set(ids)) == len(ids)


@examples(400)
@given(HISTORIES)
def test_repairing_a_snapshot_changes_nothing(messages):
    once = snapshot.messages(repaired(messages))
    assert snapshot.messages(repaired(once)) == once
