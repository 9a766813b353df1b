"""Putting a tool's schema inside the schema of an answer, where its references must still hold.

Its `$defs` cannot move to the root, because assistant-ui then offers no approval buttons. So they
are written out in place, which suits clients that look for them only at the root too.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from agui_hitl.core.jsontext import Json

_DATA = {"const", "default", "enum", "examples"}
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NOTES = {"default", "description", "examples", "title"}
_MOST_COPIES = 200


class _MustRefer(Exception):
    """The schema is recursive, would grow too much, or has references of another kind."""


def placed_at(pointer: str, schema: Json) -> Any:
    """Rewrite a schema for the place that this JSON pointer, such as `#/properties/x`, names."""
    targets = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    without_targets = {key: value for key, value in schema.items() if key != "$defs"}
    try:
        return _inlined(without_targets, targets, count())
    except _MustRefer:
        return _repointed(schema, pointer)


def _inlined(node: Json, targets: Json, copies: Iterator[int], within: tuple[str, ...] = ()) -> Any:
    if "$id" in node or "$dynamicRef" in node:
        raise _MustRefer
    node = _with_each_part(node, lambda part: _inlined(part, targets, copies, within))
    if "mapping" in _discriminator(node):
        node["discriminator"] = {"propertyName": _discriminator(node).get("propertyName")}
    if (reference := node.pop("$ref", None)) is None:
        return node
    target = targets.get(reference)
    is_simple = isinstance(target, dict) and _NOTES.issuperset(node)
    if not is_simple or reference in within or next(copies) >= _MOST_COPIES:
        raise _MustRefer
    return _inlined(targets[reference], targets, copies, (*within, reference)) | node


def _repointed(node: Json, pointer: str) -> Json:
    def moved(target: Any) -> Any:
        is_pointer = isinstance(target, str) and target.partition("/")[0] == "#"
        return pointer + target[1:] if is_pointer else target

    # A schema with an address is the root of its own references.
    if not str(node.get("$id", "#")).startswith("#"):
        return node
    node = _with_each_part(node, lambda part: _repointed(part, pointer))
    node |= {key: moved(node[key]) for key in ("$ref", "$dynamicRef") if key in node}
    if isinstance(mapping := _discriminator(node).get("mapping"), dict):
        node["discriminator"]["mapping"] = {tag: moved(each) for tag, each in mapping.items()}
    return node


def _discriminator(node: Json) -> Json:
    """Pydantic adds this to a tagged union. Its mapping holds references too."""
    found = node.get("discriminator")
    return found if isinstance(found, dict) else {}


def _with_each_part(node: Json, change: Callable[[Json], Any]) -> Json:
    """Copy a schema, and change the schemas directly within it."""
    return {keyword: _under(keyword, value, change) for keyword, value in node.items()}


def _under(keyword: str, value: Any, change: Callable[[Json], Any]) -> Any:
    if keyword in _BY_NAME and isinstance(value, dict):
        return {name: _changed(part, change) for name, part in value.items()}
    return value if keyword in _DATA else _changed(value, change)


def _changed(value: Any, change: Callable[[Json], Any]) -> Any:
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, dict) else value
