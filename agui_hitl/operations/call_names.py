"""The arguments by which a call without a key is known again when it is retried."""

from collections.abc import Collection, Iterator
from typing import Any

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json
from agui_hitl.runner.keyed import Submitted
from agui_hitl.tools.signature import SignatureParameters


def lasting_arguments(sent: str, submitted: Submitted) -> str:
    """The validated arguments, or those that were sent if a retry might be validated into others.

    A default or a validator may fill in a fresh id or the time, and a set is written in an order
    that differs from one process to the next.
    """
    parameters, valid = submitted.tool.parameters, submitted.arguments.json
    if not isinstance(parameters, SignatureParameters):
        return valid
    parts = list(_objects_in(parameters.schema))
    if any(part.get("uniqueItems") is True for part in parts):
        return sent
    defaults = [part["default"] for part in parts if "default" in part]
    follows = _follows(jsontext.loads_object(valid), jsontext.loads_object(sent), defaults)
    return valid if follows else sent


def without_sensitive(arguments: str, submitted: Submitted) -> str:
    """A thread's id is in the audit trail, where it must not give a sensitive value away."""
    given = jsontext.loads_object(arguments, exact=True) or {}
    # A name that validation does not keep may be an alias of a sensitive one.
    public = set(jsontext.loads_object(submitted.arguments.json) or ())
    public.difference_update(submitted.tool.sensitive)
    return jsontext.dumps({name: value for name, value in given.items() if name in public})


def _follows(valid: Any, sent: Any, defaults: Collection[Any]) -> bool:
    """Whether validation has only respelt what was sent, and filled in nothing that could vary."""
    if sent is None:
        return valid in (None, [], {}) or valid in defaults
    if isinstance(valid, dict) and isinstance(sent, dict):
        return all(_follows(each, sent.get(name), defaults) for name, each in valid.items())
    if isinstance(valid, list) and isinstance(sent, list) and len(valid) == len(sent):
        return all(_follows(*pair, defaults) for pair in zip(valid, sent, strict=True))
    return valid == sent or _is_same_number(valid, sent)


def _is_same_number(one: Any, other: Any) -> bool:
    try:
        return float(one) == float(other)
    except (TypeError, ValueError, OverflowError):
        return False


def _objects_in(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    for each in schema if isinstance(schema, list) else ():
        yield from _objects_in(each)
