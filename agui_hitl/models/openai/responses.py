"""The Responses API: building a request, and reading the stream of its reply.

Nothing is stored at the provider, so each request holds the whole history.
"""

from typing import Any

import msgspec
from msgspec import Struct

from agui_hitl.core.calls import text_of
from agui_hitl.core.entries import Turn
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import well_formed
from agui_hitl.models.base import ModelCall, ModelEvent, ModelRequest, ReasoningDelta, TextDelta
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.media import responses_content, responses_result
from agui_hitl.models.openai.quirks import (
    PlainMessage,
    ProviderQuirks,
    make_echo,
    safe_arguments,
    safe_name,
    string,
)
from agui_hitl.models.openai.reading import (
    ITEM_BYTES,
    CallDeltaBuilder,
    DeltaBuilder,
    ReplySize,
    arguments_text,
    decode,
    lookup,
    make_decoder,
    make_reply,
    read_usage,
)
from agui_hitl.models.openai.schemas import with_items

_BETWEEN_MESSAGES = "\n\n"


class _AssistantMessage(PlainMessage, tag="message", gc=False):
    """A message that names its type, without which llama.cpp refuses one of the assistant."""


def responses_body(
    request: ModelRequest, quirks: ProviderQuirks, settings: dict[str, Any]
) -> dict[str, Any]:
    """Build the body of a streaming Responses request."""
    request = quirks.arrange(request)
    include = quirks.use_echo and quirks.takes_include
    body = {
        "model": quirks.model,
        "instructions": request.instructions or None,
        "input": _input(request, quirks),
        "stream": True,
        "store": False,
        # A model that does not reason may reject `include`. It is then asked again without it.
        "include": ["reasoning.encrypted_content"] if include else None,
        **_renamed(settings),
    }
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": with_items(tool.parameters),
                # This API defaults to strict, which makes every optional parameter required.
                "strict": False,
            }
            for tool in request.tools
        ]
        if request.tool_choice:
            body["tool_choice"] = {"type": "function", "name": request.tool_choice}
    return body


def _renamed(settings: dict[str, Any]) -> dict[str, Any]:
    """Translate the usual Chat Completions settings to their names in this API.

    The user may not know which API is called, since the base URL can decide that.
    """
    renamed = dict(settings)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in renamed:
            renamed.setdefault("max_output_tokens", renamed.pop(name))
    if effort := renamed.pop("reasoning_effort", None):
        renamed["reasoning"] = {"effort": effort, **(renamed.get("reasoning") or {})}
    return renamed


def _input(request: ModelRequest, quirks: ProviderQuirks) -> list[PlainMessage | Json]:
    items: list[PlainMessage | Json] = []
    taken: set[str] = set()
    for entry in request.history:
        if isinstance(entry, Turn):
            if entry.calls and quirks.needs_reasoning:
                items += _missing_reasoning(entry, quirks)
            if entry.text and entry.echo:
                items += _messages(entry.text, quirks.usable_echo(entry.echo))
            elif entry.text:
                items.append(_AssistantMessage("assistant", entry.text))
            if entry.calls:
                items += _calls(entry, quirks, taken)
            continue
        content = entry.content
        if entry.role != "user":
            content = text_of(content)
        elif not isinstance(content, str):
            content = responses_content(content)
        items.append(PlainMessage(entry.role, content))
    return items


def _messages(text: str, echo: dict[str, Any]) -> list[Json]:
    """Split a turn's text into the messages that it came as, since each has a phase of its own."""
    later = echo.get("later")
    if not isinstance(later, list) or not later:
        return _message(text, echo)
    echoes = [echo, *(each if isinstance(each, dict) else {} for each in later)]
    items, rest = list[Json](), text
    for each in echoes[:-1]:
        end = each.get("length")
        if type(end) is not int or end < 1 or rest[end : end + 2] != _BETWEEN_MESSAGES:
            return _message(text, {**echo, "phase": echoes[-1].get("phase")})
        items += _message(rest[:end], each)
        rest = rest[end + 2 :]
    return items + _message(rest, echoes[-1])


def _message(text: str, echo: dict[str, Any]) -> list[Json]:
    """Build the items for a turn's text: the reasoning that led to it, and the message."""
    message: Json = {"type": "message", "role": "assistant", "content": text}
    if echo.get("phase") in ("commentary", "final_answer"):
        message["phase"] = echo["phase"]
    if id := string(echo.get("item")):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message |= {"id": id, "status": "completed", "content": content}
    return [*_reasoning(echo), message]


def _calls(turn: Turn, quirks: ProviderQuirks, taken: set[str]) -> list[Json]:
    """Build the items for a turn's calls, each after its reasoning, and then for their results."""
    calls: list[Json] = []
    results: list[Json] = []
    for call in turn.calls:
        echo = quirks.usable_echo(call.echo)
        id = quirks.call_id(call, taken)
        item = {
            "type": "function_call",
            "call_id": id,
            "name": safe_name(call.name),
            "arguments": safe_arguments(call.arguments),
        }
        if item_id := string(echo.get("item")):
            item["id"] = item_id
        calls += [*_reasoning(echo), item]
        output = responses_result(call)
        results.append({"type": "function_call_output", "call_id": id, "output": output})
    return calls + results


def _reasoning(echo: dict[str, Any]) -> list[Json]:
    """Build the reasoning items that led to a message or a call.

    The API accepts reasoning only together with the item that followed it, each under its id.
    """
    kept, items = echo.get("reasoning"), []
    for each in kept if isinstance(kept, list) else ():
        id, sealed, text = (
            string(lookup(each, key)) for key in ("id", "encrypted_content", "text")
        )
        if (id and sealed) or text:
            items.append(_reasoning_item(id, sealed, text))
    return items


def _missing_reasoning(turn: Turn, quirks: ProviderQuirks) -> list[Json]:
    """DeepSeek wants plain reasoning before any calls, also before those of another model."""
    echoes = [turn.echo, *(call.echo for call in turn.calls)]
    if any(_reasoning(quirks.usable_echo(echo)) for echo in echoes):
        return []
    # Nothing is made up until the provider has refused the history as it is.
    text = turn.reasoning or ("" if quirks.use_echo else "(No reasoning.)")
    return [_reasoning_item("", "", text)] if text else []


def _reasoning_item(id: str, sealed: str, text: str) -> Json:
    content = text and [{"type": "reasoning_text", "text": text}]
    given = {"id": id, "encrypted_content": sealed, "content": content}
    return {"type": "reasoning", "summary": [], **{k: v for k, v in given.items() if v}}


class _OutputItem(Struct):
    """One item of the reply: a message, a function call or reasoning."""

    type: str = ""
    id: str | None = None
    status: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    encrypted_content: str | None = None
    phase: str | None = None
    content: Any = None


class _ResponseObject(Struct):
    """The summary of the whole reply, which comes with the stream's last event."""

    status: str | None = None
    output: list[_OutputItem] | None = None
    incomplete_details: Any = None
    error: Any = None
    usage: Any = None


class _StreamEvent(Struct, gc=False):
    """One event of the stream, reduced to the fields that are read."""

    type: str = ""
    delta: Any = None
    output_index: Any = None
    item: _OutputItem | None = None
    response: _ResponseObject | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_decoder = make_decoder(_StreamEvent)


class ResponsesReader:
    """The `ReplyReader` for a Responses stream."""

    def __init__(self, model: str, streams_calls: bool = False) -> None:
        self.finished = self.closed = False
        self._model = model
        self.text = DeltaBuilder(TextDelta)
        self._reasoning = DeltaBuilder(ReasoningDelta)
        self._calls = CallDeltaBuilder(streams_calls)
        self._items: list[_OutputItem] = []
        self._unfinished: _OutputItem | None = None
        # An item comes in pieces and then whole, so the two forms are counted apart.
        self._streamed_size, self._done_size = ReplySize(), ReplySize()
        self._response = _ResponseObject()
        self._truncated = False

    def feed(self, data: bytes) -> list[ModelEvent]:
        if data.startswith(b"[DONE]"):
            self.closed = True
            return []
        event = decode(_decoder, data)
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                return self.text.add(text) if (text := string(event.delta)) else []
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return self._reasoning.add(text) if (text := string(event.delta)) else []
            case "response.reasoning_summary_part.added" if self._reasoning.started:
                return self._reasoning.add("\n\n")
            case "response.function_call_arguments.delta":
                self._streamed_size.add_text(string(event.delta))
                return self._calls.add(self._index_of(event), "", string(event.delta))
            case "response.output_item.added" if event.item:
                _count_item(event.item, self._streamed_size)
                self._unfinished = event.item
                if event.item.type == "message" and self.text.started:
                    return self.text.add(_BETWEEN_MESSAGES)
                if event.item.type == "function_call":
                    return self._calls.add(self._index_of(event), event.item.name or "", "")
            case "response.output_item.done" if event.item:
                _count_item(event.item, self._done_size)
                self._unfinished = None
                self._items.append(event.item)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._finish(
                    event.type.removeprefix("response."), event.response or _ResponseObject()
                )
            case _ if event.type == "error" or event.error:
                raise ProviderError(event.error or {"code": event.code, "message": event.message})
        return []

    def end(self) -> list[ModelEvent]:
        calls: list[ModelCall] = []
        messages: list[tuple[dict[str, Any], int]] = []
        reasoning: list[dict[str, str]] = []
        items, size = self._output(), ReplySize()
        for item in items:
            _count_item(item, size)
        # Items' ids are kept only if there is reasoning, since they serve only to link to it.
        reasoned = any(map(_kept_reasoning, items))
        for item in items:
            id = well_formed(item.id or "") if reasoned else ""
            if kept := _kept_reasoning(item):
                reasoning.append({"id": id, **kept})
            elif item.type == "function_call":
                calls.append(self._call(item, id, reasoning))
                reasoning = []
            elif item.type == "message":
                messages.append((self._echo(id, reasoning, phase=item.phase), len(item.content)))
                reasoning = []
        usage = read_usage(self._response.usage, self._model, "input_tokens", "output_tokens")
        reply = make_reply(
            calls,
            _turn_echo(messages),
            usage,
            truncated=self._truncated,
            has_text=self.text.started,
        )
        return [*self._reasoning.end(), *self.text.end(), reply]

    def _index_of(self, event: _StreamEvent) -> int:
        return event.output_index if type(event.output_index) is int else len(self._items)

    def _output(self) -> list[_OutputItem]:
        """Return the reply's items, from the final output or from the events, whichever has more.

        Some gateways leave the final output empty, and others never mark an item as done.
        """
        final = self._response.output or []
        if len(final) > len(self._items):
            return final
        return [*self._items, self._unfinished] if self._unfinished else self._items

    def _finish(self, status: str, response: _ResponseObject) -> None:
        if "failed" in (status, response.status):
            raise ProviderError(response.error)
        if lookup(response.incomplete_details, "reason") == "content_filter":
            raise ProviderError({"code": "content_filter", "message": "The reply was stopped."})
        self.finished = self.closed = True
        self._response = response
        self._truncated = "incomplete" in (status, response.status)

    def _call(self, item: _OutputItem, id: str, reasoning: list[dict[str, str]]) -> ModelCall:
        return ModelCall(
            item.name or "",
            item.arguments,
            self._echo(id, reasoning, id=item.call_id),
            truncated=item is self._unfinished or item.status == "incomplete",
        )

    def _echo(
        self, item: str, reasoning: list[dict[str, str]], **more: str | None
    ) -> dict[str, Any]:
        """Make an item's echo. It holds the reasoning before the item, to be sent back there."""
        values = {key: well_formed(value) for key, value in more.items() if value}
        return make_echo(self._model, item=item, reasoning=reasoning, **values)


def _kept_reasoning(item: _OutputItem) -> dict[str, str]:
    """What a reasoning item must be sent back with. OpenAI encrypts it, and DeepSeek does not."""
    if item.type != "reasoning":
        return {}
    given = {"encrypted_content": item.encrypted_content, "text": item.content}
    return {key: well_formed(value) for key, value in given.items() if value}


def _turn_echo(messages: list[tuple[dict[str, Any], int]]) -> dict[str, Any]:
    """Join the echoes of a reply's messages, with the lengths by which its text is split again."""
    echoes = [echo for echo, _ in messages if echo]
    if len(messages) < 2 or len(echoes) < len(messages):
        return echoes[0] if echoes else {}
    first, *later = ({**echo, "length": length} for echo, length in messages)
    return {**first, "later": later}


def _count_item(item: _OutputItem, size: ReplySize) -> None:
    """Add an item to a reply's size, after turning its arguments and its content into text."""
    item.arguments = arguments_text(item.arguments)
    if isinstance(item.content, list):
        item.content = "".join(string(lookup(part, "text")) for part in item.content)
    item.content = string(item.content)
    if item.type == "function_call":
        size.add_call()
    size.add_bytes(ITEM_BYTES)
    for text in msgspec.structs.astuple(item):
        size.add_text(text or "")
