"""Combining the changes that overlapping tools have made to their copies of the state.

Only additions to a list, and changes to different entries of an object, are combined. To look any
deeper could blend two records into one that no tool wrote.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json

_ABSENT: Any = object()


@dataclass(frozen=True, slots=True)
class Replaced:
    value: Any


@dataclass(frozen=True, slots=True)
class Appended:
    items: list[Any]


@dataclass(frozen=True, slots=True)
class Updated:
    entries: Json


Change = Replaced | Appended | Updated
"""What one tool has done to one key of the state."""


def changes(start: Json, copy: Json, assigned: Collection[str] = ()) -> dict[str, Change]:
    """Compare a tool's copy with the state that it began as.

    Args:
        assigned: The keys that the tool gave a new value, even if that equals the old one.
    """
    found: dict[str, Change] = {
        key: _change(start.get(key), value) for key, value in _differing(start, copy).items()
    }
    return found | {key: Replaced(copy[key]) for key in sorted(assigned) if key in copy}


def merge(start: Json, in_order: Iterable[Mapping[str, Change]]) -> tuple[Json, bool]:
    """Make the changes of several tools, and say whether one had to give way to a later one."""
    by_key: dict[str, list[Change]] = {}
    has_clashed = False
    for of_one_tool in in_order:
        for key, change in of_one_tool.items():
            earlier = by_key.get(key, [])
            kept = [each for each in earlier if _go_together(each, change)]
            has_clashed |= len(kept) < len(earlier)
            by_key[key] = [*kept, change]
    state = dict(start)
    for key, kept in by_key.items():
        for change in kept:
            state[key] = _applied(change, state.get(key))
    return _present(state), has_clashed


def _change(old: Any, new: Any) -> Change:
    # Each of two tools may have begun the same collection.
    if isinstance(new, dict) and isinstance(old, dict | None):
        return Updated(_differing(old or {}, new))
    if isinstance(new, list) and isinstance(old, list | None):
        old = old or []
        if _same(old, new[: len(old)]):
            return Appended(new[len(old) :])
    return Replaced(new)


def _go_together(earlier: Change, later: Change) -> bool:
    match earlier, later:
        case Appended(), Appended():
            return True
        case Updated(one), Updated(other):
            return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
        case Replaced(one), Replaced(other):
            return _agree(one, other)
    return False


def _applied(change: Change, value: Any) -> Any:
    match change:
        case Appended(items):
            return [*(value or ()), *items]
        case Updated(entries):
            return _present((value or {}) | entries)
        case Replaced(new):
            return new


def _differing(old: Json, new: Json) -> Json:
    """The entries of `new` that `old` lacks, and `_ABSENT` for those that have gone."""
    both = dict.fromkeys(old, _ABSENT) | new
    return {key: value for key, value in both.items() if not _same(old.get(key, _ABSENT), value)}


def _present(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value is not _ABSENT}


def _agree(one: Any, other: Any) -> bool:
    """Equal numbers do not, since they may be two counts that each went up by one."""
    return type(one) not in (int, float) and _same(one, other)


def _same(one: Any, other: Any) -> bool:
    if one is _ABSENT or other is _ABSENT:
        return one is other
    return jsontext.same(one, other)
