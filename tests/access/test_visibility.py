"""Lists, streams and the audit trail show each caller their own part."""

import asyncio
import json

import pytest

from agui_hitl import Agent, Limits, Service
from agui_hitl.testing import ScriptedModel
from tests.access.office import KEYS, Client
from tests.support.serving import serving

SEES = {
    "requester": ["note", "refund", "sign"],
    "approver": ["refund"],
    "counsel": ["sign"],
    "operator": ["note", "refund", "sign"],
    "stranger": [],
    "finance": [],
}


async def test_lists_and_the_audit_trail_are_filtered(here, there):
    for tool in SEES["requester"]:
        await here("requester").ask(f"{tool} it", thread_id=tool)

    for who, tools in SEES.items():
        client = there(who)
        for filters in ({}, {"status": "pending", "limit": 1}):
            found = await client.items("/approvals", **filters)
            assert [each["toolName"] for each in found] == tools[::-1], who
        for tool in SEES["requester"]:
            for path in ("/approvals", "/audit"):
                assert bool(await client.items(path, threadId=tool)) == (tool in tools), who
        trail = await client.items("/audit", limit=2)
        assert {entry["toolName"] for entry in trail} == set(tools), who
        exported = (await client.request("GET", "/audit/export")).text.splitlines()
        assert list(map(json.loads, exported)) == trail
        assert len(await client.items("/threads")) == (3 if who == "requester" else 0)


@pytest.mark.parametrize("filters", [{}, {"threadId": "shared"}])
async def test_a_live_stream_is_filtered(here, there, filters):
    chat = here("requester").chat("confirm_changes", "shared")
    async with there("approver").stream("/approvals/stream", **filters) as events:
        for tool in ("note", "sign", "refund"):
            await chat.say(f"{tool} it")
        first = await anext(events)
    assert (first["type"], first["approval"]["toolName"]) == ("approval_required", "refund")


async def test_only_the_owner_joins_or_stops_a_run_in_progress(here, there, office):
    chat = here("requester").chat(thread_id="busy")
    running = asyncio.create_task(chat.say("ponder"))
    await office.thinking.wait()
    for who in ("stranger", "approver", "operator"):
        intruder = there(who).chat(thread_id="busy")
        for path in ("/", "/agent/default/connect", "/agent/default/stop/busy"):
            assert (await intruder.post(intruder.saying("note it"), path)).status_code == 403
    office.may_reply.set()
    assert (await running).text == "Pondered."


async def test_a_deleted_id_gives_its_next_owner_nothing_of_the_first(here, there, office):
    first, second = here("requester"), there("stranger")
    chat = first.chat(thread_id="reused")
    await chat.say("note of the first")
    old = chat.cards[0]["id"]
    async with first.stream("/threads/reused/events") as events:
        await anext(events)
        await first.request("DELETE", "/threads/reused")
        new = await second.ask("note of the second", thread_id="reused")
        rest = [event async for event in events]
    assert rest[-1]["code"] == "not_found"
    assert "second" not in str(rest)

    for path in ("/threads/reused", "/threads/reused/events", "/approvals", "/audit"):
        assert "of the first" not in str(await second.get(path, threadId="reused")), path
    assert "of the second" not in str(await first.items("/audit", threadId="reused"))
    assert "of the first" in str(await first.items("/audit", threadId="reused"))
    assert await first.items("/approvals", threadId="reused") == []
    for client, approval in ((first, old), (first, new), (second, old)):
        assert (await client.decide(approval)).status_code == 404
    assert (await chat.post(chat.answering({"approved": True}))).status_code == 403
    assert office.ran == []


async def test_an_answer_counts_only_on_its_own_thread(here, office):
    theirs = here("requester").chat()
    await theirs.say("note of theirs")
    mine = here("stranger").chat()
    await mine.say("note of mine")
    resume = theirs.answering({"approved": True})["resume"]
    await mine.send(mine.body(resume=resume))
    assert office.ran == []


async def test_the_operator_role_can_be_renamed(here, office, store_url):
    approval = await here("requester").ask("note it")
    async with serving(office.service(store_url, auth=KEYS, operator_role="legal")) as http:
        for who, status in (("counsel", 200), ("operator", 404)):
            response = await Client(http, who).request("GET", f"/approvals/{approval}")
            assert response.status_code == status


async def test_a_refused_first_message_shows_nothing_of_a_thread_made_meanwhile(store_url):
    routing, may_route = asyncio.Event(), asyncio.Event()

    async def slow_once(*_):
        if not routing.is_set():
            routing.set()
            await may_route.wait()
        return "first"

    agents = [Agent(ScriptedModel("Hello."), name=name) for name in ("first", "second")]
    limits = Limits(thread_bytes=20_000)
    service = Service(*agents, route=slow_once, store=store_url, auth=KEYS, limits=limits)
    async with serving(service) as http:
        chat = Client(http, "stranger").chat(thread_id="contested")
        too_large = asyncio.create_task(chat.post(chat.saying("x" * 30_000)))
        await routing.wait()
        await Client(http, "requester").chat(thread_id="contested").say("private words")
        may_route.set()
        assert "private words" not in (await too_large).text
