"""Which calls of a turn may overlap, and how their results keep the model's order."""

from collections.abc import Sequence
from itertools import takewhile

from agui_hitl.core.calls import Call


def may_overlap(call: Call) -> bool:
    """Whether a call is yet to get its tool's result, and has needed nobody's yes."""
    return call.status in ("ready", "running") and call.approval is None


def neighbours(open_calls: Sequence[Call], call: Call, most: int) -> list[Call]:
    """Up to `most` calls that directly follow one, and may overlap if their tools allow it."""
    return list(takewhile(may_overlap, _around(open_calls, call)[1][:most]))


def results_due(calls: Sequence[Call], ended: Call) -> list[Call]:
    """The calls of a turn whose results are announced now that one of them has ended.

    A result that has overtaken an earlier call is stored at once, and announced after that call's.
    """
    if len(calls) == 1 or ended.decision or ended.background or ended.kind != "server":
        return [ended]
    earlier, later = _around(calls, ended)
    if any(map(may_overlap, earlier)):
        return [] if ended.has_started else [ended]
    finished = takewhile(lambda call: not may_overlap(call), later)
    return [ended, *(call for call in finished if call.has_started and not call.decision)]


def _around(calls: Sequence[Call], call: Call) -> tuple[Sequence[Call], Sequence[Call]]:
    at = list(map(id, calls)).index(id(call))
    return calls[:at], calls[at + 1 :]
