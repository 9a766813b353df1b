"""Refusing parameters whose author meant the server to supply them."""

import dataclasses
from collections.abc import Iterator
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel

from agui_hitl.tools.context import RunContext

# By package and name, so that none of these has to be installed.
_INJECTION_MARKERS = {
    ("fastapi", "Depends"),
    ("fastapi", "Header"),
    ("fastapi", "Cookie"),
    ("fast_depends", "Depends"),
    ("fast_depends", "Dependant"),
    ("langchain_core", "InjectedToolArg"),
    ("dependency_injector", "Provide"),
}


def refuse_injection(name: str, hint: Any, default: Any) -> None:
    """Raise TypeError for a parameter that another framework would inject, but we would not."""
    for part in (default, *_parts_of(hint, {})):
        generic = get_origin(part) or part
        kind = generic if isinstance(generic, type) else type(part)
        names = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
        if issubclass(kind, RunContext) or not names.isdisjoint(_INJECTION_MARKERS):
            raise TypeError(
                f"The parameter {name} uses {kind.__name__}, which is not injected there: the "
                "model would choose its value. Give the tool a parameter `ctx: ToolContext` of "
                "its own, and take the value from `ctx.deps` or `ctx.caller`."
            )


def _parts_of(hint: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """An annotation and everything in it, down to the fields of its models."""
    if id(hint) in seen:
        return
    seen[id(hint)] = hint
    yield hint
    inner = list(get_args(hint))
    if type(hint).__name__ == "TypeAliasType":
        inner.append(hint.__value__)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        for field in hint.model_fields.values():
            inner += (field.annotation, field.default, *field.metadata)
    elif isinstance(hint, type) and (dataclasses.is_dataclass(hint) or is_typeddict(hint)):
        inner += _field_hints(hint)
    for part in inner:
        yield from _parts_of(part, seen)


def _field_hints(kind: type) -> list[Any]:
    try:
        return list(get_type_hints(kind, include_extras=True).values())
    except NameError:
        return []  # Pydantic resolves more names than this, and reports the ones that it cannot.
