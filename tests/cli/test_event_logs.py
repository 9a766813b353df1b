"""Event logs are folded into the messages that the reference client would hold."""

import pytest

from agui_hitl.cli.history.reader import read_history
from tests.cli.driving import run
from tests.cli.formats import outline
from tests.cli.histories import FINISHED, STARTED, stream
from tests.support.chat import user


def event(type, **fields):
    return {"type": type, **fields}


def streamed(kind, id, delta, **start):
    return [
        event(f"{kind}_MESSAGE_START", messageId=id, **start),
        event(f"{kind}_MESSAGE_CONTENT", messageId=id, delta=delta),
        event(f"{kind}_MESSAGE_END", messageId=id),
    ]


def says(id, delta):
    return streamed("TEXT", id, delta, role="assistant")


def calls(id, arguments="{}", **start):
    return [
        event("TOOL_CALL_START", toolCallId=id, toolCallName="f", **start),
        event("TOOL_CALL_ARGS", toolCallId=id, delta=arguments),
        event("TOOL_CALL_END", toolCallId=id),
    ]


def result(call_id, content, id="r"):
    return event("TOOL_CALL_RESULT", messageId=id, toolCallId=call_id, content=content)


def snapshot(*messages):
    return event("MESSAGES_SNAPSHOT", messages=list(messages))


def started(*messages):
    given = {"threadId": "saved", "runId": "run", "tools": [], "context": []}
    return STARTED | {"input": given | {"messages": list(messages)}}


GO, REPLY = user("Go", "u"), {"id": "a", "role": "assistant", "content": "Hi"}
CALLED = ("assistant", "", ("c", "f", {}))
# Each expected history is also what @ag-ui/client 1.0.5 holds after these events.
LOGS = {
    "chunks": (
        [
            event("REASONING_MESSAGE_CHUNK", messageId="t", delta="H"),
            event("REASONING_MESSAGE_CHUNK", delta="m"),
            event("TEXT_MESSAGE_CHUNK", messageId="a", delta="H"),
            event("TEXT_MESSAGE_CHUNK", delta="i"),
            event("TOOL_CALL_CHUNK", toolCallId="c", toolCallName="f", parentMessageId="a"),
            event("TOOL_CALL_CHUNK", delta='{"n"'),
            event("TOOL_CALL_CHUNK", toolCallId="c", delta=": 1}"),
        ],
        [("reasoning", "Hm"), ("assistant", "Hi", ("c", "f", {"n": 1}))],
    ),
    "chunks of two sub-agents": (
        [
            event("SUBAGENT_STARTED", subagentRunId="x", name="x"),
            event("SUBAGENT_STARTED", subagentRunId="y", name="y"),
            event("TEXT_MESSAGE_CHUNK", messageId="a", subagentRunId="x", delta="1"),
            event("TEXT_MESSAGE_CHUNK", messageId="b", subagentRunId="y", delta="2"),
            event("TEXT_MESSAGE_CHUNK", subagentRunId="x", delta="3"),
            event("SUBAGENT_FINISHED", subagentRunId="x"),
            event("SUBAGENT_FINISHED", subagentRunId="y"),
        ],
        [("assistant", "13"), ("assistant", "2")],
    ),
    "a late result": (
        [*calls("c"), *says("a", "Hi"), result("c", "7")],
        [CALLED, ("tool", "7", "c"), ("assistant", "Hi")],
    ),
    "a result with the id of its turn": (
        [*calls("c", parentMessageId="a"), result("c", "7", id="a")],
        [CALLED, ("tool", "7", "c")],
    ),
    "a result that is sent again": (
        [*calls("c"), result("c", "Working"), result("c", "7")],
        [CALLED, ("tool", "7", "c")],
    ),
    "a call whose parent is the user's": (calls("c", parentMessageId="u"), [CALLED]),
    "a call that the next run streams again": (
        [*calls("c", '{"n": 1}'), FINISHED, STARTED, *calls("c", parentMessageId="b")],
        [CALLED],
    ),
    "reasoning that a snapshot lacks": (
        [*streamed("REASONING", "t", "Hm", role="reasoning"), *says("a", "H"), snapshot(GO, REPLY)],
        [("reasoning", "Hm"), ("assistant", "Hi")],
    ),
    "a reply that a snapshot lacks": (
        [*says("b", "Draft"), snapshot(GO, REPLY)],
        [("assistant", "Hi")],
    ),
    "text after a snapshot": ([snapshot(GO, REPLY), *says("a", "!")], [("assistant", "Hi!")]),
    "several runs": (
        [*says("a", "Hi"), FINISHED, started(GO, REPLY, user("More", "v")), *says("b", "Yes")],
        [("assistant", "Hi"), ("user", "More"), ("assistant", "Yes")],
    ),
    "the older thinking events": (
        [
            event("THINKING_START"),
            event("THINKING_TEXT_MESSAGE_START"),
            event("THINKING_TEXT_MESSAGE_CONTENT", delta="Hm"),
            event("THINKING_TEXT_MESSAGE_END"),
            event("THINKING_END"),
        ],
        [("reasoning", "Hm")],
    ),
    "an activity": (
        [
            event("ACTIVITY_SNAPSHOT", messageId="p", activityType="plan", content={}),
            event(
                "ACTIVITY_DELTA",
                messageId="p",
                activityType="plan",
                patch=[{"op": "add", "path": "/n", "value": 1}],
            ),
        ],
        [("activity", {"n": 1})],
    ),
}


@pytest.fixture
def folded(tmp_path):
    def fold(events):
        (tmp_path / "log").write_text(stream(events))
        return read_history(str(tmp_path / "log"))

    return fold


@pytest.mark.parametrize("name", LOGS)
def test_folding(folded, name):
    events, expected = LOGS[name]
    assert outline(folded([started(GO), *events, FINISHED]).messages) == [("user", "Go"), *expected]


def test_a_question_first_seen_in_a_snapshot_goes_before_its_reply(folded):
    history = folded([STARTED, *says("a", "Hi"), snapshot(GO, REPLY), FINISHED])
    assert (history.messages, history.remarks) == ([GO, REPLY], [])


def test_a_log_with_python_field_names(folded):
    chunk = event("TEXT_MESSAGE_CHUNK", message_id="a", role=None, delta="Hi", raw_event=None)
    assert folded([chunk]).messages == [REPLY]


@pytest.mark.parametrize(
    ("events", "remark"),
    [
        (LOGS["a reply that a snapshot lacks"][0], "replaced: 'Draft'"),
        (LOGS["a result that is sent again"][0], "'Working'"),
        ([*calls("c", '{"n": 1}'), *calls("c"), result("c", "7")], "the arguments that call 'c'"),
        ([event("CUSTOM", name="a", value="B"), event("NEW_KIND")], "1 CUSTOM, 1 NEW_KIND"),
        ([event("RUN_ERROR", message="Down")], "A run failed at line 3: 'Down'"),
        ([FINISHED | {"result": "Total"}], "result at line 3: 'Total'"),
        ([event("STATE_DELTA", delta=[{"op": "remove", "path": "/a"}])], "STATE_DELTA at line 3"),
        ([FINISHED, STARTED, *says("a", "Hi")], "what the user said in it is missing"),
    ],
)
def test_what_the_fold_leaves_out_is_remarked_on(events, remark):
    assert remark in run("check", "-", input=stream([started(GO), *events])).err
