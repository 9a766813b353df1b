"""Finding a secret among a tool's arguments. Pydantic would write it on a card as stars."""

import warnings
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import SkipJsonSchema

_NOT_INPUT = {"cls", "default", "definitions", "metadata", "computed_fields", "serialization"}


def refuse_secrets(model: type[BaseModel]) -> None:
    """Raise TypeError if the model must fill in a secret that no serializer shows, at any depth.

    One that may be left out only gets a warning, since the tool works for as long as it is.
    """
    root: Any = model.__pydantic_core_schema__
    definitions = {each["ref"]: each for each in root.get("definitions", ())}
    for path, is_optional in _masked(root, definitions, (), False):
        name = ".".join([str(model.model_fields[path[0]].alias), *path[1:]])
        problem = (
            f"The parameter {name} is a secret, so a card could not show what would run. Make it "
            "a str, bind it with functools.partial, or hide it from the model with SkipJsonSchema."
        )
        if not is_optional:
            raise TypeError(problem)
        warnings.warn(f"{problem} Until then, each call that sets it is refused.", stacklevel=2)


def _masked(
    node: Any, unvisited: dict[str, Any], path: tuple[str, ...], is_optional: bool
) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Walk a core schema, and give the names of the fields that lead to each secret."""
    if isinstance(node, dict) and not isinstance(node.get("type"), str):
        node = list(node.values())  # The choices of a tagged union.
    if isinstance(node, list | tuple):
        for item in node:
            yield from _masked(item, unvisited, path, is_optional)
    elif isinstance(node, dict) and not _is_hidden(node):
        is_optional |= node["type"] in ("default", "nullable")
        if writer := node.get("serialization", {}).get("function"):
            if getattr(writer, "__name__", "").startswith("_serialize_secret"):
                yield path, is_optional
            elif not str(getattr(writer, "__module__", "")).startswith("pydantic._"):
                return  # The user's own serializer may show the value.
        path += (node["name"],) if node["type"] == "dataclass-field" else ()
        yield from _masked(
            unvisited.pop(node.get("schema_ref", ""), None), unvisited, path, is_optional
        )
        for key, part in node.items():
            if key == "fields" and isinstance(part, dict):
                for name, field in part.items():
                    yield from _masked(field, unvisited, (*path, name), is_optional)
            elif key not in _NOT_INPUT:
                yield from _masked(part, unvisited, path, is_optional)


def _is_hidden(node: dict[str, Any]) -> bool:
    hooks = node.get("metadata", {}).get("pydantic_js_annotation_functions", ())
    return any(type(getattr(hook, "__self__", None)) is SkipJsonSchema for hook in hooks)
