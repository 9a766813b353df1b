"""Putting a backlog into an empty store, and leaving it as workers would have."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from agui_hitl.core.values import new_id
from agui_hitl.storage import backfill, lines
from agui_hitl.storage.format import encode
from agui_hitl.stores import Commit, Store, open_store
from benchmarks.scale import bulk
from benchmarks.scale.backlog import Backlog
from benchmarks.scale.moulds import Copy
from benchmarks.tasks import together

_AT_ONCE = 32
_LINES_AT_ONCE = 64


async def fill(url: str, backlog: Backlog) -> None:
    copies = (backlog[number] for number in range(backlog.size))
    async with opened(url) as store:
        if url.startswith("postgresql:"):
            await bulk.load(url, copies)
        else:
            await add(store, copies)
        while await store.index_journal(lines.tags_of, _LINES_AT_ONCE):
            pass
        # Without this note, a worker would take the store for one of format 1 and walk all of it.
        note = backfill._Progress(time.time(), is_walked=True)
        await store.commit(Commit(backfill._KEY, None, new_id(), encode(note)))


async def add(store: Store, copies: Iterable[Copy]) -> None:
    waiting = iter(copies)

    async def writer() -> None:
        for copy in waiting:
            await store.commit(copy.commit())

    await together(writer() for _ in range(_AT_ONCE))


@asynccontextmanager
async def opened(url: str) -> AsyncIterator[Store]:
    store = open_store(url)
    try:
        await store.open()
        yield store
    finally:
        await store.close()
