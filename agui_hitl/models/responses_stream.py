"""Reads a Responses stream."""

from typing import Any

import msgspec
from msgspec import Struct

from agui_hitl.core.values import well_formed
from agui_hitl.models.base import ModelCall, ModelEvent, ReasoningDelta, TextDelta
from agui_hitl.models.failures import Refusal
from agui_hitl.models.reading import Channel, arguments_text, decode, dig, make_reply, read_usage
from agui_hitl.models.replay import make_echo, string


class _Item(Struct):
    type: str = ""
    id: str | None = None
    status: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    encrypted_content: str | None = None
    phase: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: Any = None
    error: Any = None
    usage: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    item: _Item | None = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_decoder = msgspec.json.Decoder(_Event)


class ResponsesReader:
    def __init__(self, model: str) -> None:
        self.finished = self.closed = False
        self._model = model
        self._text = Channel(TextDelta)
        self._reasoning = Channel(ReasoningDelta)
        self._items: list[_Item] = []
        self._unfinished: _Item | None = None
        self._response = _Response()
        self._cut = False

    def feed(self, data: bytes) -> list[ModelEvent]:
        if data.startswith(b"[DONE]"):
            self.closed = True
            return []
        event = decode(_decoder, data)
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                return self._text.add(text) if (text := string(event.delta)) else []
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return self._reasoning.add(text) if (text := string(event.delta)) else []
            case "response.reasoning_summary_part.added" if self._reasoning.started:
                return self._reasoning.add("\n\n")
            case "response.output_item.added" if event.item:
                self._unfinished = event.item
                if event.item.type == "message" and self._text.started:
                    return self._text.add("\n\n")
            case "response.output_item.done" if event.item:
                self._unfinished = None
                self._items.append(event.item)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._finish(event.type.removeprefix("response."), event.response or _Response())
            case _ if event.type == "error" or event.error:
                raise Refusal(event.error or {"code": event.code, "message": event.message})
        return []

    def end(self) -> list[ModelEvent]:
        calls: list[ModelCall] = []
        echo: dict[str, Any] = {}
        reasoning: list[dict[str, str]] = []
        items = self._output()
        # An item's id is of use only to tie it to reasoning.
        reasoned = any(item.encrypted_content for item in items)
        for item in items:
            id = well_formed(item.id or "") if reasoned else ""
            if item.type == "reasoning" and item.encrypted_content:
                reasoning.append(
                    {"id": id, "encrypted_content": well_formed(item.encrypted_content)}
                )
            elif item.type == "function_call":
                calls.append(self._call(item, id, reasoning))
                reasoning = []
            elif item.type == "message":
                echo = echo or self._echo(id, reasoning, phase=item.phase)
                reasoning = []
        usage = read_usage(self._response.usage, self._model, "input_tokens", "output_tokens")
        reply = make_reply(calls, echo, usage, cut=self._cut, spoke=self._text.started)
        return [*self._reasoning.end(), *self._text.end(), reply]

    def _output(self) -> list[_Item]:
        """Some gateways leave the final output empty, and some never mark an item as done."""
        final = self._response.output or []
        if len(final) > len(self._items):
            return final
        return [*self._items, self._unfinished] if self._unfinished else self._items

    def _finish(self, status: str, response: _Response) -> None:
        if "failed" in (status, response.status):
            raise Refusal(response.error)
        if dig(response.incomplete_details, "reason") == "content_filter":
            raise Refusal({"code": "content_filter", "message": "The reply was stopped."})
        self.finished = self.closed = True
        self._response = response
        self._cut = "incomplete" in (status, response.status)

    def _call(self, item: _Item, id: str, reasoning: list[dict[str, str]]) -> ModelCall:
        return ModelCall(
            item.name or "",
            arguments_text(item.arguments),
            self._echo(id, reasoning, id=item.call_id),
            truncated=item is self._unfinished or item.status == "incomplete",
        )

    def _echo(
        self, item: str, reasoning: list[dict[str, str]], **more: str | None
    ) -> dict[str, Any]:
        """Reasoning is kept with the item that it led to, so that it returns in its place."""
        values = {key: well_formed(value) for key, value in more.items() if value}
        return make_echo(self._model, item=item, reasoning=reasoning, **values)
