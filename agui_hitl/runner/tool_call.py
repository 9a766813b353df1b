"""Running a tool once its `running` mark is stored, and storing what came of it, even late."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from agui_hitl import telemetry
from agui_hitl.callbacks import Invocation, NotStarted
from agui_hitl.core import jsontext, notes, predictions, steps
from agui_hitl.core.calls import Call, Content, flattened, text_of
from agui_hitl.core.errors import InvalidInput, OutcomeUnknown
from agui_hitl.core.limits import Limits, fit_content, structured_fits
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress, as_text
from agui_hitl.runner.advance import RunTool
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.progress import ToolProgress, plain_state, tool_state
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.shared_state import SharedState, ToolState
from agui_hitl.storage import FORMAT, Storage
from agui_hitl.tools import RunContext, ToolContext
from agui_hitl.tools.output import NotSent, read_output

_MAYBE = "It may or may not have taken effect. Check before repeating it."
_STRUCTURED_LOST = "The structured form of this result was not kept: it is too large."
_TEXT_ONLY = "The structured form of this result could not be stored during a deploy."


@dataclass(slots=True)
class ToolResult:
    """What came of one attempt at a call."""

    status: Literal["done", "failed", "unknown"]
    content: Content
    state: tuple[SharedState, ToolState] | None = None
    """The tool's copy of the shared state, if it changed that, after where to store it."""
    note: str | None = None
    structured: Any = None

    def store(self, thread: Thread, call: Call, limits: Limits, now: float) -> None:
        """End a running call with this result."""
        if self.note:
            call.add_note(self.note)
        if self.state is not None:
            shared, copy = self.state
            if problem := shared.store(thread, call, copy):
                call.add_note(f"{notes.STATE_LOST}: {problem}.")
        content = fit_content(thread, self.content, limits)
        if self.status == "unknown":
            steps.lose_call(thread, call, text_of(content), now)
        else:
            thread.end_call(call, self.status, content)
            self._store_structured(thread, call, limits)

    def store_late(self, thread: Thread, call: Call, limits: Limits) -> None:
        """Correct a call that had ended without its result. The chat may have gone on since."""
        call.move(self.status, fit_content(thread, self.content, limits))
        self._store_structured(thread, call, limits)
        steps.take_back_resolution(call)
        call.add_note(f"{notes.LATE}. It replaces whatever was said of this call before.")
        if self.note:
            call.add_note(self.note)
        if self.state is not None:
            call.add_note(f"{notes.STATE_LOST}.")
        thread.audit("outcome", call, status=call.status, result=text_of(self.content))

    def for_older_worker(self) -> "ToolResult":
        """The result as text. More would need a format that the thread's worker cannot read."""
        why = "the server could not store it during a deploy"
        note = self.note if self.structured is None else f"{self.note or ''}\n{_TEXT_ONLY}".strip()
        return replace(self, content=flattened(self.content, why), structured=None, note=note)

    def _store_structured(self, thread: Thread, call: Call, limits: Limits) -> None:
        if self.structured is None:
            return
        if structured_fits(thread, self.structured, limits):
            call.structured = self.structured
        else:
            call.add_note(_STRUCTURED_LOST)


class ToolAttempt:
    """One attempt at a call. Leaving its `async with` closes what `prepare` has opened."""

    def __init__(
        self,
        thread: Thread,
        action: RunTool,
        config: WorkerConfig,
        progress: ToolProgress,
        shared: SharedState,
    ) -> None:
        self.call_id = action.call.id
        self.runs_on = False
        """The tool has timed out and could not be stopped. `late_result` waits for it."""
        self._thread = thread
        self._action = action
        self._progress = progress
        self._limits = config.limits
        self._scope = Scope(thread, config, action.call.agents)
        self._shared, self._state = shared, shared.start
        self._predicted = predictions.of_call(action.call)
        self._context: ToolContext | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self.runs_on:
            await self._scope.close(error)

    async def prepare(self) -> None:
        """Make the tool's context, if it takes one. Raises DepsFailed."""
        if self._action.tool.parameters.context_name:
            self._context = await self._new_context()
            if self._predicted or self._shared.is_shared:
                self._context.state = predictions.WatchedState(self._context.state)

    async def run(self) -> ToolResult | None:
        """Run the tool. None means that it could not be reached, and certainly did nothing."""
        with telemetry.tool_span(self._thread, self._action.call) as operation:
            result = await self._run()
            self._progress.close()
            if result is None or result.status != "done":
                operation.fail(result.status if result else "unreachable")
            return result

    async def late_result(self) -> ToolResult | None:
        """Wait for a tool that has timed out. None means that its end tells nothing new."""
        invocation = self._invocation
        async with self._scope:
            await invocation.wait(None)
            if invocation.interrupted and invocation.error:
                await self._scope.close(invocation.error)
                return None
            result = await self._ended()
        return result if result.status != "unknown" else None

    def not_started(self, cause: str) -> ToolResult:
        if self._action.is_retry:
            return ToolResult(
                "unknown", f"The call was interrupted and could not be retried. {_MAYBE}"
            )
        return ToolResult("failed", f"Not run: {cause}")

    async def _run(self) -> ToolResult | None:
        tool, values = self._action.tool, self._action.arguments.values
        if name := tool.parameters.context_name:
            values[name] = self._context
        function = functools.partial(tool.function, **values)
        try:
            self._invocation = Invocation(function, pool=(self._scope.agent_names[-1], tool.name))
        except NotStarted as error:
            return self.not_started(str(error))
        if await self._invocation.wait(tool.timeout):
            return None if self._was_not_sent() else await self._ended()
        self._invocation.abandon()
        self.runs_on = True
        return ToolResult("unknown", f"The tool timed out after {tool.timeout:g} s. {_MAYBE}")

    def _was_not_sent(self) -> bool:
        error, action = self._invocation.error, self._action
        is_its_own = isinstance(error, NotSent) and error.function is action.tool.function
        return is_its_own and not action.is_retry

    async def _new_context(self) -> ToolContext:
        thread, call = self._thread, self._action.call
        decision = call.decision
        voters = [vote.by for vote in call.approval.votes] if call.approval else []
        last = [decision.by] if decision and decision.by else []
        # Not the thread's state, which a neighbour may change while the dependencies are built.
        context = RunContext.of(thread.id, thread.owner, self._state, await self._scope.deps())
        return ToolContext(
            **vars(context),
            idempotency_key=f"{thread.head.nonce}-{call.id}",
            approved_by=decision.by if decision else None,
            approval_context=jsontext.copy(decision.context) if decision else None,
            approvers=tuple(dict.fromkeys(voters + last)),
            _on_progress=self._progress.on_progress,
            _on_state=self._progress.on_state,
        )

    async def _ended(self) -> ToolResult:
        error = self._invocation.error
        if error is None:
            # The value may need its session to be read, and closing may be what commits the work.
            result = self._returned(self._invocation.value)
            unsure = f"The tool returned, but closing its dependencies failed. {_MAYBE}"
            return result if await self._scope.close() else ToolResult("unknown", unsure)
        await self._scope.close(error)
        if isinstance(error, OutcomeUnknown):
            return ToolResult(
                "unknown", f"The call's outcome is unknown: {as_text(error)}\n{_MAYBE}"
            )
        telemetry.log_exception(self._thread, f"Tool {self._action.tool.name}", error)
        cause = f"{type(error).__name__}: {as_text(error)}"
        if self._action.is_retry:
            return _failed_retry(cause)
        return ToolResult("failed", f"The tool failed: {cause}")

    def _returned(self, value: Any) -> ToolResult:
        content, structured, has_failed = read_output(value)
        if has_failed and self._action.is_retry:
            return _failed_retry(text_of(content))
        result = ToolResult("failed" if has_failed else "done", content, structured=structured)
        if has_failed or not (self._context or self._predicted):
            return result
        try:
            state = self._final_state()
        except InvalidInput as error:
            return replace(result, note=f"{notes.STATE_LOST}. {as_text(error)[:300]}")
        # To set a key to what it was still overrules an earlier neighbour.
        has_written = self._progress.state or (self._shared.is_shared and state.replaced)
        if not has_written and jsontext.same(state.value, self._state):
            return result
        return replace(result, state=(self._shared, state))

    def _final_state(self) -> ToolState:
        """The state as the tool left it, with each prediction whose key the tool left alone."""
        left = self._context.state if self._context else self._state
        state, replaced, defaults = tool_state(left, self._limits)
        own = predictions.changed_keys(self._state, state, self._predicted)
        if isinstance(left, predictions.WatchedState):
            own |= left.assigned
        predicted = {key: value for key, value in self._predicted.items() if key not in own}
        if isinstance(state, dict):
            state |= plain_state(predicted, self._limits)
        return ToolState(state, replaced.union(self._predicted), defaults)


def _failed_retry(cause: str) -> ToolResult:
    """A retry's failure says nothing about the attempt that was interrupted."""
    return ToolResult(
        "unknown", f"The call was interrupted, and its retry failed: {cause}\n{_MAYBE}"
    )


Unreported = Mapping[str, ToolResult | None]
"""Results by call id. None says that the call may be marked as running, but was never started."""

_NEVER_STARTED = "Not run: the server lost its store just before it would have started the tool."


async def report_late(
    storage: Storage, address: ThreadAddress, token: str, unreported: Unreported, limits: Limits
) -> bool:
    """Store what the holder of the lease `token` could not in time, and return whether it was news.

    A worker can lose its lease, or its store, after a tool has returned or before it has started
    one. Others can only end such a call as unknown. This worker knows better.
    """
    while thread := await storage.load(address):
        now, lease = time.time(), thread.head.lease
        for call_id, result in unreported.items():
            call = thread.find_call(call_id)
            if result and lease and lease.format < FORMAT:
                result = result.for_older_worker()
            if call and result:
                _report_result(thread, call, token, result, limits, now)
            elif call and call.attempt == token:
                _report_not_started(thread, call, token)
        if not thread.changes:
            break
        if await storage.save(thread, now):
            return True
    return False


def log_unreported(address: ThreadAddress, unreported: Unreported, why: str) -> None:
    """Leave an operator what it takes to resolve these calls. A result's text may be sensitive."""
    message = "Call %r of thread %r is %s, which could not be stored: %s"
    for call_id, result in unreported.items():
        outcome = result.status if result else "not started"
        telemetry.logger.error(message, call_id, address, outcome, why)


def _report_result(
    thread: Thread, call: Call, token: str, result: ToolResult, limits: Limits, now: float
) -> None:
    is_ours = call.attempt == token
    # After a retry, only a success speaks for both attempts.
    counts = is_ours or result.status == "done"
    if counts and call.status == "running":
        result.store(thread, call, limits, now)
        _release(thread, token)
        return
    was_resolved = bool(call.approval and call.approval.resolved_by)
    if result.status == call.status and not was_resolved:
        return
    thread.audit("late_outcome", call, status=result.status, result=text_of(result.content))
    was_misjudged = was_resolved and call.status == "failed"
    if counts and (call.status == "unknown" or was_misjudged):
        result.store_late(thread, call, limits)


def take_back_start(thread: Thread, call: Call) -> None:
    """Make a running call ready again, on the word of the worker that never started its tool."""
    thread.audit("not_started", call)
    call.move("ready")


def _report_not_started(thread: Thread, call: Call, token: str) -> None:
    if call.status == "running":
        take_back_start(thread, call)
        _release(thread, token)
    else:
        thread.audit("not_started", call)
        call.move("cancelled", _NEVER_STARTED)
        thread.audit("outcome", call, status=call.status, result=_NEVER_STARTED)


def _release(thread: Thread, token: str) -> None:
    if thread.head.lease and thread.head.lease.token == token:
        steps.hand_over(thread)
