"""Giving their listings to the approvals that workers of format 1 have written.

A store's approvals are walked once. From then on the journal tells which threads such a worker has
changed, since its lines lack the mark `is_listed`. All workers do this, and any step may be
repeated.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from agui_hitl.core.errors import StoreError, Unavailable, UnreadableThread
from agui_hitl.core.values import ThreadAddress, new_id
from agui_hitl.storage import indexes, lines, listings
from agui_hitl.storage.format import encode
from agui_hitl.storage.indexes import Indexes
from agui_hitl.storage.trail import DISORDER_SECONDS, Trail
from agui_hitl.stores.base import Commit, Store, VersionConflict
from agui_hitl.telemetry import logger

_KEY = "backfill"
_BATCH = 64
_NOTE_EVERY_SECONDS = 60.0
_PATIENCE_SECONDS = 2.0


class _Progress(Struct):
    """The stored note from which a worker that starts goes on. Unlike a cursor, it can be moved."""

    lines_until: float
    """The journal has been read up to this time."""
    is_walked: bool = False
    before: str | None = None
    """The order at which the walk goes on."""


class Backfill:
    """One worker's progress. `reindex` writes a thread's records anew."""

    def __init__(self, store: Store, reindex: Callable[[ThreadAddress], Awaitable[bool]]) -> None:
        self._store = store
        self._reindex = reindex
        self._progress: _Progress | None = None
        self._cursor: str | None = None
        self._noted_at = time.monotonic()
        self._turn = asyncio.Lock()

    async def catch_up(self) -> bool:
        """Work for a short while, and return whether every approval now has its listings."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        # A store that refuses writes can still be searched.
        with suppress(Unavailable):
            while time.monotonic() < deadline:
                if not await self.step():
                    return True
        return False

    async def step(self) -> bool:
        """Do some of the work, and return whether more may be left."""
        async with self._turn:
            progress = self._progress = self._progress or await self._resume()
            if not progress.is_walked:
                await self._walk(progress)
                return True
            return await self._read_lines(progress)

    async def _resume(self) -> _Progress:
        stored, progress = await self._store.load(_KEY), _Progress(time.time())
        if stored:
            progress = msgspec.json.decode(stored.head, type=_Progress)
        self._cursor = await Trail(self._store).seek(progress.lines_until - DISORDER_SECONDS)
        return progress

    async def _walk(self, progress: _Progress) -> None:
        orders = await self._store.orders(indexes.EVERY_APPROVAL, progress.before, _BATCH)
        listed = await self._store.records([*map(listings.words_key, orders)])
        lacking = [order for order, body in zip(orders, listed, strict=True) if body is None]
        found = await Indexes(self._store).approvals_at(lacking)
        # Format 1 has no tenants.
        await self._reindex_all(
            ThreadAddress(None, listings.facts_of(each.item).thread_id) for each in found if each
        )
        is_first = progress.before is None
        progress.is_walked, progress.before = len(orders) < _BATCH, orders[-1] if orders else None
        await self._note(progress, at_once=progress.is_walked and not is_first)

    async def _read_lines(self, progress: _Progress) -> bool:
        found = await self._store.journal(self._cursor, _BATCH)
        if not found:
            return False
        read = filter(None, (lines.read(e.body) for e in found if not lines.is_listed(e.body)))
        await self._reindex_all(heading.thread for _, heading in read if heading.approval_id)
        self._cursor = found[-1].cursor
        progress.lines_until = min(lines.time_of(found[-1].body) or math.inf, time.time())
        await self._note(progress)
        return len(found) == _BATCH

    async def _reindex_all(self, addresses: Iterable[ThreadAddress]) -> None:
        for address in dict.fromkeys(addresses):
            try:
                await self._reindex(address)
            except UnreadableThread as error:
                logger.warning("Thread %r was not made searchable. %s", address, error)

    async def _note(self, progress: _Progress, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._noted_at > _NOTE_EVERY_SECONDS:
            self._noted_at = time.monotonic()
            with suppress(VersionConflict, StoreError):
                [version] = await self._store.versions([_KEY])
                await self._store.commit(Commit(_KEY, version, new_id(), encode(progress)))
