"""Writing what a tool returned as text. This never fails, since the tool has had its effect."""

import base64
import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic import BaseModel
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
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _text_or_base64(bytes(value))
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        with suppress(Exception):
            return _by_pydantic(value)
        value = {name: getattr(value, name) for name in _shown_fields(value)}
    elif hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        return _simplified(value.tolist(), parents)
    elif hasattr(value, "_asdict") and not isinstance(value, tuple):  # SQLAlchemy's rows.
        value = value._asdict()
    if hasattr(value, "keys"):  # Mappings, and sqlite3.Row, whose iteration gives no keys.
        keys = value.keys()
        return {_key(key, parents): _simplified(value[key], parents) for key in keys}
    # Pydantic would use an iterator up before it failed on one of its items.
    if not isinstance(value, list | tuple | Iterator):
        with suppress(Exception):
            return _by_pydantic(value)
    return [_simplified(item, parents) for item in islice(value, _MOST_ITEMS)]


def _by_pydantic(value: Any) -> Any:
    converted = to_jsonable_python(value, inf_nan_mode="null", by_alias=True)
    to_json(converted)  # It lets lone surrogates through.
    return converted


def _shown_fields(value: Any) -> list[str]:
    if isinstance(value, BaseModel):
        return [name for name, field in type(value).model_fields.items() if not field.exclude]
    return [field.name for field in dataclasses.fields(value)]


def _key(key: Any, parents: tuple[int, ...]) -> str:
    simple = _simplified(key, parents)
    return simple if isinstance(simple, str) else to_json(simple).decode()


def _text_or_base64(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"base64:{base64.b64encode(data).decode()}"
