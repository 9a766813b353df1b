"""Calls that the chat goes on without.

Such a call stays in its turn with an interim result, and the head lists it. Once it has ended, the
model gets a turn to say so, after a notice (`core/notices.py`).
"""

from collections.abc import Collection, Sequence
from itertools import takewhile

from agui_hitl.core.calls import INTERIM, Call
from agui_hitl.core.entries import Entry, Turn, is_user
from agui_hitl.core.thread import Thread, result_event

_LONGEST_POSTPONEMENT = 15 * 60


def leave(thread: Thread, call: Call) -> None:
    """Let the chat go on without a call of its last turn."""
    # Another agent may have answered by the time that it runs.
    call.agents = thread.agents_of(call)
    call.background, call.result = True, INTERIM[call.status]
    thread.set_background([*thread.background, call])
    thread.touch_call(call)
    thread.changes.relisted += [call, *thread.calls_below(call)]
    thread.emit(result_event(call))


def postpone(thread: Thread, call: Call, since: float, least: float, now: float) -> None:
    """Put off the approved calls of an unreachable toolset, the longer the more time has passed."""
    until = now + min(max(least, (now - since) / 4), _LONGEST_POSTPONEMENT)
    for each in thread.open_among(thread.background):
        is_alike = (each.toolset, each.agents) == (call.toolset, call.agents)
        if is_alike and each.status == "ready" and each.decision:
            each.postponed_until = until
            thread.touch_call(each)


def end_postponements(thread: Thread, now: float) -> None:
    for call in thread.open_among(thread.background):
        if call.postponed_until and call.postponed_until <= now:
            call.postponed_until = None
            thread.touch_call(call)


def news(thread: Thread) -> list[Call]:
    """The calls that have ended in the background, and that the model has yet to speak of."""
    return [call for call in thread.background if not call.is_open]


def told_next(thread: Thread, is_report: bool) -> list[str]:
    """The news that the model's next turn covers. A reply covers the results that it follows."""
    ended, last = [call.id for call in news(thread)], thread.last_turn
    if is_report or not (ended and last):
        return ended
    since = takewhile(lambda entry: entry is not last, reversed(thread.transcript))
    if any(map(is_user, since)):  # The reply is to that message, so a report still follows.
        return []
    return [call.id for call in last.calls if call.id in ended]


def places_of(entries: Sequence[Entry], call_ids: Collection[str]) -> set[int]:
    """Where the turns with these calls stand, and the user's message before each."""
    places: set[int] = set()
    asked: list[int] = []
    for at, entry in enumerate(entries if call_ids else ()):
        if is_user(entry):
            asked = [at]
        elif isinstance(entry, Turn) and any(call.id in call_ids for call in entry.calls):
            places |= {*asked, at}
    return places


def forget(thread: Thread, call_ids: Collection[str]) -> None:
    """Take calls that have ended off the list, since nothing more is to be said of them."""
    thread.set_background([call for call in thread.background if call.id not in call_ids])
    thread.head.has_news &= bool(news(thread))
