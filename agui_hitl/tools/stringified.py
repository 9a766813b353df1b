"""Unpacking a list or an object that a model has sent as a JSON string."""

from collections.abc import Callable, Iterable
from typing import Any

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

Misplaced = Iterable[tuple[Iterable[str | int], Any]]
"""The path and the value of everything that stands where a list or an object belongs."""

_MOST_LEVELS = 4


def unpack(given: Json, misplaced: Callable[[Json], Misplaced]) -> bool:
    """Parse those strings in place, and return whether there were any."""
    for level in range(_MOST_LEVELS):
        changes = [_unpack_at(given, *each) for each in list(misplaced(given))]
        if not any(changes):
            return level > 0
    return True


def _unpack_at(given: Json, path: Iterable[str | int], text: Any) -> bool:
    if not isinstance(text, str) or not text.lstrip().startswith(("[", "{")):
        return False
    holder: Any = given
    for step in path:
        # A step that is not in the data names a member of a union.
        if step in (range(len(holder)) if isinstance(holder, list) else holder):
            if isinstance(holder[step], list | dict):
                holder = holder[step]
            elif holder[step] == text:
                try:
                    holder[step] = jsontext.loads(text, "The argument", exact=True)
                except InvalidInput:
                    return False
                return True
    return False
