"""Checking what a program submits. The service and its client refuse the same things here."""

import math
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr, TypeAdapter

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Duration, seconds, well_formed

KEY_CHARS = 1_000

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


def checked_key(key: str) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= KEY_CHARS):
        raise InvalidInput(f"key: a key is text of 1 to {KEY_CHARS} characters.")
    # A server puts this for any bytes of a path that are not UTF-8, which would make two keys one.
    if "\N{REPLACEMENT CHARACTER}" in key or key != well_formed(key):
        raise InvalidInput("key: it holds U+FFFD, or something that is not UTF-8.")
    return key


def checked_wait(wait: Duration) -> float:
    patience = seconds(wait)
    if not (isinstance(patience, int | float) and patience >= 0):
        raise InvalidInput(f"wait: give seconds, from 0 up, not {wait!r}.")
    return patience


def checked_args(args: Mapping[str, Any], what: str, depth: int = jsontext.DEFAULT_DEPTH) -> Json:
    """Copy arguments into JSON's types, with the same meaning and in every process alike."""
    if isinstance(args, BaseModel) or is_dataclass(args):
        args = _opened(args, jsontext.plain(args, what, depth, exact=True))
    if not isinstance(args, Mapping):
        raise InvalidInput(f"{what}: give them as a mapping, not as {type(args).__name__}.")
    written: Json = jsontext.plain(dict(args), what, depth, exact=True)
    _make_members_faithful(args, written, f"{what}: ")
    return written


def _make_faithful(given: Any, written: Any, path: str) -> None:
    """Refuse a value that was written as another, and put each set's items in one order."""
    given = _opened(given, written)
    if isinstance(given, float) and written is None and not math.isfinite(given):
        raise InvalidInput(f"{path}: {given} is not a number that JSON can carry.")
    if isinstance(given, Secret | SecretStr | SecretBytes):
        if written and written in ("**********", str(given)):
            raise InvalidInput(f"{path}: a secret would arrive as asterisks. Give its value.")
    elif isinstance(given, Iterator):
        raise InvalidInput(f"{path}: an iterator would be empty at a retry. Give a list.")
    elif isinstance(given, Mapping) and isinstance(written, dict):
        _make_members_faithful(given, written, f"{path}.")
    elif isinstance(given, Collection) and isinstance(written, list):
        for index, pair in enumerate(zip(given, written, strict=False)):
            _make_faithful(*pair, f"{path}.{index}")
        if isinstance(given, Set):
            written.sort(key=jsontext.dumps)


def _make_members_faithful(given: Mapping[Any, Any], written: Json, prefix: str) -> None:
    if len(written) < len(given) and not all(isinstance(name, str) for name in given):
        raise InvalidInput(f"{prefix.rstrip('.: ')}: two of its keys are the same as text.")
    for (name, each), member in zip(written.items(), given.values(), strict=False):
        _make_faithful(member, each, prefix + name[:64])


def _opened(given: Any, written: Any) -> Any:
    """What an enum, a model or a dataclass holds, in the shape in which it was written."""
    if isinstance(given, Enum):
        return given.value
    if not (isinstance(given, BaseModel) or is_dataclass(given)):
        return given
    with suppress(TypeError):  # A set of models cannot become a set of dicts.
        return _ANY.dump_python(given, by_alias=True, warnings=False)
    if isinstance(given, RootModel):
        return given.root
    fields = getattr(given, "__pydantic_fields__", {})
    names = {info.serialization_alias or name: name for name, info in fields.items()}
    keys: Collection[str] = written if isinstance(written, dict) else ()
    return {key: getattr(given, names.get(key, key), None) for key in keys}
