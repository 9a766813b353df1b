"""No thread and no callback ends or starves a background job, and health says when one is stuck."""

import asyncio
import time

import pytest

from agui_hitl import Agent, Approval, Limits, Service, policy, tool
from agui_hitl.core.parts import Head, Lease, Run, Setup, State
from agui_hitl.core.thread import Thread
from agui_hitl.runner import jobs
from agui_hitl.storage import Storage
from agui_hitl.stores import Commit, open_store
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat
from tests.support.serving import eventually


@tool(approval=Approval(timeout=3600))
async def hurried() -> None: ...


@tool(approval=True)
async def patient() -> None: ...


async def look() -> None: ...


def calls_as_told(request):
    last = request.history[-1]
    return "Done." if isinstance(last, Turn) else [call(name) for name in last.content.split()]


def agent(reply=calls_as_told, **options):
    return Agent(ScriptedModel(reply, keep=0), tools=[hurried, patient, look], **options)


async def pause(http, text):
    chat = Chat(http)
    await chat.say(text)
    return chat.cards[0]["id"]


@pytest.fixture
def expiry_works(hours_pass):
    async def expiry_works(http):
        approval_id = await pause(http, "hurried")
        hours_pass()
        return (await http.service.approvals.wait(approval_id)).status == "expired"

    return expiry_works


async def test_unreadable_threads_stop_nobody_elses_expiry(serve, store_url, expiry_works):
    store = open_store(store_url)
    heads = [b'{"format":99,"head":{}}', b'{"id":7}', b"[]"]
    for number in range(120):
        await store.commit(Commit(f"thread:bad-{number}", None, "v", heads[number % 3], wake_at=1))
    http = await serve(agent(), store=store_url, lease=1)
    assert await expiry_works(http)

    async def failing():
        return (await http.get("/health")).json().get("failingThreads", 0)

    await eventually(failing)
    assert await failing() == 120
    refused = await http.get("/threads/bad-0")
    assert (refused.status_code, refused.json()["code"]) == (503, "store_format")
    for number in range(120):
        await store.delete(f"thread:bad-{number}", "v")
    await store.close()

    async def is_well():
        return not await failing()

    await eventually(is_well)


async def test_a_damaged_journal_line_stops_no_reader(serve, sqlite_url):
    events = []
    http = await serve(agent(), notify=events.append)
    store = open_store(sqlite_url)
    lines = [b"[]", b'{"audience":["user:local"],"entry":{},"approval":{}}']
    await store.commit(Commit("thread:bad", None, "v", b"{}", journal=lines))
    await store.close()
    approval_id = await pause(http, "patient")
    await eventually(lambda: events)
    assert events[0].approval.id == approval_id
    assert (await http.service.audit.list()).items[-1].approval_id == approval_id


class Stray(BaseException): ...


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, Stray])
@pytest.mark.parametrize("where", ["policy", "sync policy", "model", "instructions"])
async def test_nothing_that_a_callback_raises_ends_the_sweep(
    serve, kind, where, hours_pass, expiry_works
):
    armed = []

    def explode(value):
        if armed:
            armed.clear()
            raise kind
        return value

    async def async_policy(proposal):
        return explode(policy.allow())

    options = {
        "policy": {"policy": async_policy},
        "sync policy": {"policy": lambda proposal: explode(policy.allow())},
        "model": {"reply": lambda request: explode(calls_as_told(request))},
        "instructions": {"instructions": lambda context: explode("Be brief.")},
    }[where]
    http = await serve(agent(**options), lease=0.5)
    await pause(http, "hurried look")
    armed.append(True)
    hours_pass()
    await eventually(lambda: not armed)
    assert await expiry_works(http)

    async def nothing_runs():
        return not (await http.service.threads.list(status="running")).items

    await eventually(nothing_runs)


async def test_a_policy_that_hangs_holds_up_only_its_own_thread(serve, hours_pass, expiry_works):
    hanging, release = [], asyncio.Event()

    async def hangs_the_second_time(proposal):
        if proposal.tool == "look":
            hanging.append(True)
            if len(hanging) > 1:
                await release.wait()
        return policy.allow()

    http = await serve(agent(policy=hangs_the_second_time), lease=0.5)
    first = Chat(http)
    await first.say("hurried look")
    hours_pass()
    await eventually(lambda: len(hanging) == 2)
    assert await expiry_works(http)
    release.set()
    await first.connect()
    assert first.statuses == ["expired", "done"]


async def test_expiries_leave_room_for_peoples_decisions(hours_pass):
    held, release = [], asyncio.Event()

    async def reply(request):
        if isinstance(last := request.history[-1], Turn) and last.calls[0].status == "expired":
            held.append(True)
            await release.wait()
        return calls_as_told(request)

    async with Service(
        agent(reply), store="memory://", limits=Limits(runs=8), lease=0.5
    ) as service:
        for text in ["patient", *["hurried"] * 20]:
            async for _ in service.run(text):
                pass
        hours_pass()
        await eventually(lambda: len(held) == 2)
        await asyncio.sleep(0.4)
        mine = (await service.approvals.list()).items[-1]
        await service.approvals.decide(mine.id, approved=True)
        assert (await service.approvals.wait(mine.id)).outcome.status == "done"
        assert len(held) == 2
        release.set()
        await eventually(lambda: len(held) == 20)


class MoodyStore(MemoryStore):
    mood = None

    async def due(self, now, limit):
        if self.mood == "raises":
            raise KeyError
        while self.mood == "hangs":
            await asyncio.sleep(0.01)
        return await super().due(now, limit)


@pytest.mark.parametrize("mood", ["raises", "hangs"])
async def test_health_names_a_job_while_it_is_stuck(serve, monkeypatch, mood, expiry_works):
    monkeypatch.setattr(jobs, "_STUCK_SECONDS", 0.5)
    store = MoodyStore()
    http = await serve(agent(), store=store, lease=0.2)

    async def is_stuck():
        return "sweep" in (await http.get("/health")).json().get("stuckJobs", ())

    async def is_well():
        return not await is_stuck()

    store.mood = mood
    await eventually(is_stuck)
    store.mood = None
    await eventually(is_well)
    assert await expiry_works(http)


async def test_a_backlog_of_expiries_holds_up_no_recovery_and_is_read_once(hours_pass):
    store, loads, release = MemoryStore(), [], asyncio.Event()
    load = store.load

    async def counted(key):
        loads.append(key)
        return await load(key)

    async def never_replies(request):
        if isinstance(request.history[-1], Turn):
            await release.wait()
        return calls_as_told(request)

    settings = {"store": store, "limits": Limits(runs=4), "lease": 0.3}
    async with Service(agent(never_replies), **settings) as service:
        for number in range(120):
            async for _ in service.run("hurried", thread_id=f"expiring-{number}"):
                pass
    hours_pass()
    async with Service(agent(never_replies), **settings) as service:
        # Due after all of those, as a run is whose worker has just died.
        head = Head("lost", "local", "default", "nonce", 0, 0, lease=Lease("gone", time.time()))
        thread = Thread(head, [State(), Setup(), Run("run", "default", 0, 0)])
        store.load = counted
        await Storage(store).save(thread, time.time())

        async def is_recovered():
            return (await service.threads.get("lost")).status == "idle"

        await eventually(is_recovered)
        await asyncio.sleep(0.5)
        release.set()
    assert loads.count("thread:expiring-10") <= 2
