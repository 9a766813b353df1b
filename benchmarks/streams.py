"""Many open streams on one worker: its Redis connections and its memory."""

import asyncio
from contextlib import AsyncExitStack

from redis.asyncio import Redis

from benchmarks.chat import Chat, hears_of
from benchmarks.results import Results
from benchmarks.servers import OURS, Lab, Server
from benchmarks.tasks import together

_OPENING = 50


async def measure(lab: Lab, results: Results) -> None:
    for count in results.sizes.open_streams:
        async with lab.serve(OURS) as server:
            await _runs(lab, server, count, results)
        async with lab.serve(OURS) as server:
            await _subscribers(server, count, results)


async def _runs(lab: Lab, server: Server, count: int, results: Results) -> None:
    """The provider holds each run after its first token, so all are open at the same time."""
    chats, opening = [Chat(server) for _ in range(count)], asyncio.Semaphore(_OPENING)

    async def run(chat: Chat) -> None:
        await opening.acquire()
        await chat.ask(tokens=5, rate=2, hold=True)

    async def look() -> None:
        for chat in chats:
            await chat.streaming.wait()
            opening.release()
        await _note("runs", server, count, results)
        (await lab.session.post(f"{lab.provider_url}/release")).release()

    await together([look(), *map(run, chats)])


async def _subscribers(server: Server, count: int, results: Results) -> None:
    async with AsyncExitStack() as stack:
        url = f"{server.worker.url}/approvals/stream"
        streams = [await stack.enter_async_context(server.session.get(url)) for _ in range(count)]
        _, approval = await Chat(server).pause()
        await together(hears_of(approval, stream) for stream in streams)
        await _note("subscribers", server, count, results)


async def _note(kind: str, server: Server, count: int, results: Results) -> None:
    async with Redis.from_url(server.store) as redis:
        others = (await redis.info("clients"))["connected_clients"] - 1
    results.add(f"{kind} connections", count, others)
    results.add(f"{kind} memory", count, server.worker.resident_bytes())
