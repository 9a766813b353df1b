"""Writing validated values as the JSON that their types read, where Pydantic's output is not that.

Pydantic writes for a reader of results: it uses serialization aliases, drops excluded fields and
writes defaults that their own field would refuse. Each function here makes only a proposal, which
its caller reads back and compares.
"""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AliasChoices, BaseModel, Field, PydanticUserError, RootModel, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined, to_json

from agui_hitl.core import jsontext

NOTHING: Any = object()
"""Stands where there is no JSON for a value."""

_SCALARS = (str, bytes, int, float, Decimal, PurePath, UUID, date, time, timedelta, type(None))
_ARRAYS = (list, tuple, set, frozenset, deque)


class _Rounded(Exception):
    """A type writes its Decimal as a float, so its tool would lose digits that a card shows."""


def stand_in(default: Any) -> Any:
    """The JSON that shows a default on a card. A sentinel, or any other object, has none."""
    if _is_data(default):
        with suppress(ValueError):
            return jsontext.loads(to_json(default, inf_nan_mode="strings"), "A default")
    return NOTHING


def proposals(value: Any, dumped: Any) -> Iterator[Any]:
    """Ways to write a value, the most telling first. `dumped` is Pydantic's, without aliases."""
    for with_defaults in (True, False):
        for guide in (dumped, NOTHING):
            try:
                written = _written(value, guide, with_defaults)
            except _Rounded:
                return
            except Exception:
                continue
            yield written


def same(one: Any, other: Any) -> bool:
    """Whether two values hold the same data, also if their classes define no equality."""
    if one is other:
        return True
    if type(one) is type(other):
        if fields := _fields(one):
            extras = (getattr(each, "__pydantic_extra__", None) for each in (one, other))
            return same(*extras) and all(
                same(getattr(one, name), getattr(other, name)) for name in fields
            )
        if isinstance(one, list | tuple | deque):
            return len(one) == len(other) and all(map(same, one, other))
        if isinstance(one, Mapping):
            return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    return bool(one == other)


def _is_data(value: Any) -> bool:
    if type(value) in _ARRAYS:
        return all(map(_is_data, value))
    if type(value) is dict:
        return all(map(_is_data, value.items()))
    # A subclass, such as an IntEnum, may be a sentinel that only looks like data.
    return type(value) in _SCALARS or isinstance(value, PurePath | date)


def _written(value: Any, dumped: Any, with_defaults: bool) -> Any:
    if isinstance(value, Decimal) and isinstance(dumped, float) and Decimal(repr(dumped)) != value:
        raise _Rounded
    if isinstance(value, RootModel):
        return _written(value.root, dumped, with_defaults)
    if fields := _fields(value):
        parts = dumped if isinstance(dumped, dict) else {}
        written = {
            _key(value, name, info): _written(item, parts.get(name, NOTHING), with_defaults)
            for name, info in fields.items()
            if not _is_left_out(item := getattr(value, name), info, with_defaults)
        }
        return written | (getattr(value, "__pydantic_extra__", None) or {})
    if isinstance(value, Mapping) and (dumped is NOTHING or isinstance(dumped, dict)):
        keys = jsontext.plain(dict.fromkeys(value), "The keys")
        parts = {} if dumped is NOTHING else dumped
        return {
            key: _written(item, parts.get(key, NOTHING), with_defaults)
            for key, item in zip(keys, value.values(), strict=True)
        }
    if isinstance(value, _ARRAYS) and (dumped is NOTHING or isinstance(dumped, list)):
        items = [NOTHING] * len(value) if dumped is NOTHING else dumped
        return [_written(*pair, with_defaults) for pair in zip(value, items, strict=True)]
    return jsontext.plain(value, "The value") if dumped is NOTHING else dumped


def _fields(value: Any) -> dict[str, FieldInfo]:
    """The fields that a model or a dataclass is made from."""
    infos: dict[str, FieldInfo] = getattr(type(value), "__pydantic_fields__", {})
    if isinstance(value, BaseModel) or not dataclasses.is_dataclass(type(value)):
        return infos
    return {
        field.name: infos.get(field.name) or _info(field)
        for field in dataclasses.fields(value)
        if field.init
    }


def _info(field: dataclasses.Field[Any]) -> FieldInfo:
    default: Any = PydanticUndefined if field.default is dataclasses.MISSING else field.default
    hint: Any = field.type
    if field.default_factory is not dataclasses.MISSING:
        default = Field(default_factory=field.default_factory)
    return FieldInfo.from_annotated_attribute(hint, default)


def _key(value: Any, name: str, info: FieldInfo) -> str:
    """The name under which the schema offers a field."""
    config = getattr(value, "model_config", None) or getattr(value, "__pydantic_config__", {})
    alias = info.validation_alias if config.get("validate_by_alias", True) else None
    if isinstance(alias, AliasChoices):
        paths = alias.convert_to_aliases()
        return next((str(path[0]) for path in paths if len(path) == 1), name)
    return alias if isinstance(alias, str) else name


def _is_left_out(value: Any, info: FieldInfo, with_defaults: bool) -> bool:
    """Leaving it out is the only way to say a default that its own field would not read back."""
    if not _is_default(value, info):
        return False
    if not with_defaults:
        return True
    if _holds_fields(value):
        return False  # Those are judged one by one.
    try:
        adapter = TypeAdapter[Any](info.rebuild_annotation())
        return not same(adapter.validate_json(adapter.dump_json(value, warnings=False)), value)
    except PydanticUserError:  # The annotation is postponed, so only its class can read it.
        return value is None or stand_in(value) is NOTHING
    except Exception:
        return True


def _is_default(value: Any, info: FieldInfo) -> bool:
    # Of factories, only the empty containers are known to give the same value each time.
    factory: Any = info.default_factory
    return same(value, factory() if factory in (*_ARRAYS, dict) else info.default)


def _holds_fields(value: Any) -> bool:
    items = value.values() if isinstance(value, Mapping) else value
    return bool(_fields(value)) or (
        isinstance(value, (Mapping, *_ARRAYS)) and any(map(_holds_fields, items))
    )
