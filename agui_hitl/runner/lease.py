"""One worker's hold on a running thread, through which it makes every commit of the run."""

import asyncio
import time
from collections.abc import Callable
from itertools import groupby
from typing import TypeVar

from msgspec.structs import replace

from agui_hitl.core import steps
from agui_hitl.core.events import CallArgs, Event, ReasoningContent, TextContent
from agui_hitl.core.parts import Lease
from agui_hitl.core.thread import Thread
from agui_hitl.storage import FORMAT, Storage

T = TypeVar("T")

_DELTAS = (TextContent, ReasoningContent)

_PATIENCE = 30.0
"""Seconds for which a commit waits for a store that is down, also behind an earlier commit."""


class LeaseLost(Exception):
    """Another worker has taken the thread over."""


class HeldLease:
    """A lease that this worker holds. Every commit checks and renews it in one compare-and-set.

    Others still write to the thread without a lease, to store a decision or a stop. The next commit
    here then conflicts, so it loads the thread again and repeats its change.
    """

    def __init__(self, storage: Storage, thread: Thread, seconds: float) -> None:
        lease = steps.lease_of(thread)
        self.storage = storage
        self.thread = thread
        self.token = lease.token
        self.backlog: list[Event] = []
        """Streamed events that the next commit adds to the log."""
        self._seconds = seconds
        self._lock = asyncio.Lock()
        self._current = True
        self._commits = lease.commits

    async def commit(self, change: Callable[[Thread, float], T]) -> tuple[T, list[Event]]:
        """Apply and store a change. Returns its result and the events that it emitted."""
        deadline = time.monotonic() + _PATIENCE
        async with self._lock:
            streamed, self.backlog = _coalesce(self.backlog), []
            while True:
                lease, now = await self._lease(deadline), time.time()
                self._current = False
                lease.until, lease.commits = now + self._seconds, self._commits + 1
                lease.format, lease.last_chance = FORMAT, False
                result = change(self.thread, now)
                emitted = self.thread.changes.events
                self.thread.changes.events = streamed + emitted
                if await self.storage.save(self.thread, now, deadline - time.monotonic()):
                    self._current, self._commits = True, lease.commits
                    return result, emitted

    async def refresh(self) -> None:
        """Write the backlog, renew the lease, and learn of what others wrote."""
        if self.backlog or self._renewal_due() or await self.storage.has_changed(self.thread):
            await self.commit(lambda thread, now: None)

    async def confirm(self, replicate: bool) -> None:
        """Before a tool starts, make sure of the lease, and that a failover would keep the mark."""
        while True:
            if self._renewal_due() or not self._current:
                await self.commit(lambda thread, now: None)
            if not replicate:
                return
            async with self._lock:
                if await self.storage.replicate(self.thread):
                    return
                self._current = False

    async def _lease(self, deadline: float) -> Lease:
        if not self._current:
            thread = await self.storage.load(self.thread.address, deadline - time.monotonic())
            if thread is None:
                raise LeaseLost
            self.thread, self._current = thread, True
        lease = self.thread.head.lease
        # After a failover the store may hold our lease but not our last commit.
        if lease is None or lease.token != self.token or lease.commits < self._commits:
            raise LeaseLost
        return lease

    def _renewal_due(self) -> bool:
        lease = self.thread.head.lease
        if lease is None or lease.token != self.token:
            return True  # The attempt then finds that it is lost.
        return lease.until - time.time() < self._seconds * 2 / 3


def _coalesce(backlog: list[Event]) -> list[Event]:
    """Join neighbouring deltas into one event. Those of two messages are never neighbours."""
    merged: list[Event] = []
    for _, group in groupby(backlog, type):
        first, *rest = group
        if isinstance(first, _DELTAS):
            deltas = [event.delta for event in (first, *rest) if isinstance(event, _DELTAS)]
            merged.append(replace(first, delta="".join(deltas)))
        elif isinstance(first, CallArgs):
            pieces = [event for event in (first, *rest) if isinstance(event, CallArgs)]
            for call_id, of_call in groupby(pieces, lambda piece: piece.tool_call_id):
                whole = "".join(piece.delta for piece in of_call)
                merged.append(replace(first, tool_call_id=call_id, delta=whole))
        else:
            merged += (first, *rest)
    return merged
