"""A tool's parameters: their JSON Schema, and the validation of arguments against it."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.tools.context import RunContext


@dataclass(frozen=True, slots=True)
class Arguments:
    """The arguments of one call, after validation."""

    json: str
    """With defaults filled in and values coerced: what is stored, and what a card shows."""
    values: dict[str, Any]
    """The same, as the function gets it."""


class Parameters(ABC):
    """What a tool takes. There is one kind for a Python signature and one for a JSON Schema."""

    def __init__(self, schema: Json, context_name: str | None) -> None:
        self.schema = schema
        self.context_name = context_name
        """The function's parameter that gets the `ToolContext`, if it has one."""
        shape = msgspec.json.encode(_without_prose(schema), order="sorted")
        self.schema_hash = hashlib.sha256(shape).hexdigest()[:16]

    @abstractmethod
    def validate(self, text: str) -> Arguments:
        """Check a JSON object, or raise InvalidInput with each field that is wrong."""

    def restore(self, stored: str) -> Arguments:
        """Read back arguments that were validated earlier, perhaps by another release of the tool.

        Raises InvalidInput unless every stored value is kept exactly. New parameters may take
        their defaults.
        """
        arguments = self.validate(stored)
        if arguments.json == stored:
            return arguments
        if not _keeps(_parsed(stored), _parsed(arguments.json), set(_defaults(self.schema))):
            raise invalid_arguments("the tool would now read these values differently")
        return arguments


def invalid_arguments(problem: str) -> InvalidInput:
    return InvalidInput(problem, code="invalid_arguments")


def is_context(hint: Any) -> bool:
    """Whether a parameter's annotation asks for the context, also within Optional or Annotated."""
    kind = get_origin(hint) or hint
    if isinstance(kind, type) and issubclass(kind, RunContext):
        return True
    return get_origin(hint) in (Annotated, Union, UnionType) and any(
        map(is_context, get_args(hint))
    )


def _parsed(text: str) -> Any:
    return jsontext.loads(text, "The arguments", exact=True)


def _keeps(stored: Any, read: Any, defaults: set[tuple[str, float]]) -> bool:
    if isinstance(stored, dict) and isinstance(read, dict):
        return all(
            key in read
            and (_keeps(value, read[key], defaults) or _is_retyped(key, value, read[key], defaults))
            for key, value in stored.items()
        )
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        # A set is written in an order that differs from one process to the next.
        in_order = all(_keeps(*pair, defaults) for pair in zip(stored, read, strict=True))
        return in_order or Counter(map(jsontext.dumps, stored)) == Counter(
            map(jsontext.dumps, read)
        )
    return jsontext.same(stored, read)


def _is_retyped(key: str, stored: Any, read: Any, defaults: set[tuple[str, float]]) -> bool:
    """The default of `fee: Decimal = 0` is stored as 0, and that is read back as "0"."""
    if not isinstance(stored, int | float) or (key, stored) not in defaults:
        return False
    return bool(read == stored or read == str(stored))


def _defaults(schema: Json) -> Iterator[tuple[str, float]]:
    """The name and the default of each property whose default is a number."""
    for owner in (schema, *schema.get("$defs", {}).values()):
        for name, described in owner.get("properties", {}).items() if type(owner) is dict else ():
            if isinstance(described, dict) and isinstance(described.get("default"), int | float):
                yield name, described["default"]


def _without_prose(schema: Any) -> Any:
    """Rewording a docstring does not change what a tool takes."""
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_prose(value)
        for key, value in schema.items()
        if not (key in ("description", "title") and isinstance(value, str))
    }
