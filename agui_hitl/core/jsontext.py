"""Reading and writing JSON that came from a client, a model or a user's code."""

import gc
import json
import math
import re
from collections.abc import Callable, Collection
from typing import Any

import msgspec
from pydantic_core import to_json

from agui_hitl.core.collector import in_bulk
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.values import well_formed

Json = dict[str, Any]
"""A JSON object."""

DEFAULT_DEPTH = 64
DEFAULT_VALUES = 500_000

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


class ExactNumber(float):
    """A JSON number with the text that it was written as, which a float would not give back.

    `dumps` writes that text, so `19.90` can reach a `Decimal` with every digit.
    """

    __slots__ = ("text",)
    text: str


def loads(
    data: bytes | bytearray | str,
    what: str,
    max_depth: int = DEFAULT_DEPTH,
    max_values: int = DEFAULT_VALUES,
    *,
    exact: bool = False,
) -> Any:
    """Parse strict JSON into values that can be stored and sent again, or raise InvalidInput.

    Args:
        what: Names the input in an error's message.
        exact: Keep the digits of numbers, as `ExactNumber`. Only `dumps` can write those.
    """
    if has_more_values(data, max_values):
        raise InvalidInput(f"{what} has more than {max_values} values.", code="too_many_values")
    try:
        value = _parse(data, exact)
    except RecursionError:
        raise _too_deep(what, max_depth) from None
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}", code="invalid_json") from None
    _check_depth(value, what, max_depth, exact)
    return value


@in_bulk
def loads_request(
    data: bytes | bytearray, max_depth: int, max_values: int, exact_fields: Collection[str]
) -> Any:
    """Parse a request's body, keeping the digits of the numbers in some of its fields."""
    body = loads(data, "The body", max_depth, max_values)
    present = [name for name in exact_fields if name in body] if isinstance(body, dict) else []
    if fields := [name for name in present if _holds_a_float(body[name])]:
        try:
            members = _decode_members(data)
            body |= {name: _parse(bytes(members[name]), exact=True) for name in fields}
        except ValueError:
            exact = _parse(data, exact=True)
            body |= {name: exact[name] for name in fields}
    return body


def loads_object(text: str, *, exact: bool = False) -> Json | None:
    """Parse the JSON object in `text`. The result is None if it holds anything else."""
    try:
        value = loads(text, "The text", exact=exact)
    except InvalidInput:
        return None
    return value if isinstance(value, dict) else None


def dumps(value: Any) -> str:
    """Write a value as compact JSON."""
    return _encode(value).decode()


def plain(value: Any, what: str, max_depth: int = DEFAULT_DEPTH, *, exact: bool = False) -> Any:
    """Copy a Python value into one that holds only JSON's types, or raise InvalidInput."""
    try:
        data = _encode_exactly(value) if exact else _encode_loosely(value)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} is not JSON: {error}") from None
    return loads(data, what, max_depth, exact=exact)


def copy(value: Any) -> Any:
    """Copy a value that holds only JSON's types, many times faster than `copy.deepcopy` does."""
    return msgspec.json.decode(_encode(value))


def same(one: Any, other: Any) -> bool:
    """Whether two values are the same JSON. Python's `==` would take True for 1."""
    return _encode(one) == _encode(other)


def in_key_order(value: Any) -> Any:
    """Copy a value with the keys of each object sorted, and its numbers as they are."""
    if isinstance(value, dict):
        return {key: in_key_order(value[key]) for key in sorted(value)}
    return list(map(in_key_order, value)) if isinstance(value, list) else value


def has_more_values(data: bytes | bytearray | str, limit: int) -> bool:
    """Whether JSON text holds more than `limit` members and items.

    They are counted without parsing, because `[[],[],...]` takes twenty times its size in memory.
    """
    if len(data) <= 2 * limit:  # A value takes at least two characters.
        return False
    text = data.encode(errors="replace") if isinstance(data, str) else data
    if sum(map(text.count, b",[{")) <= limit:
        return False
    # An object's member has two strings. Past this many, the count is too high anyway.
    outside_strings = _STRING.sub(b"", text, count=2 * limit)
    return sum(map(outside_strings.count, b",[{")) > limit


def _check_depth(value: Any, what: str, max_depth: int, exact: bool) -> None:
    level = [value]
    for _ in range(max_depth):
        if exact:
            level = [each for each in level if type(each) is not ExactNumber]
        # The members and items of all of them, many times faster than a loop finds them.
        if not (level := gc.get_referents(*level)):
            return
    if any(type(each) in (dict, list) for each in level):
        raise _too_deep(what, max_depth)


def _holds_a_float(value: Any) -> bool:
    level = [value]
    while level and float not in map(type, level):
        level = gc.get_referents(*level)
    return bool(level)


def _parse(data: bytes | bytearray | str, exact: bool) -> Any:
    try:
        return (_decode_exactly if exact else msgspec.json.decode)(data)
    except ValueError:
        # A browser that cuts an emoji in half sends a lone surrogate with every later request,
        # so refusing it would end the chat. The standard parser also gives better positions.
        number: Callable[[str], float] = _exact_number if exact else _finite_number
        return _well_formed(json.loads(data, parse_float=number, parse_constant=_finite_number))


def _well_formed(value: Any) -> Any:
    if isinstance(value, dict):
        return {well_formed(key): _well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_well_formed(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def _finite_number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a number that JSON can carry")
    return number


def _exact_number(text: str) -> float:
    number = _finite_number(text)
    if repr(number) == text:
        return number
    exact = ExactNumber(number)
    exact.text = text
    return exact


def _exact_text(value: Any) -> msgspec.Raw:
    if not isinstance(value, ExactNumber):
        raise TypeError(f"{type(value).__name__} is not one of JSON's types.")
    return msgspec.Raw(value.text)


def _encode_loosely(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", by_alias=True)


def _encode_exactly(value: Any) -> bytes:
    """Pydantic would round an `ExactNumber`, so it gets only the values that hold no others."""
    if isinstance(value, ExactNumber):
        return value.text.encode()
    if type(value) is list:
        return b"[%b]" % b",".join(map(_encode_exactly, value))
    if type(value) is dict and all(isinstance(key, str) for key in value):
        members = (_encode_loosely(k) + b":" + _encode_exactly(v) for k, v in value.items())
        return b"{%b}" % b",".join(members)
    return _encode_loosely(value)


def _too_deep(what: str, max_depth: int) -> InvalidInput:
    return InvalidInput(f"{what} is nested more than {max_depth} levels deep.", code="too_deep")


_encode = msgspec.json.Encoder(enc_hook=_exact_text).encode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_exactly = msgspec.json.Decoder(float_hook=_exact_number).decode
