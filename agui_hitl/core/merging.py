"""Combining the changes that overlapping tools have made to their copies of the state.

Only additions to a list, and changes to different entries of an object, are combined. To look any
deeper could blend two records into one that no tool wrote.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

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


class Changes(NamedTuple):
    """What one tool has done to the state."""

    by_key: dict[str, Change]
    defaults: Json


def changes(start: Json, copy: Json, assigned: Collection[str], defaults: Json | None) -> Changes:
    """Compare a tool's copy with the state that it began as.

    Args:
        assigned: The keys that the tool gave a new value, even if that equals the old one.
        defaults: What it began missing keys with, or None if it has replaced the whole state.
    """
    before = (defaults or {}) | start
    found: dict[str, Change] = {
        key: Replaced(value) if defaults is None else _change(before.get(key), value)
        for key, value in _differing(before, copy).items()
    }
    found |= {key: Replaced(copy[key]) for key in sorted(assigned) if key in copy}
    return Changes(found, defaults or {})


def merge(start: Json, in_order: Iterable[Changes]) -> tuple[Json, bool]:
    """Make the changes of several tools, and say whether one had to give way to a later one."""
    state, has_clashed = dict(start), False
    by_key: dict[str, list[Change]] = {}
    for of_one_tool in in_order:
        for key, default in of_one_tool.defaults.items():
            state.setdefault(key, default)
        for key, change in of_one_tool.by_key.items():
            earlier = by_key.get(key, [])
            kept = [each for each in earlier if _go_together(each, change)]
            has_clashed |= len(kept) < len(earlier)
            by_key[key] = [*kept, change]
    for key, kept in by_key.items():
        for change in kept:
            state[key] = _applied(change, state.get(key))
    return _present(state), has_clashed


def _change(old: Any, new: Any) -> Change:
    if isinstance(new, dict) and isinstance(old, dict):
        return Updated(_differing(old, new))
    if isinstance(new, list) and isinstance(old, list) and _same(old, new[: len(old)]):
        return Appended(new[len(old) :])
    return Replaced(new)


def _go_together(earlier: Change, later: Change) -> bool:
    match earlier, later:
        case Appended(), Appended():
            return True
        case Updated(one), Updated(other):
            return all(_same(one[key], other[key]) for key in one.keys() & other.keys())
        case Replaced(one), Replaced(other):
            # Equal numbers may be two counts that each went up by one.
            return type(one) not in (int, float) and _same(one, other)
    return False


def _applied(change: Change, value: Any) -> Any:
    """A key's value after a change. Another tool may have begun the key with another type."""
    match change:
        case Appended(items):
            return [*value, *items] if isinstance(value, list) else items
        case Updated(entries):
            return _present(value | entries if isinstance(value, dict) else entries)
        case Replaced(new):
            return new


def _differing(old: Json, new: Json) -> Json:
    """The entries of `new` that `old` lacks, and `_ABSENT` for those that have gone."""
    both = dict.fromkeys(old, _ABSENT) | new
    return {key: value for key, value in both.items() if not _same(old.get(key, _ABSENT), value)}


def _present(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if value is not _ABSENT}


def _same(one: Any, other: Any) -> bool:
    if one is _ABSENT or other is _ABSENT:
        return one is other
    return jsontext.same(one, other)
