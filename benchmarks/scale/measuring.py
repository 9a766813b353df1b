"""One kind of store at two sizes. Both are served at once and take turns, so load hits both."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

import click
import psutil

from benchmarks.databases import Database
from benchmarks.results import Results
from benchmarks.scale import filling
from benchmarks.scale.backlog import Backlog, Moulds
from benchmarks.scale.operations import Operations
from benchmarks.servers import SIGNED_IN, Lab
from conformance.verdicts import require

_CHANGES_PER_READ = 5
_HEADROOM = 1.4
"""Building an index, or rewriting Redis's file, takes room for a while."""


async def measure(
    lab: Lab, kind: str, sizes: Sequence[int], moulds: Moulds, results: Results
) -> None:
    """Figures are added for the subjects `KIND SIZE`."""
    repeats, changes = results.sizes.repeats, results.sizes.scale_samples
    reads, spare = max(1, changes // _CHANGES_PER_READ), repeats * changes + 1
    async with AsyncExitStack() as stack:
        filled: dict[str, tuple[Database, Backlog]] = {}
        each_takes = 0.0
        for size in sizes:
            _require_room(lab, kind, size * each_takes * _HEADROOM)
            database = await stack.enter_async_context(lab.database(kind))
            subject, backlog = f"{kind} {size}", Backlog.of(moulds, size + spare)
            each_takes = await _fill(database, backlog, subject, results)
            filled[subject] = database, backlog

        clients: dict[str, Operations] = {}
        for subject, (database, backlog) in filled.items():
            target = replace(SIGNED_IN, store=kind)
            server = await stack.enter_async_context(lab.serve(target, database))
            store = await stack.enter_async_context(filling.opened(database.url))
            clients[subject] = Operations(server, store, backlog, spare)
            await clients[subject].warm_up()

        # The changes come first, and leave as many threads paused as the size says.
        for group, times in (("changes", changes), ("reads", reads)):
            for number in range(repeats):
                for subject in reversed(clients) if number % 2 else clients:
                    for name, operation in getattr(clients[subject], group).items():
                        spent = await operation(times)
                        results.add(f"CPU: {name}", subject, spent.cpu_seconds / times)
                        results.add(f"wall: {name}", subject, spent.seconds / times)
                    results.add("load", subject, os.getloadavg()[0])
        for subject, client in clients.items():
            for _ in range(repeats):
                spent = await client.idle()
                results.add("idle second", subject, spent.cpu_seconds / spent.seconds)
            results.add("worker memory", subject, client.server.worker.resident_bytes())


async def _fill(database: Database, backlog: Backlog, subject: str, results: Results) -> float:
    """Gives the bytes for each thread."""
    began, empty = time.monotonic(), await database.stored_bytes()
    async with database.relaxed():
        await filling.fill(database.url, backlog)
    seconds, stored = time.monotonic() - began, await database.stored_bytes() - empty
    click.echo(f"{subject} took {seconds:.0f} s to fill, with {stored / 1e6:,.0f} MB", err=True)
    results.add("filling", subject, seconds)
    results.add("bytes per thread", subject, stored / backlog.size)
    return stored / backlog.size


def _require_room(lab: Lab, kind: str, needed: float) -> None:
    free = shutil.disk_usage(lab.folder).free
    if kind in ("redis", "cluster"):
        free = min(free, psutil.virtual_memory().available)
    require(needed < free, f"That takes {needed / 1e9:.0f} GB, and {free / 1e9:.0f} GB are free.")
