"""Workers that are killed with SIGKILL, or frozen."""

import asyncio
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from datetime import datetime

import pytest

from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import Storage
from tests.faults.reading import Reading
from tests.support.chat import DIALECTS, Chat
from tests.support.serving import eventually

YES = {"approved": True}
SHORT = 3


async def in_mid_tool(worker, ledger, tool="pay", order="A"):
    """A chat whose approved tool has started and is held, and the stream that waits for it."""
    chat = Chat(worker.http)
    await chat.say(f"{tool} {order}")
    ledger.hold(order)
    reading = Reading(chat, chat.answering(YES))
    await eventually(lambda: ledger.read("ran"))
    return chat, reading


@asynccontextmanager
async def frozen(worker, store_url):
    """Between two transactions: frozen inside one, a worker would keep SQLite's write lock."""
    while True:
        async with worker.frozen():
            if not store_url.startswith("sqlite") or await asyncio.to_thread(_is_free, store_url):
                yield
                return
        await asyncio.sleep(0.05)


def _is_free(sqlite_url):
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=1)) as db:
        try:
            return bool(db.execute("BEGIN IMMEDIATE"))
        except sqlite3.OperationalError:
            return False


async def test_a_pause_survives_a_restart(start, store_url, ledger):
    [worker] = await start(store_url)
    chats = [Chat(worker.http, dialect) for dialect in DIALECTS]
    for chat in chats:
        await chat.say(f"pay {chat.dialect}")
    await worker.restart()

    for chat in chats:
        reloaded = chat.tab()
        await reloaded.connect()
        assert reloaded.cards == chat.cards
        assert (await chat.approve()).text == f"Told: paid 5 for {chat.dialect}"
    assert [line["order"] for line in ledger.read("ran")] == DIALECTS


async def test_a_kill_in_mid_tool_ends_as_unknown_and_the_thread_goes_on(start, store_url, ledger):
    doomed, survivor = await start(store_url, store_url, lease=SHORT)
    chat, reading = await in_mid_tool(doomed, ledger)
    doomed.kill()
    assert await reading.broke_off()
    ledger.release("A")

    chat.http = survivor.http
    await chat.approve()
    assert chat.statuses == ["unknown"]
    assert "may or may not have taken effect" in chat.results[0]["content"]
    assert chat.messages[-1]["content"] == f"Told: {chat.results[0]['content']}"
    assert len((await survivor.get("/approvals", status="unknown"))["items"]) == 1
    assert (await chat.say("Hello")).text == "Hello"
    assert len(ledger.read("ran")) == 1


async def test_by_default_a_thread_is_taken_over_within_15_seconds(start, redis_url, ledger):
    doomed, survivor = await start(redis_url, redis_url, lease=None)
    chat, _ = await in_mid_tool(doomed, ledger)
    doomed.kill()
    killed_by = time.time()
    store = Storage(redis_url)
    lease = (await store.load(ThreadAddress(None, chat.thread_id))).head.lease
    await store.close()

    # No request names the thread, so this is the sweep's doing.
    [outcome] = await eventually(lambda: survivor.audit(chat, "outcome"))
    assert outcome["detail"]["status"] == "unknown"
    taken_at = datetime.fromisoformat(outcome["at"]).timestamp()
    assert lease.until <= killed_by + 10
    assert lease.until - 0.001 <= taken_at <= lease.until + 5


async def test_an_idempotent_tool_is_retried_with_the_same_key(start, store_url, ledger):
    doomed, survivor = await start(store_url, store_url, lease=SHORT)
    chat, _ = await in_mid_tool(doomed, ledger, "pay_idempotently")
    doomed.kill()
    ledger.release("A")

    chat.http = survivor.http
    await chat.connect()
    assert chat.statuses == ["done"]
    runs = ledger.read("ran")
    assert (runs[0]["pid"], runs[-1]["pid"]) == (doomed.pid, survivor.pid)
    assert len({(run["key"], run["order"], run["amount"]) for run in runs}) == 1
    assert len(await survivor.audit(chat, "retry")) == len(runs) - 1


@pytest.mark.parametrize(("order", "starts"), [("last", 1), ("flaky", 2)])
async def test_a_retry_that_is_denied_or_fails_leaves_it_unknown(
    start, redis_url, ledger, order, starts
):
    doomed, survivor = await start(redis_url, redis_url, lease=SHORT)
    chat, _ = await in_mid_tool(doomed, ledger, "pay_idempotently", order)
    doomed.kill()
    ledger.release(order)

    chat.http = survivor.http
    await chat.connect()
    assert (chat.statuses, len(ledger.read("ran"))) == (["unknown"], starts)
    assert "Not run" not in chat.results[0]["content"]
    assert len((await survivor.get("/approvals", status="unknown"))["items"]) == 1


async def test_a_client_rejoins_a_reply_that_a_kill_cut_off(start, store_url, ledger):
    doomed, survivor = await start(store_url, store_url, lease=SHORT)
    ledger.hold("reply")
    chat = Chat(doomed.http, path="/agent/default/run")
    reading = Reading(chat, chat.saying("One two WAIT three"))
    await reading.until("two")
    other = chat.tab(survivor.http)
    rejoined = Reading.rejoining(other)
    await rejoined.until("two")
    doomed.kill()
    ledger.release("reply")

    assert (await rejoined.run()).error is None
    assert [(message["role"], message["content"]) for message in other.messages] == [
        ("user", "One two WAIT three"),
        ("assistant", "One two WAIT three"),
    ]


async def test_a_worker_frozen_in_mid_tool_loses_its_run_and_reports_late(start, store_url, ledger):
    sleeper, survivor = await start(store_url, store_url, lease=SHORT)
    chat, reading = await in_mid_tool(sleeper, ledger)
    other = chat.tab(survivor.http)
    async with frozen(sleeper, store_url):
        ledger.release("A")
        await other.connect()
        assert other.statuses == ["unknown"]

    [late] = await eventually(lambda: survivor.audit(chat, "late_outcome"))
    assert late["detail"] == {"status": "done", "result": "paid 5 for A"}
    await reading.run()
    await other.connect()
    assert (other.statuses, other.results[0]["content"]) == (["done"], "paid 5 for A")
    assert [message["id"] for message in chat.messages] == [each["id"] for each in other.messages]
    assert (await survivor.get("/approvals", status="unknown"))["items"] == []
    assert len(ledger.read("ran")) == 1


async def test_an_approval_expires_after_a_restart_with_no_client(start, store_url, ledger):
    [worker] = await start(store_url, EXPIRY=2)
    chat = Chat(worker.http, "interrupt")
    await chat.say("pay_promptly A")
    await worker.restart()

    async def idle_threads():
        return (await worker.get("/threads", status="idle"))["items"]

    await eventually(idle_threads)
    assert (await worker.decide(chat.cards[0], approved=True)).status_code == 409
    await chat.approve()
    assert chat.statuses == ["expired"]
    assert chat.messages[-1]["content"].startswith("Told: Not run: nobody answered in time")
    assert ledger.read("ran") == []
