"""Errors before a stream, and in one."""

import json

import pytest

from agui_hitl import Agent, Service
from agui_hitl.core.errors import InvalidInput
from tests.support.chat import Chat, parse, user


@pytest.fixture
def dialect():
    return "confirm_changes"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"threadId": None}, "threadId"),
        ({"threadId": ""}, "threadId"),
        ({"runId": 1}, "runId"),
        ({"messages": {}}, "messages"),
        ({"messages": [{"role": "user"}]}, "messages.0: Object missing required field `content`"),
        ({"messages": [{"id": 1, "role": "user", "content": "Hi."}]}, "messages.0.id"),
        ({"messages": [{"id": "1", "role": "robot"}]}, "messages.0"),
        ({"messages": [user([{"type": "binary", "mimeType": "image/png"}])]}, "messages.0"),
        ({"tools": [{"name": "no description"}]}, "tools.0.description"),
        ({"tools": [{"name": "a b", "description": ""}]}, "tools.0.name"),
        ({"resume": [{"interruptId": "1", "status": "maybe"}]}, "resume.0.status"),
        ({"protocolVersion": "2.0"}, "protocolVersion"),
        ({"forwardedProps": {"runOptions": {"temperature": 2}}}, "runOptions"),
    ],
)
async def test_a_wrong_shape_names_its_field(chat_with, fields, named):
    chat = await chat_with()
    response = await chat.post(chat.saying("Hi.") | fields)
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert (await chat.service.threads.list()).items == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b'{"threadId": ', "column 14"), (b"[]", "JSON object"), (b"\xff", "not valid JSON")],
)
async def test_malformed_json_says_where(chat_with, body, cause):
    response = await (await chat_with()).http.post("/", content=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


async def test_half_an_emoji_does_not_end_the_chat(chat_with):
    chat = await chat_with("Hello.")
    response = await chat.http.post("/", content=json.dumps(chat.saying("Hi \ud83d")))
    assert parse(response.text)[-2]["messages"][0]["content"] == "Hi \ufffd"


async def test_an_unknown_agent_is_404(chat_with):
    chat = await chat_with()
    response = await chat.post(chat.saying("Hi."), "/agent/other/run")
    assert (response.status_code, "default" in response.json()["detail"]) == (404, True)


async def test_a_missing_key_is_a_run_error_that_says_what_to_set(serve):
    run = await Chat(await serve(Agent("gpt-4.1"))).say("Hi.")
    assert run.error == "model_auth"
    assert "OPENAI_API_KEY" in run.last["message"]


async def test_an_unexpected_exception_keeps_its_text_off_the_wire(chat_with, caplog):
    chat = await chat_with(KeyError("sk-secret"), "Hello.")
    run = await chat.say("Hi.")
    assert run.error == "internal_error"
    assert "sk-secret" not in json.dumps(run.events) + caplog.text
    assert (await chat.say("Again.")).text == "Hello."


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pause": "ask"}, "pause is one of"),
        ({"store": "mysql://db"}, "must start with"),
        ({"cors": "http://localhost"}, "a list"),
        ({"lease": 0}, "above zero"),
    ],
)
def test_a_wrong_setting_names_its_cause(settings, cause):
    with pytest.raises((ValueError, TypeError, InvalidInput), match=cause):
        Service(Agent("gpt-4.1"), **settings)
