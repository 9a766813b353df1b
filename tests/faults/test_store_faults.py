"""A store that refuses a write, loses a reply or restarts."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

import pytest

from agui_hitl import Agent, Service
from agui_hitl.testing import ScriptedModel
from tests.faults.proxy import Proxy
from tests.faults.reading import Reading
from tests.support.chat import Chat
from tests.support.serving import eventually, serving

YES = {"approved": True}
LEASE = 6


@pytest.fixture
async def proxy(own_redis):
    async with Proxy(own_redis.port) as proxy:
        yield proxy


@contextmanager
def full(redis):
    redis.call("CONFIG", "SET", "maxmemory", 1)
    yield
    redis.call("CONFIG", "SET", "maxmemory", 0)


@contextmanager
def locked(sqlite_url):
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=60)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def orders_run(ledger):
    return [line["order"] for line in ledger.read("ran")]


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
async def test_without_a_stored_mark_no_tool_runs(start, kind, sqlite_url, own_redis, ledger):
    [worker] = await start(sqlite_url if kind == "sqlite" else own_redis.url)
    chat = Chat(worker.http)
    await chat.say("pay A")
    body = chat.answering(YES)
    with locked(sqlite_url) if kind == "sqlite" else full(own_redis):
        refused = await chat.post(body)
    assert (refused.status_code, refused.json()["code"]) == (503, "store_unavailable")
    assert "retry-after" in refused.headers
    assert (await worker.get(f"/approvals/{chat.cards[0]['id']}"))["status"] == "pending"
    assert orders_run(ledger) == []

    assert (await chat.send(body)).text == "Told: paid 5 for A"
    assert orders_run(ledger) == ["A"]


async def test_the_next_tool_of_a_run_waits_until_its_mark_is_stored(start, own_redis, ledger):
    [worker] = await start(own_redis.url)
    chat = Chat(worker.http)
    await chat.say("pay A B")
    ledger.hold("A")
    reading = Reading(chat, chat.answering(YES, YES))
    await eventually(lambda: orders_run(ledger))

    def refused_writes():
        return own_redis.info("errorstats").get("errorstat_OOM", {}).get("count", 0)

    with full(own_redis):
        ledger.release("A")
        await eventually(lambda: ledger.read("returned") and refused_writes() >= 3)
        assert orders_run(ledger) == ["A"]
    await reading.run()
    assert (chat.statuses, orders_run(ledger)) == (["done", "done"], ["A", "B"])


async def test_a_commit_whose_reply_is_lost_counts_once(start, proxy, ledger):
    [worker] = await start(proxy.url)
    kinds = ["approval_required", "execution", "outcome"]
    for number, kind in enumerate(kinds, 1):
        proxy.lose_reply_to(kind)
        chat = Chat(worker.http)
        await chat.say(f"pay {kind}")
        assert (await chat.approve()).text == f"Told: paid 5 for {kind}"
        assert proxy.lost_replies == number
        assert [len(await worker.audit(chat, each)) for each in kinds] == [1, 1, 1]
    assert orders_run(ledger) == kinds


async def test_a_lost_reply_is_recognised_after_another_write(start, proxy, own_redis, ledger):
    cut_off, other = await start(proxy.url, own_redis.url)
    chat = Chat(cut_off.http)
    await chat.say("pay A B C")
    proxy.lose_reply_to("outcome", stay_down=True)
    reading = Reading(chat, chat.answering(YES, YES, ...))
    await eventually(lambda: other.audit(chat, "outcome"))
    assert (await other.decide(chat.cards[2], approved=True)).status_code == 200
    assert orders_run(ledger) == ["A"]
    proxy.down = False

    await reading.run()
    assert (chat.statuses, orders_run(ledger)) == (["done"] * 3, ["A", "B", "C"])
    assert len(await other.audit(chat, "outcome")) == 3


async def test_a_mark_that_was_never_confirmed_runs_nothing(start, proxy, own_redis, ledger):
    cut_off, other = await start(proxy.url, own_redis.url, lease=3)
    chat = Chat(cut_off.http)
    await chat.say("pay A")
    proxy.lose_reply_to("execution", stay_down=True)
    assert (await cut_off.decide(chat.cards[0], approved=True)).status_code == 503

    chat.http = other.http
    await chat.connect()
    assert (chat.statuses, orders_run(ledger)) == (["unknown"], [])

    proxy.down = False
    await eventually(lambda: other.audit(chat, "not_started"))
    await chat.connect()
    assert (chat.statuses, orders_run(ledger)) == (["cancelled"], [])


async def test_a_worker_that_was_cut_off_shows_only_what_is_stored(start, proxy, own_redis, ledger):
    cut_off, other = await start(proxy.url, own_redis.url, lease=LEASE)
    chats = paying, asking = Chat(cut_off.http), Chat(cut_off.http)
    await paying.say("pay A")
    ledger.hold("A")
    ledger.hold("reply")
    readings = [
        Reading(paying, paying.answering(YES)),
        Reading(asking, asking.saying("Please WAIT pay B")),
    ]
    tabs = [chat.tab(other.http) for chat in chats]
    await readings[1].until("Please")
    rejoined = Reading.rejoining(tabs[1])
    await rejoined.until("TEXT_MESSAGE_CONTENT")
    await eventually(lambda: orders_run(ledger))

    # It now makes a result and a card that it will never get to commit.
    proxy.down = True
    proxy.cut()
    ledger.release("A")
    ledger.release("reply")
    await tabs[0].connect()
    await rejoined.run()
    proxy.down = False

    paid, _ = [await reading.run() for reading in readings]
    assert (asking.messages, len(asking.cards)) == (tabs[1].messages, 1)
    assert tabs[0].statuses == ["unknown"]
    # Its result reaches the client only if it has been stored, late, by then.
    if "paid 5" in str(paid.events):
        assert "came late" in paying.results[0]["metadata"]["note"]
    await eventually(lambda: other.audit(paying, "late_outcome"))
    await paying.connect()
    assert paying.statuses == ["done"]


async def test_a_run_rides_out_a_restart_of_redis(start, own_redis, ledger):
    [worker] = await start(own_redis.url)
    paused, paying, talking = (Chat(worker.http) for _ in range(3))
    await paused.say("pay P")
    await paying.say("pay A")
    ledger.hold("A")
    ledger.hold("reply")
    payment = Reading(paying, paying.answering(YES))
    talk = Reading(talking, talking.saying("One WAIT two"))
    await talk.until("One")
    await eventually(lambda: orders_run(ledger))

    own_redis.kill()
    ledger.release("A")
    ledger.release("reply")
    await talk.until("two")
    await eventually(lambda: ledger.read("returned"))
    assert (await worker.http.get("/health")).status_code == 503
    assert (await worker.http.get("/health/live")).status_code == 200
    own_redis.start()

    assert (await payment.run()).text == "Told: paid 5 for A"
    assert (await talk.run()).snapshots[-1][-1]["content"] == "One WAIT two"
    assert (await paused.approve()).text == "Told: paid 5 for P"
    assert orders_run(ledger) == ["A", "P"]


async def test_an_outage_longer_than_the_lease_costs_no_live_workers_result(
    start, proxy, own_redis, ledger
):
    holder, other = await start(proxy.url, own_redis.url, lease=LEASE)
    chat = Chat(holder.http)
    await chat.say("pay A")
    ledger.hold("A")
    reading = Reading(chat, chat.answering(YES))
    await eventually(lambda: orders_run(ledger))

    proxy.down = True
    own_redis.kill()
    await asyncio.sleep(LEASE)
    own_redis.start()
    # The other worker gets through first, and has a sweep's time to find the lease lapsed.
    await other.get("/health")
    await asyncio.sleep(1.2)
    proxy.down = False
    ledger.release("A")
    await reading.run()
    assert chat.statuses == ["done"]


async def test_a_store_that_is_full_for_longer_than_the_lease_loses_no_result(
    start, own_redis, ledger
):
    workers = await start(own_redis.url, own_redis.url, lease=3)
    chats = [Chat(workers[number % 2].http) for number in range(10)]
    ledger.hold("A")
    for chat in chats:
        await chat.say("pay A")
    readings = [Reading(chat, chat.answering(YES)) for chat in chats]
    await eventually(lambda: len(orders_run(ledger)) == len(chats))
    with full(own_redis):
        ledger.release("A")
        await asyncio.sleep(4.5)
    for chat, reading in zip(chats, readings, strict=True):
        await reading.run()

        async def is_done(chat=chat):
            await chat.connect()
            return chat.statuses == ["done"]

        await eventually(is_done)
    assert len(orders_run(ledger)) == len(chats)


async def test_a_full_redis_shows_in_the_log_and_in_health(own_redis, caplog):
    service = Service(Agent(ScriptedModel("Hello.")), store=own_redis.url)
    async with serving(service) as http:
        chat = Chat(http)
        with full(own_redis):
            assert (await chat.post(chat.saying("Hi."))).status_code == 503
            health = (await http.get("/health")).json()
        assert (health["ready"], health["store"]) == (True, "refusing_writes")
        await chat.say("Hi.")
        assert (await http.get("/health")).json()["store"] == "ok"
    assert caplog.text.count("The store is failing") == 1
    assert "takes writes again" in caplog.text
