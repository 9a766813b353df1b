"""Readers that stall, and many readers at once."""

import asyncio
import json
import resource
import socket
from http.client import HTTPResponse

import pytest

from agui_hitl.models import Reply, TextDelta
from tests.faults.ledger import Ledger
from tests.faults.reading import Reading
from tests.faults.worker import Worker
from tests.support.chat import Chat, Run, parse
from tests.support.redis_servers import RedisServer
from tests.support.serving import eventually

DELTAS = 300_000


class Torrent:
    name = "torrent"

    async def stream(self, request):
        for number in range(DELTAS):
            if number % 100 == 0:
                await asyncio.sleep(0)
            yield TextDelta("word ")
        yield Reply()

    async def aclose(self):
        """There is nothing to release."""


def request(path, body=None):
    content = json.dumps(body) if body else ""
    lines = [
        f"{'POST' if body else 'GET'} {path} HTTP/1.1",
        "Host: localhost",
        "Accept: text/event-stream",
        f"Content-Length: {len(content)}",
    ]
    return "\r\n".join([*lines, "", content]).encode()


async def test_a_stalled_reader_neither_holds_up_its_run_nor_piles_up_events(serve):
    chat = Chat(await serve(model=Torrent()))
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        stalled.connect((chat.http.base_url.host, chat.http.base_url.port))
        stalled.sendall(request("/", chat.saying("Talk")))

        async def has_ended():
            await asyncio.sleep(0.1)
            return (await chat.http.get("/threads?status=idle")).json()["items"]

        await eventually(has_ended)
        response = HTTPResponse(stalled)
        response.begin()
        received = await asyncio.to_thread(response.read)

    events = parse(received.decode())
    others = [event for event in events if event["type"] != "TEXT_MESSAGE_CONTENT"]
    # What arrives is what the worker kept, and what the kernel's buffers held.
    assert len(events) < DELTAS / 2
    assert Run(others).snapshots[-1][-1]["content"] == "word " * DELTAS


@pytest.mark.programs
async def test_a_thousand_streams_need_no_more_redis_connections(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    ledger = Ledger(tmp_path)
    with RedisServer(tmp_path / "redis") as redis:
        options = ["--store", redis.url, "--lease", 120]
        async with Worker("tests.faults.app:service", *options, env={"LEDGER": tmp_path}) as worker:
            ledger.hold("reply")
            chats = [Chat(worker.http) for _ in range(10)]
            runs = [Reading(chat, chat.saying("Please WAIT pay A")) for chat in chats]
            for run in runs:
                await run.until("Please")
            before = redis.info("clients")["connected_clients"]

            streams = []
            for chat in chats * 34:
                for kind in (
                    request("/approvals/stream"),
                    request(f"/threads/{chat.thread_id}/events"),
                    request("/agent/default/connect", chat.body()),
                ):
                    reader, writer = await asyncio.open_connection("127.0.0.1", worker.port)
                    writer.write(kind)
                    streams.append((reader, writer))
            for reader, _ in streams:
                assert b" 200 " in await reader.readline()
            assert redis.info("clients")["connected_clients"] <= before + 1

            ledger.release("reply")
            for reader, _ in streams:
                await reader.readuntil(b'"pay"')
            assert redis.info("clients")["connected_clients"] <= before + 1
            for _, writer in streams:
                writer.close()
            for run in runs:
                await run.run()
