"""Work that each worker does in the background, which nothing may end or starve."""

import asyncio
import math
import time
from abc import ABC, abstractmethod

from agui_hitl import telemetry
from agui_hitl.approvals import waiting
from agui_hitl.callbacks import is_cancelled
from agui_hitl.core import steps
from agui_hitl.core.errors import NotFound, StoreError, Unavailable, UnreadableThread
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress
from agui_hitl.runner.worker import Worker, no_change
from agui_hitl.telemetry import logger

_STUCK_SECONDS = 60.0
"""A job that has made no progress for this long is reported by the health check."""

_BATCH = 50
_RETRY_FAILED_SECONDS = 30.0
_SWEEP_SHARE = 4
"""Runs that the sweep starts get one in this many of a worker's places. People get the rest."""


class Job(ABC):
    """A step that is repeated until the worker stops, whatever it raises."""

    name: str

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.pause = min(1.0, worker.config.lease_seconds / 4)
        """Seconds between steps, unless a step says that more is waiting."""
        self._progressed_at = time.monotonic()

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._progressed_at > _STUCK_SECONDS

    def note_progress(self) -> None:
        self._progressed_at = time.monotonic()

    async def prepare(self) -> None:  # noqa: B027
        """Do what has to be done before the worker takes its first request."""

    @abstractmethod
    async def step(self) -> bool:
        """Do some work, and return whether more is waiting."""

    async def run(self) -> None:
        while True:
            has_more = False
            try:
                has_more = await self.step()
                self.note_progress()
            except Unavailable as error:
                if isinstance(error, StoreError):
                    self.worker.storage.report_failure(error)
                logger.debug("The job %s waits: %s", self.name, error)
            except (Exception, asyncio.CancelledError) as error:
                if is_cancelled():
                    raise
                logger.error(
                    "The job %s failed, and goes on: %s", self.name, telemetry.describe(error)
                )
            await asyncio.sleep(0 if has_more else self.pause)


class JournalIndexer(Job):
    """Indexes new audit lines, and the approvals that workers of format 1 have written."""

    name = "audit-index"

    async def step(self) -> bool:
        storage = self.worker.storage
        return any([await storage.trail.index(), await storage.backfill.step()])


class AuditRetention(Job):
    """Removes the audit lines, and the decisions of deleted threads, that are too old."""

    name = "audit-retention"

    def __init__(self, seconds: float, worker: Worker) -> None:
        super().__init__(worker)
        self._seconds = seconds

    async def step(self) -> bool:
        storage, before = self.worker.storage, time.time() - self._seconds
        return any([await storage.trail.trim(before), await storage.kept.trim(before)])


class Sweep(Job):
    """Visits the threads that are due: for a lease, a timer, the background or the retention.

    All workers sweep at the same time, and compare-and-set picks one for each thread. A thread that
    stays due after its visit is postponed on this worker, so that it does not hold up the others.
    """

    name = "sweep"

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._postponed: dict[ThreadAddress, float] = {}
        """When to visit each thread again. Infinity means: once there is a place for its run."""
        self._failing: set[ThreadAddress] = set()
        self._places = max(1, worker.limits.runs // _SWEEP_SHARE)

    @property
    def failing_threads(self) -> int:
        """How many threads are due and cannot be read or handled."""
        return len(self._failing)

    async def step(self) -> bool:
        now, most = time.time(), _BATCH + 2 * len(self._postponed)
        try:
            due = await self.worker.storage.due(now, most)
        except StoreError:
            self.worker.note_outage()
            raise
        known = {address: self._postponed[address] for address in due if address in self._postponed}
        self._postponed = known
        self._failing &= known.keys()
        queued = [address for address, until in known.items() if until == math.inf][: self._places]
        again = [address for address, until in known.items() if until <= now]
        visits = [address for address in due if address not in known] + queued + again
        for start in range(0, len(visits), _BATCH):
            await asyncio.gather(*map(self._visit, visits[start : start + _BATCH]))
            self.note_progress()
        return len(due) == most

    async def _visit(self, address: ThreadAddress) -> None:
        self._postponed.pop(address, None)
        try:
            if thread := await self.worker.storage.load(address):
                await self._handle(thread, time.time())
        except NotFound:
            pass
        except Exception as error:
            self._put_aside(address, error)
        else:
            self._failing.discard(address)

    def _put_aside(self, address: ThreadAddress, error: Exception) -> None:
        if isinstance(error, Unavailable) and not isinstance(error, UnreadableThread):
            self._postpone(address, self.pause)
            return
        if address not in self._failing:
            cause = error if isinstance(error, UnreadableThread) else telemetry.describe(error)
            logger.error("The sweep failed on thread %r: %s", address, cause)
        self._failing.add(address)
        self._postpone(address, _RETRY_FAILED_SECONDS)

    async def _handle(self, thread: Thread, now: float) -> None:
        worker, storage = self.worker, self.worker.storage
        if lease := thread.head.lease:
            # It may stay due: its holder is slow, or no worker can run its next call yet.
            self._postpone(
                thread.address, worker.config.lease_seconds / 4 if lease.blocked_since else 0
            )
            if worker.is_abandoned(thread, now):
                await worker.recover(thread, now)
        elif (removal := storage.removal_time(thread)) and removal <= now:
            waiting.cut(thread, 0, "The thread passed its retention time.", None, now)
            await storage.delete(thread, now)
        elif not (waiting.pass_time(thread, now) or steps.needs_waking(thread)):
            # A timer has fired, or the retention setting has changed since it was scheduled.
            await storage.save(thread, now)
        elif self._places:
            await self._wake(thread.address)
        else:
            self._postpone(thread.address, math.inf)

    async def _wake(self, address: ThreadAddress) -> None:
        self._places -= 1
        task = None
        try:
            task = (await self.worker.enter(address, no_change)).task
        finally:
            if task:
                task.add_done_callback(self._free_place)
            else:
                self._free_place()

    def _free_place(self, task: object = None) -> None:
        self._places += 1

    def _postpone(self, address: ThreadAddress, seconds: float) -> None:
        self._postponed[address] = time.time() + max(seconds, self.pause / 2)
