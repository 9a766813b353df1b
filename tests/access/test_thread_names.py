"""Naming and archiving threads, with the requests that CopilotKit's `useThreads` makes."""

import asyncio

import pytest

from agui_hitl import Agent, Caller, Service
from agui_hitl.core.errors import InvalidInput, NotFound
from agui_hitl.stores import open_store
from agui_hitl.testing import ScriptedModel
from tests.support.chat import user
from tests.support.meter import Meter
from tests.support.serving import eventually

AGENT = {"agentId": "default"}
HOSTILE = '<img src=x> "/thread/*" \x1b[2J \x00 名前'


async def change(client, thread_id, **changes):
    response = await client.request("PATCH", f"/threads/{thread_id}", json=AGENT | changes)
    assert response.status_code == 200, response.text
    return response.json()


async def names(client, **query):
    return [each["name"] for each in (await client.get("/threads", **AGENT, **query))["threads"]]


@pytest.fixture
async def service():
    async with Service(Agent(ScriptedModel()), store="memory://") as service:
        yield service


async def test_threads_are_listed_renamed_archived_and_deleted(here):
    me = here("requester")
    for word in ("one", "two", "three"):
        await me.chat(thread_id=word).say(f"look_up {word}")
    first = await me.get("/threads", **AGENT, limit=2)
    rest = await me.get("/threads", **AGENT, limit=2, cursor=first["nextCursor"])
    assert [each["id"] for each in first["threads"] + rest["threads"]] == ["three", "two", "one"]
    assert [each["threadId"] for each in first["items"]] == ["three", "two"]
    assert (first["next"], rest["nextCursor"]) == (first["nextCursor"], None)
    assert (await me.get("/threads", agentId="another"))["threads"] == []

    [one] = rest["threads"]
    assert (one["agentId"], one["name"], one["archived"]) == ("default", "look_up one", False)
    renamed = await change(me, "one", name=HOSTILE)
    # CopilotKit sorts by `lastRunAt`, so a thread keeps its place.
    assert (renamed["title"], renamed["lastRunAt"]) == ("look_up one", one["lastRunAt"])
    assert (await me.request("POST", "/threads/one/archive", json=AGENT)).json()["archived"]
    assert await names(me) == await names(me, status="idle") == ["look_up three", "look_up two"]
    assert (await names(me, includeArchived="true", status="idle"))[2] == HOSTILE

    await change(me, "one", archived=False)
    assert (await me.request("DELETE", "/threads/two", json=AGENT)).status_code == 204
    assert await names(me) == ["look_up three", HOSTILE]
    assert (await change(me, "one", name=" "))["name"] == "look_up one"


async def test_bad_changes_are_refused_and_change_nothing(here):
    me = here("requester")
    await me.chat(thread_id="t").say("look_up it")
    for body, cause in [
        ({"name": "x" * 201, "archived": True}, "name: it has 201 characters"),
        ({"name": 5}, "name"),
        ({"archived": "no"}, "archived"),
        ({"title": "Misspelt"}, "title"),
    ]:
        refused = await me.request("PATCH", "/threads/t", json=body)
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)
    for query in ("agent=a&agentId=b", "includeArchived=perhaps", "archived=true"):
        assert (await me.request("GET", f"/threads?{query}")).status_code == 422
    assert (await me.request("PATCH", "/threads/none", json={"name": "New"})).status_code == 404
    assert await names(me) == ["look_up it"]


async def test_a_rename_during_a_run_loses_neither_the_name_nor_the_reply(here, there, office):
    me = there("requester")
    run = asyncio.create_task(here("requester").chat(thread_id="t").say("ponder"))
    await office.thinking.wait()
    assert (await change(me, "t", name="Deep"))["status"] == "running"
    assert await names(me, status="running") == ["Deep"]
    office.may_reply.set()
    assert (await run).text == "Pondered."
    assert await names(me, status="idle") == ["Deep"]
    assert (await me.get("/threads/t"))["messages"][-1]["content"] == "Pondered."


async def test_an_archived_threads_approval_still_waits_and_runs(here, office):
    me, approver = here("requester"), here("approver")
    approval = await me.ask("refund 7", "t")
    await change(me, "t", name="A private name", archived=True)
    waiting = await approver.items("/approvals", status="pending")
    assert [each["id"] for each in waiting] == [approval]
    assert (await approver.decide(approval)).status_code == 200
    await eventually(lambda: names(me, includeArchived="true", status="idle"))
    assert (office.ran, await names(me)) == (["refund 7"], [])
    assert "A private name" not in str([waiting, await here("operator").items("/audit")])


async def test_erasure_finds_an_archived_thread_and_leaves_a_namesakes(here):
    for who in ("acme/requester", "globex/requester"):
        await here(who).chat(thread_id="t").say("look_up it")
        await change(here(who), "t", name=who, archived=True)
    erased = await here("acme/operator").request("POST", "/erasures", json={"userId": "requester"})
    assert erased.json()["threads"] == 1
    assert await names(here("acme/requester"), includeArchived="true") == []
    assert await names(here("globex/requester"), includeArchived="true") == ["globex/requester"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("  Refund\n\n order 1042 ", "Refund order 1042"),
        ("refund " * 30, "refund " * 7 + "refund…"),
        ("返" * 80, "返" * 59 + "…"),
        ([{"type": "text", "text": "What is this?"}], "What is this?"),
        (" ", None),
    ],
)
async def test_a_thread_is_named_after_its_first_message(service, content, name):
    thread = await service.threads.import_({"messages": [user(content)]})
    assert thread.name == (await service.threads.list()).items[0].name == name
    assert (await service.threads.export(thread.thread_id)).name is None


async def test_a_name_goes_with_an_export_and_a_fork_and_outlasts_clearing(service):
    threads = service.threads
    await threads.import_({"messages": [user("Hello")]}, thread_id="t")
    await threads.update("t", name="Two\nlines \ud800", archived=True)
    assert await service.reindex() == 1
    copies = [
        await threads.import_(await threads.export("t"), thread_id="restored"),
        await threads.fork("t"),
        await threads.clear("t"),
    ]
    assert {each.name for each in copies} == {"Two lines \ufffd"}
    assert [each.archived for each in copies] == [True, False, True]
    with pytest.raises(InvalidInput, match="name: it has 201"):
        await threads.import_({"messages": [], "name": "x" * 201})
    for wrong in ({"name": 5}, {"archived": "no"}):
        with pytest.raises(InvalidInput, match=next(iter(wrong))):
            await threads.update("t", **wrong)
    with pytest.raises(NotFound):
        await threads.update("t", name="Mine", caller=Caller("stranger"))


async def test_a_page_costs_the_same_however_many_threads_are_archived(store_url):
    meter = Meter(open_store(store_url), "journal", "find")
    async with Service(Agent(ScriptedModel()), store=meter.store) as service:
        for number in range(40):
            await service.threads.import_({"messages": [], "archived": number >= 10})
        await meter.start(service)
        assert len((await service.threads.list(limit=2)).items) == 2
        assert meter.bytes < 1_500
