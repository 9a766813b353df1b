"""The Chat Completions API: building a request, and reading the stream of its reply."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import Turn
from agui_hitl.models.base import ModelEvent, ModelRequest, ReasoningDelta, TextDelta
from agui_hitl.models.openai.chat_calls import CallAssembler, CallFragment
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.media import chat_content, chat_result
from agui_hitl.models.openai.quirks import (
    NO_REPLY,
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
    lookup,
    make_decoder,
    make_reply,
    read_usage,
)
from agui_hitl.models.openai.reasoning_details import DetailsAssembler, known_details
from agui_hitl.models.openai.schemas import with_items
from agui_hitl.models.openai.think_tags import CLOSE, OPEN, ThinkTags

# Gemini accepts this in place of the thought signature of a call that has none.
_NO_THOUGHT_SIGNATURE = "skip_thought_signature_validator"
_USUAL_REASONS = ("stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "eos")
_TRUNCATION_REASONS = ("length", "model_length", "max_tokens")
# The finish reasons of a failed reply, each under a code that `ProviderError` knows.
_FAILURE_REASONS = {
    "content_filter": (
        *("content_filter", "content_filtered", "safety", "image_safety", "recitation"),
        *("blocklist", "prohibited_content", "spii", "sensitive"),
    ),
    "malformed_function_call": (
        *("function_call_filter", "malformed_function_call", "unexpected_tool_call"),
    ),
    "error": ("error", "abort", "insufficient_system_resource", "network_error"),
}


def chat_body(
    request: ModelRequest, quirks: ProviderQuirks, settings: dict[str, Any]
) -> dict[str, Any]:
    """Build the body of a streaming Chat Completions request."""
    request = quirks.arrange(request)
    body = {
        "model": quirks.model,
        "messages": _messages(request, quirks),
        "stream": True,
        "stream_options": {"include_usage": True} if quirks.takes_stream_options else None,
        **settings,
    }
    if request.tools:
        body["tools"] = [
            {"type": "function", "function": replace(tool, parameters=with_items(tool.parameters))}
            for tool in request.tools
        ]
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
            # Mistral accepts only an assistant message after a tool result.
            messages.append(_assistant(NO_REPLY, quirks))
            after_result = False
        content = entry.content
        if entry.role != "user":
            # Few providers know the developer role, and OpenAI treats the two alike.
            messages.append(PlainMessage("system", text_of(content)))
        elif isinstance(content, str):
            messages.append(PlainMessage("user", content))
        else:
            messages.append(PlainMessage("user", chat_content(content)))
    return messages


def _assistant(turn: Turn, quirks: ProviderQuirks) -> dict[str, Any]:
    """Build a turn's assistant message, with its reasoning if the provider wants that back."""
    message: dict[str, Any] = {"role": "assistant", "content": turn.text or None}
    echo = quirks.usable_echo(turn.echo)
    field = echo.get("reasoning_field")
    if field in ("reasoning", "reasoning_content"):
        message[field] = turn.reasoning
    elif quirks.needs_reasoning:
        message["reasoning_content"] = turn.reasoning
    elif field == "content":
        message["content"] = f"{OPEN}{turn.reasoning}{CLOSE}\n\n{turn.text}"
    if details := known_details(echo.get("reasoning_details")):
        message["reasoning_details"] = details
    return message


def _turn_with_calls(turn: Turn, quirks: ProviderQuirks, taken: set[str]) -> list[dict[str, Any]]:
    """Build a turn's assistant message, one tool message for each call, and their attachments."""
    message = _assistant(turn, quirks)
    calls: list[dict[str, Any]] = []
    results: list[dict[str, Any]] = []
    attached: list[dict[str, Any]] = []
    needs_signature = quirks.needs_thought_signature and "reasoning_details" not in message
    for call in turn.calls:
        id = quirks.call_id(call, taken)
        thought_signature = string(quirks.usable_echo(call.echo).get("signature"))
        if not thought_signature and not calls and needs_signature:
            thought_signature = _NO_THOUGHT_SIGNATURE
        calls.append(_call(call, id, thought_signature))
        text, attachments = chat_result(call)
        results.append({"role": "tool", "tool_call_id": id, "content": text})
        if attachments:
            origin = f"The result of call {id} has these attachments. They are not from the user."
            attached += [{"type": "text", "text": origin}, *attachments]
    message["tool_calls"] = calls
    if attached:
        if quirks.needs_reply_to_results:
            results.append(_assistant(NO_REPLY, quirks))
        results.append({"role": "user", "content": attached})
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
    reasoning_details: Any = None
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
    x_groq: Any = None
    error: Any = None


_decoder = make_decoder(_Chunk)


class ChatReader:
    """The `ReplyReader` for a Chat Completions stream."""

    def __init__(self, model: str, streams_calls: bool = False) -> None:
        self.finished = self.closed = False
        self._model = model
        self.text = DeltaBuilder(TextDelta)
        self._reasoning = DeltaBuilder(ReasoningDelta)
        self._reasoning_field = ""
        self._tags = ThinkTags(self.text, self._reasoning)
        self._details = DetailsAssembler()
        self._calls = CallAssembler(streams_calls)
        self._truncated = self._counted = False
        self._odd_reason = ""
        self._usage: object = None

    def feed(self, data: bytes) -> list[ModelEvent]:
        if data.startswith(b"[DONE]"):
            self.closed = True
            # Snowflake gives no finish reason. A gateway may also close a broken stream with
            # [DONE], so it counts only after the final token counts.
            self.finished = self.finished or self._counted
            return []
        chunk = decode(_decoder, data)
        if chunk.error:
            raise ProviderError(chunk.error)
        if chunk.usage:
            self._usage = chunk.usage
        elif chunk.x_groq:
            self._usage = lookup(chunk.x_groq, "usage") or self._usage
        if not chunk.choices:
            self._counted = bool(chunk.usage)
            return []
        choice = chunk.choices[0]
        if choice.finish_reason:
            self._finish(choice.finish_reason)
        return self._read(choice.delta) if choice.delta else []

    def end(self) -> list[ModelEvent]:
        held, calls = self._tags.end(), self._calls.calls(self._model)
        if self._odd_reason and not calls and not self.text.started:
            raise _failed("error", self._odd_reason)
        field = self._reasoning_field or ("content" if self._tags.found else "")
        reply = make_reply(
            calls,
            make_echo(self._model, reasoning_field=field, reasoning_details=self._details.blocks()),
            read_usage(self._usage, self._model, "prompt_tokens", "completion_tokens"),
            truncated=self._truncated,
            has_text=self.text.started,
        )
        return [*held, *self._reasoning.end(), *self.text.end(), reply]

    def _finish(self, reason: str) -> None:
        # Gemini writes its reasons in capitals, or as "content_filter: RECITATION".
        kind = reason.partition(":")[0].strip().lower()
        for code, kinds in _FAILURE_REASONS.items():
            if kind in kinds:
                raise _failed(code, reason)
        self.finished = True
        if kind in _TRUNCATION_REASONS:
            self._truncated = True
        elif kind not in _USUAL_REASONS:
            self._odd_reason = reason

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
            if not isinstance(content, str):
                events += self._read_parts(content, self.text)
            elif self._tags.active:
                events += self._tags.add(content)
            else:
                events += self.text.add(content)
        if delta.reasoning_details:
            self._details.add(delta.reasoning_details)
        if delta.tool_calls:
            for fragment in delta.tool_calls:
                events += self._calls.add(fragment)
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


def _failed(code: str, reason: str) -> ProviderError:
    return ProviderError({"code": code, "message": f"The finish reason was {reason}."})
