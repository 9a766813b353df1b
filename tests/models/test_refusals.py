"""A refused request is sent again in a form that the provider takes, so that no thread dies."""

import json

import pytest
from aiohttp import web

from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import ToolSpec
from tests.models.canned import HELLO, KEY, ask, delta, done, event, finish, fragment

IMAGE = {"type": "image", "source": {"type": "url", "value": "https://files.invalid/a"}}
PICTURED = [Message("a", [IMAGE]), Turn("t", "Nice"), Message("b", "And now?")]
INSTRUCTED = [Message("s", "In French.", "system"), HELLO, Message("d", "A cart.", "developer")]
TOOLS = [ToolSpec(name, "", {"type": "object"}) for name in ("suggest", "other")]
BAD_CALL = {"error": {"code": "tool_use_failed", "message": "missing properties: 'file'"}}


def answers(canned, api="chat"):
    if api == "chat":
        canned.says()
    else:
        canned.streams(event("output_text.delta", delta="ok"), event("completed"))


def with_image(canned):
    return ["files.invalid" in json.dumps(body) for body in canned.bodies]


def wrapped(raw):
    error = {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}
    return web.json_response({"error": error}, status=400)


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [
        (500, "image input is not supported", None),
        (400, "unsupported content[].type", None),
        (400, "'input_file' is not supported", None),
        (404, "No endpoints found that support image input", None),
        (400, "Your input image is not allowed", "content_policy_violation"),
        (200, "Unable to download the file.", 400),
    ],
)
async def test_a_refused_attachment_is_left_out_of_its_own_thread_only(
    canned, make_model, api, status, said, code
):
    model = make_model(api=api)
    if status == 200:
        canned.streams({"error": {"message": said, "code": code}})
    else:
        canned.refuses(status, said, code)
    answers(canned, api)
    answers(canned, api)
    assert (await ask(model, *PICTURED)).text == "ok"
    await ask(model, *PICTURED)
    assert with_image(canned) == [True, False, True]


@pytest.mark.parametrize("said", ["`llama-vision` is overloaded", "Please include the request ID"])
async def test_an_outage_changes_nothing(canned, make_model, api, said):
    canned.refuses(500, said)
    with pytest.raises(ModelError, match=said):
        await ask(make_model("llama-vision", api=api), *PICTURED)
    assert with_image(canned) == [True]


async def test_a_quoted_url_teaches_nothing(canned, model):
    canned.refuses(400, "Error while downloading https://files.invalid/stream_options")
    canned.says()
    await ask(model, *PICTURED)
    assert "stream_options" in canned.bodies[1]


async def test_openrouters_cause_chooses_the_remedy(canned, model):
    canned.answers.append(wrapped('{"error": {"message": "Corrupted thought signature."}}'))
    canned.says()
    await ask(model, HELLO, Turn("t", calls=[done(echo={"model": "m", "signature": "spoiled"})]))
    assert "spoiled" not in json.dumps(canned.bodies[1])


@pytest.mark.parametrize(
    ("raw", "code", "quote"),
    [
        ("prompt is too long: 210000 tokens", "model_context_length", "210000 tokens"),
        ('{"error": {"message": "No", "code": "content_filter"}}', "model_content_filter", ": No"),
        (f'{{"message": "You sent {KEY}"}}', "model_bad_request", "You sent [hidden]"),
    ],
)
async def test_openrouters_cause_is_reported(canned, model, raw, code, quote):
    canned.answers.append(wrapped(raw))
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert raised.value.code == code
    assert quote in str(raised.value)


async def test_qwen_gets_one_system_message(strict, make_model, api):
    provider = strict("ok")
    await ask(make_model("Qwen/Qwen3.6-27B", api=api), *INSTRUCTED, instructions="Be brief.")
    assert provider.requests[0].messages == [
        {"role": "system", "content": "Be brief.\n\nIn French.\n\nA cart."},
        {"role": "user", "content": "Hello"},
    ]


def roles(body):
    return [message["role"] for message in body["messages"]]


LESSONS = {
    "System message must be at the beginning.": (
        "chat",
        lambda body: roles(body) == ["system", "user", "user", "assistant", "tool"],
    ),
    "Conversation roles must alternate user/assistant/user/assistant/...": (
        "chat",
        lambda body: roles(body) == ["system", "user", "assistant", "user", "assistant", "tool"],
    ),
    "Encrypted content is not supported with this model.": (
        "responses",
        lambda body: "include" not in body,
    ),
    "{'loc': ['body', 'stream_options', 'include_usage'], 'msg': 'Extra inputs'}": (
        "chat",
        lambda body: "stream_options" not in body,
    ),
    "Thinking mode does not support this tool_choice": (
        "chat",
        lambda body: (
            "tool_choice" not in body
            and [tool["function"]["name"] for tool in body["tools"]] == ["suggest"]
            and "calling the tool suggest" in body["messages"][0]["content"]
        ),
    ),
    "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.": (
        "chat",
        lambda body: len(body["messages"][-1]["tool_call_id"]) == 9,
    ),
    "The `reasoning_text` in the thinking mode must be passed back to the API.": (
        "responses",
        lambda body: body["input"][-3]["content"] == [{"type": "reasoning_text", "text": "Hmm"}],
    ),
}


@pytest.mark.parametrize("said", LESSONS)
async def test_what_a_refusal_teaches_is_remembered(canned, make_model, said):
    api, is_met = LESSONS[said]
    model = make_model(api=api)
    history = [*INSTRUCTED, Message("u", "Well?"), Turn("t", "", [done("call_1")], "Hmm")]
    canned.refuses(400, said)
    for _ in range(2):
        answers(canned, api)
        await ask(model, *history, tools=TOOLS, tool_choice="suggest")
    _, second, third = canned.bodies
    assert is_met(second)
    assert third == second


async def test_a_change_that_did_not_help_is_not_remembered(canned, model):
    canned.refuses(400, "Bad stream_options, or a bad image (request 1)")
    canned.refuses(400, "Bad stream_options, or a bad image (request 2)")
    canned.says()
    canned.says()
    await ask(model, *PICTURED)
    await ask(model, *PICTURED)
    assert canned.bodies[3] == canned.bodies[0]


async def test_an_item_that_the_provider_no_longer_finds_is_sent_without_its_id(canned, make_model):
    canned.refuses(404, "Item with id 'fc_old' not found. Items are not persisted.")
    answers(canned, "responses")
    turn = Turn("t", calls=[done(echo={"model": "m", "item": "fc_old"})])
    await ask(make_model(api="responses"), HELLO, turn)
    assert ["fc_old" in json.dumps(body) for body in canned.bodies] == [True, False]


async def test_one_threads_stale_signature_does_not_cost_another_its_own(canned, model):
    history = [HELLO, Turn("t", calls=[done(echo={"model": "m", "signature": "theirs"})])]
    canned.refuses(400, "Corrupted thought signature.")
    canned.says()
    canned.says()
    await ask(model, *history)
    await ask(model, *history)
    assert canned.bodies[2] == canned.bodies[0]


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        (BAD_CALL, "missing properties"),
        (finish("function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED_FUNCTION_CALL"),
    ],
)
async def test_the_model_is_told_of_a_call_that_the_provider_refused(canned, model, failure, told):
    canned.streams(delta(reasoning="Hmm"), fragment(0, "a", "bad", "{}"), failure)
    canned.streams(fragment(0, "a", "good", "{}"), finish())
    assert (await ask(model)).calls == [("good", "{}")]
    assert told in canned.bodies[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("before", "tries"), [(b"", 3), (delta(content="On it"), 1)])
async def test_corrections_end_and_never_repeat_text(canned, model, before, tries):
    for _ in range(5):
        canned.streams(before, BAD_CALL)
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert (raised.value.code, len(canned.bodies)) == ("model_bad_response", tries)
