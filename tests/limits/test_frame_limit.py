"""With the default limits, nothing that goes into a thread makes a frame too long for a client."""

import json

import pytest

from agui_hitl import Limits
from agui_hitl.testing import call
from tests.support.chat import DIALECTS, Chat, calls_in, parse, tool_message, user

MIB = 2**20
JS_FRAME_CHARS = 10 * MIB
SCREENSHOT = {"name": "screenshot", "description": "Take a screenshot."}


def then_fine(*replies):
    left = list(replies)
    return lambda request: left.pop(0) if left else "Fine."


async def send(chat, body):
    response = await chat.post(body)
    assert response.status_code == 200
    assert max(map(len, response.text.split("\n\n"))) < JS_FRAME_CHARS
    return chat.take(body, parse(response.text))


async def assert_usable(chat):
    """It loads, and going back to its first message gets a reply."""
    await send(chat, chat.body(messages=[]))
    edited = user("Again", chat.messages[0]["id"])
    assert (await send(chat, chat.body(messages=[edited]))).text == "Fine."


async def test_a_message_that_does_not_fit_is_taken_back(serve):
    chat = Chat(await serve())
    await send(chat, chat.saying("x" * (Limits().thread_bytes - MIB)))
    run = await send(chat, chat.saying("y" * 4 * MIB))
    assert run.error == "thread_too_large"
    assert "start a new thread" in run.last["message"]
    assert len(chat.messages) == 2
    assert (await send(chat, chat.saying("Hello"))).text == "Fine."


@pytest.mark.parametrize("where", ["message", "state"])
async def test_a_first_request_that_does_not_fit_stores_nothing(serve, where):
    chat, large = Chat(await serve()), "x" * 11 * MIB
    body = chat.saying(large) if where == "message" else chat.saying("Hi", state={"a": large})
    assert (await send(chat, body)).error == "thread_too_large"
    assert (await chat.http.get("/threads")).json()["items"] == []
    assert (await send(chat, chat.saying("Hello"))).text == "Fine."


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (call("publish", text="a"), {"approved": False, "reason": "x" * 11 * MIB}),
        (call("publish", text="a"), {"approved": True, "editedArgs": {"text": "x" * 6 * MIB}}),
        (call("ask_user", question="Which?"), {"answer": "x" * 11 * MIB}),
    ],
    ids=["reason", "edit", "reply"],
)
@pytest.mark.parametrize("by", [*DIALECTS, "REST"])
async def test_a_large_answer(serve, asked, answer, by):
    chat = Chat(await serve(then_fine(asked)), "interrupt" if by == "REST" else by)
    await chat.say("Go")
    if by == "REST":
        decided = await chat.http.post(f"/approvals/{chat.cards[0]['id']}/decision", json=answer)
        assert decided.status_code in (200, 413)
    else:
        await send(chat, chat.answering(answer))
    await assert_usable(chat)


@pytest.mark.parametrize("kind", ["text", "image", "error"])
async def test_a_large_result_from_the_front_end(serve, kind):
    chat, large = (
        Chat(await serve(then_fine(call("screenshot"))), tools=[SCREENSHOT]),
        "x" * 11 * MIB,
    )
    await chat.say("Look")
    image = {"type": "image", "source": {"type": "data", "value": large, "mimeType": "image/png"}}
    fields = {"text": {"content": large}, "image": {"content": [image]}, "error": {"error": large}}
    chat.messages.append(tool_message(calls_in(chat.messages)[0]["id"], "") | fields[kind])
    await send(chat, chat.body())
    await assert_usable(chat)


@pytest.mark.parametrize("tool", ["load", "replace"])
async def test_a_large_state_or_preview_from_a_tool(serve, tool):
    chat = Chat(await serve(then_fine(call(tool, size=11 * MIB))))
    await send(chat, chat.saying("Go"))
    await assert_usable(chat)


async def test_many_long_results_in_one_turn(serve):
    chat = Chat(await serve(then_fine([call("dump", size=200_000)] * 20)))
    chat.messages = [user("Hello"), user("x" * 7 * MIB)]
    assert (await send(chat, chat.body())).error in (None, "thread_too_large")
    assert chat.statuses == ["done"] * 20
    await assert_usable(chat)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_large_card_on_a_thread_that_is_nearly_full(serve, dialect):
    """A card repeats its call's arguments, and escapes them once more."""
    table = json.dumps([{"a": "b"}] * 30_000)
    chat = Chat(await serve(then_fine(call("publish", text=table))), dialect)
    chat.messages = [user("Hello"), user("x" * (Limits().thread_bytes - 10_000))]
    await send(chat, chat.body())
    await assert_usable(chat)
