"""Running the calls that one commit has marked as running. Mostly that is a single call."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agui_hitl import telemetry
from agui_hitl.core import steps
from agui_hitl.core.errors import DepsFailed, StoreError, Unavailable
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Thread
from agui_hitl.runner.advance import RunTool, RunTools, await_toolset
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.lease import HeldLease, LeaseLost
from agui_hitl.runner.progress import ToolProgress
from agui_hitl.runner.shared_state import SharedState
from agui_hitl.runner.tool_call import ToolAttempt, ToolResult, report_late, take_back_start

_RETRY_SECONDS = 1.0


@dataclass(slots=True)
class _Member:
    action: RunTool
    progress: ToolProgress
    attempt: ToolAttempt
    progress_stored: int = 0
    was_stopped: bool = False
    has_ended: bool = False
    result: ToolResult | None = None


class Batch:
    """Runs its calls side by side. Each has its own context, dependencies and time limit.

    Args:
        show: Sends an event to the client that started the run, without storing it.
        flush: Asks for `store_progress` to be called soon.
        on_commit: Is given the events of each commit that is made here.
        on_overrun: Is given each tool that has timed out and still runs, once that is committed.
    """

    def __init__(
        self,
        action: RunTools,
        lease: HeldLease,
        config: WorkerConfig,
        *,
        show: Callable[[Event], None],
        flush: Callable[[], None],
        on_commit: Callable[[list[Event]], None],
        on_overrun: Callable[[ToolAttempt], None],
    ) -> None:
        self.unreported: dict[str, ToolResult | None] = dict.fromkeys(action.never_started)
        """What the store may not know of these calls. See `tool_call.Unreported`."""
        self._lease = lease
        self._config = config
        self._on_commit = on_commit
        self._on_overrun = on_overrun
        self._state = SharedState(lease.thread, [each.call for each in action.calls], config.limits)
        self._members: list[_Member] = []
        """Those whose results are yet to be stored, in the model's order."""
        for each in action.calls:
            progress = ToolProgress(each.call, self._state, config.limits, show, flush)
            attempt = ToolAttempt(lease.thread, each, config, progress, self._state)
            self._members.append(_Member(each, progress, attempt))

    async def run(self) -> None:
        """Wait for every tool, and store each result that comes while another still runs."""
        if len(self._members) == 1:
            await self._run(self._members[0])
            return
        tasks = [asyncio.create_task(self._run(member)) for member in self._members]
        try:
            await self._store_as_they_end(set(tasks))
        except Exception:
            await asyncio.wait(tasks)  # A tool that has started is never cut short.
            raise
        finally:
            for task in tasks:
                task.cancel()
        for error in [task.exception() for task in tasks]:
            if error:
                raise error

    def conclude(self, thread: Thread, now: float) -> None:
        """Write the results that `run` has left for the commit of the next action."""
        self._store(self._members, thread, now)

    def close(self) -> None:
        """Let go of the calls, once their results have been stored or could not be."""
        self._release(self._members)
        if self._state.has_clashed:
            message = "Calls that overlapped changed the same value in the state. The last stands."
            telemetry.log(logging.WARNING, self._lease.thread, message)

    async def store_progress(self) -> None:
        """Commit what the running tools have reported since the last time."""
        fresh = [
            (member, member.progress.count)
            for member in self._members
            if not member.has_ended and member.progress.count != member.progress_stored
        ]
        if not fresh:
            return

        def store(thread: Thread, now: float) -> None:
            for member, _ in fresh:
                member.progress.store(thread)

        await self._lease.commit(store)
        for member, count in fresh:
            member.progress_stored = count
        # The client has been shown the progress already, and may have a later one by now.
        self._on_commit([])

    async def _run(self, member: _Member) -> None:
        call, tool, thread = member.action.call, member.action.tool, self._lease.thread
        result: ToolResult | None
        async with member.attempt as attempt:
            try:
                await attempt.prepare()
                await self._lease.confirm(bool(call.approval or tool.approval.when))
            except DepsFailed:
                result = attempt.not_started("the server could not build its dependencies.")
            except StoreError as error:
                telemetry.log(logging.WARNING, thread, "%s was not run. %s", call.name, error)
                result = attempt.not_started(f"the store could not secure the call. {error}")
            else:
                member.was_stopped = self._is_stopped(member)
                result = None if member.was_stopped else await self._start(member)
        self.unreported[call.id] = member.result = result
        member.has_ended = True

    def _is_stopped(self, member: _Member) -> bool:
        """Whether a stop came after the mark, such as while the call waited for dependencies."""
        return steps.lease_of(self._lease.thread).stop and not member.action.is_retry

    async def _start(self, member: _Member) -> ToolResult | None:
        self.unreported.pop(member.action.call.id, None)
        return await member.attempt.run()

    async def _store_as_they_end(self, running: set[asyncio.Task[None]]) -> None:
        while running := {task for task in running if not task.done()}:
            patience = None
            if ended := [member for member in self._members if member.has_ended]:
                try:
                    await self._store_early(ended)
                    continue
                except Unavailable:
                    patience = _RETRY_SECONDS
            await asyncio.wait(running, timeout=patience, return_when=asyncio.FIRST_COMPLETED)

    async def _store_early(self, ended: list[_Member]) -> None:
        lease, results = self._lease, {each.action.call.id: each.result for each in ended}
        try:
            _, emitted = await lease.commit(lambda thread, now: self._store(ended, thread, now))
        except LeaseLost:
            address, limits = lease.thread.address, self._config.limits
            await report_late(lease.storage, address, lease.token, results, limits)
        else:
            self._on_commit(emitted)
        for call_id in results:
            del self.unreported[call_id]
        self._members = [each for each in self._members if each.action.call.id not in results]
        self._release(ended)

    def _store(self, members: Sequence[_Member], thread: Thread, now: float) -> None:
        for member in members:
            stored = thread.find_call(member.action.call.id)
            # During a retry, the worker of the first attempt may have reported its result.
            if not stored or stored.status != "running":
                continue
            member.progress.store(thread)
            if member.result:
                member.result.store(thread, stored, self._config.limits, now)
            else:
                take_back_start(thread, stored)
                # If the client has come back since its stop, the call simply starts again.
                if not (member.was_stopped or steps.lease_of(thread).stop):
                    await_toolset(thread, stored, self._config, now)

    def _release(self, members: Sequence[_Member]) -> None:
        for member in members:
            if member.attempt.runs_on:
                self._on_overrun(member.attempt)
