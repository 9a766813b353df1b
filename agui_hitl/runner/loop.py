"""The one loop: carry out the action that was committed, then commit its outcome with the next."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from agui_hitl import telemetry
from agui_hitl.callbacks import is_cancelled
from agui_hitl.core import steps
from agui_hitl.core.errors import DepsFailed, Error, StoreError, Unavailable
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Run, Thread
from agui_hitl.core.values import as_text, shorten
from agui_hitl.runner import gate
from agui_hitl.runner.advance import Action, AskModel, JudgeCall, RunTool, advance, await_toolset
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.gate import Judgement, Unrunnable
from agui_hitl.runner.lease import HeldLease, LeaseLost
from agui_hitl.runner.model_turn import ModelTurn
from agui_hitl.runner.reports import Reports
from agui_hitl.runner.tool_call import ToolAttempt, ToolResult, take_back_start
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
        self._overrun: ToolAttempt | None = None
        self._reports: Reports | None = None
        self._reports_stored = 0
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
                    action = await self._commit(await self._carry_out(action))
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
        """Let a running tool finish, and leave the rest to another worker."""
        self._leaving = True
        self._interrupt()
        if self._listener:
            self._listener.abort(shutting_down())

    @property
    def _thread(self) -> Thread:
        return self._lease.thread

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

        try:
            action, emitted = await self._lease.commit(step)
        finally:
            if overrun := self._overrun:
                self._overrun = None
                self._on_overrun(overrun)
        self.unreported = {}
        if self._listener:
            report_commit(self._listener, self._thread, emitted)
        return action

    async def _carry_out(self, action: Action) -> Conclusion:
        match action:
            case JudgeCall(call):
                judged = await gate.judge_start(self._thread, self._config, call)
                return lambda thread, now: judged
            case RunTool():
                return await self._run_tool(action)
            case AskModel():
                return await self._ask_model(action)

    async def _run_tool(self, action: RunTool) -> Conclusion:
        call, limits = action.call, self._config.limits
        self.unreported = marked_by(action)
        result: ToolResult | None
        reports = Reports(call, limits, self._show, self._wake.set)
        self._reports, self._reports_stored = reports, 0
        async with ToolAttempt(self._thread, action, self._config, reports) as attempt:
            try:
                await attempt.prepare()
                await self._lease.confirm(bool(call.approval or action.tool.approval.when))
            except DepsFailed:
                result = attempt.not_started("the server could not build its dependencies.")
            except StoreError as error:
                telemetry.log(logging.WARNING, self._thread, "%s was not run. %s", call.name, error)
                result = attempt.not_started(f"the store could not secure the call. {error}")
            else:
                self.unreported = {}
                result = await attempt.run()
        self.unreported, self._reports = {call.id: result}, None
        self._overrun = attempt if attempt.runs_on else None

        def conclude(thread: Thread, now: float) -> None:
            stored = thread.find_call(call.id)
            # During a retry, the worker of the first attempt may have reported its result.
            if not stored or stored.status != "running":
                return
            reports.store(thread)
            if result:
                result.store(thread, stored, limits, now)
            else:
                take_back_start(thread, stored)
                if not steps.lease_of(thread).stop:
                    await_toolset(thread, stored, self._config, now)

        return conclude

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

    async def _store_reports(self) -> None:
        reports = self._reports
        if reports is None or (count := reports.count) == self._reports_stored:
            return
        await self._lease.commit(lambda thread, now: reports.store(thread))
        if reports is self._reports:
            self._reports_stored = count
            if self._listener:
                self._listener.sync(self._thread)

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
                    await self._store_reports()
                    await self._lease.refresh()
            except (LeaseLost, Unavailable):
                return self._interrupt()
            if (lease := self._thread.head.lease) and lease.stop:
                self._interrupt()

    def _interrupt(self) -> None:
        if self._generating and not self._generating.expired():
            self._generating.reschedule(0)


def marked_by(action: Action | None) -> dict[str, ToolResult | None]:
    """The call that an action marks as running, if nobody has ever started it."""
    return {action.call.id: None} if isinstance(action, RunTool) and not action.is_retry else {}


def report_commit(listener: Listener, thread: Thread, emitted: list[Event]) -> None:
    """Tell a listener of a commit."""
    for event in emitted:
        listener.event(event)
    if thread.is_running:
        listener.sync(thread)
    else:
        listener.end(thread, thread.last_run)
