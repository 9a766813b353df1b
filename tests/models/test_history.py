"""Whatever a thread holds, the provider gets a history that it accepts."""

import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.values import ToolSpec
from agui_hitl.models import ModelRequest
from agui_hitl.models.openai.chat import chat_body
from agui_hitl.models.openai.quirks import ProviderQuirks
from agui_hitl.models.openai.responses import responses_body
from agui_hitl.testing import rules
from tests.models.canned import HELLO, ask, done

TOOL = ToolSpec("tool", "Does it.", {"type": "object", "properties": {}})


@pytest.fixture
def send(strict, make_model, api):
    """Sends a history by each API, and returns the request that the provider accepted."""
    provider = strict(lambda request: "ok")

    async def send(*history, name="m", settings=None, **more):
        await ask(make_model(name, api=api, settings=settings), *history, **more)
        assert provider.refusals == []
        return provider.requests[-1]

    return send


def call_ids(request):
    return [call["id"] for message in request.messages for call in message.get("tool_calls", ())]


async def test_each_call_is_followed_by_what_the_model_is_told(send):
    edited = done("bbbbbbbbb", arguments='{"n":2}', note="A person changed it.")
    request = await send(HELLO, Turn("t", calls=[edited]), instructions="Be brief.")
    function = {"name": "tool", "arguments": '{"n":2}'}
    assert request.messages == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "bbbbbbbbb", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "bbbbbbbbb", "content": "fine\n\nA person changed it."},
    ]


async def test_even_an_open_call_has_a_result(send):
    request = await send(HELLO, Turn("t", calls=[Call("a", "tool", "{}", "waiting")]))
    assert request.messages[-1]["content"] == "This call has not finished."


async def test_turns_with_nothing_to_send_are_left_out(send):
    history = [HELLO, Turn("a"), Turn("b", reasoning="Hmm"), Turn("c", "Hi"), Message("d", [])]
    assert (await send(*history)).messages[1:] == [
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": ""},
    ]


async def test_system_messages_keep_their_place_and_nothing_unknown_is_sent(send, api):
    request = await send(
        Message("a", "Hello", name="any name!", metadata={"private": 1}),
        Message("b", [{"type": "text", "text": "Be kind."}], "system"),
        Message("c", "Be brief.", "developer"),
    )
    assert request.body["messages" if api == "chat" else "input"] == [
        {"role": "user", "content": "Hello"},
        {"role": "system", "content": "Be kind."},
        {"role": "system" if api == "chat" else "developer", "content": "Be brief."},
    ]


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize("role", ["user", "system"])
async def test_only_the_assistant_speaks_after_a_result(send, role):
    request = await send(HELLO, Turn("t", calls=[done()]), Turn("e"), Message("m", "Wait", role))
    assert [message["role"] for message in request.messages[2:]] == ["tool", "assistant", role]


async def test_names_and_arguments_are_made_safe(send):
    names = ["multi_tool_use.parallel", "", "é" * 100, "ok\n"]
    calls = [done(str(n), name, '{"delta": 50') for n, name in enumerate(names)]
    sent = (await send(HELLO, Turn("t", calls=calls))).messages[1]["tool_calls"]
    assert [call["function"] for call in sent] == [
        {"name": name, "arguments": "{}"}
        for name in ["multi_tool_use_parallel", "unnamed", "_" * 64, "ok_"]
    ]


async def test_the_providers_id_is_sent_back_while_it_is_safe_and_unique(send):
    theirs = ["functions.list_dir:0", "call_0", "call_0", "x" * 41, "a b", 7]
    turns = [
        Turn(str(n), calls=[done(f"ours0000{n}", echo={"model": "m", "id": id})])
        for n, id in enumerate(theirs)
    ]
    ours = [f"ours0000{n}" for n in range(6)]
    assert call_ids(await send(HELLO, *turns)) == [*theirs[:2], *ours[2:]]
    assert call_ids(await send(HELLO, *turns, name="another")) == ours


async def test_imported_ids_are_replaced_only_where_needed_and_always_alike(send):
    ids = ["call_1", "call_1", "x" * 41, "", "a/b\ud800"]
    history = [HELLO, Turn("t", calls=[done(id) for id in ids])]
    sent = call_ids(await send(*history))
    assert sent[0] == "call_1"
    assert len(set(sent)) == 5
    assert call_ids(await send(*history)) == sent
    for id in call_ids(await send(*history, name="mistral-large")):
        assert re.fullmatch("[A-Za-z0-9]{9}", id)


async def test_lone_surrogates_are_replaced(send):
    request = await send(Message("m", "a\ud83db"), tools=[TOOL])
    assert (request.messages[0]["content"], request.tools) == ("a\ufffdb", ["tool"])


async def test_tools_and_the_forced_choice(send, api):
    body = (await send(tools=[TOOL], tool_choice="tool", settings={"tool_choice": "auto"})).body
    spec = msgspec.to_builtins(TOOL)
    if api == "chat":
        assert body["tools"] == [{"type": "function", "function": spec}]
        assert body["tool_choice"] == {"type": "function", "function": {"name": "tool"}}
    else:
        assert body["tools"] == [{"type": "function", **spec, "strict": False}]
        assert body["tool_choice"] == {"type": "function", "name": "tool"}


async def test_settings_add_and_remove_fields(send):
    chosen = {"temperature": 0, "parallel_tool_calls": False, "stream_options": None}
    body = (await send(settings=chosen, tools=[TOOL])).body
    assert (body["temperature"], body["parallel_tool_calls"]) == (0, False)
    assert "stream_options" not in body
    assert {"tools", "parallel_tool_calls"}.isdisjoint((await send(settings=chosen)).body)


@pytest.mark.parametrize("api", ["responses"])
async def test_chat_settings_are_renamed_for_responses(send):
    chosen = {"max_tokens": 9, "reasoning_effort": "low", "reasoning": {"summary": "auto"}}
    body = (await send(settings=chosen)).body
    assert body["max_output_tokens"] == 9
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert {"max_tokens", "reasoning_effort"}.isdisjoint(body)


words = st.sampled_from(["", "a", "call_0", "reasoning", "a.b", "x" * 70, "{}", "[]", '{"a": 1'])
keys = st.sampled_from(
    ["id", "item", "phase", "signature", "reasoning", "reasoning_field", "encrypted_content"]
)
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
echoes = st.dictionaries(keys, values, max_size=4).map(lambda echo: {"model": "m", **echo})
calls = st.builds(done, words, words, words, echo=echoes)
entries = st.builds(Message, words, words, st.sampled_from(["user", "system"])) | st.builds(
    Turn, words, words, st.lists(calls, max_size=3), words, echo=echoes
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(entries, max_size=5))
def test_any_history_with_any_echo_is_valid(history):
    request = ModelRequest("", [HELLO, *history])
    for api, build in [("chat", chat_body), ("responses", responses_body)]:
        assert (
            list(rules.faults(api, msgspec.to_builtins(build(request, ProviderQuirks("m"), {}))))
            == []
        )
