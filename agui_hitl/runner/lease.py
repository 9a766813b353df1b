"""A worker's hold on a thread, under a lease."""

import asyncio
import time
from collections.abc import Callable
from itertools import groupby
from typing import TypeVar

from agui_hitl.core.events import Event, ReasoningContent, TextContent
from agui_hitl.core.thread import Lease, Thread
from agui_hitl.storage.layout import thread_key
from agui_hitl.storage.repository import Repository
from agui_hitl.stores.base import VersionConflict

T = TypeVar("T")

_PATIENCE = 30.0
"""Seconds that a run waits for a store that is down, holding what it has to write."""


class LeaseLost(Exception):
    """Another worker has taken the thread over."""


class HeldLease:
    """Every write checks the lease's token and renews it, in one compare-and-set.

    Others still write to the thread without a lease: a decision, a stop. The next commit here then
    conflicts, loads the thread again and repeats its change.
    """

    def __init__(self, repository: Repository, thread: Thread, seconds: float) -> None:
        assert thread.head.lease is not None
        self.thread = thread
        self.backlog: list[Event] = []
        """Streamed events that the next commit adds to the log."""
        self._repository = repository
        self._token = thread.head.lease.token
        self._seconds = seconds
        self._lock = asyncio.Lock()
        self._current = True
        self._commits = thread.head.lease.commits

    async def commit(self, change: Callable[[Thread, float], T]) -> tuple[T, list[Event]]:
        """Apply and store a change. Returns its result and the events that it emitted."""
        async with self._lock:
            streamed, self.backlog = _coalesce(self.backlog), []
            while True:
                lease, now = await self._lease(), time.time()
                self._current = False
                lease.until, lease.commits = now + self._seconds, self._commits + 1
                result = change(self.thread, now)
                emitted = self.thread.changes.events
                self.thread.changes.events = streamed + emitted
                if await self._repository.save(self.thread, now, _PATIENCE):
                    self._current, self._commits = True, lease.commits
                    return result, emitted

    async def keep(self) -> None:
        """Write the backlog, renew the lease, and learn of what others wrote."""
        if self.backlog or self._renewal_due() or await self._changed_elsewhere():
            await self.commit(lambda thread, now: None)

    async def secure(self, replicate: bool) -> None:
        """Before an effect: make sure of the lease, and that a failover would keep the mark."""
        while True:
            if self._renewal_due() or not self._current:
                await self.commit(lambda thread, now: None)
            if not replicate:
                return None
            async with self._lock:
                key, version = thread_key(self.thread.id), self.thread.head.versions[-1]
                try:
                    return await self._repository.store.replicate(key, version)
                except VersionConflict:
                    self._current = False

    async def _lease(self) -> Lease:
        if not self._current:
            thread = await self._repository.load(self.thread.id, _PATIENCE)
            if thread is None:
                raise LeaseLost
            self.thread, self._current = thread, True
        lease = self.thread.head.lease
        # After a failover the store may hold our lease but not our last commit.
        if lease is None or lease.token != self._token or lease.commits < self._commits:
            raise LeaseLost
        return lease

    def _renewal_due(self) -> bool:
        lease = self.thread.head.lease
        return lease is None or lease.until - time.time() < self._seconds * 2 / 3

    async def _changed_elsewhere(self) -> bool:
        [version] = await self._repository.store.versions([thread_key(self.thread.id)])
        return version not in self.thread.head.versions


def _coalesce(backlog: list[Event]) -> list[Event]:
    """One logged event for a run of deltas. Brackets lie between those of different messages."""
    merged: list[Event] = []
    for _, group in groupby(backlog, type):
        first, *rest = group
        if isinstance(first, TextContent | ReasoningContent):
            deltas = [event.delta for event in (first, *rest) if isinstance(event, type(first))]
            merged.append(type(first)(first.message_id, "".join(deltas)))
        else:
            merged += (first, *rest)
    return merged
