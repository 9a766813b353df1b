"""Reads a Chat Completions stream."""

from typing import Any

import msgspec
from msgspec import Struct

from agui_hitl.models.base import ModelEvent, ReasoningDelta, TextDelta
from agui_hitl.models.chat_calls import CallAssembler, Fragment
from agui_hitl.models.failures import Refusal
from agui_hitl.models.reading import Channel, decode, make_reply, read_usage
from agui_hitl.models.replay import make_echo

_OUT_OF_ROOM = ("length", "model_length", "max_tokens")
_FAILED = ("content_filter", "error", "abort", "insufficient_system_resource")


class _Part(Struct):
    text: str | None = None
    thinking: "list[_Part] | str | None" = None


class _Delta(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[Fragment] | None = None
    extra_content: Any = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None


_decoder = msgspec.json.Decoder(_Chunk)


class ChatReader:
    def __init__(self, model: str) -> None:
        self.finished = self.closed = False
        self._model = model
        self._text = Channel(TextDelta)
        self._reasoning = Channel(ReasoningDelta)
        self._reasoning_field = ""
        self._calls = CallAssembler()
        self._cut = False
        self._usage: object = None

    def feed(self, data: bytes) -> list[ModelEvent]:
        if data.startswith(b"[DONE]"):
            self.closed = True
            return []
        chunk = decode(_decoder, data)
        if chunk.error:
            raise Refusal(chunk.error)
        if chunk.usage:
            self._usage = chunk.usage
        if not chunk.choices:
            return []
        choice = chunk.choices[0]
        if reason := choice.finish_reason:
            if reason in _FAILED:
                raise Refusal({"code": reason, "message": f"The finish reason was {reason}."})
            self.finished = True
            self._cut = self._cut or reason in _OUT_OF_ROOM
        return self._read(choice.delta) if choice.delta else []

    def end(self) -> list[ModelEvent]:
        reply = make_reply(
            self._calls.calls(self._model),
            make_echo(self._model, reasoning_field=self._reasoning_field),
            read_usage(self._usage, self._model, "prompt_tokens", "completion_tokens"),
            cut=self._cut,
            spoke=self._text.started,
        )
        return [*self._reasoning.end(), *self._text.end(), reply]

    def _read(self, delta: _Delta) -> list[ModelEvent]:
        events: list[ModelEvent] = []
        # Even an empty `reasoning_content` has to be sent back.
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
            self._calls.add(Fragment(extra_content=delta.extra_content))
        return events

    def _read_parts(self, parts: list[_Part], channel: Channel) -> list[ModelEvent]:
        """Mistral's reasoning models send content as parts."""
        events: list[ModelEvent] = []
        for part in parts:
            if isinstance(part.thinking, list):
                events += self._read_parts(part.thinking, self._reasoning)
            elif part.thinking:
                events += self._reasoning.add(part.thinking)
            elif part.text:
                events += channel.add(part.text)
        return events
