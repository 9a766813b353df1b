"""The one loop: carry out the action that was committed, then commit its outcome with the next."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from agui_hitl import telemetry
from agui_hitl.callbacks import is_cancelled
from agui_hitl.core import steps
from agui_hitl.core.errors import Error, StoreError, Unavailable
from agui_hitl.core.events import Event
from agui_hitl.core.parts import Run
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import as_text, shorten
from agui_hitl.runner import gate
from agui_hitl.runner.advance import Action, AskModel, JudgeCall, RunTools, advance
from agui_hitl.runner.batch import Batch
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.gate import Judgement, Unrunnable
from agui_hitl.runner.lease import HeldLease, LeaseLost
from agui_hitl.runner.model_turn import ModelTurn
from agui_hitl.runner.tool_call import ToolAttempt, ToolResult
from agui_hitl.storage.watcher import shutting_down

Conclusion = Callable[[Thread, float], Judgement | Unrunnable | None]
"""Writes an action's outcome into the thread, and gives any judgement of the next call."""

_FLUSH_SECONDS = 1.0
"""How far the log, and so a follower, may lag behind the client that started the run."""


class Listener(Protocol):
    """Follows a run. Its methods are called from the loop and must not wait."""

    def event(self, event: Event) -> None:
        """The run has emitted an event."""

    def sync(self, thread: Thread) -> None:
        """The thread was committed, and the run goes on."""

    def end(self, thread: Thread, run: Run | None) -> None:
        """The thread was committed, and the run is over."""

    def abort(self, error: Error) -> None:
        """The run can no longer be followed here."""


class Loop:
    """Drives one run, outside the request that started it.

    Args:
        on_overrun: Is given each tool that has timed out and still runs, once that is committed.
    """

    def __init__(
        self,
        lease: HeldLease,
        config: WorkerConfig,
        listener: Listener | None,
        on_overrun: Callable[[ToolAttempt], None],
    ) -> None:
        self.unreported: dict[str, ToolResult | None] = {}
        """What the store may not know of this run's calls. See `tool_call.Unreported`."""
        self._lease = lease
        self._config = config
        self._listener = listener
        self._on_overrun = on_overrun
        self._batch: Batch | None = None
        self._wake = asyncio.Event()
        self._generating: asyncio.Timeout | None = None
        self._leaving = False

    async def run(self, action: Action | None) -> None:
        tick = min(self._config.lease_seconds / 6, _FLUSH_SECONDS)
        keeper = asyncio.create_task(self._keep_lease(tick))
        run_id = steps.current_run(self._thread).id
        try:
            with telemetry.run_span(self._thread, run_id) as operation:
                while action:
                    action = await self._take(action)
                run = steps.current_run(self._thread)
                if run.status == "failed" and run.code:
                    operation.fail(run.code)
                telemetry.log(logging.INFO, self._thread, "Run ended: %s.", run.code or run.status)
        except (LeaseLost, Unavailable) as error:
            reason = type(error).__name__
            telemetry.log(logging.WARNING, self._thread, "Left the run to others: %s.", reason)
        except Exception as error:
            # The lease lapses, and recovery goes on from what was committed.
            telemetry.log_exception(self._thread, "The loop", error)
        finally:
            keeper.cancel()

    def check_store(self) -> None:
        """Look at the store now, because this worker has written a stop."""
        self._wake.set()

    def hand_over(self) -> None:
        """Let the running tools finish, and leave the rest to another worker."""
        self._leaving = True
        self._interrupt()
        if self._listener:
            self._listener.abort(shutting_down())

    @property
    def _thread(self) -> Thread:
        return self._lease.thread

    async def _take(self, action: Action) -> Action | None:
        try:
            return await self._commit(await self._carry_out(action))
        finally:
            if batch := self._batch:
                self._batch = None
                batch.close()

    async def _commit(self, conclude: Conclusion) -> Action | None:
        def step(thread: Thread, now: float) -> Action | None:
            judged = conclude(thread, now)
            has_work = thread.is_running and steps.next_step(thread) not in ("pause", "finish")
            if self._leaving and has_work:
                steps.hand_over(thread)
                return None
            action = advance(thread, self._config, now, judged)
            self.unreported |= marked_by(action)
            return action

        action, emitted = await self._lease.commit(step)
        self.unreported = {}
        self._report(emitted)
        return action

    async def _carry_out(self, action: Action) -> Conclusion:
        match action:
            case JudgeCall(call):
                judged = await gate.judge_start(self._thread, self._config, call)
                return lambda thread, now: judged
            case RunTools():
                return await self._run_tools(action)
            case AskModel():
                return await self._ask_model(action)

    async def _run_tools(self, action: RunTools) -> Conclusion:
        self._batch = batch = Batch(
            action,
            self._lease,
            self._config,
            show=self._show,
            flush=self._wake.set,
            on_commit=self._report,
            on_overrun=self._on_overrun,
        )
        self.unreported = batch.unreported
        await batch.run()
        return batch.conclude

    async def _ask_model(self, action: AskModel) -> Conclusion:
        turn = ModelTurn(self._thread, self._config, action, self._emit)
        try:
            async with asyncio.timeout(0 if self._leaving else None) as self._generating:
                await turn.run()
        except BaseException as error:
            # A model of the user's own may raise anything, a SystemExit or a cancellation too.
            if isinstance(error, GeneratorExit) or is_cancelled():
                raise
            if self._generating and self._generating.expired():
                return turn.store_partial
            return self._failure(turn, error)
        finally:
            self._generating = None
        return turn.store

    def _failure(self, turn: ModelTurn, error: BaseException) -> Conclusion:
        if not isinstance(error, Error):
            telemetry.log_exception(self._thread, "The model", error)
            error = Error(f"The model raised {type(error).__name__}. See the server's log.")
        telemetry.log(logging.WARNING, self._thread, "The turn failed: %s.", error.code)
        code, message = as_text(error.code), shorten(as_text(error), 10_000)
        return lambda thread, now: turn.store_failure(thread, code, message, now)

    def _emit(self, event: Event) -> None:
        self._lease.backlog.append(event)
        self._show(event)

    def _show(self, event: Event) -> None:
        if self._listener:
            self._listener.event(event)

    def _report(self, emitted: list[Event]) -> None:
        if self._listener:
            report_commit(self._listener, self._thread, emitted)

    async def _keep_lease(self, tick: float) -> None:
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
                    if self._batch:
                        await self._batch.store_progress()
                    await self._lease.refresh()
            except (LeaseLost, Unavailable):
                return self._interrupt()
            if (lease := self._thread.head.lease) and lease.stop:
                self._interrupt()

    def _interrupt(self) -> None:
        if self._generating and not self._generating.expired():
            self._generating.reschedule(0)


def marked_by(action: Action | None) -> dict[str, ToolResult | None]:
    """The calls that an action marks as running, and that nobody has ever started."""
    return dict.fromkeys(action.never_started) if isinstance(action, RunTools) else {}


def report_commit(listener: Listener, thread: Thread, emitted: list[Event]) -> None:
    """Tell a listener of a commit."""
    for event in emitted:
        listener.event(event)
    if thread.is_running:
        listener.sync(thread)
    else:
        listener.end(thread, thread.last_run)
