"""Finding the JSON numbers in a call that would lose digits on their way through a float."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

from pydantic import BaseModel

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import ExactNumber, Json
from agui_hitl.tools.parameters import Arguments, invalid_arguments

Path = tuple[str | int, ...]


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


def numbers_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, float]]:
    """Each number that is written with a fraction or an exponent, and where it is."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, (*path, key))
    elif isinstance(value, float):
        yield path, value


def whole(number: float) -> int | None:
    """The integer that a number is as it was written, if it is one."""
    if not number.is_integer() or _has_vanished(number):
        return None
    exact = Decimal(_text(number) if number else 0)
    return int(exact) if exact == int(exact) else None


def keep_whole(given: Json, path: Path, number: float) -> None:
    """Put an int in the place of a number, or refuse it, since a float would round it."""
    if (exact := whole(number)) is None:
        raise invalid_arguments(
            f"{'.'.join(map(str, path))[:200]}: a card could not show this many digits. "
            f"Round it to {float(number)!r}."
        )
    holder: Any = given
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = exact


def rounded_without_a_type(given: Json, schema: Json) -> list[tuple[Path, float]]:
    """The numbers that a float would round, in the places where nobody has asked for a float."""
    return [
        (path, number)
        for path, number in numbers_in(given)
        if not fits_a_float(number) and _takes_anything(schema, path, schema.get("$defs", {}))
    ]


def fits_a_float(number: float) -> bool:
    """Whether a float gives back every digit, as it does of 19.90 and 0.10000000000000001."""
    if not _is_rounded(number):
        return True
    if _has_vanished(number):
        return False
    exact = Decimal(_text(number))
    return Decimal(f"{number:.{len(exact.as_tuple().digits) - 1}e}") == exact


def _takes_anything(schema: Any, path: Path, definitions: Json) -> bool:
    if not isinstance(schema, dict):
        return schema is True
    if "$ref" in schema:
        named = definitions.get(str(schema["$ref"]).rpartition("/")[2])
        return _takes_anything(named, path, definitions)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return any(_takes_anything(member, path, definitions) for member in members)
    if schema.keys().isdisjoint(("type", "enum", "const")):
        return True
    if not path:
        return False
    if isinstance(step := path[0], str):
        inner = schema.get("properties", {}).get(step, schema.get("additionalProperties"))
    else:
        listed = schema.get("prefixItems", ())
        inner = listed[step] if step < len(listed) else schema.get("items")
    return _takes_anything(inner, path[1:], definitions)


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
    if type(read) is int and _has_vanished(given):
        return _text(given)  # Written out, it could be a gigabyte of zeros.
    if type(read) is int and _is_rounded(given):
        return format(Decimal(_text(given)), "f")
    # The same number may also be in a field that is no Decimal, and must stay a number there.
    stayed_a_number = type(read) in (int, float) and not _is_rounded(given)
    return _text(given) if given in decimals and not stayed_a_number else given


def _text(number: float) -> str:
    return number.text if isinstance(number, ExactNumber) else repr(number)


def _is_rounded(value: Any) -> bool:
    if not isinstance(value, ExactNumber):
        return False
    return Decimal(value.text) != Decimal(repr(float(value))) if value else _has_vanished(value)


def _has_vanished(number: float) -> bool:
    """Whether it is too small for a float. Its exponent may be too much for a Decimal as well."""
    return not number and bool(_text(number).lower().partition("e")[0].strip("-0."))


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
