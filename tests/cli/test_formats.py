"""Histories that other APIs and frameworks saved are read rightly, or refused by name."""

import json

import pytest

from tests.cli.driving import HOSTILE, run
from tests.cli.formats import (
    ANTHROPIC,
    ARGS,
    CONVERSATION,
    LANGCHAIN,
    RESPONSES,
    SAMPLES,
    model_messages,
    outline,
    text,
    ui_messages,
)
from tests.cli.histories import lines


def check(value, *options, code=0):
    return run("check", "-", *options, input=json.dumps(value), code=code)


def fixed(value):
    copy = check(value, "--fix").json
    return copy["messages"] if isinstance(copy, dict) else copy


@pytest.mark.parametrize("form", SAMPLES)
def test_each_format_gives_the_same_conversation(form):
    result = check(SAMPLES[form], "--fix")
    assert "valid" in result.err
    assert "Left out" not in result.err
    assert "holds AG-UI messages" in result.err
    assert outline(fixed(SAMPLES[form])) == CONVERSATION
    assert check(result.json).err == ""


def test_items_on_lines():
    copy = run("check", "-", "--fix", input=lines(RESPONSES)).lines
    assert outline(copy) == CONVERSATION


@pytest.mark.parametrize("form", SAMPLES)
def test_numbers_keep_their_digits(form):
    saved = json.dumps(SAMPLES[form])
    for quote in ('\\"', '"'):
        saved = saved.replace(f"{quote}A-1{quote}", "12345678901234567.890")
    assert "12345678901234567.890" in run("check", "-", "--fix", input=saved).out


def test_numbers_around_the_messages_keep_their_digits():
    saved = '{"messages": [], "state": {"price": 19.90}}'
    assert '"price": 19.90' in run("check", "-", "--fix", input=saved).out


@pytest.mark.parametrize(
    ("saved", "place"),
    [
        ({"instructions": "Be brief.", "input": RESPONSES[:4]}, "input[3]"),
        ({"system": "Be brief.", "messages": ANTHROPIC[:2]}, "messages[1]"),
        (ui_messages(state="approval-responded", approval={"approved": True}), "messages[1]"),
        (LANGCHAIN[:2], "messages[1]"),
    ],
)
def test_a_missing_result_is_reported_where_the_file_has_the_call(saved, place):
    assert f"  {place}: An assistant message with 'tool_calls'" in check(saved, code=1).out
    assert (
        "not recorded" in next(each for each in fixed(saved) if each["role"] == "tool")["content"]
    )


def test_parallel_calls_are_one_turn():
    call, output = RESPONSES[3:5]
    items = [call, call | {"call_id": "c2"}, output | {"call_id": "c2"}, output]
    assert "4 messages, valid" in check(items).out
    assert outline(fixed(items))[0] == (
        "assistant",
        "",
        ("c1", "stock", ARGS),
        ("c2", "stock", ARGS),
    )


@pytest.mark.parametrize(
    "saved",
    [
        {"model": "any", "instructions": "Be brief.", "input": "Hi"},
        {
            "model": "any",
            "system": [text("Be brief.")],
            "messages": [{"role": "user", "content": "Hi"}],
        },
    ],
)
def test_instructions_become_a_system_message(saved):
    assert outline(fixed(saved)) == [("system", "Be brief."), ("user", "Hi")]
    assert "fields around the messages: model." in check(saved).err


def test_a_graph_gives_its_thread_and_state():
    state = {"values": {"messages": LANGCHAIN, "cart": [1]}, "checkpoint": {"thread_id": "t"}}
    copy = check(state, "--fix").json
    assert (copy["threadId"], copy["state"]) == ("t", {"cart": [1]})


_FAILED = {"type": "tool_result", "tool_use_id": "c1", "content": "Why.", "is_error": True}
_DENIED = {"output": {"type": "execution-denied", "reason": "Why."}}


def _denied_by_answer(with_result):
    _, turn, results, _ = model_messages({}, {"output": {"type": "error-text", "value": "Why."}})
    turn["content"].append({"type": "tool-approval-request", "approvalId": "a", "toolCallId": "c1"})
    no = {"type": "tool-approval-response", "approvalId": "a", "approved": False, "reason": "Why."}
    return [turn, {"role": "tool", "content": [no]}, *([results] if with_result else [])]


@pytest.mark.parametrize(
    ("saved", "status"),
    [
        (ui_messages(state="output-error", errorText="Why."), "failed"),
        (ui_messages(state="output-denied", approval={"reason": "Why."}), "rejected"),
        (model_messages({}, {"output": {"type": "error-text", "value": "Why."}}), "failed"),
        (model_messages({}, _DENIED), "rejected"),
        (_denied_by_answer(with_result=False), "rejected"),
        (_denied_by_answer(with_result=True), "rejected"),
        ([ANTHROPIC[1], {"role": "user", "content": [_FAILED]}], "failed"),
        ([LANGCHAIN[1], LANGCHAIN[2] | {"status": "error", "content": "Why."}], "failed"),
    ],
)
def test_a_failure_or_a_refusal_stays_one(saved, status):
    [result] = [each for each in fixed(saved) if each["role"] == "tool"]
    assert result["metadata"] == {"status": status}
    assert "Why." in result["content"]
    assert "valid" in check(saved).out


def test_version_4_without_parts():
    call = {"toolCallId": "c1", "toolName": "stock", "args": ARGS, "result": "7"}
    assert outline(
        fixed([{"role": "assistant", "content": "Seven.", "toolInvocations": [call]}])
    ) == [
        ("assistant", "", ("c1", "stock", ARGS)),
        ("tool", "7", "c1"),
        ("assistant", "Seven."),
    ]


_URL = "data:image/png;base64,AAAA"
_SOURCE = {"type": "base64", "media_type": "image/png", "data": "AAAA"}


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "input_image", "image_url": _URL, "detail": "low"}]},
        {"content": [{"type": "image", "source": _SOURCE}]},
        {"content": [{"type": "image", "image": "AAAA", "mediaType": "image/png"}]},
        {"content": [{"type": "input_image", "image": _URL}]},
        {"parts": [{"type": "file", "url": _URL, "mediaType": "image/png"}]},
        {"content": "", "experimental_attachments": [{"url": _URL, "contentType": "image/png"}]},
        {"type": "human", "content": [{"type": "image_url", "image_url": {"url": _URL}}]},
        {
            "type": "human",
            "content": [{"type": "image", "base64": "AAAA", "mime_type": "image/png"}],
        },
    ],
)
def test_a_picture_is_kept(fields):
    saved = [fields if "type" in fields else {"role": "user"} | fields]
    source = {"type": "data", "value": "AAAA", "mimeType": "image/png"}
    assert fixed(saved)[0]["content"] == [{"type": "image", "source": source}]
    assert "Left out" not in check(saved).err


_JPEG = [0xFF, 0xD8, 0xFF]


@pytest.mark.parametrize(
    "image", ["/9j/", {"type": "Buffer", "data": _JPEG}, dict(enumerate(_JPEG))], ids=str
)
def test_a_picture_without_a_type_as_javascript_saves_it(image):
    [part] = fixed(_said(content=[{"type": "image", "image": image}]))[0]["content"]
    assert part["source"] == {"type": "data", "value": "/9j/", "mimeType": "image/jpeg"}


@pytest.mark.parametrize(
    ("part", "kind", "source"),
    [
        ({"type": "input_image", "image": {"id": "file-1"}}, "image", "file"),
        ({"type": "input_file", "file": {"id": "file-1"}}, "document", "file"),
        ({"type": "input_file", "file": {"url": "https://files.invalid/a"}}, "document", "url"),
        ({"type": "input_file", "file": "data:application/pdf;base64,AAAA"}, "document", "data"),
    ],
)
def test_the_attachments_of_the_agents_sdk_for_javascript(part, kind, source):
    [read] = fixed(_said(content=[part]))[0]["content"]
    assert (read["type"], read["source"]["type"]) == (kind, source)


@pytest.mark.parametrize(
    ("saved", "remark"),
    [
        ([*RESPONSES, {"type": "web_search_call"}], "'web_search_call' item in messages[6]"),
        ([{"role": "assistant", "content": [{"type": "server_tool_use"}]}], "'server_tool_use'"),
        ([{"role": "assistant", "parts": [{"type": "data-chart"}]}], "'data-chart' part"),
        ([*LANGCHAIN[:2], LANGCHAIN[2] | {"artifact": "Raw."}], "messages[2].artifact: 'Raw.'"),
        ([{"role": "user", "content": "Hi", "note": HOSTILE}], "Did not read messages[0].note"),
    ],
)
def test_what_has_no_place_is_remarked_on(saved, remark):
    assert remark in check(saved).err
    assert any(remark in each for each in check(saved, "--json").json["remarks"])


def _said(**fields):
    return [{"role": "user", **fields}]


@pytest.mark.parametrize(
    ("saved", "name"),
    [
        (_said(parts=[{"text": "Hi"}]), "Gemini contents"),
        ({"contents": _said(parts=[{"text": "Hi"}])}, "Gemini contents"),
        ({"system": [{"text": "A"}], "messages": _said(content=[{"text": "Hi"}])}, "Bedrock"),
        ([{"kind": "request", "parts": [{"part_kind": "user-prompt"}]}], "Pydantic AI"),
        (_said(parts=[{"kind": "text", "text": "Hi"}]), "A2A"),
        (_said(parts=[{"type": "text", "content": "Hi"}]), "OpenTelemetry"),
        (_said(blocks=[{"block_type": "text", "text": "Hi"}], additional_kwargs={}), "LlamaIndex"),
        (_said(contents=[{"$type": "text", "text": "Hi"}]), "Microsoft.Extensions.AI"),
        ({"conversations": [{"from": "human", "value": "Hi"}]}, "ShareGPT"),
        ([{"title": "A", "mapping": {}}], "ChatGPT export"),
        ([{"values": {"messages": LANGCHAIN}}] * 2, "several LangGraph states"),
        ([[{"messages": LANGCHAIN}, []]] * 2, "several LangGraph states"),
        ([{"tools": {"messages": LANGCHAIN[2:]}}], "updates of a LangGraph stream"),
        ({"messages": ["content='Hi' additional_kwargs={}"]}, "as Python prints them"),
        ([{"type": "response.created"}], "Responses event stream"),
        ({"input": RESPONSES[4:], "previous_response_id": "resp_1"}, "previous_response_id"),
        ([{"type": "item_reference", "id": "msg_1"}], "the provider holds"),
        ([*RESPONSES, {"type": "hologram"}], "messages[6], read as one of Responses items"),
        (_said(parts=[{"type": "hologram", "text": "Hi"}]), "'hologram' cannot be read"),
    ],
)
def test_anything_else_is_named_and_refused(saved, name):
    for options in ([], ["--fix"]):
        result = check(saved, *options, code=2)
        assert name in result.err
        assert result.out == ""


def test_a_fix_that_cannot_work_is_not_advised():
    saved = [{"role": "narrator", "content": "Once."}]
    report = check(saved, code=1).out
    assert "cannot be repaired" in report
    assert "--fix" not in report
    assert check(saved, "--fix", code=2).out == ""


def test_a_fix_that_would_overwrite_is_not_advised(tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(LANGCHAIN[:2]))
    assert "Add --fix" in run("check", tmp_path / "saved.json", code=1).out
    run("check", tmp_path / "saved.json", "--fix")
    assert "Add --output" in run("check", tmp_path / "saved.json", code=1).out
