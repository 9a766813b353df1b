"""The one way into a thread, and the runs that this process drives."""

import asyncio
import copy
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.approvals import decisions
from agui_hitl.core import steps
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import Error, NotFound, Unavailable
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import HANDED_OVER, Lease, Thread
from agui_hitl.core.values import Caller, new_id, shorten, well_formed
from agui_hitl.runner import gate
from agui_hitl.runner.advance import Effect, advance
from agui_hitl.runner.lease import HeldLease
from agui_hitl.runner.loop import Listener, Loop, tell
from agui_hitl.storage.repository import Repository
from agui_hitl.storage.watcher import shutting_down

Change = Callable[[Thread, float], Awaitable[bool]]
"""Changes a thread, and says whether it should run. It is repeated after a conflict."""


@dataclass(slots=True)
class Entered:
    thread: Thread
    task: asyncio.Task[None] | None = None
    """Drives the run, if this entry started one that is not over yet."""


class Worker:
    def __init__(
        self, repository: Repository, agents: Mapping[str, Agent], limits: Limits, lease: float
    ) -> None:
        self.repository = repository
        self.agents = agents
        self.limits = limits
        self.lease_seconds = lease
        self.draining = False
        self._patient_until = 0.0
        self._loops: dict[str, Loop] = {}
        """By lease token."""
        self._launching: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def enter(
        self,
        thread_id: str,
        change: Change,
        *,
        creator: Caller | None = None,
        run_id: str | None = None,
        listener: Listener | None = None,
    ) -> Entered:
        """Messages, answers, decisions, stops, expiry and recovery all come through here.

        If a run is in progress, the change is only stored: that run meets it at its next commit.
        """
        while True:
            thread, now = await self.repository.load(thread_id), time.time()
            if thread is None:
                if creator is None:
                    raise NotFound("There is no such thread.")
                thread = Thread.new(thread_id, creator, next(iter(self.agents)), now)
            if self.is_abandoned(thread, now):
                await self._recover(thread, now)
                continue
            expired = decisions.expire(thread, now)
            runs = await change(thread, now) or expired
            if runs and thread.head.lease is None:
                steps.start_run(thread, run_id or new_id(), self._new_lease(), now)
                if entered := await self._launch(thread, now, listener):
                    return entered
            elif not thread.changes or await self.repository.save(thread, now):
                return Entered(thread)

    async def stop(self, thread_id: str, applies: Callable[[Thread], bool]) -> bool:
        stopped = False

        async def change(thread: Thread, now: float) -> bool:
            nonlocal stopped
            stopped = applies(thread) and thread.head.lease is not None
            if stopped:
                steps.request_stop(thread)
            return False

        lease = (await self.enter(thread_id, change)).thread.head.lease
        if lease and (loop := self._loops.get(lease.token)):
            loop.poke()
        return stopped

    def on(self, repository: Repository) -> "Worker":
        """This worker, with its runs and limits, over another store."""
        other = copy.copy(self)
        other.repository = repository
        return other

    def is_abandoned(self, thread: Thread, now: float) -> bool:
        lease = thread.head.lease
        if lease is None or lease.token in self._loops:
            return False
        return lease.until == HANDED_OVER or max(lease.until, self._patient_until) <= now

    def spare_leases(self) -> None:
        """Nobody can renew a lease while the store is down, so give holders time to, afterwards."""
        self._patient_until = time.time() + self.lease_seconds

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run in the background. `drain` waits for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def drain(self, grace: float) -> None:
        """Take no more runs. After `grace`, hand over each one as soon as no tool is running."""
        self.draining = True
        self.repository.watcher.close()
        deadline = time.monotonic() + grace
        while self._tasks or self._launching:
            if time.monotonic() >= deadline:
                for loop in self._loops.values():
                    loop.hand_over()
            await asyncio.sleep(0.02)

    def _new_lease(self) -> Lease:
        """Its time starts in `_launch`, after the policies have had theirs."""
        if self.draining:
            raise shutting_down()
        if len(self._loops) + len(self._launching) >= self.limits.runs:
            message = f"This worker is at its limit of {self.limits.runs} runs. Try again shortly."
            raise Unavailable(message, code="too_many_runs")
        return Lease(new_id(), until=0)

    async def _recover(self, thread: Thread, now: float) -> None:
        def may_repeat(call: Call) -> bool:
            tool = gate.tool_for(self.agents.get(thread.head.agent), call)
            return tool is not None and tool.idempotent

        handed_over = thread.head.lease is not None and thread.head.lease.until == HANDED_OVER
        steps.recover(thread, self._new_lease(), may_repeat, now)
        if await self._launch(thread, now, None) and not handed_over:
            telemetry.log(logging.WARNING, thread, "Took over a run whose lease had lapsed.")

    async def _launch(
        self, thread: Thread, now: float, listener: Listener | None
    ) -> Entered | None:
        self._launching.add(id(thread))
        try:
            await gate.review(thread, self.agents.get(thread.head.agent))
            if thread.head.lease:
                thread.head.lease.until = time.time() + self.lease_seconds
            effect = advance(thread, self.agents, self.limits, now)
            emitted = thread.changes.events
            if not await self.repository.save(thread, now):
                return None
        finally:
            self._launching.remove(id(thread))
        if listener:
            tell(listener, thread, emitted)
        if thread.head.lease is None:
            return Entered(thread)
        token = thread.head.lease.token
        tenure = HeldLease(self.repository, thread, self.lease_seconds)
        self._loops[token] = Loop(tenure, self.agents, self.limits, listener)
        return Entered(thread, self.spawn(self._drive(thread.id, token, effect)))

    async def _drive(self, thread_id: str, token: str, effect: Effect) -> None:
        loop = self._loops[token]
        try:
            await loop.run(effect, tick=self.lease_seconds / 6)
        finally:
            del self._loops[token]
        if loop.late:
            call, outcome = loop.late
            result = shorten(well_formed(outcome.result), self.limits.result_chars)

            async def note(thread: Thread, now: float) -> bool:
                # The call stays unknown, but whoever resolves it gets to see this.
                for stored in thread.calls():
                    if stored.id == call.id:
                        thread.record("late_outcome", stored, status=outcome.status, result=result)
                return False

            with suppress(Error):
                await self.enter(thread_id, note)
