"""Properties of what reads streams, results, plans and state, and of what writes CSV."""

import csv
import io
import json
from contextlib import suppress

import jsonpatch
import mcp_types
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from agui_hitl import Limits, ToolOutput
from agui_hitl.agui.messages import read_messages
from agui_hitl.approvals import plans
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.client.sse import FrameSplitter
from agui_hitl.core import jsontext, patches, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import InvalidInput, ModelError
from agui_hitl.mcp.content import from_mcp, to_mcp
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.responses import ResponsesReader
from agui_hitl.operations import spreadsheet
from agui_hitl.tools.output import read_output
from agui_hitl.types import AuditEntry
from tests.limits.fuzzing import damaged, examples, in_pieces, joined, one_of
from tests.models.test_parsers import read

KEYS = one_of("a", "b", "0", "1", "-", "~", "/", "")
VALUES = st.recursive(
    one_of(None, True, False, 0, 1, 1.0, -25, 1.5e-7, "", "a", 'é"\\\n😀'),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)

BLOCKS = [
    {"type": "text", "text": "a", "annotations": {"priority": 0.5}, "_meta": {"a": 1}},
    {"type": "image", "data": "aGk=", "mimeType": "image/png"},
    {"type": "resource_link", "name": "a", "uri": "file:///a", "description": "b", "size": 1},
    {"type": "resource", "resource": {"uri": "file:///a", "text": "a"}},
    {"type": "resource", "resource": {"uri": "file:///a", "blob": "aGk=", "mimeType": "audio/a"}},
]
BLOCK = TypeAdapter(mcp_types.ContentBlock)
PARTS = [
    *from_mcp([*map(BLOCK.validate_python, BLOCKS)]),
    {"type": "document", "source": {"type": "url", "value": "https://a.example/a"}},
    {"type": "video", "source": {"type": "file", "value": "a", "provider": "b"}},
]

_CALL = {"type": "function_call", "id": "f", "call_id": "c", "name": "pay", "arguments": '{"a":1}'}
_THOUGHT = {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]}
_SAID = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Yes."}]}
_USAGE = {"input_tokens": 1, "output_tokens": 2, "output_tokens_details": {"reasoning_tokens": 1}}
RESPONSE = [
    {"type": "response.reasoning_summary_text.delta", "delta": "Hm.", "summary_index": 0},
    {"type": "response.output_item.done", "output_index": 0, "item": _THOUGHT},
    {"type": "response.output_text.delta", "output_index": 1, "item_id": "m", "delta": "Yes."},
    {"type": "response.output_item.done", "output_index": 1, "item": _SAID},
    {"type": "response.output_item.added", "output_index": 2, "item": _CALL | {"arguments": ""}},
    {"type": "response.function_call_arguments.delta", "output_index": 2, "delta": '{"a":1}'},
    {"type": "response.output_item.done", "output_index": 2, "item": _CALL},
    {"type": "response.completed", "response": {"output": [_SAID, _CALL], "usage": _USAGE}},
]


@examples(30)
@given(
    frames=st.lists(st.lists(joined("a", " ", ":", "\u2028", "\x85", "data:"), min_size=1)),
    newline=one_of("\n", "\r\n"),
    data=st.data(),
)
def test_the_client_reads_the_same_frames_wherever_a_stream_is_cut(frames, newline, data):
    lines = []
    for number, parts in enumerate(frames):
        lines += [": keep-alive", f"id: {number}", *(f"data: {part}" for part in parts), ""]
    splitter, pieces = FrameSplitter(), data.draw(in_pieces(newline.join([*lines, "data: cut"])))
    found = [frame for piece in pieces for frame in splitter.feed(piece)]
    assert [(int(frame.id), frame.parts) for frame in found] == list(enumerate(frames))


@examples(200)
@given(damaged(RESPONSE).filter(lambda events: isinstance(events, list)))
def test_a_damaged_responses_stream_is_a_model_error_or_a_reply_that_can_be_stored(events):
    with suppress(ModelError, ProviderError):
        *deltas, reply = read(ResponsesReader("m"), events)
        texts = [getattr(delta, "text", "") for delta in deltas]
        texts += [text for call in reply.calls for text in (call.name, call.arguments)]
        assert all(isinstance(text, str) for text in texts)
        assert jsontext.dumps([texts, reply.echo, reply.usage, [c.echo for c in reply.calls]])


def as_the_sdk_reads_it(block):
    with suppress(ValueError):
        return [BLOCK.validate_json(json.dumps(block, allow_nan=False))]
    return []


@examples(60)
@given(damaged(*BLOCKS).map(as_the_sdk_reads_it).filter(bool))
def test_an_mcp_result_is_passed_on_as_it_came(blocks):
    content, _, _ = read_output(ToolOutput(from_mcp(blocks)))
    passed = to_mcp(content)
    # What is too deep or too large to store is left out, and an empty text is no block.
    assert passed in (blocks, []) or "'...'" in str(passed) or "was left out" in str(passed)


@examples(150)
@given(damaged(*PARTS))
def test_any_part_from_a_tool_can_be_posted_back_and_served_over_mcp(part):
    content, _, _ = read_output(ToolOutput([part]))
    assert len(to_mcp(content)) == 1
    result = {"id": "a", "role": "tool", "toolCallId": "b", "content": content}
    body = jsontext.loads(jsontext.dumps([result]), "The body", 100)
    assert len(read_messages(body, Limits())) == 1


@examples(100)
@given(value=VALUES, data=st.data())
def test_arguments_that_broke_off_predict_the_start_of_their_value(value, data):
    whole = json.dumps({"text": value}, ensure_ascii=data.draw(st.booleans()))
    assert predictions.so_far({"key": "text"}, whole) == {"key": value}
    for end in range(len(whole)):
        for begun in predictions.so_far({"key": "text"}, whole[:end]).values():
            assert predictions.is_start_of(begun, value) or "e-" in whole, whole[:end]


@pytest.mark.parametrize("padding", ["", "x" * 2000], ids=["small", "large"])
@examples(150)
@given(before=VALUES, after=VALUES)
def test_a_patch_turns_one_state_into_the_other(padding, before, after):
    before, after = ({"padding": padding, "value": each} for each in (before, after))
    patched = jsonpatch.apply_patch(before, jsontext.copy(patches.make_patch(before, after)))
    assert json.dumps(patched, sort_keys=True) == json.dumps(after, sort_keys=True)


STEPS = ["pack", {"description": "post", "to": "a"}, {"description": "bill", "status": "new"}]
SWITCHES = [
    {"description": "pack", "status": "enabled"},
    {"description": "post", "to": "a", "status": "disabled"},
    {"description": "bill", "enabled": True},
]


@examples(100)
@given(damaged(SWITCHES))
def test_an_answer_to_a_plan_keeps_only_steps_that_were_offered_and_left_on(said):
    request = ApprovalRequest("id", "A plan.", 0)
    call = Call("id", "plan", json.dumps({"steps": STEPS}), "waiting", approval=request)
    with suppress(InvalidInput):
        answer = plans.with_kept_steps(call, Answer("id", "no", steps=said))
        if answer.says == "yes":
            kept = (answer.edited_args or call.args)["steps"]
            assert kept == [step for step in STEPS if step in kept]
            assert STEPS[1] not in kept or SWITCHES[1] not in said


@examples(100)
@given(joined(*'=+-@;,"\t\r\n a1\0\x1b\uff1d'))
def test_no_cell_of_the_audit_trail_reads_as_a_formula_or_starts_a_row(text):
    names = dict.fromkeys(("id", "type", "actor", "threadId", "toolCallId", "toolName"), text)
    entry = AuditEntry(**names, at=0, detail={"reason": text, "args": {text: text}, text: text})
    header, row = csv.reader(io.StringIO(spreadsheet.header() + spreadsheet.row(entry), newline=""))
    assert len(row) == len(header)
    pieces = [piece for cell in row for line in cell.splitlines() for piece in line.split(";")]
    assert not any(piece.lstrip().startswith(tuple("=+-@\uff1d")) for piece in pieces)
    assert {"a", "1"} & set(text) <= set(row[header.index("reason")])
