"""Making a Pydantic model and a JSON Schema of a function's parameters."""

import math
import operator
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from inspect import Parameter
from types import GenericAlias, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agui_hitl.core.jsontext import Json
from agui_hitl.tools.masked import refuse_secrets

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


def field_for(name: str, hint: Any, default: Any, documented: str | None) -> Any:
    if default is Parameter.empty and (get_origin(hint) or hint) in (type, Generator):
        raise TypeError(
            f"The parameter {name} cannot be read from JSON. Give it a type that JSON can carry, "
            "such as a Literal or a list, or bind it with functools.partial."
        )
    in_default = default.description if isinstance(default, FieldInfo) else None
    texts = dict.fromkeys(filter(None, [documented, *_prose(hint), in_default]))
    hint = _eager(hint)
    named = Field(alias=name, description="\n".join(texts)) if texts else Field(alias=name)
    if isinstance(default, FieldInfo):
        return Annotated[hint, default, named]
    # An explicit `...` would undo a default that a `Field` in the annotation gives.
    field = Annotated[hint, named]
    return field if default is Parameter.empty else (field, default)


def model_of(fields: dict[str, Any]) -> tuple[type[BaseModel], Json, bool]:
    """Return the model, its schema, and whether that names a field which has only an alias path."""
    # Fields get neutral names, so that a parameter may be called `json`, `_id` or `model_x`.
    neutral: dict[str, Any] = {f"p{at}": field for at, field in enumerate(fields.values())}
    try:
        model = create_model("Arguments", __config__=_CONFIG, **neutral)
        generator = _Generator()
        if not model.__pydantic_complete__:
            model.model_rebuild()
        schema = generator.generate(model.__pydantic_core_schema__)
    except Exception as error:
        if len(fields) > 1:
            for name, field in fields.items():
                model_of({name: field})  # This finds the one to blame.
        cause = str(error).partition("\n")[0].partition(" Set `arbitrary_types")[0]
        raise TypeError(
            f"The parameter {', '.join(fields)} cannot be read from JSON: {cause} "
            "Give it a type that JSON can carry, or bind it with functools.partial."
        ) from error
    del schema["title"]
    refuse_secrets(model)
    return model, schema, generator.names_a_path


def without_infinities(schema: Any) -> Any:
    """Drop the defaults and bounds that JSON has no number for."""
    if isinstance(schema, list):
        return [without_infinities(item) for item in schema if _is_finite(item)]
    if not isinstance(schema, dict):
        return schema
    return {key: without_infinities(item) for key, item in schema.items() if _is_finite(item)}


def _is_finite(value: Any) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def _eager(hint: Any) -> Any:
    """Pydantic reads an Iterable lazily and only once, which would leave nothing to run with."""
    origin, args = get_origin(hint) or hint, get_args(hint)
    if origin is Iterable or origin is Collection:
        return list.__class_getitem__(_eager(args[0]) if args else Any)
    if origin is Annotated and (inner := _eager(args[0])) is not args[0]:
        return Annotated[inner, *args[1:]]
    if origin in (Union, UnionType) and (members := tuple(map(_eager, args))) != args:
        return reduce(operator.or_, members)
    if (
        origin in (list, tuple, dict, Sequence, Mapping)
        and (items := (*map(_eager, args),)) != args
    ):
        return GenericAlias(origin, items)
    return hint


def _prose(hint: Any) -> Iterator[str]:
    """The descriptions in an annotation: plain strings, `Doc`s and `Field`s."""
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        for member in args:
            yield from _prose(member)
    elif origin is Annotated:
        yield from _prose(args[0])
        for note in args[1:]:
            text = note.description if isinstance(note, FieldInfo) else note
            text = getattr(text, "documentation", text)
            if isinstance(text, str):
                yield text


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012
    names_a_path = False

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_field_schema(self, schema: Any) -> Json:
        self._note_alias(schema.get("validation_alias"))
        return super().model_field_schema(schema)

    def dataclass_field_schema(self, schema: Any) -> Json:
        self._note_alias(schema.get("validation_alias"))
        return super().dataclass_field_schema(schema)

    def model_schema(self, schema: Any) -> Json:
        return _described(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: Any) -> Json:
        return _described(super().dataclass_schema(schema), schema["cls"])

    def typed_dict_schema(self, schema: Any) -> Json:
        return _described(super().typed_dict_schema(schema), schema.get("cls"))

    def _note_alias(self, alias: Any) -> None:
        if isinstance(alias, list):
            paths = alias if isinstance(alias[0], list) else [alias]
            self.names_a_path |= paths is not alias or all(len(path) > 1 for path in paths)


def _described(schema: Json, kind: Any) -> Json:
    """Add the plain strings in the annotations of a class's fields, which Pydantic ignores."""
    hints: dict[str, Any] = {}
    if infos := getattr(kind, "__pydantic_fields__", None):
        hints = {info.alias or name: info.rebuild_annotation() for name, info in infos.items()}
    else:
        with suppress(NameError, TypeError):
            hints = get_type_hints(kind, include_extras=True)
    for name, described in schema.get("properties", {}).items():
        if "description" not in described and (text := "\n".join(_prose(hints.get(name)))):
            described["description"] = text
    return schema
