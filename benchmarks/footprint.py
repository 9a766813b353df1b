"""Start-up time and resident memory of a worker."""

import time
from collections.abc import Sequence

from benchmarks.chat import Chat
from benchmarks.results import Results
from benchmarks.servers import BARE, RELAY, Lab, Server, Target
from benchmarks.tasks import repeat

_MOST_STARTS = 3


async def measure(lab: Lab, targets: Sequence[Target], results: Results) -> None:
    targets = [target for target in targets if target not in (BARE, RELAY)]
    # This comes first, so that no timed start has bytecode to compile.
    for target in targets:
        async with lab.serve(target) as server:
            await _growth(server, results)
    for _ in range(min(results.sizes.repeats, _MOST_STARTS)):
        for target in targets:
            async with lab.serve(target) as server:
                await _start_up(server, results)


async def _start_up(server: Server, results: Results) -> None:
    name = server.target.name
    results.add("listening", name, time.monotonic() - server.started_at)
    await Chat(server).ask(tokens=1)
    results.add("first answer", name, time.monotonic() - server.started_at)
    await Chat(server).cycle()
    results.add("memory at rest", name, server.worker.resident_bytes())


async def _growth(server: Server, results: Results) -> None:
    sizes = results.sizes
    # Pools and the allocator's arenas fill up first.
    await repeat(lambda: Chat(server).pause(), sizes.pauses // 4, sizes.clients)
    before = server.worker.resident_bytes()
    await repeat(lambda: Chat(server).pause(), sizes.pauses, sizes.clients)
    growth = server.worker.resident_bytes() - before
    results.add("memory per pause", server.target.name, growth / sizes.pauses)
