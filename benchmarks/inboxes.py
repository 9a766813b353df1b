"""What an idle second and a cycle cost a worker while inboxes are open that see none of it."""

import asyncio
from contextlib import AsyncExitStack

import aiohttp

from agui_hitl import Caller
from benchmarks import cpu
from benchmarks.chat import Chat, hears_of
from benchmarks.results import Results
from benchmarks.servers import SIGNED_IN, Lab, Server
from benchmarks.targets import office
from benchmarks.tasks import together
from conformance.verdicts import require

Inbox = tuple[Caller, aiohttp.ClientResponse]


async def measure(lab: Lab, results: Results) -> None:
    sizes = results.sizes
    async with lab.serve_all([SIGNED_IN] * 2) as both, AsyncExitStack() as stack:
        servers = dict(zip((0, sizes.inboxes), both, strict=True))
        crowded = servers[sizes.inboxes]
        inboxes = [await _open(stack, crowded, number) for number in range(sizes.inboxes)]
        for server in both:
            await cpu.NewThreads(server, sizes).batch()
        for number in range(sizes.repeats):
            await together(_idle(server, count, results) for count, server in servers.items())
            for count in reversed(servers) if number % 2 else servers:
                workload = cpu.NewThreads(servers[count], sizes)
                cycles, spent = await cpu.repetition(servers[count], workload, sizes.seconds)
                results.add("inboxes cycle", count, spent.cpu_seconds / cycles)
        for count, server in servers.items():
            results.add("inboxes memory", count, server.worker.resident_bytes())
        await together(
            _check(crowded, inboxes[first :: sizes.clients]) for first in range(sizes.clients)
        )


async def _open(stack: AsyncExitStack, server: Server, number: int) -> Inbox:
    caller = Caller(f"approver-{number}", ["support"])
    request = server.session.get(
        f"{server.worker.url}/approvals/stream",
        headers=office.headers_of(caller),
        timeout=aiohttp.ClientTimeout(),
    )
    stream = await stack.enter_async_context(request)
    require(stream.ok, f"an inbox got HTTP {stream.status}")
    return caller, stream


async def _idle(server: Server, count: int, results: Results) -> None:
    async with server.metered() as spent:
        await asyncio.sleep(results.sizes.idle_seconds)
    results.add("inboxes idle", count, spent.cpu_seconds / spent.seconds)


async def _check(server: Server, inboxes: list[Inbox]) -> None:
    """Each is still open, and the first that it hears of is its own user's approval."""
    for caller, stream in inboxes:
        _, approval = await Chat(server, headers=office.headers_of(caller)).pause(tokens=1)
        await hears_of(approval, stream)
