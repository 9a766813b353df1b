"""Handing the journal's events to a subscriber, and trying the refused ones again."""

import asyncio
import time
from contextlib import aclosing, suppress

from agui_hitl.notify.ledger import Progress, Retry
from agui_hitl.notify.subscribers import Subscriber, cause
from agui_hitl.operations.viewer import Viewer
from agui_hitl.storage import layout
from agui_hitl.storage.layout import JournalLine
from agui_hitl.storage.repository import Repository
from agui_hitl.telemetry import logger

_FIRST_DELAY_SECONDS = 1.0
_LONGEST_DELAY_SECONDS = 300.0
_GIVE_UP_SECONDS = 24 * 60 * 60.0
_MOST_RETRIES = 1000
"""Keeps the document small. Beyond it, new events wait in the journal, where none is lost."""


class Delivery:
    """New events and retries each have a lane, so that a retry never delays a new event."""

    def __init__(self, repository: Repository, subscriber: Subscriber, progress: Progress) -> None:
        self.unsaved = asyncio.Event()
        self._repository = repository
        self._subscriber = subscriber
        self._progress = progress
        self._retry_added = asyncio.Event()
        self._retry_removed = asyncio.Event()

    async def send_new(self) -> None:
        progress = self._progress
        async with aclosing(self._repository.follow_journal(progress.cursor)) as lines:
            async for cursor, line in lines:
                if line.approval and line.entry["at"] >= progress.since:
                    while len(progress.retries) >= _MOST_RETRIES:
                        await wait_for(self._retry_removed)
                    if failure := await self._attempt(line):
                        retry = Retry(line.entry["threadId"], progress.cursor, time.time())
                        self._postpone(retry, line, failure)
                        progress.retries.append(retry)
                        self._retry_added.set()
                    self.unsaved.set()
                progress.cursor = cursor

    async def send_retries(self) -> None:
        retries = self._progress.retries
        while True:
            retry = min(retries, key=lambda each: each.due, default=None)
            if retry is None or retry.due > time.time():
                await wait_for(self._retry_added, retry.due - time.time() if retry else None)
                continue
            if await self._settles(retry):
                retries.remove(retry)
                self._retry_removed.set()
            self.unsaved.set()

    async def _settles(self, retry: Retry) -> bool:
        key = layout.thread_key(retry.thread_id)
        found = await self._repository.store.journal(retry.after, 1, key)
        if not found:
            return True  # A failover has lost the commit, so the event never happened.
        line = layout.read_journal_line(found[0].body)
        failure = await self._attempt(line)
        if failure is None:
            return True
        if time.time() - retry.first_failure < _GIVE_UP_SECONDS:
            self._postpone(retry, line, failure)
            return False
        logger.error(
            "Gave up on %s after %d attempts: %s", self._label(line), retry.failures + 1, failure
        )
        return True

    async def _attempt(self, line: JournalLine) -> str | None:
        """None on success, or else the cause."""
        failure = None
        try:
            # Not the cursor: on a sharded store, that differs from one read to the next.
            if event := Viewer().event(line.entry["id"], line):
                await self._subscriber.deliver(event)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            failure = cause(error)
        # A hook may leak a cancellation of its own, or swallow ours.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        return failure

    def _postpone(self, retry: Retry, line: JournalLine, failure: str) -> None:
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(retry.failures, 20), _LONGEST_DELAY_SECONDS)
        retry.failures, retry.due = retry.failures + 1, time.time() + delay
        logger.warning("Will retry %s in %g s: %s", self._label(line), delay, failure)

    def _label(self, line: JournalLine) -> str:
        event, approval = line.entry["id"], line.entry["approvalId"]
        return f"event {event} of approval {approval} for {self._subscriber.name}"


async def wait_for(signal: asyncio.Event, seconds: float | None = None) -> None:
    """Until it is set or the time is up. It is then cleared for the next wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await signal.wait()
    signal.clear()
