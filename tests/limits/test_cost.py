"""What a request costs depends on what it can see. Cost is counted here in bytes and reads."""

import asyncio
from contextlib import AsyncExitStack
from typing import Annotated

import jsonpatch
import pytest
from fastapi import BackgroundTasks, Depends, HTTPException, Request
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl import Agent, Caller, Service, tool
from agui_hitl.core import jsontext, patches
from agui_hitl.stores import open_store
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat
from tests.support.meter import Meter
from tests.support.serving import eventually, serving

OWNER, STRANGER = Caller("owner"), Caller("stranger", ["other"])


@tool(approval=True)
async def write(text: str) -> None: ...


def agent():
    def reply(request):
        last = request.history[-1]
        return "Done." if isinstance(last, Turn) else call("write", text=last.content)

    return Agent(ScriptedModel(reply, keep=0), tools=[write])


async def cycle(service, text, caller=OWNER, thread_id=None):
    async for _ in service.run(
        text, caller=caller, thread_id=thread_id, on_approval=lambda a: True
    ):
        pass


async def test_a_page_loads_nothing_that_its_reader_may_not_see(store_url):
    meter = Meter(open_store(store_url), "journal", "find")
    async with Service(agent(), store=meter.store, lease=1, auth=lambda: OWNER) as service:
        for number in range(10):
            await cycle(service, f"{number}" * 10_000, thread_id="theirs")
        await cycle(service, "mine", STRANGER)
        await meter.start(service)
        mine = await service.audit.list(caller=STRANGER)
        assert ({entry.detail.get("args", {}).get("text") for entry in mine.items}, mine.next) == (
            {"mine", None},
            None,
        )
        for listing in (service.audit.list, service.approvals.list):
            page = await listing(thread_id="theirs", limit=1, caller=STRANGER)
            assert (page.items, page.next) == ([], None)
        assert meter.bytes < 10_000
        assert len((await service.audit.list(limit=1, caller=OWNER)).items) == 1
        assert meter.bytes < 200_000


async def test_a_page_of_large_entries_ends_early_and_loses_none():
    async with Service(agent(), store="memory://") as service:
        for _ in range(30):
            await cycle(service, "x" * 200_000)
        first = await service.audit.list(limit=500)
        whole = [line async for line in service.audit.export()]
    assert 0 < len(first.items) < len(whole) == 180
    assert first.next is not None


async def test_idle_streams_read_nothing_of_other_peoples_traffic(store_url):
    meter, seen = Meter(open_store(store_url), "journal", "find"), []

    async def watch(caller, **options):
        async for event in service.approvals.watch(caller=caller, **options):
            seen.append((caller.id, event.type))

    async with Service(agent(), store=meter.store) as service:
        start = await service.approvals.position()
        watchers = [
            watch(OWNER, after=start),
            watch(Caller("admin", ["operator"]), thread_id="quiet"),
        ]
        watchers += [watch(Caller(f"idle-{number}")) for number in range(200)]
        tasks = [asyncio.create_task(each) for each in watchers]
        await cycle(service, "warm")
        await eventually(lambda: len(seen) == 3)
        await meter.start(service)
        for _ in range(5):
            await cycle(service, "text")
        await eventually(lambda: len(seen) == 18)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    assert {who for who, _ in seen} == {"owner"}
    assert meter.reads < 200


async def test_no_long_response_holds_a_session_of_the_auth_dependency():
    sessions, release, asked = [], asyncio.Event(), []

    async def session():
        sessions.append(True)
        yield
        sessions.pop()

    async def sign_in(database: Annotated[None, Depends(session)]):
        return OWNER

    async def slowly(request):
        asked.append(True)
        await release.wait()
        return "Done."

    service = Service(Agent(ScriptedModel(slowly)), store="memory://", auth=sign_in)
    async with serving(service) as http, AsyncExitStack() as stack:
        chat, sse = Chat(http), {"accept": "text/event-stream"}
        await stack.enter_async_context(http.stream("POST", "/", json=chat.saying("Hi.")))
        for path in ("/approvals/stream", f"/threads/{chat.thread_id}/events"):
            opened = await stack.enter_async_context(http.stream("GET", path, headers=sse))
            assert opened.status_code == 200
        one_reply = asyncio.create_task(
            http.post("/", json=Chat(http).saying("Hi."), headers={"accept": "application/json"})
        )
        await eventually(lambda: len(asked) == 2 and not sessions)
        release.set()
        assert (await one_reply).json()["outcome"] == "finished"


async def test_dependencies_close_before_a_run_begins_and_their_tasks_still_run():
    happened = []

    async def sign_in(request: Request, tasks: BackgroundTasks):
        tasks.add_task(happened.append, "task")
        yield OWNER
        happened.append("closed")
        if "x-fail" in request.headers:
            raise HTTPException(409)

    model = ScriptedModel(lambda request: happened.append("model") or "Done.")
    async with serving(Service(Agent(model), store="memory://", auth=sign_in)) as http:
        await Chat(http).say("Hi.")
        await eventually(lambda: happened == ["closed", "model", "task"])
        failing = Chat(http, headers={"x-fail": "yes"})
        assert (await failing.post(failing.saying("Hi."))).status_code == 409
    assert happened[3:] == ["closed"]


def test_a_long_key_is_not_repeated_in_a_patch():
    key = "k" * 100_000
    assert len(patches.make_patch({key: [0] * 100}, {key: [1] * 100})) == 1


ROWS = [f"order-{number}" for number in range(5_000)]


@pytest.mark.parametrize(
    ("after", "operations"),
    [
        (ROWS[::-1], [("replace", "/a~1b")]),
        ([*ROWS, "new"], [("add", "/a~1b/5000")]),
        (ROWS[:-2], [("remove", "/a~1b/4999"), ("remove", "/a~1b/4998")]),
        (["changed", *ROWS[1:]], [("replace", "/a~1b/0")]),
    ],
    ids=["sorted", "appended", "shortened", "changed"],
)
def test_a_large_state_gets_a_short_patch(after, operations):
    patch = patches.make_patch({"a/b": ROWS, "same": 1}, {"a/b": after, "same": 1})
    assert [(each["op"], each["path"]) for each in patch] == operations


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "a"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "~/", "0"]), inner)
    ),
)


@settings(derandomize=True, database=None, deadline=None)
@given(VALUES, VALUES)
def test_a_patch_of_a_large_state_gives_the_new_one(before, after):
    before, after = ({"padding": "x" * 2_000, "value": value} for value in (before, after))
    patched = jsonpatch.apply_patch(before, patches.make_patch(before, after))
    assert jsontext.dumps(patched).count("true") == jsontext.dumps(after).count("true")
    assert patched == after
