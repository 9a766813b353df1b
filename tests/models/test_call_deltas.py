"""Each adapter passes a call's arguments on in pieces, if the request asks for that."""

import json

import pytest
from openai import AsyncOpenAI

from agui_hitl.models import CallDelta, ModelRequest, OpenAIModel
from agui_hitl.models.openai.chat import ChatReader
from agui_hitl.models.pydantic_ai import PydanticAIModel
from agui_hitl.testing import StrictProvider, call
from agui_hitl.types import Message, ToolSpec
from tests.models.pydantic_ai_mocks import MODELS, Provider, point_at

TOOLS = [ToolSpec(name, "", {"type": "object", "properties": {}}) for name in ("pay", "other")]


async def ask(model, streams_calls=True):
    request = ModelRequest("", [Message("m", "Pay.")], TOOLS, streams_calls=streams_calls)
    *events, reply = [event async for event in model.stream(request)]
    return joined(events), [(each.name, each.arguments) for each in reply.calls]


def joined(events):
    calls = {}
    for delta in (event for event in events if isinstance(event, CallDelta)):
        assert delta.text
        calls[delta.index] = delta.name, calls.get(delta.index, ("", ""))[1] + delta.text
    return list(calls.values())


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_openai(api):
    reply = ["Paying.", call("pay", amount=5, to="Zoë"), call("other", why="None.")]
    with StrictProvider(reply, reply) as provider:
        async with AsyncOpenAI(base_url=provider.base_url, api_key="any") as client:
            model = OpenAIModel("gpt-4.1", client=client, api=api)
            streamed, calls = await ask(model)
            assert (streamed, len(calls)) == (calls, 2)
            assert await ask(model, streams_calls=False) == ([], calls)
            await model.aclose()


@pytest.mark.parametrize("name", MODELS)
async def test_native_providers(name, canned, monkeypatch):
    point_at(monkeypatch, canned.base_url.removesuffix("/v1"))
    Provider(name, canned).says("I will pay.", "It is due.", '{"amount": 5}')
    model = PydanticAIModel(MODELS[name])
    streamed, calls = await ask(model)
    await model.aclose()
    assert (streamed, len(calls)) == (calls, 1)


@pytest.mark.parametrize(
    "pieces",
    [
        ["{}", '{"to": "😀"}'],
        ['{"to": ', '"😀"}', '{"to": "😀"}'],
        ['{"to": "\ud83d', '\ude00"}'],
    ],
    ids=["placeholder", "repeated whole", "split surrogates"],
)
def test_quirks_of_chat_completions_are_not_passed_on(pieces):
    reader, events = ChatReader("model", streams_calls=True), []
    for piece in pieces:
        fragment = {"index": 0, "id": "c", "function": {"name": "pay", "arguments": piece}}
        chunk = {"choices": [{"delta": {"tool_calls": [fragment]}}]}
        events += reader.feed(json.dumps(chunk).encode())
    assert joined(events) == [("pay", '{"to": "😀"}')]
