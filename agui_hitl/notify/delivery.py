"""Delivering the journal's events to a subscriber, and trying the failed ones again."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import aclosing, suppress
from datetime import datetime

from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.core.errors import Unavailable
from agui_hitl.core.values import ThreadAddress, timestamp
from agui_hitl.notify.subscribers import NotDelivered, Subscriber, cause
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.journal import Journal
from agui_hitl.storage.subscribers import Progress, Retry
from agui_hitl.telemetry import logger

_FIRST_DELAY_SECONDS = 1.0
_LONGEST_DELAY_SECONDS = 300.0
_TURN_SECONDS = 1.0
"""The gap between the retries that wait for one rate limit. Slack takes about one post a second."""

_GIVE_UP_SECONDS = 24 * 60 * 60.0
_MOST_RETRIES = 1000
"""Keeps the stored progress small. Beyond it, new events wait in the journal, and none is lost."""

_LOOK_AHEAD_SECONDS = 30.0
"""How long new events wait for a place among the retries before each is tried once anyway."""

_BEHIND_SECONDS = 10.0
"""While the event in hand is older than this, the job counts as making no progress."""

_SLOW_SECONDS = 1.0
"""How long an attempt may keep the events of other threads waiting."""

_MOST_AT_ONCE = 16
"""How many slow first attempts may be under way, and how many slow retries."""

_TIDY_SECONDS = 60.0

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
        parts = [sender.send_new(), sender.send_retries(), self._keep_lease(progress, sender)]
        if self._subscriber.tidy:
            parts.append(self._keep_tidy(self._subscriber.tidy))
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            try:
                await _cancel(tasks)
            finally:
                await sender.stop()

    async def _keep_tidy(self, tidy: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            try:
                await tidy()
            except Exception as error:
                logger.warning("Could not tidy the notices of %s: %s", self.name, cause(error))

    async def _keep_lease(self, progress: Progress, sender: "_Sender") -> None:
        while True:
            await _wait_for(sender.unsaved, self._document.lease_seconds / 3)
            if not await self._document.renew(progress):
                return
            if not sender.is_behind:
                self.note_progress()
            await asyncio.sleep(_SAVE_GAP_SECONDS)


class _Sender:
    """Sends new events and retries side by side, so that a retry never delays a new event.

    For a subscriber that allows it, a slow attempt goes on while the events of other threads pass.
    It is listed among the retries meanwhile, so the next worker repeats it if this one stops.
    """

    def __init__(self, journal: Journal, subscriber: Subscriber, progress: Progress) -> None:
        self.unsaved = asyncio.Event()
        self._journal = journal
        self._subscriber = subscriber
        self._progress = progress
        self._patience = _SLOW_SECONDS if subscriber.overlaps else None
        self._since = datetime.fromisoformat(progress.since or "0001-01-01T00:00:00Z")
        self._retries_changed = asyncio.Event()
        self._room_made = asyncio.Event()
        self._looking_ahead: asyncio.Task[None] | None = None
        self._sent_ahead: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._unfinished: dict[int, float] = {}
        """The time of each event whose first attempt has not ended, by the `id` of its `Retry`."""
        self._first_attempts: dict[ThreadAddress, asyncio.Task[None]] = {}
        """The last of each thread's unfinished first attempts, which run one after another."""
        self._retrying: set[ThreadAddress] = set()
        self._last_turns: dict[str, float] = {}
        """When the last of the retries that wait for a rate limit is due, by the failure's text."""

    @property
    def is_full(self) -> bool:
        return len(self._progress.retries) >= _MOST_RETRIES

    @property
    def is_behind(self) -> bool:
        """Whether new events have to wait, behind the retries or behind slow attempts."""
        oldest = min(self._unfinished.values(), default=math.inf)
        return self.is_full or time.time() - oldest > _BEHIND_SECONDS

    async def send_new(self) -> None:
        progress = self._progress
        async with aclosing(self._journal.follow(Viewer(), progress.cursor)) as lines:
            async for line in lines:
                if line.event and line.event.at >= self._since:
                    await self._send_first(line.event)
                    self.unsaved.set()
                progress.cursor = line.cursor

    async def send_retries(self) -> None:
        while True:
            retry = self._next_retry()
            if retry is None or retry.due > time.time():
                await _wait_for(self._retries_changed, retry.due - time.time() if retry else None)
                continue
            self._retrying.add(_thread_of(retry))
            await asyncio.wait([self._start(self._send_again(retry))], timeout=self._patience)

    async def stop(self) -> None:
        await _cancel(list(self._tasks))

    def _next_retry(self) -> Retry | None:
        if len(self._retrying) >= _MOST_AT_ONCE:
            return None
        idle = (
            each
            for each in self._progress.retries
            if id(each) not in self._unfinished and _thread_of(each) not in self._retrying
        )
        return min(idle, key=lambda each: each.due, default=None)

    async def _send_first(self, event: ApprovalEvent) -> None:
        while self.is_full or len(self._first_attempts) >= _MOST_AT_ONCE:
            if self.is_full and (self._looking_ahead is None or self._looking_ahead.done()):
                self._looking_ahead = self._start(self._look_ahead())
            await _wait_for(self._room_made, _LOOK_AHEAD_SECONDS)
        if event.id in self._sent_ahead:
            self._sent_ahead.remove(event.id)
            return
        now, cursor = time.time(), self._progress.cursor
        retry = Retry(event.approval.thread_id, cursor, now, due=now, tenant=event.tenant)
        earlier = self._first_attempts.get(thread := _thread_of(retry))
        self._unfinished[id(retry)] = event.at.timestamp()
        task = self._start(self._attempt_first(event, retry, earlier))
        self._first_attempts[thread] = task
        if earlier is None:
            await asyncio.wait([task], timeout=self._patience)
        if retry.failures or id(retry) in self._unfinished:
            self._progress.retries.append(retry)
            self._retries_changed.set()

    async def _attempt_first(
        self, event: ApprovalEvent, retry: Retry, earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier:
            await asyncio.wait([earlier])
        if failure := await self._attempt(event):
            self._postpone(retry, event, failure)
        else:
            self._remove(retry)
        del self._unfinished[id(retry)]
        if self._first_attempts[thread := _thread_of(retry)] is asyncio.current_task():
            del self._first_attempts[thread]
        self._note_change()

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

    async def _send_again(self, retry: Retry) -> None:
        try:
            event = await self._journal.next_event(_thread_of(retry), retry.after)
        except Exception as error:
            logger.warning("Cannot read an event for %s: %s", self._subscriber.name, cause(error))
            _back_off(retry)
        else:
            # Without an event, a failover has lost the commit or an erasure has withdrawn it.
            if event is None or (failure := await self._attempt(event)) is None:
                self._remove(retry)
            elif time.time() - retry.first_failure < _GIVE_UP_SECONDS:
                self._postpone(retry, event, failure)
            else:
                label, attempts = self._label(event), retry.failures + 1
                logger.error("Gave up on %s after %d attempts: %s", label, attempts, failure)
                self._remove(retry)
        self._retrying.remove(_thread_of(retry))
        self._note_change()

    async def _attempt(self, event: ApprovalEvent) -> NotDelivered | None:
        """Deliver an event once. Returns None on success, and otherwise the cause."""
        try:
            await self._subscriber.deliver(event)
        except Exception as error:
            return error if isinstance(error, NotDelivered) else NotDelivered(cause(error))
        return None

    def _postpone(self, retry: Retry, event: ApprovalEvent, failure: NotDelivered) -> None:
        delay = _back_off(retry, self._turn_after(failure) if failure.retry_after else None)
        logger.warning("Will retry %s in %g s: %s", self._label(event), delay, failure)

    def _turn_after(self, limit: NotDelivered) -> float:
        """Take the next place in a rate limit's queue, and return the seconds until it comes.

        With doubling delays, a burst would come back in waves, of which only the first few pass.
        """
        now, last = time.time(), self._last_turns.get(str(limit), 0)
        delay = max(limit.retry_after, last + _TURN_SECONDS - now)
        self._last_turns[str(limit)] = now + delay
        return delay

    def _remove(self, retry: Retry) -> None:
        self._progress.retries = [each for each in self._progress.retries if each is not retry]

    def _note_change(self) -> None:
        for signal in (self._retries_changed, self._room_made, self.unsaved):
            signal.set()

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _label(self, event: ApprovalEvent) -> str:
        return f"event {event.id} of approval {event.approval.id} for {self._subscriber.name}"


def _thread_of(retry: Retry) -> ThreadAddress:
    return ThreadAddress(retry.tenant, retry.thread_id)


def _back_off(retry: Retry, delay: float | None = None) -> float:
    """Set the time of the next attempt, and return the seconds until then."""
    if delay is None:
        delay = min(_FIRST_DELAY_SECONDS * 2.0 ** min(retry.failures, 20), _LONGEST_DELAY_SECONDS)
    retry.failures, retry.due = retry.failures + 1, time.time() + delay
    return delay


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _wait_for(signal: asyncio.Event, seconds: float | None = None) -> None:
    """Wait until a signal is set or the time is up, and clear it for the next wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await signal.wait()
    signal.clear()
