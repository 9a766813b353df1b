"""SIGTERM. Leases here outlast the tests, so only a hand-over can move a run."""

import asyncio
import signal
import socket

import httpx

from tests.faults.reading import Reading
from tests.support.chat import Chat, user
from tests.support.serving import eventually

YES = {"approved": True}
# uvicorn raises the signal again once it has shut down.
CLEAN_EXITS = (0, -signal.SIGTERM)


async def test_running_tools_finish_and_threads_are_handed_over(start, store_url, ledger):
    leaving, staying = await start(store_url, store_url)
    paying, talking = Chat(leaving.http), Chat(leaving.http)
    await paying.say("pay A B")
    ledger.hold("A")
    ledger.hold("reply")
    payment = Reading(paying, paying.answering(YES, YES))
    talk = Reading(talking, talking.saying("One WAIT two"))
    await talk.until("One")
    await eventually(lambda: ledger.read("ran"))
    follower = Reading.rejoining(paying.tab())
    await follower.until("MESSAGES_SNAPSHOT")

    async with leaving.http.stream("GET", "/approvals/stream") as subscription:
        leaving.terminate(wait=False)
        assert b"shutting_down" in await subscription.aread()
    assert (await follower.last_event())["code"] == "shutting_down"
    assert (await talk.last_event())["code"] == "shutting_down"
    assert leaving.process.poll() is None, "It left while a tool was running."
    ledger.release("A")
    ledger.release("reply")
    assert (await payment.last_event())["code"] == "shutting_down"
    assert await leaving.exited() in CLEAN_EXITS

    paying.http = talking.http = staying.http
    await paying.connect()
    await talking.connect()
    assert paying.statuses == ["done", "done"]
    ran = [(line["order"], line["pid"]) for line in ledger.read("ran")]
    assert ran == [("A", leaving.pid), ("B", staying.pid)]
    assert [message["content"] for message in talking.messages] == ["One WAIT two"] * 2
    assert "Traceback" not in leaving.log


async def test_stalled_clients_do_not_keep_the_process_alive(start, redis_url, ledger):
    leaving, staying = await start(redis_url, redis_url)
    chat = Chat(leaving.http)
    await chat.say("pay A B")
    ledger.hold("A")
    large = {"threadId": "large", "messages": [user("x" * 7 * 2**20)]}
    assert (await leaving.http.post("/threads/import", json=large)).status_code == 201
    address, headers = ("127.0.0.1", leaving.port), b"HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(address) as writer, socket.create_connection(address) as reader:
        writer.sendall(b"POST / %bContent-Length: 9\r\n\r\n{" % headers)
        reader.sendall(b"GET /threads/large %b\r\n" % headers)
        assert reader.recv(12) == b"HTTP/1.1 200"
        payment = Reading(chat, chat.answering(YES, YES))
        await eventually(lambda: ledger.read("ran"))
        leaving.terminate(wait=False)
        # The server gives up on its connections before the tool ends, which is no user's Stop.
        await eventually(lambda: "Waiting for application shutdown" in leaving.log)
        ledger.release("A")
        assert await leaving.exited() in CLEAN_EXITS

    assert (await payment.last_event())["code"] == "shutting_down"
    chat.http = staying.http
    await chat.connect()
    assert chat.statuses == ["done", "done"]


async def test_decisions_that_arrive_with_the_signal_lose_no_result(start, redis_url, ledger):
    leaving, staying = await start(redis_url, redis_url)
    chats = [Chat(leaving.http) for _ in range(20)]
    for number, chat in enumerate(chats):
        await chat.say(f"pay {number}")

    async def approve(chat):
        try:
            (await leaving.decide(chat.cards[0], approved=True)).raise_for_status()
        except httpx.HTTPError:
            (await staying.decide(chat.cards[0], approved=True)).raise_for_status()

    decisions = [asyncio.create_task(approve(chat)) for chat in chats]
    await asyncio.wait(decisions, return_when=asyncio.FIRST_COMPLETED)
    leaving.terminate(wait=False)
    await asyncio.gather(*decisions)
    assert await leaving.exited() in CLEAN_EXITS

    for chat in chats:
        chat.http = staying.http
        await chat.connect()
        assert chat.statuses == ["done"]
    assert sorted(int(line["order"]) for line in ledger.read("ran")) == list(range(20))
