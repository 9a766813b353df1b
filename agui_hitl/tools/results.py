"""Writing what a tool returned as text. This never fails, since the tool has had its effect."""

import base64
import dataclasses
from collections import UserString
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic import BaseModel
from pydantic.dataclasses import is_pydantic_dataclass
from pydantic_core import to_json, to_jsonable_python

from agui_hitl.core.jsontext import DEFAULT_DEPTH
from agui_hitl.core.values import as_text

_PRIMITIVES = {int, float, bool, type(None)}
_MOST_ITEMS = 1_000_000
"""More than any result can show. An iterator may have no end."""


def result_text(value: Any) -> str:
    """A string is sent as it is, and anything else as JSON."""
    return as_text(value) if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    """Write any value as JSON. It goes value by value, so an odd one costs none of the others."""
    return to_json(_simplified(value, ()), inf_nan_mode="null").decode()


def _simplified(value: Any, parents: tuple[int, ...]) -> Any:
    kind = type(value)
    if kind in _PRIMITIVES or (kind is str and value.isascii()):
        return value
    if id(value) in parents or len(parents) > DEFAULT_DEPTH:
        return "..."
    try:
        return _converted(value, (*parents, id(value)))
    except Exception:
        return as_text(value)


def _converted(value: Any, parents: tuple[int, ...]) -> Any:
    kind = type(value)
    if isinstance(value, str | UserString):
        return as_text(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _text_or_base64(bytes(value))
    if isinstance(value, BaseModel) or is_pydantic_dataclass(kind):
        with suppress(Exception):
            return _by_pydantic(value)
        value = _field_by_field(value)
    elif dataclasses.is_dataclass(kind):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(kind, "tolist"):  # NumPy's arrays and scalars.
        return _simplified(value.tolist(), parents)
    elif hasattr(kind, "_asdict") and not isinstance(value, tuple):  # SQLAlchemy's rows.
        value = value._asdict()
    if hasattr(type(value), "keys"):  # Mappings, and sqlite3.Row, whose iteration gives no keys.
        keys = value.keys()
        return {_key(key): _simplified(value[key], parents) for key in keys}
    # Pydantic would use an iterator up before it failed on one of its items.
    if not isinstance(value, list | tuple | Iterator):
        with suppress(Exception):
            return _by_pydantic(value)
    return [_simplified(item, parents) for item in islice(value, _MOST_ITEMS)]


def _by_pydantic(value: Any) -> Any:
    converted = to_jsonable_python(value, inf_nan_mode="null", by_alias=True)
    to_json(converted)  # It lets lone surrogates through.
    return converted


def _field_by_field(model: Any) -> dict[str, Any]:
    """Dump what can be dumped. A raw attribute may hold what a serializer is there to mask."""
    dumped: dict[str, Any] = {}
    for name in type(model).__pydantic_fields__:
        for mode in ("json", "python"):
            with suppress(Exception):
                dump = model.__pydantic_serializer__.to_python
                dumped |= dump(model, mode=mode, include={name}, by_alias=True, warnings=False)
                break
    return dumped


def _key(key: Any) -> str:
    if not isinstance(key, str):
        with suppress(Exception):
            [key] = _by_pydantic({key: None})
    return as_text(key)


def _text_or_base64(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"base64:{base64.b64encode(data).decode()}"
