"""The parts that the stream readers of both APIs share."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import msgspec

from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage, well_formed
from agui_hitl.models.base import CallDelta, ModelCall, ModelEvent, Reply
from agui_hitl.models.digits import dumps_exact, exact_number

T = TypeVar("T")

MAX_REPLY_BYTES = 16 * 1024 * 1024
MAX_REPLY_CALLS = 10_000
ITEM_BYTES = 200
"""About what an empty item takes in memory. Counting it bounds a stream of empty items too."""
_MAX_COUNT = 2**53 - 1


class ReplyReader(Protocol):
    """Assembles one reply from the events of its stream."""

    finished: bool
    """Whether the provider has said why the reply ended. A later disconnect loses nothing."""
    closed: bool
    """Whether the stream's last event has come."""
    text: "DeltaBuilder"
    """Builds the deltas of the reply's text, and knows whether that has begun."""

    def feed(self, data: bytes) -> list[ModelEvent]:
        """Read the data of one event, and return the deltas that it holds."""
        ...

    def end(self) -> list[ModelEvent]:
        """Return any text that was held back, followed by the Reply."""
        ...


class ReplySize:
    """Counts the calls and provider data of one reply, and raises ModelError past the bounds.

    These are gathered until the reply ends, so an endless stream would otherwise fill the memory.
    Text and reasoning are not counted here, since they are passed on as they come.
    """

    def __init__(self) -> None:
        self._bytes = self._calls = 0

    def add_call(self) -> None:
        self._calls += 1
        if self._calls > MAX_REPLY_CALLS:
            raise _too_large(f"{MAX_REPLY_CALLS:,} tool calls")

    def add_text(self, text: str) -> None:
        self.add_bytes(len(text if text.isascii() else text.encode(errors="surrogatepass")))

    def add_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > MAX_REPLY_BYTES:
            raise _too_large(f"{MAX_REPLY_BYTES >> 20} MiB of tool calls and provider data")


def make_decoder(kind: type[T]) -> msgspec.json.Decoder[T]:
    """Make a decoder of events that keeps the text of numbers in fields of no fixed type.

    Its hook runs only for such numbers, so it adds nothing to the cost of a token.
    """
    return msgspec.json.Decoder(kind, float_hook=exact_number)


def decode(decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    """Decode the data of one event, or raise ModelError."""
    try:
        try:
            return decoder.decode(data)
        except ValueError:
            # Unlike msgspec, the standard library accepts half of a surrogate pair.
            parsed = json.loads(data.decode(errors="replace"), parse_float=exact_number)
            value: T = msgspec.convert(parsed, decoder.type)
            return value
    except (ValueError, RecursionError) as error:
        raise _unreadable(error) from None


class DeltaBuilder:
    """Turns the pieces of a reply's text, or of its reasoning, into well-formed deltas.

    A piece can end in half of a surrogate pair. That half is held back until the next piece.
    """

    def __init__(self, delta: Callable[[str], ModelEvent]) -> None:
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


class CallDeltaBuilder:
    """Does the same for the arguments of each call, if the request asks for that."""

    def __init__(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._builders: dict[int, DeltaBuilder] = {}

    def add(self, index: int, name: str, text: str) -> list[ModelEvent]:
        """Add a piece of a call. Only its first piece needs the name, and may be empty."""
        if self.is_wanted and name and index not in self._builders:
            self._builders[index] = DeltaBuilder(partial(CallDelta, index, name))
        return self._builders[index].add(text) if index in self._builders else []


def arguments_text(arguments: object) -> str:
    """Return a call's arguments as text. Some gateways send a JSON object in its place."""
    if arguments is None:
        return ""
    if isinstance(arguments, str):
        return arguments
    try:
        return dumps_exact(arguments, ensure_ascii=False)
    except RecursionError as error:
        raise _unreadable(error) from None


def make_reply(
    calls: list[ModelCall],
    echo: dict[str, Any],
    usage: Usage | None,
    *,
    truncated: bool,
    has_text: bool,
) -> Reply:
    """Make the Reply, marking its last call if the reply was truncated.

    A truncated reply that has neither calls nor text raises ModelError.
    """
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
    """Read a reply's token counts. `input` and `output` are the API's names for them."""
    inputs, outputs = _count(reported, input), _count(reported, output)
    if inputs is None and outputs is None:
        return None
    reasoning = _count(reported, f"{output}_details", "reasoning_tokens")
    if inputs is not None and outputs is not None:
        # xAI and Gemini count reasoning beside the output. Gemini may show it only in the total.
        uncounted = (_count(reported, "total_tokens") or 0) - inputs - outputs
        if reasoning is None and uncounted > 0 and "gemini" in model.lower():
            reasoning = uncounted
        if reasoning and (reasoning == uncounted or reasoning > outputs):
            outputs += reasoning
    return Usage(
        model=model,
        input_tokens=inputs,
        output_tokens=outputs,
        total_tokens=None if inputs is None or outputs is None else inputs + outputs,
        reasoning_tokens=reasoning,
        cached_input_tokens=_count(reported, f"{input}_details", "cached_tokens"),
    )


def lookup(value: object, *path: str) -> object:
    """Follow a path of keys through nested objects. The result is None if one is missing."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _unreadable(error: Exception) -> ModelError:
    return ModelError(
        f"The provider sent an event that cannot be read: {error}", code="model_bad_response"
    )


def _too_large(bound: str) -> ModelError:
    return ModelError(
        f"The model's reply was stopped because it had more than {bound}. "
        "Set an output limit in the model's settings.",
        code="reply_too_large",
    )


def _count(reported: object, *path: str) -> int | None:
    count = lookup(reported, *path)
    return count if type(count) is int and 0 <= count <= _MAX_COUNT else None
