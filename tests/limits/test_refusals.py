"""Each limit, set low: what is just within it passes, and what is just past it is refused."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from agui_hitl import Caller, Limits
from agui_hitl.auth import ApiKeys
from agui_hitl.testing import call
from tests.limits.fuzzing import nested
from tests.support.chat import DIALECTS, Chat, assistant, calls_in, tool_message, user
from tests.support.serving import eventually

ROUTES_WITH_A_BODY = [
    "/",
    "/agent/default/run",
    "/agent/default/connect",
    "/approvals/any/decision",
    "/approvals/any/outcome",
    "/approvals/any/reassign",
    "/approvals/any/cancel",
    "/erasures",
    "/threads/import",
    "/threads/any/fork",
]


def refusal(response):
    return response.status_code, response.json()["code"]


async def in_chunks(data):
    for start in range(0, len(data), 100):
        yield data[start : start + 100]


class HeldReplies:
    def __init__(self):
        self.asked = 0
        self.go = asyncio.Event()

    async def reply(self, request):
        self.asked += 1
        await self.go.wait()
        return "Fine."


@pytest.mark.parametrize("send", [bytes, in_chunks])
async def test_body_size(serve, send):
    chat = Chat(await serve(body_bytes=1000))
    body = json.dumps(chat.saying("Hello")).encode()
    assert (await chat.http.post("/", content=send(body.ljust(1000)))).status_code == 200
    for path in ROUTES_WITH_A_BODY:
        response = await chat.http.post(path, content=send(body.ljust(1001)))
        assert refusal(response) == (413, "body_too_large")
        assert "1000 bytes" in response.text


async def test_a_declared_size_is_refused_before_the_body_is_sent(serve):
    url = (await serve()).base_url
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000000\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_nesting(serve):
    chat = Chat(await serve(depth=10))
    assert (await chat.say("Hello", state={"a": nested(8)})).error is None
    for path in ROUTES_WITH_A_BODY:
        for body in (json.dumps({"state": nested(10)}), "[" * 100_000, '{"a":' * 100_000):
            assert refusal(await chat.http.post(path, content=body)) == (422, "too_deep")


@pytest.mark.parametrize("depth", [65, 900, 50_000])
async def test_nesting_inside_strings_that_are_parsed(serve, depth):
    deep = '{"approved":true,"context":' + "[" * depth + "]" * depth + "}"
    from_model = call("publish")
    from_model.arguments = deep
    chat = Chat(await serve(from_model, call("publish", text="a"), "Fine."))
    imported = assistant(("old", "publish", {}), ("card", "confirm_changes", {}))
    imported["encryptedValue"] = deep
    for each in imported["toolCalls"]:
        each["function"]["arguments"] = each["encryptedValue"] = deep
    chat.messages = [user("Hi"), imported, tool_message("card", deep), tool_message("old", deep)]

    await chat.say("Publish")
    assert [each["function"]["arguments"] for each in calls_in(chat.messages)[:2]] == ["{}", "{}"]
    assert (await chat.answer(deep)).text == "Fine."
    assert chat.statuses[1:] == ["failed", "rejected"]


async def test_value_count_leaves_out_what_strings_hold(serve):
    chat = Chat(await serve(values=100))
    assert (await chat.say('\\",[{' * 200, state={"a": [0] * 50})).error is None
    for path in ROUTES_WITH_A_BODY:
        refused = await chat.http.post(path, json={"state": ["\\", *[0] * 101]})
        assert refusal(refused) == (422, "too_many_values")


async def test_list_length(serve):
    chat = Chat(await serve())
    context = [{"description": "", "value": ""}] * 1000
    assert (await chat.say("Hello", context=context)).error is None
    refused = await chat.post(chat.saying("Hello", context=[*context, context[0]]))
    assert refusal(refused) == (422, "too_many_items")


async def test_message_count(serve):
    chat = Chat(await serve(messages=20))
    chat.messages = [user("Hello") for _ in range(21)]
    assert refusal(await chat.post(chat.body())) == (422, "too_many_messages")
    imported = await chat.http.post("/threads/import", json={"messages": chat.messages})
    assert refusal(imported) == (422, "too_many_messages")


async def test_a_thread_never_outgrows_what_its_client_may_send_back(serve):
    chat = Chat(await serve(messages=20))
    while (run := await chat.say("Hello")).error is None:
        pass
    assert run.error == "thread_too_large"
    assert len(chat.messages) == 18
    assert (await chat.say("Hello")).error == "thread_too_large"


async def test_id_length(serve):
    http = await serve(id_chars=64)
    bodies = {
        "threadId": lambda id: {"threadId": id},
        "runId": lambda id: {"runId": id},
        "messages.0.id": lambda id: {"messages": [user("Hello", id)]},
        "messages.0.toolCalls.id": lambda id: {"messages": [assistant((id, "dump", {}))]},
    }
    for field, fields in bodies.items():
        chat = Chat(http)
        assert (await chat.post(chat.saying("Hello") | fields("x" * 64))).status_code == 200
        refused = await chat.post(chat.saying("Hello") | fields("x" * 65))
        assert refusal(refused) == (422, "invalid_input")
        assert refused.json()["detail"] == f"{field}: an id has 1 to 64 characters."
    imported = await http.post("/threads/import", json={"threadId": "y" * 65, "messages": []})
    forked = await http.post(f"/threads/{'x' * 64}/fork", json={"threadId": "y" * 65})
    assert refusal(imported) == refusal(forked) == (422, "invalid_input")


async def test_a_long_result_is_cut_and_says_so(serve):
    calls = [call("dump", size=100), call("dump", size=130)]
    chat = Chat(await serve(calls, "Fine.", result_chars=100))
    await chat.say("Dump")
    whole, cut = (result["content"] for result in chat.results)
    assert (whole, cut) == ("x" * 100, "x" * 100 + "\n[Cut here: 30 more characters.]")


@pytest.mark.parametrize("limit", ["runs", "streams"])
async def test_a_burst_gets_no_further_than_the_limit(serve, limit):
    model = HeldReplies()
    http = await serve(model.reply, **{limit: 2})
    chats = [Chat(http) for _ in range(20)]
    posts = [asyncio.create_task(chat.post(chat.saying("Hello"))) for chat in chats]
    await eventually(lambda: model.asked + sum(post.done() for post in posts) == 20)
    model.go.set()
    refused = [response for response in await asyncio.gather(*posts) if response.is_error]

    assert len(refused) == 18
    assert {refusal(response) for response in refused} == {(503, f"too_many_{limit}")}
    assert all("retry-after" in response.headers for response in refused)
    assert len((await http.get("/threads")).json()["items"]) == 2
    assert (await Chat(http).say("Hello")).text == "Fine."


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_an_answer_that_meets_the_run_limit_can_be_sent_again(serve, dialect):
    model = HeldReplies()

    async def reply(request):
        publishes = getattr(request.history[-1], "content", None) == "Publish"
        return call("publish", text="a") if publishes else await model.reply(request)

    http = await serve(reply, runs=1)
    chat = Chat(http, dialect)
    await chat.say("Publish")
    busy = asyncio.create_task(Chat(http).say("Hello"))
    await eventually(lambda: model.asked)
    answer = chat.answering({"approved": True})
    assert refusal(await chat.post(answer)) == (503, "too_many_runs")
    model.go.set()
    await busy
    await chat.send(answer)
    assert chat.statuses == ["done"]


async def test_every_kind_of_stream_counts_and_gives_its_place_back(serve):
    http = await serve(streams=2)
    chat = Chat(http)
    await chat.say("Hello")
    for _ in range(3):
        assert (await http.post("/", json={})).status_code == 422
        assert (await http.post("/agent/none/run", json=chat.body())).status_code == 404
        assert (await http.get("/approvals/stream", headers={"last-event-id": "?"})).is_error
    paths = ["/approvals/stream", f"/threads/{chat.thread_id}/events"]
    sse = {"accept": "text/event-stream"}
    async with AsyncExitStack() as stack:
        for path in paths:
            opened = await stack.enter_async_context(http.stream("GET", path, headers=sse))
            assert opened.status_code == 200
        for path in paths:
            assert refusal(await http.get(path, headers=sse)) == (503, "too_many_streams")
        assert refusal(await chat.post(chat.saying("Hello"))) == (503, "too_many_streams")
        assert (await http.get("/approvals")).status_code == 200

    async def admitted():
        return (await chat.post(chat.saying("Hello"))).status_code == 200

    await eventually(admitted)


async def test_the_rate_is_for_each_caller(serve):
    auth = ApiKeys({name: Caller(name) for name in ("requester", "approver")})
    http = await serve(auth=auth, requests_per_minute=1)
    requester, approver = {"x-api-key": "requester"}, {"x-api-key": "approver"}
    assert (await http.get("/me", headers=requester)).status_code == 200
    refused = await http.get("/me", headers=requester)
    assert refusal(refused) == (429, "too_many_requests")
    assert 1 < int(refused.headers["retry-after"]) <= 60
    assert (await http.get("/me", headers=approver)).status_code == 200
    assert (await http.get("/health")).status_code == 200


async def test_a_new_message_waits_only_so_long_for_a_busy_thread(serve):
    model = HeldReplies()
    chat = Chat(await serve(model.reply, busy_wait=0.1))
    first = asyncio.create_task(chat.tab().say("Hello"))
    await eventually(lambda: model.asked)
    assert refusal(await chat.post(chat.saying("Again"))) == (409, "thread_busy")
    model.go.set()
    assert (await first).text == "Fine."


@pytest.mark.parametrize("value", [0, -1, float("nan")])
def test_a_limit_is_above_zero(value):
    with pytest.raises(ValueError, match=r"Limits\.runs must be above zero"):
        Limits(runs=value)
