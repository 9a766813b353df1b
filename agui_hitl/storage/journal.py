"""Following the journal, the one list of audit lines that all threads append to.

The stream of approval events and notifications both read it. Lines are indexed by who may see them,
so a reader pays only for their own.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass

from agui_hitl.approvals import view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.callbacks import detached
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import lines
from agui_hitl.storage.arguments import LineReader
from agui_hitl.storage.format import thread_key
from agui_hitl.storage.trail import Trail
from agui_hitl.storage.watcher import JOURNAL, RECHECK_SECONDS, Watcher
from agui_hitl.stores.base import JournalEntry, Store

_BATCH = 64
"""Lines for one read. A line may hold a call's arguments, so it can be large."""


@dataclass(frozen=True, slots=True)
class Seen:
    """One step of a reader through the journal."""

    cursor: str
    """Where to read on from."""
    event: ApprovalEvent | None = None
    """The line as an event, if it is one that the reader may see. Its id is the line's own."""


class Journal:
    """Reads the journal of one store, for any number of readers."""

    def __init__(self, store: Store, watcher: Watcher, trail: Trail) -> None:
        self._trail = trail
        self._store = store
        self._watcher = watcher
        self._sleepers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        """Followers, by each principal or thread key whose events wake them."""
        self._waker: asyncio.Task[None] | None = None

    async def position(self, after: str | None = None) -> str:
        """Check a cursor and return it. Without one, return the cursor of the present end."""
        if not after:
            return await self._store.journal_end()
        await self._store.journal(after, 1, tags=())
        return after

    async def follow(
        self, viewer: Viewer, after: str | None, thread: ThreadAddress | None = None
    ) -> AsyncGenerator[Seen, None]:
        """Yield the lines after a cursor, and then those that any worker adds."""
        if thread is None and viewer.journal_tags is None:
            entries = self._follow_all(after)
        else:
            entries = self._follow_some(viewer, thread, after)
        async with aclosing(entries):
            async for stored in entries:
                yield Seen(stored.cursor, await self._event(stored.body, viewer))

    async def next_event(self, thread: ThreadAddress, after: str | None) -> ApprovalEvent | None:
        """Read again the event that was a thread's first line after a cursor."""
        found = await self._entries(Viewer(), thread, after, 1)
        return await self._event(found[0].body, Viewer()) if found else None

    async def _event(self, body: bytes, viewer: Viewer) -> ApprovalEvent | None:
        if (found := lines.read(body)) is None:
            return None
        line, heading = found
        stored = line.approval or line.update
        kind = lines.EVENT_TYPES.get(heading.type) or lines.UPDATE_TYPES.get(heading.type)
        if not (stored and kind and viewer.sees(line.audience)):
            return None
        if (approval := await LineReader(self._store).approval(stored)) is None:
            return None
        seen, tenant = view.seen_by(viewer, approval), heading.tenant
        return ApprovalEvent(id=heading.id, type=kind, at=heading.at, approval=seen, tenant=tenant)

    async def _entries(
        self, viewer: Viewer, thread: ThreadAddress | None, after: str | None, limit: int
    ) -> list[JournalEntry]:
        key = None if thread is None else thread_key(thread)
        self._trail.needs_index |= viewer.journal_tags is not None
        return await self._store.journal(after, limit, key, viewer.journal_tags)

    async def _follow_all(self, after: str | None) -> AsyncGenerator[JournalEntry, None]:
        while True:
            end = await self._store.journal_end()
            found = await self._store.journal(after, _BATCH)
            for stored in found:
                after = stored.cursor
                yield stored
            if len(found) < _BATCH:
                await self._watcher.changed(JOURNAL, end, RECHECK_SECONDS)

    async def _follow_some(
        self, viewer: Viewer, thread: ThreadAddress | None, after: str | None
    ) -> AsyncGenerator[JournalEntry, None]:
        """Sleep through the traffic of others, which one reader watches for the whole worker."""
        keys = viewer.principals if thread is None else [thread_key(thread)]
        with self._sleeping(keys) as woken:
            while True:
                self._watcher.check_open()
                woken.clear()
                if self._waker is None:
                    self._waker = detached(self._wake_sleepers())
                found = await self._entries(viewer, thread, after, _BATCH)
                for stored in found:
                    after = stored.cursor
                    yield stored
                if len(found) < _BATCH:
                    await woken.wait()

    @contextmanager
    def _sleeping(self, keys: Sequence[str]) -> Iterator[asyncio.Event]:
        woken = asyncio.Event()
        for key in keys:
            self._sleepers[key].add(woken)
        try:
            yield woken
        finally:
            for key in set(keys):
                self._sleepers[key].remove(woken)
                if not self._sleepers[key]:
                    del self._sleepers[key]
            if self._waker and not self._sleepers:
                self._waker.cancel()
                self._waker = None

    async def _wake_sleepers(self) -> None:
        try:
            start = await self._store.journal_end()
            # Those who read before this start was taken may have missed a line.
            self._wake(list(self._sleepers))
            async with aclosing(self._follow_all(start)) as entries:
                async for stored in entries:
                    if (found := lines.read(stored.body)) and (
                        found[0].approval or found[0].update
                    ):
                        self._wake([thread_key(found[1].thread), *found[0].audience])
        except Exception:
            # Each follower then reads for itself, and meets the outage or the shutdown.
            await asyncio.sleep(0 if self._watcher.closed else 0.2)
            self._waker = None
            self._wake(list(self._sleepers))

    def _wake(self, keys: Sequence[str]) -> None:
        for key in keys:
            for woken in self._sleepers.get(key, ()):
                woken.set()
