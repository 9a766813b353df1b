"""The one loop: do the effect that was committed, then commit its outcome with the next one."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.core import steps
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import Error, StoreError
from agui_hitl.core.events import Event
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import HANDED_OVER, Run, Thread
from agui_hitl.runner import gate
from agui_hitl.runner.advance import Effect, advance
from agui_hitl.runner.lease import HeldLease, LeaseLost
from agui_hitl.runner.model_turn import ModelTurn
from agui_hitl.runner.tool_call import Outcome, execute
from agui_hitl.storage.watcher import shutting_down

Conclusion = Callable[[Thread, float], None]
"""Writes an effect's outcome into the thread."""

_FLUSH_SECONDS = 1.0
"""How far the log, and so a follower, may lag behind the client that started the run."""


class Listener(Protocol):
    """Follows a run. Its methods are called from the loop and must not wait."""

    def event(self, event: Event) -> None: ...

    def sync(self, thread: Thread) -> None:
        """The thread was committed, and the run goes on."""

    def end(self, thread: Thread, run: Run | None) -> None: ...

    def abort(self, error: Error) -> None: ...


class Loop:
    """Drives one run, outside the request that started it."""

    def __init__(
        self,
        tenure: HeldLease,
        agents: Mapping[str, Agent],
        limits: Limits,
        listener: Listener | None,
    ) -> None:
        self.late: tuple[Call, Outcome] | None = None
        """What a tool returned after its lease was lost."""
        self._listener = listener
        self._tenure = tenure
        self._agents = agents
        self._limits = limits
        self._wake = asyncio.Event()
        self._generating: asyncio.Timeout | None = None
        self._leaving = False

    async def run(self, effect: Effect, tick: float) -> None:
        keeper = asyncio.create_task(self._keep(min(tick, _FLUSH_SECONDS)))
        run_id = steps.current_run(self._thread).id
        try:
            with telemetry.run_span(self._thread, run_id) as operation:
                while effect:
                    work = self._execute(effect) if isinstance(effect, Call) else self._generate()
                    effect = await self._commit(await work)
                    self.late = None
                run = steps.current_run(self._thread)
                if run.status == "failed" and run.code:
                    operation.fail(run.code)
                telemetry.log(logging.INFO, self._thread, "Run ended: %s.", run.code or run.status)
        except (LeaseLost, StoreError) as error:
            reason = type(error).__name__
            telemetry.log(logging.WARNING, self._thread, "Left the run to others: %s.", reason)
        except Exception as error:
            # The lease lapses, and recovery goes on from what was committed.
            telemetry.log_exception(self._thread, "The loop", error)
        finally:
            keeper.cancel()

    def poke(self) -> None:
        """Look at the store now: this worker has written a stop."""
        self._wake.set()

    def hand_over(self) -> None:
        """Let a running tool finish, and leave the rest to another worker."""
        self._leaving = True
        self._interrupt()
        if self._listener:
            self._listener.abort(shutting_down())

    @property
    def _thread(self) -> Thread:
        return self._tenure.thread

    async def _commit(self, conclude: Conclusion) -> Effect:
        def step(thread: Thread, now: float) -> Effect:
            conclude(thread, now)
            lease = thread.head.lease
            if lease and self._leaving and steps.next_step(thread) not in ("pause", "finish"):
                lease.until, lease.recoveries = HANDED_OVER, lease.recoveries - 1
                return None
            return advance(thread, self._agents, self._limits, now)

        effect, emitted = await self._tenure.commit(step)
        if self._listener:
            tell(self._listener, self._thread, emitted)
        return effect

    async def _execute(self, call: Call) -> Conclusion:
        tool = gate.tool_for(self._agents.get(self._thread.head.agent), call)
        assert tool is not None
        try:
            await self._tenure.secure(replicate=bool(call.ask or tool.approval.when))
        except StoreError as error:
            telemetry.log(logging.WARNING, self._thread, "%s was not run. %s", call.name, error)
            outcome = Outcome("failed", f"Not run: the store could not secure the call. {error}")
        else:
            outcome = await execute(self._thread, tool, call)
            self.late = call, outcome
        return lambda thread, now: outcome.record(thread, call.id, self._limits, now)

    async def _generate(self) -> Conclusion:
        generation = ModelTurn(self._thread, self._agents[self._thread.head.agent], self._emit)
        try:
            async with asyncio.timeout(0 if self._leaving else None) as self._generating:
                await generation.run()
        except Exception as error:
            if self._generating and self._generating.expired():
                return generation.record_partial
            return self._failure(error)
        finally:
            self._generating = None
        return generation.record

    def _failure(self, error: Exception) -> Conclusion:
        if not isinstance(error, Error):
            telemetry.log_exception(self._thread, "The model", error)
            error = Error(f"The model raised {type(error).__name__}. See the server's log.")
        telemetry.log(logging.WARNING, self._thread, "The model call failed: %s.", error.code)
        return lambda thread, now: steps.end_run(thread, "failed", now, error.code, str(error))

    def _emit(self, event: Event) -> None:
        self._tenure.backlog.append(event)
        if self._listener:
            self._listener.event(event)

    async def _keep(self, tick: float) -> None:
        timer = asyncio.get_running_loop().call_later
        while True:
            handle = timer(tick, self._wake.set)
            try:
                await self._wake.wait()
            finally:
                handle.cancel()
            self._wake.clear()
            try:
                with suppress(StoreError):
                    await self._tenure.keep()
            except LeaseLost:
                return self._interrupt()
            if (lease := self._thread.head.lease) and lease.stop:
                self._interrupt()

    def _interrupt(self) -> None:
        if self._generating and not self._generating.expired():
            self._generating.reschedule(0)


def tell(listener: Listener, thread: Thread, emitted: list[Event]) -> None:
    for event in emitted:
        listener.event(event)
    if thread.head.lease:
        listener.sync(thread)
    else:
        listener.end(thread, thread.last_run)
