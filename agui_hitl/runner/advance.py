"""Choosing a run's next effect. The choice is committed before the effect happens."""

from collections.abc import Mapping
from typing import Literal

from agui_hitl.agent import Agent
from agui_hitl.approvals import decisions
from agui_hitl.core import events, steps
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import IllegalMove, TooLarge
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import Thread
from agui_hitl.runner import gate

Effect = Call | Literal["ask_model"] | None
"""A call to run, a model turn, or nothing because the run has ended."""

_ANSWER_ROOM = 2**20
_TOOL_CHANGED = (
    "Not run: the tool was removed, or its parameters changed, after this call was made."
)


def advance(thread: Thread, agents: Mapping[str, Agent], limits: Limits, now: float) -> Effect:
    lease = thread.head.lease
    if lease is None:
        return None
    if any(call.status == "running" for call in thread.open_calls):
        raise IllegalMove("A run cannot move on while one of its calls is running.")
    decisions.expire(thread, now)
    if not _cards_fit(thread, limits):
        decisions.cancel_pause(thread, "Its card is too large for this thread.", None, now)
    if lease.stop:
        steps.cancel_ready(thread, "Not run: the run was stopped first.")
    while isinstance(step := steps.next_step(thread), Call):
        if gate.tool_for(agents.get(thread.head.agent), step):
            steps.start_call(thread, step)
            return step
        thread.settle(step, "cancelled", _TOOL_CHANGED)
    if step == "pause":
        steps.end_run(thread, "paused", now)
    elif lease.stop:
        steps.end_run(thread, "stopped", now, "stopped")
    elif step == "finish":
        steps.end_run(thread, "finished", now)
    elif _may_ask_model(thread, agents, limits, now):
        return "ask_model"
    return None


def check_size(thread: Thread, limits: Limits, answering: bool = False) -> None:
    """Answers get some more room, so that the cards of a full thread can still be decided."""
    calls = sum(len(entry.calls) for entry in thread.transcript if isinstance(entry, Turn))
    # Room for the next reply, so that a client can always send the history back.
    if not answering and len(thread.transcript) + calls > limits.messages * 0.9:
        reached = f"is near its limit of {limits.messages} messages"
    elif thread.size() > limits.thread_bytes + (_ANSWER_ROOM if answering else 0):
        reached = f"would pass its limit of {limits.thread_bytes} bytes"
    else:
        return
    advice = "Send something smaller, start a new thread, or fork this one at an earlier message."
    raise TooLarge(f"The thread {reached}. {advice}", code="thread_too_large")


def _cards_fit(thread: Thread, limits: Limits) -> bool:
    # A card holds the arguments twice more, escaped once more.
    extra = sum(4 * len(call.arguments) for call in thread.waiting_calls if call.ask)
    return extra < _ANSWER_ROOM or thread.size() + extra < limits.thread_bytes + _ANSWER_ROOM


def _may_ask_model(thread: Thread, agents: Mapping[str, Agent], limits: Limits, now: float) -> bool:
    if thread.head.agent not in agents:
        thread.head.agent = next(iter(agents))
    most, options = agents[thread.head.agent].max_turns, thread.setup.options
    if options and options.max_turns:
        most = min(most, options.max_turns)
    if steps.turns_since_user(thread) >= most:
        _say(thread, f"I stopped at the limit of {most} model turns. Send a message to go on.")
        steps.end_run(thread, "stopped", now, "turn_limit")
        return False
    try:
        check_size(thread, limits)
    except TooLarge as error:
        steps.end_run(thread, "failed", now, error.code, str(error))
        return False
    return True


def _say(thread: Thread, text: str) -> None:
    turn = Turn(thread.new_turn_id(), text)
    thread.append(turn)
    openers, closers = events.text_brackets(turn.id)
    thread.emit(*openers, events.TextContent(turn.id, text), *closers)
