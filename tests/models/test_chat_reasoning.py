"""What Chat Completions providers want back, and how a refused history is tried again."""

import pytest

from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError
from tests.models.canned import HELLO, ask, delta, done, finish, fragment

CALL = fragment(0, "a", "f", "{}")
SIGNED = {"google": {"thought_signature": "c2ln+/=="}}
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
IMPORTED = [HELLO, Turn("t", calls=[done("call_1"), done("call_2")], reasoning="Hmm")]


def sent_turn(canned):
    return canned.bodies[-1]["messages"][1]


@pytest.mark.parametrize(
    ("field", "text"),
    [("reasoning_content", "Hmm"), ("reasoning_content", ""), ("reasoning", "Hmm")],
)
async def test_reasoning_returns_under_the_name_it_came_with(canned, make_model, field, text):
    canned.streams(delta(**{field: text}), CALL, finish())
    heard = await ask(make_model())
    assert heard.reasoning == text
    history = [HELLO, heard.turn(), Turn("t2", "Done"), Message("m2", "And now?")]

    canned.says()
    await ask(make_model(), *history)
    assert set(sent_turn(canned)) == {"role", "content", "tool_calls", field}
    assert sent_turn(canned)[field] == text

    canned.says()
    await ask(make_model("another"), *history)
    assert set(sent_turn(canned)) == {"role", "content", "tool_calls"}


async def test_reasoning_under_both_names_is_heard_once(canned, model):
    canned.streams(delta(reasoning="Hmm", reasoning_content="Hmm"), finish())
    assert (await ask(model)).reasoning == "Hmm"


@pytest.mark.parametrize(
    "fragments",
    [
        [fragment(None, "a", "f", "{}", extra_content=SIGNED)],
        [CALL, fragment(extra_content=SIGNED)],
        [CALL, fragment(1, extra_content=SIGNED)],
        [fragment(extra_content=SIGNED), CALL],
        [CALL, delta(extra_content=SIGNED)],
    ],
)
async def test_a_thought_signature_returns_on_its_call(canned, make_model, fragments):
    canned.streams(*fragments, fragment(None, "b", "g", "{}"), finish())
    canned.says()
    heard = await ask(make_model("gemini-3-pro"))
    await ask(make_model("gemini-3-pro"), HELLO, heard.turn())
    assert [call.get("extra_content") for call in sent_turn(canned)["tool_calls"]] == [SIGNED, None]


async def test_an_echo_cannot_name_a_field_of_its_own(canned, model):
    echo = {"model": "m", "reasoning_field": "role", "role": "system"}
    canned.says()
    await ask(model, HELLO, Turn("t", "Hi", reasoning="system", echo=echo))
    assert sent_turn(canned) == {"role": "assistant", "content": "Hi"}


DEMANDS = [
    (
        "gemini-3-pro",
        "Function call is missing a thought_signature in functionCall parts.",
        lambda turn: [call.get("extra_content") for call in turn["tool_calls"]] == [UNSIGNED, None],
    ),
    (
        "deepseek-reasoner",
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        lambda turn: turn["reasoning_content"] == "Hmm",
    ),
    (
        "devstral-small",
        "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
        lambda turn: [len(call["id"]) for call in turn["tool_calls"]] == [9, 9],
    ),
]


@pytest.mark.parametrize(("name", "demand", "is_met"), DEMANDS, ids=[d[0] for d in DEMANDS])
async def test_a_demand_is_met_by_name_or_when_made(canned, make_model, name, demand, is_met):
    canned.says()
    await ask(make_model(name), *IMPORTED)
    assert is_met(sent_turn(canned))

    canned.refuses(400, demand)
    canned.says()
    await ask(make_model("my-deployment"), *IMPORTED)
    assert is_met(sent_turn(canned))


async def test_a_field_that_the_provider_refuses_is_dropped(canned, make_model):
    canned.refuses(400, "messages.1.assistant.reasoning_content: property is unsupported")
    canned.says()
    await ask(make_model("deepseek-r1-distill"), *IMPORTED)
    assert "reasoning_content" not in sent_turn(canned)


async def test_a_spoiled_signature_does_not_block_the_thread(canned, model):
    canned.refuses(400, "Corrupted thought signature.")
    canned.says()
    await ask(model, HELLO, Turn("t", calls=[done(echo={"model": "m", "signature": "spoiled"})]))
    assert sent_turn(canned)["tool_calls"][0]["extra_content"] == UNSIGNED


@pytest.mark.parametrize(("said", "tries"), [("Bad temperature", 1), ("Bad signature", 2)])
async def test_the_same_body_is_never_sent_again(canned, model, said, tries):
    for _ in range(5):
        canned.refuses(400, said)
    with pytest.raises(ModelError, match=said):
        await ask(model, *IMPORTED)
    assert len(canned.bodies) == tries
