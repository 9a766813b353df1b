"""Combining changes that were made to copies of one JSON value."""

from typing import Any

from agui_hitl.core import jsontext

_ABSENT: Any = object()


class Merge:
    """Lays one change over another. Where both have changed the same value, the later stands."""

    def __init__(self) -> None:
        self.has_clashed = False
        """One change may have undone a part of another."""

    def of(self, base: Any, earlier: Any, later: Any) -> Any:
        """Make in `earlier` the changes that turned `base` into `later`."""
        if _same(base, later):
            return earlier
        if _same(base, earlier):
            return later
        # Each of two changes may have begun the same collection.
        start = type(later)() if base is _ABSENT or base is None else base
        if all(isinstance(each, dict) for each in (start, earlier, later)):
            return self._objects(start, earlier, later)
        if _keeps_places(start, earlier) and _keeps_places(start, later):
            shared = [self.of(*items) for items in zip(start, earlier, later, strict=False)]
            return shared + earlier[len(start) :] + later[len(start) :]
        # Equal numbers may be two counts that each went up by one.
        self.has_clashed |= type(later) in (int, float) or not _same(earlier, later)
        return later

    def _objects(self, *versions: dict[str, Any]) -> dict[str, Any]:
        _, earlier, later = versions
        merged = {
            key: self.of(*(version.get(key, _ABSENT) for version in versions))
            for key in earlier | later
        }
        return {key: value for key, value in merged.items() if value is not _ABSENT}


def _same(one: Any, other: Any) -> bool:
    if one is _ABSENT or other is _ABSENT:
        return one is other
    return jsontext.same(one, other)


def _keeps_places(base: Any, changed: Any) -> bool:
    """Whether a list was only edited in place or added to, so that an index means the same item."""
    if not (isinstance(base, list) and isinstance(changed, list)) or len(changed) < len(base):
        return False
    before, after = list(map(jsontext.dumps, base)), list(map(jsontext.dumps, changed))
    replaced = {old for old, new in zip(before, after, strict=False) if old != new}
    placed = {new for at, new in enumerate(after) if at >= len(before) or before[at] != new}
    return replaced.isdisjoint(placed)
