"""Writes a scripted reply as each API sends it, either as a stream or as one object.

The usage that is reported counts each input message and each output step as one token.
"""

import base64
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import new_id
from agui_hitl.models import ModelCall, ReasoningDelta, TextDelta

OutputStep = TextDelta | ReasoningDelta | ModelCall


class ChatWriter:
    """Writes one reply in the format of Chat Completions.

    A stream is `events` followed by `ending`. A response that is not streamed is `whole`.
    """

    def __init__(self, body: Json, steps: list[OutputStep], inputs: int) -> None:
        self._head = {"id": f"chatcmpl-{new_id()}", "created": 0, "model": body["model"]}
        self._steps = steps
        self._with_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        self._usage = _usage("prompt_tokens", inputs, "completion_tokens", len(steps))
        calls = [step for step in steps if isinstance(step, ModelCall)]
        self._reason = "length" if _is_truncated(steps) else "tool_calls" if calls else "stop"

    def events(self) -> Iterator[Json]:
        yield self._chunk({"role": "assistant", "content": ""})
        index = 0
        for step in self._steps:
            if isinstance(step, ModelCall):
                yield self._chunk({"tool_calls": [{"index": index, **_chat_call(step, "")}]})
                for piece in _halves(step.arguments):
                    fragment = {"index": index, "function": {"arguments": piece}}
                    yield self._chunk({"tool_calls": [fragment]})
                index += 1
            else:
                field = "content" if isinstance(step, TextDelta) else "reasoning_content"
                yield self._chunk({field: step.text})

    def ending(self) -> Iterator[Json | str]:
        yield self._chunk({}, self._reason)
        if self._with_usage:
            yield {**self._chunk({}), "choices": [], "usage": self._usage}
        yield "[DONE]"

    def whole(self) -> Json:
        text = "".join(step.text for step in self._steps if isinstance(step, TextDelta))
        calls = [_chat_call(s, s.arguments) for s in self._steps if isinstance(s, ModelCall)]
        message = {"role": "assistant", "content": text or None, "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": self._reason}
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [choice],
            "usage": self._usage,
        }

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


class ResponsesWriter:
    """Writes one reply in the format of Responses, with the same methods as `ChatWriter`."""

    def __init__(self, body: Json, steps: list[OutputStep], inputs: int) -> None:
        self._head = {"id": f"resp_{new_id()}", "object": "response", "model": body["model"]}
        self._items = list(_items(steps))
        self._truncated = _is_truncated(steps)
        self._usage = _usage("input_tokens", inputs, "output_tokens", len(steps))

    def events(self) -> Iterator[Json]:
        opened = {**self._head, "status": "in_progress", "output": []}
        yield {"type": "response.created", "response": opened}
        for index, (item, kind, pieces) in enumerate(self._items):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            blank = {"content": [], "summary": [], "arguments": "", "status": "in_progress"}
            empty = {key: blank.get(key, value) for key, value in item.items()}
            yield {"type": "response.output_item.added", "output_index": index, "item": empty}
            if item["type"] == "message":
                part = {**item["content"][0], "text": ""}
                yield {"type": "response.content_part.added", **place, "part": part}
            for piece in pieces:
                yield {"type": f"response.{kind}.delta", **place, "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}

    def ending(self) -> Iterator[Json | str]:
        response = self.whole()
        yield {"type": f"response.{response['status']}", "response": response}

    def whole(self) -> Json:
        return {
            **self._head,
            "status": "incomplete" if self._truncated else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if self._truncated else None,
            "output": [item for item, _, _ in self._items],
            "usage": self._usage,
        }


def _items(steps: list[OutputStep]) -> Iterator[tuple[Json, str, list[str]]]:
    """Yield each output item, with the name of its delta events and the text of each."""
    for kind, group in groupby(steps, type):
        run = list(group)
        pieces = [step.text for step in run if not isinstance(step, ModelCall)]
        text = "".join(pieces)
        if kind is TextDelta:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            item = _item("message", "msg", role="assistant", content=content)
            yield item, "output_text", pieces
        elif kind is ReasoningDelta:
            encrypted = base64.b64encode(text.encode(errors="replace")).decode()
            summary = [{"type": "summary_text", "text": text}]
            item = _item("reasoning", "rs", summary=summary, encrypted_content=encrypted)
            yield item, "reasoning_summary_text", pieces
        for step in run:
            if isinstance(step, ModelCall):
                fields = {"call_id": _call_id(step), "name": step.name, "arguments": step.arguments}
                item = _item("function_call", "fc", **fields)
                yield item, "function_call_arguments", _halves(step.arguments)


def _item(kind: str, prefix: str, **fields: Any) -> Json:
    return {"type": kind, "id": f"{prefix}_{new_id()}", "status": "completed", **fields}


def _chat_call(call: ModelCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": _call_id(call), "type": "function", "function": function}


def _call_id(call: ModelCall) -> str:
    return str(call.echo.get("id") or f"call_{new_id()}")


def _is_truncated(steps: list[OutputStep]) -> bool:
    return any(isinstance(step, ModelCall) and step.truncated for step in steps)


def _halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _usage(input: str, inputs: int, output: str, outputs: int) -> Json:
    return {input: inputs, output: outputs, "total_tokens": inputs + outputs}
