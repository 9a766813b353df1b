"""Finding the JSON numbers in a call that would lose digits on their way through a float."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

from pydantic import BaseModel

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import ExactNumber
from agui_hitl.tools.parameters import Arguments


def quote_decimals(given: Any, validated: Arguments) -> Any:
    """Turn into strings the numbers that validation has made a Decimal, or a wrong int."""
    decimals = {float(each) for each in _decimals_in(validated.values, set()) if each.is_finite()}
    return _quoted(given, jsontext.loads_object(validated.json), decimals)


def quote_all_rounded(given: Any) -> Any:
    """Turn into strings the numbers whose value a float changes."""
    if isinstance(given, dict):
        return {key: quote_all_rounded(value) for key, value in given.items()}
    if isinstance(given, list):
        return [quote_all_rounded(item) for item in given]
    return _text(given) if _is_rounded(given) else given


def _quoted(given: Any, read: Any, decimals: set[float]) -> Any:
    """`read` is what became of `given`, or None where an alias hides that."""
    if isinstance(given, dict):
        read = read if isinstance(read, dict) else {}
        return {key: _quoted(value, read.get(key), decimals) for key, value in given.items()}
    if isinstance(given, list):
        # A set may have dropped items.
        read = chain(read, repeat(read[-1])) if isinstance(read, list) and read else repeat(None)
        return [_quoted(*pair, decimals) for pair in zip(given, read, strict=False)]
    if not isinstance(given, float):
        return given
    if type(read) is int and _is_rounded(given):
        return format(Decimal(_text(given)), "f")
    # The same number may also be in a field that is no Decimal, and must stay a number there.
    stayed_a_number = type(read) in (int, float) and not _is_rounded(given)
    return _text(given) if given in decimals and not stayed_a_number else given


def _text(number: float) -> str:
    return number.text if isinstance(number, ExactNumber) else repr(number)


def _is_rounded(value: Any) -> bool:
    return isinstance(value, ExactNumber) and Decimal(value.text) != Decimal(repr(float(value)))


def _decimals_in(value: Any, seen: set[int]) -> Iterator[Decimal]:
    if isinstance(value, Decimal):
        yield value
    elif not isinstance(value, str | bytes | int | float | type) and id(value) not in seen:
        seen.add(id(value))
        for part in _parts(value):
            yield from _decimals_in(part, seen)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, Collection):
        return list(value)
    if isinstance(value, BaseModel):
        return [field for _, field in value]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return []
