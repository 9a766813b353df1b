"""The memory that Redis holds for one thread, as the thread grows."""

from redis.asyncio import Redis

from benchmarks.chat import MESSAGES_PER_CYCLE, Chat
from benchmarks.results import Results
from benchmarks.servers import OURS, Lab


async def measure(lab: Lab, results: Results) -> None:
    async with lab.serve(OURS) as server, Redis.from_url(server.store) as redis:
        chat, messages = Chat(server, forgetful=True), 0
        for length in results.sizes.lengths:
            while messages < length:
                await chat.cycle()
                messages += MESSAGES_PER_CYCLE
            usage = [await redis.memory_usage(key, samples=0) async for key in redis.scan_iter()]
            results.add("stored bytes", messages, sum(filter(None, usage)))
