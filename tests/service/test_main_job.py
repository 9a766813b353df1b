"""Pause, approve and replay, through the real adapter and a provider that checks histories."""

import json

import pytest

from agui_hitl import Service
from agui_hitl.testing import StrictProvider, call
from tests.support.chat import Chat, calls_in, tool_message
from tests.support.serving import serving


@pytest.fixture
def provider(monkeypatch):
    replies = [call("apply_delta", delta=5), "I added 5.", "It is 5.", "It is 5."]
    with StrictProvider(*replies) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        yield provider
    assert provider.refusals == []


async def test_pause_approve_and_replay(provider, serve, agent_with, counter, store_url, dialect):
    chat = Chat(await serve(agent_with(model="gpt-4.1"), store=store_url), dialect)

    paused = await chat.say("Add 5 to the value.")
    calls = ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"]
    cards = calls if dialect == "confirm_changes" else []
    assert paused.types == ["RUN_STARTED", *calls, *cards, "MESSAGES_SNAPSHOT", "RUN_FINISHED"]
    assert paused.outcome == ("interrupt" if dialect == "interrupt" else None)
    assert counter.ran == []

    resumed = await chat.approve()
    assert counter.ran == [5]
    assert list(dict.fromkeys(resumed.types)) == [
        "RUN_STARTED",
        "TOOL_CALL_RESULT",
        "MESSAGES_SNAPSHOT",
        "TEXT_MESSAGE_START",
        "TEXT_MESSAGE_CONTENT",
        "TEXT_MESSAGE_END",
        "RUN_FINISHED",
    ]
    assert len(resumed.snapshots) == 2
    for snapshot in resumed.snapshots:
        [gated] = calls_in(snapshot)
        assert [message["role"] for message in snapshot[:3]] == ["user", "assistant", "tool"]
        assert (snapshot[2]["toolCallId"], snapshot[2]["content"]) == (gated["id"], "applied 5")

    elsewhere = chat.tab()
    elsewhere.thread_id = "another"
    assert (await chat.say("What is the value now?")).text == "It is 5."
    assert (await elsewhere.say("What is the value now?")).text == "It is 5."
    assert provider.requests[-1].messages == provider.requests[-2].messages
    assert counter.ran == [5]


async def test_the_card_has_the_shape_that_front_ends_expect(provider, serve, agent_with, counter):
    chat = Chat(await serve(agent_with(model="gpt-4.1")))
    response = await chat.post(chat.saying("Add 5 to the value."))
    start = response.text.index('{"type":"MESSAGES_SNAPSHOT"')
    chat.messages = json.loads(response.text[start:].partition("\n")[0])["messages"]

    gated, confirm = calls_in(chat.messages)
    card = json.loads(confirm["function"]["arguments"])
    assert card["function_name"] == "apply_delta"
    assert card["function_call_id"] == gated["id"]
    assert card["function_arguments"] == {"delta": 5}
    assert card["steps"] == [{"description": "Run apply_delta", "status": "enabled"}]

    chat.messages.append(tool_message(confirm["id"], {"accepted": True, "steps": card["steps"]}))
    await chat.send()
    assert counter.ran == [5]
    assert "confirm" not in json.dumps([request.body for request in provider.requests])


@pytest.mark.parametrize(
    ("pause", "fields", "interrupts"),
    [
        ("auto", {}, False),
        ("auto", {"protocolVersion": "1.0"}, True),
        ("auto", {"protocolVersion": "1.7"}, True),
        (
            "auto",
            {"protocolVersion": "1.0", "tools": [{"name": "confirm_changes", "description": ""}]},
            False,
        ),
        ("interrupt", {}, True),
        ("confirm_changes", {"protocolVersion": "1.0"}, False),
    ],
)
async def test_a_pause_uses_one_dialect(serve, agent_with, pause, fields, interrupts):
    agent = agent_with(call("apply_delta", delta=5))
    chat = Chat(await serve(agent, pause=pause))
    run = await chat.say("Add 5.", **fields)
    assert (run.outcome == "interrupt") is interrupts
    assert bool(calls_in(chat.messages, "confirm_changes")) is not interrupts
    assert [tool.name for tool in agent.model.requests[0].tools] == ["get_value", "apply_delta"]


async def test_an_answer_in_the_other_dialect_is_understood(chat_with, counter, dialect):
    chat = await chat_with(call("apply_delta", delta=5), "Done.")
    await chat.say("Add 5.")
    other = chat.tab()
    other.dialect = "interrupt" if dialect == "confirm_changes" else "confirm_changes"
    await other.send(other.body(messages=[]))
    body = other.answering({"accepted": True})
    body.pop("protocolVersion", None)
    await chat.send(chat.body(**body))
    assert counter.ran == [5]


@pytest.mark.parametrize("path", ["/api/agui/", "/api/agui"])
async def test_any_prefix_works(agent_with, sqlite_url, path):
    async with serving(Service(agent_with("Hello."), store=sqlite_url), "/api/agui") as http:
        chat = Chat(http, path=str(http.base_url.copy_with(path=path)))
        assert (await chat.say("Hi.")).text == "Hello."
