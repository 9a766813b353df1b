"""The threads of one store: loading them, saving them by compare-and-set, and following them."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

from agui_hitl import telemetry
from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.core import steps
from agui_hitl.core.calls import approval_of
from agui_hitl.core.errors import NotFound, StoreError, UnreadableThread
from agui_hitl.core.events import Logged
from agui_hitl.core.thread import Changes, Thread
from agui_hitl.core.values import Caller, ThreadAddress
from agui_hitl.storage import format, indexes, journal, lines, summaries
from agui_hitl.storage.backfill import Backfill
from agui_hitl.storage.erasure import Eraser
from agui_hitl.storage.format import address_in, thread_key
from agui_hitl.storage.kept import KeptApprovals
from agui_hitl.storage.notices import Notes
from agui_hitl.storage.search import Found, Query, Search
from agui_hitl.storage.subscribers import SubscriberDocument
from agui_hitl.storage.trail import Trail
from agui_hitl.storage.watcher import JOURNAL, RECHECK_SECONDS, Watcher
from agui_hitl.stores import open_store
from agui_hitl.stores.base import Commit, Store, VersionConflict
from agui_hitl.telemetry import logger

T = TypeVar("T")

REQUEST_PATIENCE = 1.0
"""Seconds for which a request keeps trying a store that fails."""

_PAGE = 500
_LOG_EVERY_SECONDS = 30.0


class Storage:
    """Everything that the service keeps, as typed values.

    Args:
        store: A store, or its URL. None means the default SQLite file.
        retention: Seconds after its last change at which a thread is due for removal.
    """

    def __init__(self, store: Store | str | None, retention: float | None = None) -> None:
        self._store = open_store(store)
        self.location: str = getattr(self._store, "location", type(self._store).__name__)
        """Names the store, without any password."""
        self._watcher = Watcher(self._store)
        self._retention = retention
        self._logged_at = -math.inf
        self.indexes = indexes.Indexes(self._store)
        self.summaries = summaries.Summaries(self._store)
        self.trail = Trail(self._store)
        self.journal = journal.Journal(self._store, self._watcher, self.trail)
        self.kept = KeptApprovals(self._store)
        self.backfill = Backfill(self._store, self.reindex_thread)
        self.refuses_writes = False
        """The last commit failed. A Redis that is full, or a replica, still answers reads."""

    async def open(self) -> None:
        await self._store.open()

    async def ping(self) -> None:
        await self._store.ping()

    def end_following(self) -> None:
        """Make everyone who waits for a change raise, because the worker shuts down."""
        self._watcher.close()

    async def close(self) -> None:
        await self._store.close()

    def subscriber(self, name: str, lease_seconds: float) -> SubscriberDocument:
        return SubscriberDocument(self._store, name, lease_seconds)

    def notes(self, channel: str) -> Notes:
        return Notes(self._store, channel)

    async def eraser(self, owner: Caller, threads: int) -> Eraser:
        return await Eraser.begin(self._store, owner, threads)

    async def search(self, viewer: Viewer, query: Query, cursor: str | None, limit: int) -> Found:
        """A page of the approvals that the viewer sees, even those just written in format 1."""
        needs_listings = not query.is_plain or query.sort != "requestedAt"
        is_listed = needs_listings and await self.backfill.catch_up()
        return await Search(self._store, viewer, query, is_listed).page(cursor, limit)

    async def load(self, address: ThreadAddress, patience: float = 0) -> Thread | None:
        """Load a thread. While the store fails, keep trying for `patience` seconds."""
        document = await self._patiently(lambda: self._store.load(thread_key(address)), patience)
        return format.decode_thread(document) if document else None

    async def save(self, thread: Thread, now: float, patience: float = REQUEST_PATIENCE) -> bool:
        """Commit what changed. On False, someone else was first: load the thread again."""
        if thread.changes:
            thread.head.updated_at = now
        approvals = indexes.ApprovalViews(thread)
        commit = format.next_commit(thread)
        commit.records = indexes.changed_records(thread, approvals)
        commit.records += summaries.changed_records(thread)
        commit.journal = lines.write(thread, approvals, now)
        return await self._commit(thread, commit, patience)

    async def delete(self, thread: Thread, now: float, is_quiet: bool = False) -> bool:
        """Remove a thread, and write its audit lines. On False, someone else changed it first.

        Args:
            is_quiet: Make none of those lines an event, which would send its call's content out.
        """
        last = lines.write(thread, None if is_quiet else indexes.ApprovalViews(thread), now)
        await self.kept.keep(thread)
        try:
            await self._store.delete(thread_key(thread.address), thread.head.versions[-1], last)
        except VersionConflict:
            stored = await self.load(thread.address)
            if stored and stored.head.nonce == thread.head.nonce:
                await self.kept.drop(thread)
            return stored is None
        self._committed(thread)
        return True

    async def replicate(self, thread: Thread) -> bool:
        """Wait until the store's replicas hold the thread. On False, it has changed since."""
        try:
            await self._store.replicate(thread_key(thread.address), thread.head.versions[-1])
        except VersionConflict:
            return False
        return True

    async def has_changed(self, thread: Thread) -> bool:
        """Whether someone else has committed since this copy of the thread was loaded or saved."""
        [version] = await self._store.versions([thread_key(thread.address)])
        return version not in thread.head.versions

    async def changed(self, thread: Thread, timeout: float = RECHECK_SECONDS) -> None:
        """Return when the stored thread may differ from this copy, or after `timeout`."""
        await self._watcher.changed(thread_key(thread.address), thread.head.versions[-1], timeout)

    async def due(self, now: float, limit: int) -> list[ThreadAddress]:
        """The threads whose lease, timer, approval or retention has run out, earliest first."""
        return list(filter(None, map(address_in, await self._store.due(now, limit))))

    def removal_time(self, thread: Thread) -> float | None:
        if not self._retention or thread.awaits_operator():
            return None
        return thread.head.updated_at + self._retention

    async def events(self, thread: Thread, after: int, limit: int) -> list[Logged]:
        found = await self._store.events(thread_key(thread.address), after, limit)
        # Someone else may have taken the id of a deleted thread, and these would be their events.
        if not await self.summaries.holds(thread):
            raise NotFound("The thread has been deleted.")
        return [format.decode_event(event) for event in found]

    async def follow(self, thread: Thread, after: int) -> AsyncGenerator[list[Logged], None]:
        """Yield the thread's events in batches, as any worker writes them."""
        key = thread_key(thread.address)
        while True:
            [version] = await self._store.versions([key])
            if batch := await self.events(thread, after, _PAGE):
                after += len(batch)
                yield batch
            if len(batch) < _PAGE:
                await self._watcher.changed(key, version, RECHECK_SECONDS)

    async def reindex(self) -> int:
        """Write each thread's index records and due time anew, and return how many were done."""
        count = 0
        async for address in self.summaries.addresses(LOCAL):
            try:
                count += await self.reindex_thread(address)
            except UnreadableThread as error:
                logger.warning("Thread %r was not reindexed. %s", address, error)
        return count

    def report_failure(self, error: StoreError) -> None:
        """Log that the store fails, but not for each of the many calls that find it so."""
        if time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            logger.warning("The store is failing. %s", error)

    async def reindex_thread(self, address: ThreadAddress) -> bool:
        """Write one thread's records anew, and return whether it exists."""
        while thread := await self.load(address, REQUEST_PATIENCE):
            commit = format.next_commit(thread)
            commit.records = [*indexes.all_records(thread), summaries.record(thread)]
            if await self._commit(thread, commit, REQUEST_PATIENCE):
                return True
        return False

    async def _commit(self, thread: Thread, commit: Commit, patience: float) -> bool:
        commit.wake_at = self._due_time(thread)
        try:
            await self._patiently(lambda: self._store.commit(commit), patience, writing=True)
        except VersionConflict:
            # A commit whose reply was lost conflicts with itself when it is repeated.
            stored = await self.load(thread.address, patience)
            if stored is None or commit.version not in stored.head.versions:
                return False
        self._committed(thread)
        return True

    def _due_time(self, thread: Thread) -> float | None:
        if thread.head.lease:
            return thread.head.lease.until
        if steps.needs_waking(thread):
            return thread.head.updated_at
        timers = [approval_of(call).due_at for call in thread.pending_approvals]
        timers += [call.postponed_until for call in thread.open_among(thread.background)]
        return min(filter(None, [*timers, self.removal_time(thread)]), default=None)

    def _committed(self, thread: Thread) -> None:
        if self._logged_at > -math.inf:
            logger.warning("The store takes writes again.")
        self.refuses_writes, self._logged_at = False, -math.inf
        telemetry.count_approvals(thread)
        self._watcher.notify(thread_key(thread.address))
        if thread.changes.audit:
            self._watcher.notify(JOURNAL)
        thread.changes = Changes()

    async def _patiently(
        self, operation: Callable[[], Awaitable[T]], patience: float, writing: bool = False
    ) -> T:
        deadline = time.monotonic() + patience
        while True:
            try:
                return await operation()
            except StoreError as error:
                self.refuses_writes |= writing
                self.report_failure(error)
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(0.2)
