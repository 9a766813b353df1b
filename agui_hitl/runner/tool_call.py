"""Running a tool, once its `running` mark is safe in the store."""

import asyncio
import copy
from dataclasses import dataclass
from typing import Any, Literal

from agui_hitl import telemetry
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import shorten, well_formed
from agui_hitl.tools import Tool, ToolContext

_ALWAYS_KEPT = 1_000
"""Characters of a result that even a full thread takes."""


@dataclass(slots=True)
class Outcome:
    status: Literal["done", "failed", "unknown"]
    result: str
    state: dict[str, Any] | None = None
    """The shared state, if the tool changed it."""

    def record(self, thread: Thread, call_id: str, limits: Limits, now: float) -> None:
        call, result = thread.call(call_id), well_formed(self.result)
        if self.state is not None:
            growth = len(jsontext.dumps(self.state)) - len(jsontext.dumps(thread.state.value))
            if growth > 0 and thread.size() + growth > limits.thread_bytes:
                call.note = "The tool ran, but its change to the state was too large to keep."
            else:
                thread.set_state(self.state, call.message_id)
        most = limits.result_chars
        if len(result) > _ALWAYS_KEPT:
            most = min(most, max(_ALWAYS_KEPT, limits.thread_bytes - thread.size()))
        result = shorten(result, most)
        if self.status == "unknown":
            steps.lose_call(thread, call, result, now)
        else:
            thread.settle(call, self.status, result)


async def execute(thread: Thread, tool: Tool[..., Any], call: Call) -> Outcome:
    with telemetry.tool_span(thread, call) as operation:
        outcome = await _execute(thread, tool, call)
        if outcome.status != "done":
            operation.fail(outcome.status)
        return outcome


async def _execute(thread: Thread, tool: Tool[..., Any], call: Call) -> Outcome:
    try:
        values = tool.parameters.validate(call.arguments).values
    except InvalidInput as error:
        return Outcome("failed", f"Not run: the arguments are no longer valid: {error}")
    state = thread.state.value if isinstance(thread.state.value, dict) else {}
    context = None
    if tool.parameters.context_name:
        context = values[tool.parameters.context_name] = _context(thread, call, state)
    timeout = asyncio.timeout(tool.timeout)
    try:
        async with timeout:
            value = await invoke(tool.function, **values)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if timeout.expired():
            return Outcome(
                "unknown",
                f"The tool timed out after {tool.timeout:g} s. It may or may not have taken "
                "effect. Check before repeating it.",
            )
        # A tool that lets some other task's cancellation out has failed; we were not cancelled.
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        telemetry.log_exception(thread, f"Tool {tool.name}", error)
        return Outcome("failed", f"The tool failed: {type(error).__name__}: {error}")
    return _returned(value, context, state)


def _context(thread: Thread, call: Call, state: dict[str, Any]) -> ToolContext:
    decision = call.decision
    return ToolContext(
        thread_id=thread.id,
        caller=thread.owner,
        idempotency_key=f"{thread.head.nonce}-{call.id}",
        state=copy.deepcopy(state),
        approved_by=decision.by if decision else None,
        approval_context=decision.context if decision else None,
    )


def _returned(value: Any, context: ToolContext | None, state: dict[str, Any]) -> Outcome:
    try:
        text = (
            value if isinstance(value, str) else jsontext.dumps(jsontext.plain(value, "Its result"))
        )
        changed = jsontext.plain(context.state, "The state") if context else state
    except InvalidInput as error:
        return Outcome("failed", f"The tool ran, so do not repeat it. {error}")
    # Compared as JSON, because Python holds True equal to 1.
    is_same = changed is state or jsontext.dumps(changed) == jsontext.dumps(state)
    return Outcome("done", text, None if is_same else changed)
