"""Reading JSON that someone else wrote."""

import json
import re
from typing import Any

import msgspec
from pydantic_core import to_json

from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.values import well_formed

Json = dict[str, Any]
"""A JSON object."""

DEFAULT_DEPTH = 64
DEFAULT_VALUES = 500_000

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


def loads(
    data: bytes | bytearray | str,
    what: str,
    max_depth: int = DEFAULT_DEPTH,
    max_values: int = DEFAULT_VALUES,
) -> Any:
    """Parse strict JSON into values that can be stored and sent again, or raise InvalidInput."""
    if len(data) > max_values and _count_values(data, max_values) > max_values:
        raise InvalidInput(f"{what} has more than {max_values} values.", code="too_many_values")
    try:
        value = _parse(data)
    except RecursionError:
        raise _too_deep(what, max_depth) from None
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}", code="invalid_json") from None
    _check_depth(value, what, max_depth)
    return value


def plain(value: Any, what: str, max_depth: int = DEFAULT_DEPTH) -> Any:
    """A copy of a Python value that holds only JSON's types, or InvalidInput."""
    try:
        return loads(to_json(value, inf_nan_mode="null", by_alias=True), what, max_depth)
    except ValueError as error:
        raise InvalidInput(f"{what} is not JSON: {error}") from None


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def loads_object(text: str) -> dict[str, Any] | None:
    """The JSON object in `text`, or None if it holds anything else."""
    try:
        value = loads(text, "The text")
    except InvalidInput:
        return None
    return value if isinstance(value, dict) else None


def _count_values(data: bytes | bytearray | str, enough: int) -> int:
    """Before parsing, because `[[],[],...]` takes twenty times its size in memory."""
    text = data.encode(errors="replace") if isinstance(data, str) else data
    if (at_most := sum(map(text.count, b",[{"))) <= enough:
        return at_most
    # An object's member has two strings. Past this many, the count is too high anyway.
    outside_strings = _STRING.sub(b"", text, count=2 * enough)
    return sum(map(outside_strings.count, b",[{"))


def _check_depth(value: Any, what: str, max_depth: int) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(max_depth):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise _too_deep(what, max_depth)


def _parse(data: bytes | bytearray | str) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        # A browser that cuts an emoji in half sends a lone surrogate with every later request,
        # so refusing it would end the chat. The standard parser also gives better positions.
        mended = json.dumps(json.loads(data), ensure_ascii=False, allow_nan=False)
        return msgspec.json.decode(well_formed(mended))


def _too_deep(what: str, max_depth: int) -> InvalidInput:
    return InvalidInput(f"{what} is nested more than {max_depth} levels deep.", code="too_deep")
