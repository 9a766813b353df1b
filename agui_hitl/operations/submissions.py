"""Checking what a program submits. The service and its client refuse the same things here."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter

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
    if not isinstance(args, Mapping):
        raise InvalidInput(f"{what}: give them as a mapping, not as {type(args).__name__}.")
    written: Json = jsontext.plain(dict(args), what, depth, exact=True)
    for (name, each), given in zip(written.items(), args.values(), strict=False):
        _make_faithful(given, each, f"{what}: {name[:64]}")
    return written


def _make_faithful(given: Any, written: Any, path: str) -> None:
    """Refuse a value that was written as another, and put each set's items in one order."""
    if isinstance(given, BaseModel) or is_dataclass(given):
        with suppress(TypeError):  # A set of models cannot become a set of dicts.
            given = _ANY.dump_python(given, by_alias=True, warnings=False)
    if isinstance(given, float) and written is None and not math.isfinite(given):
        raise InvalidInput(f"{path}: {given} is not a number that JSON can carry.")
    if isinstance(given, Secret | SecretStr | SecretBytes) and written == "**********":
        raise InvalidInput(f"{path}: a secret would arrive as asterisks. Give its value.")
    if isinstance(given, Mapping) and isinstance(written, dict):
        for (name, each), member in zip(written.items(), given.values(), strict=False):
            _make_faithful(member, each, f"{path}.{name[:64]}")
    elif isinstance(given, list | tuple | set | frozenset) and isinstance(written, list):
        for index, pair in enumerate(zip(given, written, strict=False)):
            _make_faithful(*pair, f"{path}.{index}")
        if isinstance(given, set | frozenset):
            written.sort(key=jsontext.dumps)
