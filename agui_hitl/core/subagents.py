"""A call that a sub-agent works on.

The sub-agent's turns are parts of the same thread, outside its transcript. So one commit stores
both the sub-agent's answer and the result of the call, and whatever stops, clears or removes a
thread reaches its sub-agents.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from agui_hitl.core import events
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.thread import Thread


def begin(thread: Thread, call: Call) -> None:
    call.move("delegated")
    thread.audit("execution", call, args=call.args)
    thread.emit(started_event(call))


def finish(thread: Thread, call: Call, answer: str) -> None:
    thread.emit(events.SubagentFinished(call.id, {"type": "success"}))
    _end(thread, call, "done", answer or _with_effects(thread, call, "It gave no answer."))


def break_off(
    thread: Thread,
    call: Call,
    status: Literal["failed", "cancelled"],
    why: str,
    by: str | None = None,
) -> None:
    """End a call whose sub-agent has no open call left, and will give no answer."""
    text = _with_effects(thread, call, f"The sub-agent did not finish. {why}")
    if thread.is_running:
        thread.emit(events.SubagentError(call.id, text, status))
    _end(thread, call, status, text, by)


def at_work(thread: Thread) -> list[Call]:
    """The calls that sub-agents work on, each before those under it."""
    return [call for call in thread.open_calls if call.status == "delegated"]


def in_transcript(thread: Thread, call: Call) -> Call:
    """The call itself, or else the task in the transcript that it is a part of."""
    while call.under and (above := thread.find_call(call.under)):
        call = above
    return call


def chain(thread: Thread, call: Call) -> tuple[str, ...]:
    """Name the sub-agent that works on a call, after the agents that delegated to it."""
    return (*thread.agents_of(call), call.name)


def history(thread: Thread, call: Call) -> list[Entry]:
    """All that the sub-agent knows: its task, and its own turns."""
    return [Message(f"task-{call.id}", call.args["task"]), *thread.subturns.get(call.id, ())]


def turns_spent(thread: Thread, call: Call, exchange: Iterable[Turn]) -> int:
    """How many turns sub-agents have taken in the exchange, or for a task in the background.

    Such a task has a budget of its own, so that others cannot use it up while it waits for a yes.
    """
    task = in_transcript(thread, call)
    tasks = [task] if task.background else [each for turn in exchange for each in turn.calls]
    return sum(1 for each in tasks for _ in thread.turns_below(each))


def joined_elsewhere(thread: Thread, call: Call) -> Call | None:
    """A call in or below the sub-agent's last turn that has joined one outside of that turn."""
    turns = thread.subturns.get(call.id)
    calls = list(turns[-1].calls) if turns else []
    calls += [below for each in calls for below in thread.calls_below(each)]
    own = {each.id for each in calls}
    return next((each for each in calls if each.joined and each.joined not in own), None)


def date_state(thread: Thread, turn: Turn) -> None:
    """Let a new turn of the transcript stand for a change of state by a task that still waits."""
    below = (each for call in thread.background for each in thread.calls_below(call))
    is_shown = turn.text or turn.calls
    if is_shown and any(each.message_id == thread.state.changed_by for each in below):
        thread.state.changed_by = turn.id
        thread.touch(thread.state)


def started_event(call: Call) -> events.SubagentStarted:
    return events.SubagentStarted(call.id, call.name, call.id, call.under)


def _end(
    thread: Thread,
    call: Call,
    status: Literal["done", "failed", "cancelled"],
    result: str,
    by: str | None = None,
) -> None:
    # Clients never hold a sub-agent's results, so theirs cannot show who has the latest state.
    if any(each.message_id == thread.state.changed_by for each in thread.calls_below(call)):
        thread.state.changed_by = call.message_id
        thread.touch(thread.state)
    thread.end_call(call, status, result, by)


def _with_effects(thread: Thread, call: Call, text: str) -> str:
    """Without this, the parent would take it that nothing was done, and have it done again."""
    started = Counter(
        f"{each.name} ({each.status})" for each in thread.calls_below(call) if each.has_started
    )
    listed = [name if count == 1 else f"{name} {count} times" for name, count in started.items()]
    effects = f"It had already run: {', '.join(listed)}." if listed else "It had run no tool."
    return f"{text} {effects}"
