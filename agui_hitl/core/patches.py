"""JSON Patches between two values, at a cost that grows only with their size."""

from typing import Any

import jsonpatch

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json

_SMALL_CHARS = 2_000
"""Up to this size jsonpatch makes the patch. Its search for moved items takes quadratic time."""

_MOST_OPERATIONS = 100
"""A large object or list that needs more than this is replaced whole."""

_MOST_LEVELS = 8
_LONGEST_PATH = 500
"""Each operation repeats its path, so a value under a longer one is replaced whole."""


def make_patch(before: Any, after: Any) -> list[Json]:
    """The operations that turn `before` into `after`."""
    if len(jsontext.dumps([before, after])) <= _SMALL_CHARS:
        return list(jsonpatch.make_patch(before, after).patch)
    return _changes("", before, after, _MOST_LEVELS)


def _changes(path: str, before: Any, after: Any, levels: int) -> list[Json]:
    if jsontext.same(before, after):
        return []
    whole = [{"op": "replace", "path": path, "value": after}]
    shared: list[Any]
    if not levels or len(path) > _LONGEST_PATH:
        return whole
    if isinstance(before, dict) and isinstance(after, dict):
        shared = [key for key in after if key in before]
        removed = [key for key in before if key not in after]
        added: list[Any] = [key for key in after if key not in before]
    elif isinstance(before, list) and isinstance(after, list):
        shared = list(range(min(len(before), len(after))))
        removed = list(reversed(range(len(shared), len(before))))
        added = list(range(len(shared), len(after)))
    else:
        return whole
    if len(removed) + len(added) > _MOST_OPERATIONS:
        return whole
    operations: list[Json] = [{"op": "remove", "path": _below(path, key)} for key in removed]
    operations += [{"op": "add", "path": _below(path, key), "value": after[key]} for key in added]
    for key in shared:
        if not jsontext.same(before[key], after[key]):
            operations += _changes(_below(path, key), before[key], after[key], levels - 1)
            if len(operations) > _MOST_OPERATIONS:
                return whole
    return operations


def _below(path: str, key: str | int) -> str:
    return f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"
