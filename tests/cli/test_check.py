import codecs
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agui_hitl.models.openai.validity import problems
from tests.cli.driving import HOSTILE, run
from tests.cli.histories import FINISHED, FORMS, MESSAGES, OPENAI, STARTED, dumps, lines, stream
from tests.support.chat import assistant, tool_message, user

ENCODINGS = {
    "utf-8": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-le"),
}


def findings(messages, code=1):
    found = run("check", "-", "--json", input=json.dumps(messages), code=code).json["problems"]
    return [(each["position"], each["kind"], each["explanation"]) for each in found]


def fixed(value):
    return run("check", "-", "-o", "-", input=json.dumps(value)).json


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_and_repaired(tmp_path, form, encoding):
    file, data = tmp_path / "saved.txt", ENCODINGS[encoding](FORMS[form])
    file.write_bytes(data)
    report = run("check", file, code=1).out
    assert "4 messages, 2 problems" in report
    assert "did not have response messages: call_1\n" in report
    assert "messages[1]: Call 'card_1' is confirm_changes" in report

    repaired = tmp_path / run("check", file, "--fix", "--json").json["fixed"]
    assert file.read_bytes() == data
    assert "4 messages, valid" in run("check", repaired).out
    assert json.dumps(MESSAGES[0]["content"]) in repaired.read_text()
    assert "Refunded." in repaired.read_text()
    assert "card_1" not in repaired.read_text()
    in_snake_case = "openai" in form or "snake" in form
    assert ("tool_call_id" in repaired.read_text()) == in_snake_case


def test_a_repair_keeps_what_it_need_not_change():
    picture = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,AA", "detail": "low"},
    }
    first = {"role": "user", "name": "requester", "content": [picture]}
    request = fixed({"model": "gpt-4.1", "messages": [first, *OPENAI[1:]]})
    asked, called, result, reply = request["messages"]
    assert (request["model"], asked, reply) == ("gpt-4.1", first, OPENAI[3])
    assert called["tool_calls"] == OPENAI[1]["tool_calls"][:1]
    assert result.keys() == {"role", "content", "tool_call_id"}
    assert "not recorded" in result["content"]


def test_a_repaired_request_answers_no_pause():
    request = {"messages": MESSAGES, "state": {"a": 1}, "resume": [{"interruptId": "x"}]}
    assert fixed(request).keys() == {"messages", "state"}


def test_a_stream_gives_its_last_state():
    events = [
        {"type": "STATE_SNAPSHOT", "snapshot": {"a": 1}},
        {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/b", "value": 2}]},
        {"type": "MESSAGES_SNAPSHOT", "messages": MESSAGES},
    ]
    assert fixed(events)["state"] == {"a": 1, "b": 2}


def test_a_capture_that_ends_inside_a_frame_loses_only_that_frame():
    cut = stream([STARTED, {"type": "MESSAGES_SNAPSHOT", "messages": [user("Go", "m")]}])
    result = run("check", "-", "-o", "-", input=cut + 'data: {"type": "RUN_FIN')
    assert '"Go"' in result.out
    assert "left out" in result.err


def test_an_approval_that_poses_as_a_result():
    messages = [user("Go"), assistant(("c", "refund", {})), tool_message("c", {"accepted": False})]
    [(position, kind, explanation)] = findings(messages)
    assert (position, kind) == (2, "misleading")
    assert "not what the tool returned" in explanation
    assert fixed(messages)[2]["metadata"] == {"status": "rejected"}
    assert findings({"messages": messages, "tools": [{"name": "refund"}]}, code=0) == []


def test_positions_are_those_of_the_file():
    thought = {"id": "t", "role": "reasoning", "content": "Hm."}
    messages = [thought, assistant(("c", "f", {})), user("Well?"), tool_message("c", "Late.")]
    missing, stray = findings(messages)
    assert missing[0] == 1
    assert stray == (
        3,
        "refused",
        "The result of 'c' must directly follow its call in messages[1].",
    )
    assert [each.get("content") for each in fixed(messages)] == ["Hm.", None, "Late.", "Well?"]


def test_hostile_text_in_a_report_is_spelt_out():
    messages = json.dumps([assistant((HOSTILE, "f", {}))])
    assert "\\u202e" in run("check", "-", input=messages, code=1).out


def test_no_file_is_overwritten_unasked(tmp_path):
    file, copy = tmp_path / "saved.json", tmp_path / "saved.fixed.json"
    file.write_text(json.dumps(MESSAGES))
    copy.write_text("mine")
    assert "exists" in run("check", file, "--fix", code=2).err
    assert "never changed" in run("check", file, "-o", file, code=2).err
    assert (json.loads(file.read_text()), copy.read_text()) == (MESSAGES, "mine")
    run("check", file, "-o", copy)
    assert "valid" in run("check", copy, "--fix").out
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "nothing in it"),
        (b'[\n{"role": "user",}\n]', "line 2, column 17: not valid JSON"),
        (b'[\n{"role": "user"}', "it ends too early"),
        (b'[\n{"role": "user", "content": "caf\xe9"}]', "line 2: byte 0xe9 is not UTF-8"),
        (b'[{"role": "user", "content": NaN}]', "line 1"),
        (b"[" * 100_000, "too deep"),
        (b'{"detail": "Not Found"}', "expected messages"),
        (b'{"messages": {}}', "must be an array"),
        (b'{"format": 2, "messages": []}', "newer agui-hitl"),
        (b'{"items": [], "next": "5"}', "one page of several"),
        (lines([{"messages": []}] * 2).encode(), "line 2: more follows"),
        (lines([STARTED, MESSAGES[0]]).encode(), "line 2: expected an AG-UI event"),
        (stream([STARTED, FINISHED]).encode(), "no messages"),
        (stream([STARTED, STARTED | {"threadId": "b"}]).encode(), "line 3: another thread"),
        (stream([STARTED]).encode() + b'data: {"type": "MESS\n\n', "line 3, column"),
        (stream([{"type": "TOOL_CALL_START"}]).encode(), "lacks 'toolCallId'"),
        (
            dumps([{"role": "assistant", "content": [{"type": "hologram"}]}]).encode(),
            "messages[0]: only text parts",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_the_place_and_the_cause(tmp_path, data, message):
    file = tmp_path / "saved.json"
    file.write_bytes(data)
    error = run("check", file, code=2).err
    assert error.startswith(f"Error: {file}: ")
    assert message in error


def test_a_missing_file(tmp_path):
    assert "No such file" in run("check", tmp_path / "absent.json", code=2).err


IDS = st.sampled_from(["a", "b", "", "x" * 41])
CALLS = st.fixed_dictionaries(
    {
        "id": IDS,
        "function": st.fixed_dictionaries(
            {
                "name": st.sampled_from(["f", "not a name", "confirm_changes"]),
                "arguments": st.sampled_from(["{}", "", "{", "[]", {"a": 1}, None]),
            }
        ),
    }
)
CONTENT = st.sampled_from(
    ["Text.", "", None, [], '{"accepted": true}', [{"type": "text", "text": "A"}]]
)
MESSAGE = st.one_of(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "system"]), "content": CONTENT}),
    st.fixed_dictionaries(
        {
            "role": st.just("assistant"),
            "content": CONTENT,
            "tool_calls": st.lists(CALLS, max_size=3),
        }
    ),
    st.fixed_dictionaries({"role": st.just("tool"), "content": CONTENT, "tool_call_id": IDS}),
)
QUICK = settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)


@QUICK
@given(st.lists(MESSAGE, max_size=8))
def test_whatever_the_faults_the_repair_is_valid(messages):
    repaired = fixed(messages)
    assert problems(repaired) == []
    assert findings(repaired, code=0) == []


KEYS = (
    "role content toolCalls tool_calls toolCallId id function name type messages delta input tools"
)
WORDS = "user assistant tool text RUN_STARTED MESSAGES_SNAPSHOT TEXT_MESSAGE_CHUNK TOOL_CALL_CHUNK"
ANYTHING = st.recursive(
    st.sampled_from([None, 1, True, *WORDS.split()]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@QUICK
@given(st.sampled_from(["role", "type"]), st.sampled_from(WORDS.split()), st.data())
def test_no_shape_gives_a_traceback(key, word, data):
    fields = st.dictionaries(st.sampled_from(KEYS.split()), ANYTHING, max_size=4)
    items = [each | {key: word} for each in data.draw(st.lists(fields, min_size=1, max_size=2))]
    run("check", "-", "--fix", input=json.dumps(items), code=(0, 2))
