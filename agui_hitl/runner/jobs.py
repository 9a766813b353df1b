"""Work that each worker does in the background, which nothing may end or starve."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from agui_hitl import telemetry
from agui_hitl.approvals import waiting
from agui_hitl.callbacks import is_cancelled
from agui_hitl.core.errors import NotFound, StoreError, Unavailable, UnreadableThread
from agui_hitl.core.thread import Thread
from agui_hitl.runner.worker import Worker, no_change
from agui_hitl.telemetry import logger

_STUCK_SECONDS = 60.0
"""A job that has made no progress for this long is reported by the health check."""

_BATCH = 50
_RETRY_FAILED_SECONDS = 30.0
_EXPIRY_SHARE = 4
"""Runs that follow an expiry get one in this many of a worker's places. People get the rest."""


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
    """Indexes new audit lines by who may see them."""

    name = "audit-index"

    async def step(self) -> bool:
        return await self.worker.storage.journal.index()


@dataclass(frozen=True, slots=True)
class _Postponed:
    until: float
    has_failed: bool = False


class Sweep(Job):
    """Visits the threads that are due: a lease has lapsed, an approval or the retention is up.

    All workers sweep at the same time, and compare-and-set picks one for each thread. A thread that
    stays due after its visit is postponed on this worker, so that it does not hold up the others.
    """

    name = "sweep"

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._postponed: dict[str, _Postponed] = {}
        self._expiry_runs = 0

    @property
    def failing_threads(self) -> int:
        """How many threads are due and cannot be read or handled."""
        return sum(each.has_failed for each in self._postponed.values())

    async def step(self) -> bool:
        now, most = time.time(), _BATCH + len(self._postponed)
        try:
            due = await self.worker.storage.due(now, most)
        except StoreError:
            self.worker.note_outage()
            raise
        postponed = self._postponed = {
            id: self._postponed[id] for id in due if id in self._postponed
        }
        fresh = [id for id in due if id not in postponed][:_BATCH]
        again = [id for id, each in postponed.items() if each.until <= now][:_BATCH]
        visited = await asyncio.gather(*map(self._visit, fresh + again))
        return all(visited) and _BATCH in (len(fresh), len(again))

    async def _visit(self, thread_id: str) -> bool:
        """Return False if the thread has to wait for a place on this worker."""
        earlier = self._postponed.pop(thread_id, None)
        try:
            thread = await self.worker.storage.load(thread_id)
            return thread is None or await self._handle(thread, time.time())
        except NotFound:
            return True
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, UnreadableThread):
                self._postpone(thread_id, self.pause)
                return False
            if not (earlier and earlier.has_failed):
                cause = error if isinstance(error, UnreadableThread) else telemetry.describe(error)
                logger.error("The sweep failed on thread %r: %s", thread_id, cause)
            self._postpone(thread_id, _RETRY_FAILED_SECONDS, has_failed=True)
            return True

    async def _handle(self, thread: Thread, now: float) -> bool:
        worker, storage = self.worker, self.worker.storage
        if lease := thread.head.lease:
            # It may stay due: its holder is slow, or no worker can run its next call yet.
            self._postpone(thread.id, worker.config.lease_seconds / 4 if lease.blocked_since else 0)
            if worker.is_abandoned(thread, now):
                await worker.recover(thread, now)
        elif (removal := storage.removal_time(thread)) and removal <= now:
            waiting.cut(thread, 0, "The thread passed its retention time.", None, now)
            await storage.delete(thread, now)
        elif waiting.expire(thread, now):
            return await self._expire(thread.id)
        else:
            # The retention setting has changed since it was scheduled.
            await storage.save(thread, now)
        return True

    async def _expire(self, thread_id: str) -> bool:
        if self._expiry_runs >= max(1, self.worker.limits.runs // _EXPIRY_SHARE):
            return False
        self._expiry_runs += 1
        task = None
        try:
            task = (await self.worker.enter(thread_id, no_change)).task
        finally:
            if task:
                task.add_done_callback(self._expiry_run_ended)
            else:
                self._expiry_run_ended()
        return True

    def _expiry_run_ended(self, task: object = None) -> None:
        self._expiry_runs -= 1

    def _postpone(self, thread_id: str, seconds: float, has_failed: bool = False) -> None:
        self._postponed[thread_id] = _Postponed(
            time.time() + max(seconds, self.pause / 2), has_failed
        )
