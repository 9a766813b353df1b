"""What a page of approvals costs among few and many: `python -m benchmarks.search URL...`."""

import statistics
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

import click
import psutil
import uvloop

from agui_hitl import Agent, Caller, Service
from agui_hitl.stores import Store, open_store
from agui_hitl.testing import ScriptedModel
from benchmarks import archive

_APPROVER = Caller("controller", ["finance"])
_SAMPLES = 10
_REPEATS = 3

QUERIES: dict[str, dict[str, Any]] = {
    "Pending": {"status": "pending"},
    "Waiting for me, by expiry": {"can_decide": True, "sort": "expiresAt"},
    "Decided, by decision": {"status": "decided", "sort": "decidedAt"},
    "One order number": {"q": archive.order_number(77)},
    "A word that all have": {"q": "order"},
    "A tool that none has": {"tool_name": "none"},
    "That word, for a viewer who sees 20": {"q": "order", "caller": Caller("counsel", ["legal"])},
    "Two common filters with no match": {"tool_name": "refund", "agent": "warehouse"},
}


@click.command(context_settings={"show_default": True})
@click.argument("urls", nargs=-1, required=True)
@click.option("--sizes", type=click.IntRange(min=100), nargs=2, default=(1_000, 100_000))
@click.option("--server", "pids", type=int, multiple=True, help="A database's process to count.")
def main(urls: Sequence[str], sizes: Sequence[int], pids: Sequence[int]) -> None:
    """Fill the empty stores at URLS, and print the milliseconds of CPU for a page of 50."""
    columns = uvloop.run(_measure(urls, sorted(sizes), pids))
    click.echo(f"| Page | {' | '.join(columns)} |\n| --- |{' --: |' * len(columns)}")
    for name in QUERIES:
        cells = (" / ".join(f"{each[name]:.1f}" for each in column) for column in columns.values())
        click.echo(f"| {name} | {' | '.join(cells)} |")


async def _measure(
    urls: Sequence[str], sizes: Sequence[int], pids: Sequence[int]
) -> dict[str, list[dict[str, float]]]:
    stores = [open_store(url) for url in urls]
    columns: dict[str, list[dict[str, float]]] = {type(each).__name__: [] for each in stores}
    async with AsyncExitStack() as stack:
        for store in stores:
            stack.push_async_callback(store.close)
            if await store.journal(None, 1):
                raise click.UsageError("Name only empty stores, since this fills them.")
        for filled, size in zip([0, *sizes], sizes, strict=False):
            await archive.fill(stores, range(filled, size))
            for store in stores:
                columns[type(store).__name__].append(await _pages(store, pids))
    return columns


async def _pages(store: Store, pids: Sequence[int]) -> dict[str, float]:
    async with Service(Agent(ScriptedModel(), tools=[archive.refund]), store=store) as service:
        backfill = (await service._backend.ready()).storage.backfill
        while await backfill.step():
            pass

        async def sample(query: dict[str, Any]) -> float:
            query = {"caller": _APPROVER, **query}
            before = _cpu_seconds(pids)
            for _ in range(_SAMPLES):
                await service.approvals.list(**query)
            return (_cpu_seconds(pids) - before) / _SAMPLES * 1000

        return {
            name: statistics.median([await sample(query) for _ in range(_REPEATS)])
            for name, query in QUERIES.items()
        }


def _cpu_seconds(pids: Sequence[int]) -> float:
    """Of this process, and of the servers with their children."""
    servers = [psutil.Process(pid) for pid in pids]
    processes = [each for server in servers for each in (server, *server.children())]
    return time.process_time() + sum(sum(each.cpu_times()[:4]) for each in processes)


if __name__ == "__main__":
    main()
