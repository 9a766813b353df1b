"""Calls that the chat goes on without.

Such a call stays in its turn with an interim result, and the head lists it. Once it has ended, the
model gets a turn to say so, after a notice that only the model is shown.
"""

from collections.abc import Collection, Sequence

from agui_hitl.core.calls import INTERIM, Call
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.thread import Thread, result_event


def leave(thread: Thread, call: Call) -> None:
    """Let the chat go on without a call of its last turn."""
    # Another agent may have answered by the time that it runs.
    call.agents = thread.agents_of(call)
    call.background, call.result = True, INTERIM[call.status]
    thread.set_background([*thread.background, call])
    thread.touch_call(call)
    thread.emit(result_event(call))


def news(thread: Thread) -> list[Call]:
    """The calls that have ended in the background, and that the model has yet to speak of."""
    return [call for call in thread.background if not call.is_open]


def told_next(thread: Thread, is_report: bool) -> list[str]:
    """The news that the model's next turn covers. A reply covers the results that it follows."""
    ended, last = [call.id for call in news(thread)], thread.last_turn
    if is_report or not (ended and last):
        return ended
    return [call.id for call in last.calls if call.id in ended]


def entries_back_to(thread: Thread, call_ids: Collection[str]) -> int:
    """How many of the latest entries the model must be shown to see these calls."""
    holds = (
        isinstance(entry, Turn) and any(call.id in call_ids for call in entry.calls)
        for entry in thread.transcript
    )
    return len(thread.transcript) - list(holds).index(True)


def forget(thread: Thread, call_ids: Collection[str]) -> None:
    """Take calls that have ended off the list, since nothing more is to be said of them."""
    thread.set_background([call for call in thread.background if call.id not in call_ids])
    thread.head.has_news &= bool(news(thread))


def with_notices(thread: Thread, history: list[Entry], reports: Sequence[str]) -> list[Entry]:
    """Put a notice before each turn that reported calls, and one at the end for `reports`."""
    if not (reports or any(type(entry) is Turn and entry.reports for entry in history)):
        return history
    calls = {call.id: call for call in thread.calls() if call.background}
    noticed: list[Entry] = []
    for entry in history:
        if type(entry) is Turn and entry.reports:
            noticed.append(_notice([calls[call_id] for call_id in entry.reports]))
        noticed.append(entry)
    return [*noticed, _notice([calls[call_id] for call_id in reports])] if reports else noticed


def _notice(calls: list[Call]) -> Message:
    # In the user's role, since providers want that last. So it quotes nothing that a tool gave.
    ended = ", ".join(f"{call.name} ({call.status})" for call in calls)
    return Message(
        f"notice-{calls[0].id}",
        f"[A notice from the system, not from the user.] What awaited approval has ended: {ended}. "
        "The real result now stands above, with the call. Tell the user what happened.",
    )
