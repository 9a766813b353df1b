"""Threads as data."""

import json

import pytest

from agui_hitl import Approval, tool
from agui_hitl.core.errors import NotFound
from agui_hitl.testing import call
from tests.support.chat import Chat, assistant, user
from tests.support.serving import eventually

ADD_5 = call("apply_delta", delta=5)


@pytest.fixture
def dialect():
    return "interrupt"


@pytest.fixture
def chat_with(chat_with, store_url):
    def on_each_store(*replies, settings=None, **options):
        return chat_with(*replies, settings={"store": store_url, **(settings or {})}, **options)

    return on_each_store


async def test_threads_are_listed_newest_first_by_agent_and_status(serve, agent_with, store_url):
    agents = agent_with("Hello.", ADD_5), agent_with("Hello.", name="support")
    http = await serve(*agents, store=store_url)
    for thread_id, path in (("idle", "/"), ("paused", "/"), ("support", "/agent/support/run")):
        await Chat(http, path=path, thread_id=thread_id).say(f"For {thread_id}.")

    async def listed(**params):
        page = (await http.get("/threads", params=params)).json()
        return [item["threadId"] for item in page["items"]], page["next"]

    assert await listed() == (["support", "paused", "idle"], None)
    assert await listed(status="idle", agent="default") == (["idle"], None)
    assert await listed(status="paused") == (["paused"], None)
    _, cursor = await listed(limit=2)
    assert await listed(cursor=cursor) == (["idle"], None)


async def test_a_thread_shows_its_messages_runs_and_open_approvals(chat_with):
    chat = await chat_with("Hello.", ADD_5)
    chat.thread_id = "team/ü 1"
    await chat.say("Hi.", runId="first", state={"a": 1})
    await chat.say("Add 5.", runId="second")
    thread = (await chat.http.get("/threads/team%2F%C3%BC%201")).json()
    assert (thread["messages"], thread["state"]) == (chat.messages, {"a": 1})
    assert [(run["runId"], run["status"]) for run in thread["runs"]] == [
        ("first", "finished"),
        ("second", "paused"),
    ]
    assert [each["id"] for each in thread["approvals"]] == [chat.cards[0]["id"]]
    assert (await chat.http.get("/threads/none")).status_code == 404


async def test_deleting_a_thread_takes_its_cards_along(chat_with, counter):
    chat = await chat_with(ADD_5, "Hello.")
    await chat.say("Add 5.")
    await chat.service.threads.delete(chat.thread_id)
    assert (await chat.service.approvals.list()).items == []
    assert (await chat.service.threads.list()).items == []
    await chat.approve()
    assert (counter.ran, chat.cards) == ([], [])


async def test_retention_removes_a_thread_with_its_open_approvals(chat_with):
    chat = await chat_with(ADD_5, settings={"retention": 0.2, "lease": 2})
    await chat.say("Add 5.")

    async def is_gone():
        return not (await chat.service.threads.list()).items

    await eventually(is_gone)
    assert (await chat.service.approvals.list()).items == []
    decision = (await chat.service.audit.list()).items[-2]
    assert "retention" in decision.detail["reason"]


async def test_the_log_is_ordered_paged_and_split_by_run(chat_with):
    chat = await chat_with(ADD_5, "It is done now.")
    await chat.say("Add 5.")
    await chat.answer({"approved": False}, runId="second")
    path, log, params = f"/threads/{chat.thread_id}/events", [], {"limit": 3}
    while params.get("cursor", "") is not None:
        page = (await chat.http.get(path, params=params)).json()
        log += page["items"]
        params["cursor"] = page["next"]
    assert [item["seq"] for item in log] == list(range(1, len(log) + 1))

    second = (await chat.http.get(path, params={"runId": "second"})).json()["items"]
    assert second == log[5:]
    assert [item["event"]["type"] for item in second[:2]] == ["RUN_STARTED", "TOOL_CALL_RESULT"]
    assert "".join(item["event"].get("delta", "") for item in second) == "It is done now."
    assert (await chat.http.get(path, params={"cursor": "-1"})).status_code == 422


async def test_the_log_is_followed_live_from_another_worker(chat_with, serve, store_url):
    chat = await chat_with("One.", "Two.")
    await chat.say("1")
    other = await serve(chat.agent, store=store_url)
    headers = {"Accept": "text/event-stream", "Last-Event-ID": "5"}
    async with other.stream("GET", f"/threads/{chat.thread_id}/events", headers=headers) as stream:
        lines = stream.aiter_lines()
        await chat.say("2")
        assert await anext(lines) == "id: 6"
        assert json.loads((await anext(lines))[6:])["event"]["type"] == "RUN_STARTED"
        await chat.service.threads.delete(chat.thread_id)
        assert "event: error" in [line async for line in lines]


async def test_an_exported_thread_continues_on_the_other_store(
    serve, agent_with, counter, sqlite_url, redis_url
):
    agent = agent_with(ADD_5, "Done.", "It is 5.", "Still 5.")
    sqlite, redis = await serve(agent, store=sqlite_url), await serve(agent, store=redis_url)
    chat = Chat(sqlite)
    await chat.say("Add 5.", state={"a": 1})
    await chat.approve()
    for source, target, reply in ((sqlite, redis, "It is 5."), (redis, sqlite, "Still 5.")):
        exported = (await source.get(f"/threads/{chat.thread_id}/export")).json()
        await source.delete(f"/threads/{chat.thread_id}")
        assert (await target.post("/threads/import", json=exported)).status_code == 201
        assert (await target.post("/threads/import", json=exported)).status_code == 409
        chat = Chat(target, thread_id=chat.thread_id)
        assert (await chat.say("And now?")).text == reply
        assert (chat.results[0]["content"], chat.state) == ("applied 5", {"a": 1})
    assert counter.ran == [5]


async def test_an_import_is_checked_and_repaired(chat_with):
    chat = await chat_with()
    threads = chat.service.threads
    dangling = [user("Add 5."), assistant(("g", "apply_delta", {"delta": 5}))]
    thread = await threads.import_({"messages": dangling})
    assert (thread.status, thread.approvals) == ("idle", [])
    assert "not recorded" in thread.messages[-1]["content"]
    empty = await threads.import_({"messages": []}, thread_id="empty")
    assert await threads.get("empty") == empty
    for body, named in (({"messages": [{}]}, "messages.0"), ({"format": 2}, "format")):
        assert named in (await chat.http.post("/threads/import", json=body)).json()["detail"]


async def test_a_fork_at_any_message_is_valid_and_carries_no_approval(chat_with, counter):
    def reply(request):
        return ADD_5 if getattr(request.history[-1], "content", "") == "Add 5." else "Hello."

    chat = await chat_with(reply)
    await chat.say("Add 5.")
    await chat.approve()
    await chat.say("Add 5.")
    path, lengths = f"/threads/{chat.thread_id}/fork", []
    for message in chat.messages:
        fork = (await chat.http.post(path, json={"at": message["id"]})).json()
        lengths.append(len(fork["messages"]))
        assert fork["approvals"] == []
        branch = chat.tab()
        branch.thread_id, branch.messages = fork["threadId"], fork["messages"]
        body = branch.answering({"approved": True})
        assert (await branch.send(body | {"messages": [user("Hi.")]})).text == "Hello."
    assert (lengths, counter.ran) == ([1, 3, 3, 4, 5, 7], [5])
    assert (await chat.http.post(path, json={"at": "none"})).status_code == 422
    await chat.approve()
    assert counter.ran == [5, 5]


async def test_clearing_starts_again_with_no_card_state_or_grant(chat_with, counter):
    @tool(approval=Approval(remember=True))
    async def pay() -> str:
        return "paid"

    replies = call("pay"), ADD_5, call("pay")
    chat = await chat_with(*replies, tools=[pay, counter.apply_delta])
    await chat.say("Pay.", state={"a": 1})
    await chat.answer({"approved": True, "remember": True})
    cleared = (await chat.http.post(f"/threads/{chat.thread_id}/clear")).json()
    assert (cleared["messages"], cleared["state"], cleared["approvals"]) == ([], {}, [])
    await chat.approve()
    assert (chat.messages, chat.state, counter.ran) == ([], {}, [])
    await chat.say("Pay again.")
    assert chat.cards[0]["toolName"] == "pay"
    with pytest.raises(NotFound):
        await chat.service.threads.clear("none")
