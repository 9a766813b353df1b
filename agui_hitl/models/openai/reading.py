"""What the readers of both APIs' streams share."""

import json
from typing import Any, Protocol, TypeVar

import msgspec

from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage, well_formed
from agui_hitl.models.base import ModelCall, ModelEvent, ReasoningDelta, Reply, TextDelta

T = TypeVar("T")

_MAX_COUNT = 2**53 - 1


class ReplyReader(Protocol):
    """Assembles one reply from its events."""

    finished: bool
    """The provider has said why the reply ended, so a broken connection loses nothing."""
    closed: bool
    """The last event has come."""

    def feed(self, data: bytes) -> list[ModelEvent]: ...

    def end(self) -> list[ModelEvent]:
        """Any text that was held back, and the Reply."""
        ...


def decode(decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    try:
        try:
            return decoder.decode(data)
        except ValueError:
            # Unlike msgspec, the standard library takes half of a surrogate pair.
            value: T = msgspec.convert(json.loads(data.decode(errors="replace")), decoder.type)
            return value
    except (ValueError, RecursionError) as error:
        raise ModelError(
            f"The provider sent an event that cannot be read: {error}", code="model_bad_response"
        ) from None


class DeltaBuilder:
    """The text or the reasoning of a reply, as deltas that are each well formed."""

    def __init__(self, delta: type[TextDelta] | type[ReasoningDelta]) -> None:
        self._delta = delta
        self._half = ""
        self.started = False

    def add(self, text: str) -> list[ModelEvent]:
        self.started = True
        if self._half or not text.isascii():
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = well_formed(text)
        return [self._delta(text)] if text else []

    def end(self) -> list[ModelEvent]:
        return [self._delta(well_formed(self._half))] if self._half else []


def arguments_text(arguments: object) -> str:
    """Some gateways send arguments as an object instead of its JSON text."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def make_reply(
    calls: list[ModelCall],
    echo: dict[str, Any],
    usage: Usage | None,
    *,
    truncated: bool,
    has_text: bool,
) -> Reply:
    """`truncated` says that the reply ran out of room, and `has_text` that it has text."""
    if truncated and calls:
        calls[-1].truncated = True
    elif truncated and not has_text:
        raise ModelError(
            "The model reached its output limit before it said anything. "
            "Raise the limit in the model's settings, or lower the reasoning effort.",
            code="model_incomplete",
        )
    for call in calls:
        call.name, call.arguments = well_formed(call.name), well_formed(call.arguments)
        if not call.truncated and not call.arguments.strip():
            call.arguments = "{}"
    return Reply(calls, echo, usage)


def read_usage(reported: object, model: str, input: str, output: str) -> Usage | None:
    """`input` and `output` are the API's names for the two counts."""
    inputs, outputs = _count(reported, input), _count(reported, output)
    if inputs is None and outputs is None:
        return None
    return Usage(
        model=model,
        input_tokens=inputs,
        output_tokens=outputs,
        total_tokens=None if inputs is None or outputs is None else inputs + outputs,
        reasoning_tokens=_count(reported, f"{output}_details", "reasoning_tokens"),
        cached_input_tokens=_count(reported, f"{input}_details", "cached_tokens"),
    )


def lookup(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _count(reported: object, *path: str) -> int | None:
    count = lookup(reported, *path)
    return count if type(count) is int and 0 <= count <= _MAX_COUNT else None
