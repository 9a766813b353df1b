"""The one way into a thread, and the runs that this process drives."""

import asyncio
import copy
import logging
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from agui_hitl import telemetry
from agui_hitl.approvals import waiting
from agui_hitl.callbacks import detached
from agui_hitl.core import steps
from agui_hitl.core.errors import NotFound, StoreError, Unavailable
from agui_hitl.core.parts import HANDED_OVER, Lease
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, ThreadAddress, new_id
from agui_hitl.runner import gate
from agui_hitl.runner.advance import Action, JudgeCall, advance
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.lease import HeldLease
from agui_hitl.runner.loop import Listener, Loop, marked_by, report_commit
from agui_hitl.runner.tool_call import ToolAttempt, Unreported, log_unreported, report_late
from agui_hitl.storage import FORMAT, Storage
from agui_hitl.storage.watcher import shutting_down

Change = Callable[[Thread, float], Awaitable[bool]]
"""Changes a thread, and returns whether it has anything to run. It is repeated after a conflict."""

_RETRY_SECONDS = 0.3
_REPORT_AT_SHUTDOWN_SECONDS = 30.0


@dataclass(slots=True)
class Entered:
    """A thread as it was committed on entry."""

    thread: Thread
    task: asyncio.Task[None] | None = None
    """Drives the run, if this entry started one that is not over yet."""


class Worker:
    """One process's share of the work: it changes threads, and drives the runs that follow."""

    def __init__(self, storage: Storage, config: WorkerConfig) -> None:
        self.storage = storage
        self.config = config
        self.agents = config.agents
        self.limits = config.limits
        self._draining_since = math.inf
        self._leases_safe_until = 0.0
        self._loops: dict[str, Loop] = {}
        """By lease token."""
        self._launching: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._overruns: set[asyncio.Task[None]] = set()

    @property
    def draining(self) -> bool:
        return self._draining_since < math.inf

    async def enter(
        self,
        address: ThreadAddress,
        change: Change,
        *,
        sender: Caller | None = None,
        run_id: str | None = None,
        listener: Listener | None = None,
    ) -> Entered:
        """Apply a change to a thread, commit it, and start a run if it needs one.

        Messages, answers, decisions, stops and expiry all come through here. If a run is in
        progress, the change is only stored, and that run meets it at its next commit.

        Args:
            sender: Who sent the chat request, if this is one. They own the thread if it is new.
                Only the owner's own request lends its context variables to the user's code.
        """
        recovered = False
        while True:
            thread, now = await self.storage.load(address), time.time()
            if thread is None:
                if sender is None:
                    raise NotFound("There is no such thread.")
                thread = Thread.new(address.id, sender, next(iter(self.agents)), now)
            if not recovered and self.is_abandoned(thread, now):
                recovered = await detached(self.recover(thread, now)) is not None
                continue
            work = self._apply(thread, change, now, run_id, listener)
            is_owners = sender is not None and sender.id == thread.head.owner
            if entered := await (work if is_owners else detached(work)):
                return entered

    async def recover(self, thread: Thread, now: float) -> Entered | None:
        """Take over an abandoned run. None means that someone else changed the thread first."""
        if steps.give_last_chance(thread, now + min(2.0, self.config.lease_seconds / 3)):
            return Entered(thread) if await self.storage.save(thread, now) else None
        has_lapsed = steps.lease_of(thread).until != HANDED_OVER
        steps.take_over(thread, self._new_lease(), now)
        entered = await self._launch(thread, now, None)
        if entered and has_lapsed:
            telemetry.log(logging.WARNING, thread, "Took over a run whose lease had lapsed.")
        return entered

    async def stop(self, address: ThreadAddress, applies: Callable[[Thread], bool]) -> bool:
        """Stop the thread's run if `applies` says so, and return whether there was one to stop."""
        stopped = False

        async def change(thread: Thread, now: float) -> bool:
            nonlocal stopped
            stopped = applies(thread) and thread.is_running
            if stopped:
                steps.request_stop(thread)
            return False

        lease = (await self.enter(address, change)).thread.head.lease
        if lease and (loop := self._loops.get(lease.token)):
            loop.check_store()
        elif lease and lease.until == HANDED_OVER:
            await self.enter(address, no_change)
        return stopped

    def on(self, storage: Storage) -> "Worker":
        """This worker, with its runs and limits, over another store."""
        other = copy.copy(self)
        other.storage = storage
        return other

    def is_abandoned(self, thread: Thread, now: float) -> bool:
        """Whether the thread has a run that nobody seems to drive."""
        lease = thread.head.lease
        if lease is None or lease.token in self._loops:
            return False
        return lease.until == HANDED_OVER or max(lease.until, self._leases_safe_until) <= now

    def note_outage(self) -> None:
        """Nobody can renew a lease while the store is down, so give holders time to, afterwards."""
        self._leases_safe_until = time.time() + self.config.lease_seconds

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[None]:
        """Run something in the background. `drain` waits for it."""
        return _tracked(work, self._tasks)

    async def drain(self, grace: float) -> None:
        """Take no more runs. After `grace`, hand over each one as soon as no tool is running."""
        self._draining_since = time.monotonic()
        self.storage.end_following()
        while self._tasks or self._launching:
            if time.monotonic() >= self._draining_since + grace:
                for loop in self._loops.values():
                    loop.hand_over()
            await asyncio.sleep(0.02)
        for task in self._overruns:
            task.cancel()

    async def _apply(
        self,
        thread: Thread,
        change: Change,
        now: float,
        run_id: str | None,
        listener: Listener | None,
    ) -> Entered | None:
        expired = waiting.pass_time(thread, now)
        is_requested = await change(thread, now)
        if (is_requested or expired or steps.needs_waking(thread)) and not thread.is_running:
            steps.start_run(thread, run_id or new_id(), self._new_lease(), now)
            return await self._launch(thread, now, listener, judge_first=is_requested)
        is_stored = not thread.changes or await self.storage.save(thread, now)
        return Entered(thread) if is_stored else None

    def _new_lease(self) -> Lease:
        if self.draining:
            raise shutting_down()
        if len(self._loops) + len(self._launching) >= self.limits.runs:
            message = f"This worker is at its limit of {self.limits.runs} runs. Try again shortly."
            raise Unavailable(message, code="too_many_runs")
        return Lease(new_id(), time.time() + self.config.lease_seconds, format=FORMAT)

    async def _launch(
        self, thread: Thread, now: float, listener: Listener | None, judge_first: bool = False
    ) -> Entered | None:
        """Commit a run's first action, and drive the run from there.

        Args:
            judge_first: Ask the rules about the first call here, which saves a commit. The sweep
                leaves that to the loop, so that a slow policy cannot hold it up.
        """
        token = thread.head.lease.token if thread.head.lease else ""
        action = advance(thread, self.config, now)
        self._launching.add(id(thread))
        try:
            while judge_first and isinstance(action, JudgeCall):
                judged = await gate.judge_start(thread, self.config, action.call)
                steps.lease_of(thread).until = time.time() + self.config.lease_seconds
                action = advance(thread, self.config, now, judged)
            emitted = thread.changes.events
            if not await self.storage.save(thread, now):
                return None
        except (StoreError, asyncio.CancelledError):
            if marked := marked_by(action):
                self.spawn(self._retract(thread.address, token, marked))
            raise
        finally:
            self._launching.remove(id(thread))
        if listener:
            report_commit(listener, thread, emitted)
        if action is None:
            return Entered(thread)

        def on_overrun(attempt: ToolAttempt) -> None:
            _tracked(self._await_overrun(thread.address, token, attempt), self._overruns)

        lease = HeldLease(self.storage, thread, self.config.lease_seconds)
        self._loops[token] = Loop(lease, self.config, listener, on_overrun)
        return Entered(thread, self.spawn(self._drive(thread.address, token, action)))

    async def _drive(self, address: ThreadAddress, token: str, action: Action) -> None:
        loop = self._loops[token]
        try:
            await loop.run(action)
        finally:
            del self._loops[token]
        if loop.unreported:
            self.spawn(self._report(address, token, loop.unreported))

    async def _await_overrun(
        self, address: ThreadAddress, token: str, attempt: ToolAttempt
    ) -> None:
        if result := await attempt.late_result():
            self.spawn(self._report(address, token, {attempt.call_id: result}))

    async def _retract(self, address: ThreadAddress, token: str, marked: Unreported) -> None:
        """Take back a mark whose commit got no reply. That commit may yet land, so keep looking."""
        # Counted in looks that the store has answered, so that an outage uses none up.
        for _ in range(math.ceil(self.config.lease_seconds / _RETRY_SECONDS) + 1):
            if await self._report(address, token, marked) or self.draining:
                return
            await asyncio.sleep(_RETRY_SECONDS)

    async def _report(self, address: ThreadAddress, token: str, unreported: Unreported) -> bool:
        """Report for as long as the store is down, and return whether it was news."""
        while True:
            try:
                return await report_late(self.storage, address, token, unreported, self.limits)
            except StoreError:
                if time.monotonic() > self._draining_since + _REPORT_AT_SHUTDOWN_SECONDS:
                    log_unreported(address, unreported, "the store is down as the worker exits")
                    return False
            except Exception as error:
                log_unreported(address, unreported, telemetry.describe(error))
                return False
            await asyncio.sleep(_RETRY_SECONDS)


async def no_change(thread: Thread, now: float) -> bool:
    """Entering a thread is enough to recover its run and to expire its approvals."""
    return False


def _tracked(work: Coroutine[Any, Any, Any], tasks: set[asyncio.Task[None]]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
