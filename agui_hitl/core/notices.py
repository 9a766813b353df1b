"""The notice that asks the model to report calls which have ended in the background.

It is in the user's role, since providers want that last. So it quotes nothing that a model or a
tool wrote, and points to each result by a mark. Only the model is shown notices and marks.
"""

import copy
from collections.abc import Collection

import msgspec

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.thread import Thread

_BROKEN_OFF = " The work before this notice was broken off. Leave it, unless the user asks again."


class Notice(Message):
    """A message that is never stored, and that names the calls which the model is to report."""

    call_ids: tuple[str, ...] = ()


def added_to(history: list[Entry], thread: Thread, coming: Turn) -> list[Entry]:
    """Put a notice before each turn that reports calls, the coming one included."""
    reported = {id for each in (*history, coming) if type(each) is Turn for id in each.reports}
    if not reported:
        return history
    calls = {call.id: call for call in thread.calls() if call.id in reported}
    noticed: list[Entry] = []
    for entry in (*history, coming):
        if type(entry) is Turn and entry.reports:
            noticed.append(_notice([calls[id] for id in entry.reports], entry.follows_a_break))
        noticed.append(_with_marks(entry, reported))
    return noticed[:-1]


def _notice(calls: list[Call], follows_a_break: bool) -> Notice:
    ended = ", ".join(f"{call.name} ({call.status})" for call in calls)
    text = (
        f"[A notice from the system, not from the user.] What awaited approval has ended: {ended}. "
        f"The real result now stands above, with the call, marked {', '.join(map(_mark, calls))}. "
        f"Tell the user what happened.{_BROKEN_OFF if follows_a_break else ''}"
    )
    return Notice(f"notice-{calls[0].id}", text, call_ids=tuple(call.id for call in calls))


def _with_marks(entry: Entry, reported: Collection[str]) -> Entry:
    if not isinstance(entry, Turn) or not any(call.id in reported for call in entry.calls):
        return entry
    calls = list(map(copy.copy, entry.calls))
    for call in calls:
        if call.id in reported:
            call.add_note(_mark(call))
    return msgspec.structs.replace(entry, calls=calls)


def _mark(call: Call) -> str:
    return f"[result {call.id[-6:]}]"
