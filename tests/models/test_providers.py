"""What particular providers send, and what they want back."""

import copy

import openai
import pytest

from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import ToolSpec, Usage
from tests.models.canned import HELLO, KEY, ask, delta, done, event, finish, fragment

CALL = fragment(0, "a", "f", "{}")


@pytest.mark.parametrize(
    ("events", "code"),
    [
        ([finish("SAFETY")], "model_content_filter"),
        ([CALL, finish("content_filter: PROHIBITED_CONTENT")], "model_content_filter"),
        ([finish("OTHER")], "model_unavailable"),
        ([finish("MAX_TOKENS")], "model_incomplete"),
        ([{"error": {"type": "too_many_requests"}}], "model_rate_limit"),
    ],
)
async def test_a_failed_reply_is_no_success(canned, model, events, code):
    canned.streams(*events, "[DONE]")
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert raised.value.code == code


async def test_snowflake_ends_with_its_counts_and_no_finish_reason(canned, model):
    canned.streams(delta(content="4"), {"choices": [], "usage": {"prompt_tokens": 22}}, "[DONE]")
    assert (await ask(model)).text == "4"


def counts(total, reasoning=None):
    details = {"completion_tokens_details": {"reasoning_tokens": reasoning}}
    return {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": total, **details}


@pytest.mark.parametrize(
    ("name", "reported", "expected"),
    [
        ("grok", {"usage": counts(307, 290)}, (12, 295, 307, 290)),
        ("grok", {"usage": counts(20, 3)}, (12, 8, 20, 3)),
        ("gemini", {"usage": counts(307)}, (12, 295, 307, 290)),
        ("gpt", {"usage": counts(17, 3)}, (12, 5, 17, 3)),
        ("llama", {"x_groq": {"usage": counts(17)}}, (12, 5, 17)),
    ],
)
async def test_reasoning_counts_as_output(canned, make_model, name, reported, expected):
    canned.streams(delta(content="a"), {**finish(), **reported})
    assert (await ask(make_model(name))).reply.usage == Usage(name, *expected)


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("written", "reasoning", "text"),
    [
        ("\n<think>1 < 2</think>\n\nYes <think>", "1 < 2", "Yes <think>"),
        ("<think>Never closed</thi", "Never closed</thi", ""),
        ("Write <think>a</think>", "", "Write <think>a</think>"),
        (" <thing>", "", " <thing>"),
        ("<thi", "", "<thi"),
    ],
)
async def test_a_leading_think_block_is_reasoning(canned, model, size, written, reasoning, text):
    pieces = [written[at : at + size] for at in range(0, len(written), size)]
    canned.streams(*(delta(content=piece) for piece in pieces), finish())
    heard = await ask(model)
    assert (heard.reasoning, heard.text) == (reasoning, text)


async def test_a_think_block_returns_where_it_stood(canned, model):
    canned.streams(delta(content="<think>Hmm</think>\n\nYes"), finish())
    canned.says()
    await ask(model, HELLO, (await ask(model)).turn())
    assert canned.bodies[1]["messages"][1]["content"] == "<think>Hmm</think>\n\nYes"


async def test_openrouters_reasoning_details_return_whole(canned, make_model):
    block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "sealed", "id": "a", "index": 0}
    canned.streams(
        delta(reasoning="Let", reasoning_details=[{**block, "text": "Let", "signature": ""}]),
        delta(reasoning=" me", reasoning_details=[{**block, "text": " me"}]),
        delta(reasoning_details=[{**block, "signature": "signed"}]),
        delta(reasoning_details=[{**block, "text": "Then", "signature": "again"}, sealed, 7]),
        CALL,
        finish(),
    )
    heard = await ask(make_model("google/gemini-3"))
    for name in ("google/gemini-3", "another"):
        canned.says()
        await ask(make_model(name), HELLO, heard.turn())
    same, other = (body["messages"][1] for body in canned.bodies[1:])
    assert same["reasoning_details"] == [
        {**block, "text": "Let me", "signature": "signed"},
        {**block, "text": "Then", "signature": "again"},
        sealed,
    ]
    assert "extra_content" not in same["tool_calls"][0]
    assert "reasoning_details" not in other


NUMBER, TEXT = {"type": "number"}, {"type": "string"}


@pytest.mark.parametrize(
    ("array", "items"),
    [
        ({"prefixItems": [NUMBER, NUMBER], "maxItems": 2}, NUMBER),
        ({"prefixItems": [NUMBER, TEXT], "maxItems": 2}, {"anyOf": [NUMBER, TEXT]}),
        ({"items": [NUMBER], "maxItems": 1}, NUMBER),
        ({"prefixItems": [NUMBER]}, {}),
        ({"items": TEXT}, TEXT),
        ({}, {}),
    ],
)
async def test_each_array_is_sent_with_items(strict, make_model, api, array, items):
    provider = strict("ok")
    default = {"type": "array"}
    at = {"anyOf": [{"type": "array", **array}, {"type": "object"}], "default": default}
    tool = ToolSpec("locate", "", {"type": "object", "properties": {"at": at}})
    declared = copy.deepcopy(tool)
    await ask(make_model(api=api), tools=[tool])
    [sent] = provider.requests[0].body["tools"]
    at = sent.get("function", sent)["parameters"]["properties"]["at"]
    assert (at["anyOf"][0]["items"], at["default"]) == (items, {"type": "array"})
    assert tool == declared


@pytest.mark.parametrize("echo", [{}, {"model": "m", "phase": "commentary"}, {"model": "other"}])
async def test_llama_cpp_is_told_the_type_of_an_assistant_message(strict, make_model, echo):
    provider = strict("ok")
    await ask(make_model(api="responses"), HELLO, Turn("t", "Hi", echo=echo), HELLO)
    assert provider.requests[0].body["input"][1]["type"] == "message"


async def test_deepseeks_plain_reasoning_returns(canned, make_model):
    model = make_model("deepseek-v4-flash", api="responses")
    content = [{"type": "reasoning_text", "text": "Pay."}]
    thought = {"type": "reasoning", "id": "r1", "summary": [], "content": content}
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    canned.streams(event("completed", response={"output": [thought, call]}))
    canned.streams(event("completed"))
    await ask(model, HELLO, (await ask(model)).turn())
    assert canned.bodies[1]["input"][1:3] == [thought, call]


async def test_deepseek_takes_calls_that_came_without_reasoning(canned, make_model):
    canned.refuses(400, "The `reasoning_text` in the thinking mode must be passed back to the API.")
    canned.streams(event("completed"))
    await ask(make_model("deepseek-v4-flash", api="responses"), HELLO, Turn("t", calls=[done()]))
    assert canned.bodies[1]["input"][1]["type"] == "reasoning"


async def test_each_message_returns_with_its_own_phase(canned, make_model):
    model = make_model(api="responses")
    said = [("commentary", "One\n\n😀"), ("final_answer", "Two")]
    events = []
    for phase, text in said:
        item = {"type": "message", "phase": phase, "content": [{"text": text}]}
        events += [event("output_item.added", item=item), event("output_text.delta", delta=text)]
        events.append(event("output_item.done", item=item))
    canned.streams(*events, event("completed"))
    turn = (await ask(model)).turn()
    for text, sent in [(turn.text, said), ("Edited", [("final_answer", "Edited")])]:
        canned.streams(event("completed"))
        await ask(model, HELLO, Turn("t", text, echo=turn.echo))
        assert [(item["phase"], item["content"]) for item in canned.bodies[-1]["input"][1:]] == sent


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://api.groq.com/openai/v1", "groq"),
        ("https://us-central1-aiplatform.googleapis.com/v1", "gcp.vertex_ai"),
        ("https://notgroq.com/v1", "openai"),
    ],
)
async def test_the_provider_is_named_from_its_url(point_at, make_model, url, name):
    point_at(url)
    async with openai.AsyncOpenAI(api_key=KEY, base_url=url) as client:
        assert make_model().provider == make_model(client=client).provider == name
