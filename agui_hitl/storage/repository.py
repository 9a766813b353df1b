"""Threads in a store: loading, saving by compare-and-set, and following their logs."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

import msgspec

from agui_hitl import telemetry
from agui_hitl.core.errors import NotFound, StoreError
from agui_hitl.core.events import Logged, read_logged
from agui_hitl.core.thread import Changes, Thread
from agui_hitl.storage import layout
from agui_hitl.storage.layout import JournalLine, thread_key
from agui_hitl.storage.outage import Outage
from agui_hitl.storage.watcher import JOURNAL, Watcher
from agui_hitl.stores.base import Store, VersionConflict

T = TypeVar("T")

REQUEST_PATIENCE = 1.0
"""Seconds that a request keeps trying a store that fails."""

_PAGE = 500
_RECHECK_SECONDS = 10.0


class Repository:
    def __init__(self, store: Store, retention: float | None = None) -> None:
        self.store = store
        self.watcher = Watcher(store)
        self.outage = Outage()
        self._retention = retention

    async def load(self, thread_id: str, patience: float = 0) -> Thread | None:
        document = await self._patiently(lambda: self.store.load(thread_key(thread_id)), patience)
        return layout.read_thread(document) if document else None

    async def save(self, thread: Thread, now: float, patience: float = REQUEST_PATIENCE) -> bool:
        """Commit what changed. On False, someone else was first: load the thread again."""
        if thread.changes:
            thread.head.updated_at = now
        journal = layout.journal_lines(thread, now)
        commit = layout.next_commit(thread, journal, self._wake_at(thread))
        try:
            await self._patiently(lambda: self.store.commit(commit), patience, writing=True)
        except VersionConflict:
            # A commit whose reply was lost conflicts with itself when it is repeated.
            stored = await self.load(thread.id, patience)
            if stored is None or commit.version not in stored.head.versions:
                return False
        self._committed(thread, journal)
        return True

    async def delete(self, thread: Thread, now: float) -> bool:
        journal = layout.journal_lines(thread, now)
        lines = [msgspec.json.encode(line) for line in journal]
        try:
            await self.store.delete(thread_key(thread.id), thread.head.versions[-1], lines)
        except VersionConflict:
            return await self.load(thread.id) is None
        self._committed(thread, journal)
        return True

    def removal_time(self, thread: Thread) -> float | None:
        if not self._retention or thread.awaits_operator():
            return None
        return thread.head.updated_at + self._retention

    async def events(self, thread: Thread, after: int, limit: int) -> list[Logged]:
        key = thread_key(thread.id)
        found = await self.store.events(key, after, limit)
        # Someone else may have taken the id of a deleted thread, and these would be their events.
        listing = await self.store.record(key)
        if listing is None or layout.read_listing(listing).order != layout.thread_order(thread):
            raise NotFound("The thread has been deleted.")
        return [read_logged(event) for event in found]

    async def follow(self, thread: Thread, after: int) -> AsyncGenerator[list[Logged], None]:
        """The thread's events in batches, as any worker writes them."""
        key = thread_key(thread.id)
        while True:
            [version] = await self.store.versions([key])
            if batch := await self.events(thread, after, _PAGE):
                after += len(batch)
                yield batch
            if len(batch) < _PAGE:
                await self.watcher.changed(key, version, _RECHECK_SECONDS)

    async def follow_journal(
        self, after: str | None, thread_id: str | None = None
    ) -> AsyncGenerator[tuple[str, JournalLine], None]:
        key = thread_key(thread_id) if thread_id is not None else None
        while True:
            end = await self.store.journal_end()
            entries = await self.store.journal(after, _PAGE, key)
            for entry in entries:
                after = entry.cursor
                yield after, layout.read_journal_line(entry.body)
            if len(entries) < _PAGE:
                await self._journal_grows(end, key)

    async def _journal_grows(self, end: str, key: str | None) -> None:
        """Followers of one thread sleep through the traffic of all the others."""
        if key is None:
            return await self.watcher.changed(JOURNAL, end, _RECHECK_SECONDS)
        [version] = await self.store.versions([key])
        if not await self.store.journal(end, 1, key):
            await self.watcher.changed(key, version, _RECHECK_SECONDS)
        return None

    def _wake_at(self, thread: Thread) -> float | None:
        if thread.head.lease:
            return thread.head.lease.until
        expiries = [call.ask.expires_at for call in thread.waiting_calls if call.ask]
        return min(filter(None, [*expiries, self.removal_time(thread)]), default=None)

    def _committed(self, thread: Thread, journal: list[JournalLine]) -> None:
        self.outage.wrote()
        telemetry.count_facts(thread)
        thread.changes = Changes()
        self.watcher.notify(thread_key(thread.id))
        if journal:
            self.watcher.notify(JOURNAL)

    async def _patiently(
        self, operation: Callable[[], Awaitable[T]], patience: float, writing: bool = False
    ) -> T:
        deadline = time.monotonic() + patience
        while True:
            try:
                return await operation()
            except StoreError as error:
                self.outage.failed(error, writing)
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(0.2)
