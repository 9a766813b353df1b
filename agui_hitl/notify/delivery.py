"""Delivering the journal's events to a subscriber, and trying the failed ones again."""

import asyncio
import time
from contextlib import aclosing, suppress
from datetime import datetime

from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.core.errors import Unavailable
from agui_hitl.core.values import ThreadAddress, timestamp
from agui_hitl.notify.subscribers import Subscriber, cause
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.journal import Journal
from agui_hitl.storage.subscribers import Progress, Retry
from agui_hitl.telemetry import logger

_FIRST_DELAY_SECONDS = 1.0
_LONGEST_DELAY_SECONDS = 300.0
_GIVE_UP_SECONDS = 24 * 60 * 60.0
_MOST_RETRIES = 1000
"""Keeps the stored progress small. Beyond it, new events wait in the journal, and none is lost."""

_LOOK_AHEAD_SECONDS = 30.0
"""How long new events wait for a place among the retries before each is tried once anyway."""

_BEHIND_SECONDS = 10.0
"""While the event in hand is older than this, the job counts as making no progress."""

_SAVE_GAP_SECONDS = 0.1
"""A burst of deliveries shares one commit."""


class Delivery(Job):
    """The job that every worker has for a subscriber. Only the holder of a lease delivers."""

    def __init__(self, subscriber: Subscriber, worker: Worker) -> None:
        super().__init__(worker)
        self.name = subscriber.name
        self._subscriber = subscriber
        self._document = worker.storage.subscriber(subscriber.key, worker.config.lease_seconds)
        self._started = timestamp(time.time())

    async def prepare(self) -> None:
        """Fix where a new subscriber starts, before this worker can cause an event."""
        await self._document.create(Progress(await self.worker.storage.journal.position()))

    async def step(self) -> bool:
        progress = None
        try:
            # There is no document if the store was down at start, or has been emptied since.
            progress = await self._document.claim(Progress(None, since=self._started))
            if progress:
                await self._deliver(progress)
        except BaseException:
            with suppress(Exception):
                await self._document.release(progress)
            raise
        return False

    async def _deliver(self, progress: Progress) -> None:
        """Deliver until the lease is lost, or the store fails."""
        sender = _Sender(self.worker.storage.journal, self._subscriber, progress)
        parts = sender.send_new(), sender.send_retries(), self._keep_lease(progress, sender)
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep_lease(self, progress: Progress, sender: "_Sender") -> None:
        while True:
            await _wait_for(sender.unsaved, self._document.lease_seconds / 3)
            if not await self._document.renew(progress):
                return
            if not sender.is_behind:
                self.note_progress()
            await asyncio.sleep(_SAVE_GAP_SECONDS)


class _Sender:
    """Sends new events and retries side by side, so that a retry never delays a new event."""

    def __init__(self, journal: Journal, subscriber: Subscriber, progress: Progress) -> None:
        self.unsaved = asyncio.Event()
        self._journal = journal
        self._subscriber = subscriber
        self._progress = progress
        self._since = datetime.fromisoformat(progress.since or "0001-01-01T00:00:00Z")
        self._retry_added = asyncio.Event()
        self._retry_removed = asyncio.Event()
        self._looking_ahead: asyncio.Task[None] | None = None
        self._sent_ahead: set[str] = set()
        self._sending_from: float | None = None

    @property
    def is_full(self) -> bool:
        return len(self._progress.retries) >= _MOST_RETRIES

    @property
    def is_behind(self) -> bool:
        """Whether new events have to wait, behind the retries or behind slow attempts."""
        at = self._sending_from
        return self.is_full or (at is not None and time.time() - at > _BEHIND_SECONDS)

    async def send_new(self) -> None:
        progress = self._progress
        try:
            async with aclosing(self._journal.follow(Viewer(), progress.cursor)) as lines:
                async for line in lines:
                    if line.event and line.event.at >= self._since:
                        self._sending_from = line.event.at.timestamp()
                        await self._send_first(line.event)
                        self._sending_from = None
                        self.unsaved.set()
                    progress.cursor = line.cursor
        finally:
            if self._looking_ahead:
                self._looking_ahead.cancel()

    async def send_retries(self) -> None:
        retries = self._progress.retries
        while True:
            retry = min(retries, key=lambda each: each.due, default=None)
            if retry is None or retry.due > time.time():
                await _wait_for(self._retry_added, retry.due - time.time() if retry else None)
                continue
            if await self._send_again(retry):
                retries.remove(retry)
                self._retry_removed.set()
            self.unsaved.set()

    async def _send_first(self, event: ApprovalEvent) -> None:
        while self.is_full:
            if self._looking_ahead is None or self._looking_ahead.done():
                self._looking_ahead = asyncio.create_task(self._look_ahead())
            await _wait_for(self._retry_removed, _LOOK_AHEAD_SECONDS)
        if event.id in self._sent_ahead:
            self._sent_ahead.remove(event.id)
        elif failure := await self._attempt(event):
            cursor = self._progress.cursor
            retry = Retry(event.approval.thread_id, cursor, time.time(), tenant=event.tenant)
            self._postpone(retry, event, failure)
            self._progress.retries.append(retry)
            self._retry_added.set()

    async def _look_ahead(self) -> None:
        """Try each waiting event once, so that events which always fail hold up no others.

        No progress is stored for this. After a restart, these events are delivered a second time.
        """
        await asyncio.sleep(_LOOK_AHEAD_SECONDS)
        with suppress(Unavailable):
            async with aclosing(self._journal.follow(Viewer(), self._progress.cursor)) as lines:
                async for line in lines:
                    if not self.is_full:
                        return
                    is_new = line.event and line.event.id not in self._sent_ahead
                    if line.event and is_new and not await self._attempt(line.event):
                        self._sent_ahead.add(line.event.id)

    async def _send_again(self, retry: Retry) -> bool:
        """Make one more attempt, and return whether that was the last."""
        thread = ThreadAddress(retry.tenant, retry.thread_id)
        event = await self._journal.next_event(thread, retry.after)
        if event is None:
            return True  # A failover has lost the commit, so the event never happened.
        failure = await self._attempt(event)
        if failure is None:
            return True
        if time.time() - retry.first_failure < _GIVE_UP_SECONDS:
            self._postpone(retry, event, failure)
            return False
        logger.error(
            "Gave up on %s after %d attempts: %s", self._label(event), retry.failures + 1, failure
        )
        return True

    async def _attempt(self, event: ApprovalEvent) -> str | None:
        """Deliver an event once. Returns None on success, and otherwise the cause."""
        try:
            await self._subscriber.deliver(event)
        except Exception as error:
            return cause(error)
        return None

    def _postpone(self, retry: Retry, event: ApprovalEvent, failure: str) -> None:
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(retry.failures, 20), _LONGEST_DELAY_SECONDS)
        retry.failures, retry.due = retry.failures + 1, time.time() + delay
        logger.warning("Will retry %s in %g s: %s", self._label(event), delay, failure)

    def _label(self, event: ApprovalEvent) -> str:
        return f"event {event.id} of approval {event.approval.id} for {self._subscriber.name}"


async def _wait_for(signal: asyncio.Event, seconds: float | None = None) -> None:
    """Wait until a signal is set or the time is up, and clear it for the next wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await signal.wait()
    signal.clear()
