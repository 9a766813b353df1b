"""Keeping the values of a call's sensitive parameters out of the audit trail and notifications."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call
from agui_hitl.core.jsontext import Json

HIDDEN = "[hidden]"

ALL_TEXTS = "*"
"""Among a call's sensitive names, it hides results and reasons whole, whatever they quote."""

_SHORTEST_QUOTE = 3
"""A shorter value would be found in any text, and hiding it there would point to it."""


def hide_in_args(args: Mapping[str, Any], names: Collection[str]) -> Json:
    return {name: HIDDEN if name in names else value for name, value in args.items()}


def hide_in_text(text: str, call: Call) -> str:
    """Hide the values wherever a result or a reason quotes them, as text or as JSON."""
    if ALL_TEXTS in call.sensitive:
        return HIDDEN
    versions = filter(None, (call.arguments, call.proposed_arguments))
    all_args = [jsontext.loads_object(each) or {} for each in versions]
    values = {leaf for args in all_args for n in call.sensitive for leaf in _leaves(args.get(n))}
    writers = (json.dumps, jsontext.dumps, repr)
    quotes = values | {write(leaf)[1:-1] for leaf in values for write in writers}
    longest_first = sorted((q for q in quotes if len(q) >= _SHORTEST_QUOTE), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), HIDDEN, text) if longest_first else text


def hide_in_description(template: str, values: Mapping[str, Any], names: Collection[str]) -> str:
    return template.format_map({**values, **dict.fromkeys(names, _Blank())})


class _Blank:
    """Stands in for a value in a format string, whatever that does with it."""

    def __getattr__(self, name: str) -> Self:
        return self

    def __getitem__(self, key: object) -> Self:
        return self

    def __format__(self, specification: str) -> str:
        return HIDDEN

    def __repr__(self) -> str:
        return HIDDEN


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
