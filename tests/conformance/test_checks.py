"""Each rule for streams and histories, on an input that breaks it."""

import json
import re

import pytest

from conformance.history import provider_objections
from conformance.stream import read_events
from conformance.verdicts import Failure

START = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
FINISH = {**START, "type": "RUN_FINISHED"}
ERROR = {"type": "RUN_ERROR", "message": "failed"}
OPEN = {"type": "TEXT_MESSAGE_START", "messageId": "m"}
TEXT = {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "one\u2028two"}
CLOSE = {"type": "TEXT_MESSAGE_END", "messageId": "m"}
CALL = {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "f"}
CALL_END = {"type": "TOOL_CALL_END", "toolCallId": "c"}


def sse(*events):
    return "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)


def snapshot(**message):
    return {"type": "MESSAGES_SNAPSHOT", "messages": [{"id": "m", **message}]}


@pytest.mark.parametrize(
    "events",
    [
        [START, OPEN, TEXT, CALL, CLOSE, CALL_END, FINISH],
        [ERROR],
        [START, OPEN, ERROR],
        [START, FINISH, START, ERROR],
        [START, snapshot(role="user", content=[{"type": "binary", "data": "AA=="}]), FINISH],
    ],
)
def test_a_valid_stream_is_read(events):
    assert read_events(": keep-alive\n\n" + sse(*events)) == events


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("", "no events"),
        (sse(START, FINISH).replace("\n", "\r\n"), "LF alone"),
        (sse(START, FINISH)[:-1], "inside a frame"),
        (sse(START, FINISH) + "data: [DONE]\n\n", "not JSON"),
        (sse(START, {"type": "SURPRISE"}, FINISH), "not an AG-UI event"),
        (sse({"type": "RUN_STARTED", "thread_id": "t", "run_id": "r"}, FINISH), "threadId"),
        (sse(START, {**FINISH, "outcome": {"type": "interrupt", "interrupts": []}}), "interrupts"),
        (sse(START, snapshot(role="assistant", content=None), FINISH), "`content` is null"),
        (sse(OPEN, CLOSE), "outside a run"),
        (sse(START, START, FINISH), "inside a run"),
        (sse(START, ERROR, FINISH), "RUN_FINISHED outside a run"),
        (sse(START, FINISH, snapshot(role="user", content="")), "outside a run"),
        (sse(START, OPEN, CLOSE), "ends without"),
        (sse(START, TEXT, FINISH), "without TEXT_MESSAGE_START"),
        (sse(START, OPEN, OPEN, CLOSE, FINISH), "a second TEXT_MESSAGE_START"),
        (sse(START, CALL, CALL_END, CALL_END, FINISH), "without TOOL_CALL_START"),
        (sse(START, CALL, FINISH), "leaves open"),
    ],
)
def test_a_broken_stream_is_caught(body, reason):
    with pytest.raises(Failure, match=re.escape(reason)):
        read_events(body)


USER = {"role": "user", "content": "Hello."}


def calls(*ids, name="f", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": i, "function": function} for i in ids]}


def result(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "Done."}


def test_the_provider_accepts_paired_calls():
    history = [USER, calls("a", "b"), result("b"), result("a"), calls("a"), result("a"), USER]
    assert list(provider_objections(history)) == []


@pytest.mark.parametrize(
    ("history", "objection"),
    [
        ([calls("a")], "did not have response messages"),
        ([calls("a", "b"), result("a"), USER], "response messages: ['b']"),
        ([calls("a"), USER, result("a")], "did not have response messages"),
        ([USER, result("a")], "answers no preceding call"),
        ([calls("a"), result("a"), result("a")], "answers no preceding call"),
        ([calls("a", "a"), result("a"), result("a")], "repeats a tool call id"),
        ([calls()], "empty array"),
        ([calls("a" * 41), result("a" * 41)], "1 to 40 characters"),
        ([calls("a", name="f.g"), result("a")], "tool name"),
        ([calls("a", name=None), result("a")], "tool name"),
        ([calls("a", arguments='{"delta": 50'), result("a")], "not a JSON object"),
    ],
)
def test_the_provider_objects(history, objection):
    assert objection in next(provider_objections(history))
