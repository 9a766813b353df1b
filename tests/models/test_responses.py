import pytest

from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage
from agui_hitl.testing import call, think
from tests.models.canned import HELLO, ask, done, event

CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"}
MESSAGE = {"type": "message", "id": "msg_1"}
COMPLETED = event("completed", response={"output": []})


@pytest.fixture
def model(make_model):
    return make_model(api="responses")


def sealed(id):
    return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": f"sealed {id}"}


def finished(*items):
    return [event("output_item.done", item=item) for item in items]


def text(piece):
    return event("output_text.delta", delta=piece)


async def test_reasoning_returns_in_its_place_and_nothing_is_stored(canned, model, make_model):
    second = {**CALL, "id": "fc_2", "call_id": "c2"}
    message = {**MESSAGE, "phase": "commentary"}
    items = [sealed("rs_1"), message, sealed("rs_2"), CALL, second, sealed("rs_3")]
    canned.streams(text("On it"), *finished(*items), COMPLETED)
    canned.streams(text("Done"), COMPLETED)
    heard = await ask(model)
    await ask(make_model(api="responses"), HELLO, heard.turn())

    body = canned.bodies[1]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    content = [{"type": "output_text", "text": "On it", "annotations": []}]
    assert body["input"][1:] == [
        sealed("rs_1"),
        {**message, "role": "assistant", "status": "completed", "content": content},
        sealed("rs_2"),
        CALL,
        second,
        {"type": "function_call_output", "call_id": "c1", "output": "fine"},
        {"type": "function_call_output", "call_id": "c2", "output": "fine"},
    ]


async def test_reasoning_that_is_not_encrypted_is_not_sent_back(canned, model):
    canned.streams(*finished({"type": "reasoning", "id": "rs_1"}, CALL), COMPLETED)
    canned.streams(COMPLETED)
    await ask(model, HELLO, (await ask(model)).turn())
    assert [item.get("id") for item in canned.bodies[1]["input"]] == [None, None, None]


@pytest.mark.parametrize(("first", "then"), [("chat", "responses"), ("responses", "chat")])
async def test_a_thread_may_change_api(strict, make_model, first, then):
    provider = strict([think("Let me see"), "On it", call("f")], "Done")
    heard = await ask(make_model(api=first))
    assert (await ask(make_model(api=then), HELLO, heard.turn())).text == "Done"
    assert provider.refusals == []
    assert set(provider.requests[1].messages[1]) == {"role", "content", "tool_calls"}


async def test_reasoning_that_the_provider_cannot_read_is_dropped(canned, model):
    echo = {"model": "m", "item": "fc_1", "reasoning": [sealed("rs_1")]}
    canned.refuses(400, "The encrypted content for item rs_1 could not be verified.")
    canned.streams(text("Done"), COMPLETED)
    assert (await ask(model, HELLO, Turn("t", calls=[done(echo=echo)]))).text == "Done"
    assert ["rs_1" in str(body) for body in canned.bodies] == [True, False]


async def test_a_model_that_refuses_encrypted_reasoning_is_asked_without(canned, model):
    canned.refuses(400, "Encrypted content is not supported with this model.")
    canned.streams(text("Hi"), COMPLETED)
    assert (await ask(model)).text == "Hi"
    assert "include" not in canned.bodies[1]


async def test_summaries_messages_refusals_and_usage(canned, model):
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "input_tokens_details": {"cached_tokens": 2},
        "output_tokens_details": {"reasoning_tokens": 3},
    }
    canned.streams(
        event("reasoning_summary_part.added"),
        event("reasoning_summary_text.delta", delta="One"),
        event("reasoning_summary_part.added"),
        event("reasoning_text.delta", delta="Two"),
        event("output_item.added", item=MESSAGE),
        text("a\ud83d"),
        text("\ude00"),
        event("something.new", delta={"any": "shape"}),
        event("output_item.added", item=MESSAGE),
        event("refusal.delta", delta="No."),
        event("completed", response={"usage": usage}),
    )
    heard = await ask(model)
    assert (heard.reasoning, heard.text) == ("One\n\nTwo", "a😀\n\nNo.")
    assert heard.reply.usage == Usage("m", 10, 5, 15, 3, 2)


async def test_calls_may_come_in_the_final_output_alone(canned, model):
    canned.streams(event("completed", response={"output": [{**CALL, "arguments": ""}]}))
    assert (await ask(model)).calls == [("f", "{}")]


@pytest.mark.parametrize(
    "events",
    [
        [*finished(CALL), event("incomplete", response={})],
        [*finished({**CALL, "status": "incomplete"}), COMPLETED],
        [event("output_item.added", item=CALL), COMPLETED],
    ],
)
async def test_an_unfinished_call_is_marked(canned, model, events):
    canned.streams(*events)
    assert [call.truncated for call in (await ask(model)).reply.calls] == [True]


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("[DONE]", "model_incomplete"),
        (b"", "model_incomplete"),
        (event("failed", response={"error": {"code": "server_error"}}), "model_unavailable"),
        ({"type": "error", "code": "rate_limit_exceeded"}, "model_rate_limit"),
        ({"type": "error", "error": {"code": "context_length_exceeded"}}, "model_context_length"),
        (
            event("incomplete", response={"incomplete_details": {"reason": "content_filter"}}),
            "model_content_filter",
        ),
    ],
)
async def test_a_reply_that_does_not_end_well_gives_no_calls(canned, model, ending, code):
    canned.streams(*finished(CALL), ending)
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert raised.value.code == code
