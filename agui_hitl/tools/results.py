"""Writing what a tool returned as text. This never fails, since the tool has had its effect."""

import base64
import dataclasses
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json, to_jsonable_python

from agui_hitl.core.jsontext import DEFAULT_DEPTH
from agui_hitl.core.values import as_text


def result_text(value: Any) -> str:
    """A string is sent as it is, and anything else as JSON, with text for what JSON lacks."""
    if isinstance(value, str):
        return as_text(value)
    try:
        return _dumps(value)
    except Exception:
        return _dumps(_simplified(value, ()))


def _dumps(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", by_alias=True).decode()


def _simplified(value: Any, parents: tuple[int, ...]) -> Any:
    """Convert value by value, so that one which is odd costs none of the others."""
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
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        return _simplified(value.tolist(), parents)
    elif hasattr(value, "_asdict"):  # SQLAlchemy's rows.
        value = value._asdict()
    if hasattr(value, "keys"):  # Mappings, and sqlite3.Row, whose iteration gives no keys.
        keys = value.keys()
        return {as_text(_simplified(k, parents)): _simplified(value[k], parents) for k in keys}
    if isinstance(value, Iterable) and hasattr(value, "__len__"):
        return [_simplified(item, parents) for item in value]
    return to_jsonable_python(value, inf_nan_mode="null")


def _text_or_base64(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"base64:{base64.b64encode(data).decode()}"
