"""The Chat Completions API: building a request, and reading the stream of its reply."""

from typing import Any

from msgspec import Struct

from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import Turn
from agui_hitl.models.base import ModelEvent, ModelRequest, ReasoningDelta, TextDelta
from agui_hitl.models.openai.chat_calls import CallAssembler, CallFragment
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.media import chat_content
from agui_hitl.models.openai.quirks import (
    PlainMessage,
    ProviderQuirks,
    make_echo,
    safe_arguments,
    safe_name,
    string,
)
from agui_hitl.models.openai.reading import (
    DeltaBuilder,
    decode,
    make_decoder,
    make_reply,
    read_usage,
)

# Gemini accepts this in place of the thought signature of a call that has none.
_NO_THOUGHT_SIGNATURE = "skip_thought_signature_validator"
# Mistral accepts only an assistant message after a tool result, so this one fills the gap.
_BRIDGE = Turn("bridge", "(No reply.)")
_TRUNCATION_REASONS = ("length", "model_length", "max_tokens")
_FAILURE_REASONS = ("content_filter", "error", "abort", "insufficient_system_resource")


def chat_body(
    request: ModelRequest, quirks: ProviderQuirks, settings: dict[str, Any]
) -> dict[str, Any]:
    """Build the body of a streaming Chat Completions request."""
    body = {
        "model": quirks.model,
        "messages": _messages(request, quirks),
        "stream": True,
        "stream_options": {"include_usage": True},
        **settings,
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.tool_choice:
            body["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
    return body


def _messages(request: ModelRequest, quirks: ProviderQuirks) -> list[PlainMessage | dict[str, Any]]:
    messages: list[PlainMessage | dict[str, Any]] = []
    if request.instructions:
        messages.append(PlainMessage("system", request.instructions))
    taken: set[str] = set()
    after_result = False
    for entry in request.history:
        if isinstance(entry, Turn):
            if entry.calls:
                messages += _turn_with_calls(entry, quirks, taken)
                after_result = True
            elif entry.text:
                plain = not entry.echo and not quirks.needs_reasoning
                messages.append(
                    PlainMessage("assistant", entry.text) if plain else _assistant(entry, quirks)
                )
                after_result = False
            continue
        if after_result:
            messages.append(_assistant(_BRIDGE, quirks))
            after_result = False
        content = entry.content
        if entry.role != "user":
            # Few providers know the developer role, and OpenAI treats the two alike.
            messages.append(PlainMessage("system", text_of(content)))
        elif isinstance(content, str):
            messages.append(PlainMessage("user", content))
        else:
            parts = chat_content(content, quirks.sends_attachments(entry, request.history))
            messages.append(PlainMessage("user", parts))
    return messages


def _assistant(turn: Turn, quirks: ProviderQuirks) -> dict[str, Any]:
    """Build a turn's assistant message, with its reasoning if the provider wants that back."""
    message = {"role": "assistant", "content": turn.text or None}
    field = quirks.usable_echo(turn.echo).get("reasoning_field")
    if field in ("reasoning", "reasoning_content"):
        message[field] = turn.reasoning
    elif quirks.needs_reasoning:
        message["reasoning_content"] = turn.reasoning
    return message


def _turn_with_calls(turn: Turn, quirks: ProviderQuirks, taken: set[str]) -> list[dict[str, Any]]:
    """Build a turn's assistant message, followed by one tool message for each call."""
    message = _assistant(turn, quirks)
    calls: list[dict[str, Any]] = []
    results = []
    for call in turn.calls:
        id = quirks.call_id(call, taken)
        thought_signature = string(quirks.usable_echo(call.echo).get("signature"))
        if not thought_signature and not calls and quirks.needs_thought_signature:
            thought_signature = _NO_THOUGHT_SIGNATURE
        calls.append(_call(call, id, thought_signature))
        results.append({"role": "tool", "tool_call_id": id, "content": call.told})
    message["tool_calls"] = calls
    return [message, *results]


def _call(call: Call, id: str, thought_signature: str) -> dict[str, Any]:
    function = {"name": safe_name(call.name), "arguments": safe_arguments(call.arguments)}
    sent: dict[str, Any] = {"id": id, "type": "function", "function": function}
    if thought_signature:
        sent["extra_content"] = {"google": {"thought_signature": thought_signature}}
    return sent


class _ContentPiece(Struct):
    """A piece of text or reasoning, from a provider that streams content as a list."""

    text: str | None = None
    thinking: "list[_ContentPiece] | str | None" = None


class _ChunkDelta(Struct, gc=False):
    """What one chunk adds to the reply."""

    content: str | list[_ContentPiece] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[CallFragment] | None = None
    extra_content: Any = None


class _ChunkChoice(Struct, gc=False):
    """One of a chunk's choices. Only one is ever requested."""

    delta: _ChunkDelta | None = None
    finish_reason: str | None = None


class _Chunk(Struct, gc=False):
    """One event of the stream, reduced to the fields that are read."""

    choices: list[_ChunkChoice] | None = None
    usage: Any = None
    error: Any = None


_decoder = make_decoder(_Chunk)


class ChatReader:
    """The `ReplyReader` for a Chat Completions stream."""

    def __init__(self, model: str) -> None:
        self.finished = self.closed = False
        self._model = model
        self._text = DeltaBuilder(TextDelta)
        self._reasoning = DeltaBuilder(ReasoningDelta)
        self._reasoning_field = ""
        self._calls = CallAssembler()
        self._truncated = False
        self._usage: object = None

    def feed(self, data: bytes) -> list[ModelEvent]:
        if data.startswith(b"[DONE]"):
            self.closed = True
            return []
        chunk = decode(_decoder, data)
        if chunk.error:
            raise ProviderError(chunk.error)
        if chunk.usage:
            self._usage = chunk.usage
        if not chunk.choices:
            return []
        choice = chunk.choices[0]
        if reason := choice.finish_reason:
            if reason in _FAILURE_REASONS:
                raise ProviderError({"code": reason, "message": f"The finish reason was {reason}."})
            self.finished = True
            self._truncated = self._truncated or reason in _TRUNCATION_REASONS
        return self._read(choice.delta) if choice.delta else []

    def end(self) -> list[ModelEvent]:
        reply = make_reply(
            self._calls.calls(self._model),
            make_echo(self._model, reasoning_field=self._reasoning_field),
            read_usage(self._usage, self._model, "prompt_tokens", "completion_tokens"),
            truncated=self._truncated,
            has_text=self._text.started,
        )
        return [*self._reasoning.end(), *self._text.end(), reply]

    def _read(self, delta: _ChunkDelta) -> list[ModelEvent]:
        events: list[ModelEvent] = []
        # Note which field carried the reasoning. Even an empty `reasoning_content` must go back.
        if delta.reasoning_content is not None:
            self._reasoning_field = "reasoning_content"
        elif delta.reasoning:
            self._reasoning_field = "reasoning"
        if reasoning := delta.reasoning_content or delta.reasoning:
            events += self._reasoning.add(reasoning)
        if content := delta.content or delta.refusal:
            if isinstance(content, str):
                events += self._text.add(content)
            else:
                events += self._read_parts(content, self._text)
        if delta.tool_calls:
            for fragment in delta.tool_calls:
                self._calls.add(fragment)
        if delta.extra_content:
            self._calls.add(CallFragment(extra_content=delta.extra_content))
        return events

    def _read_parts(self, parts: list[_ContentPiece], builder: DeltaBuilder) -> list[ModelEvent]:
        """Read content that comes as a list of pieces, as Mistral's reasoning models send it."""
        events: list[ModelEvent] = []
        for part in parts:
            if isinstance(part.thinking, list):
                events += self._read_parts(part.thinking, self._reasoning)
            elif part.thinking:
                events += self._reasoning.add(part.thinking)
            elif part.text:
                events += builder.add(part.text)
        return events
