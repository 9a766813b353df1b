"""Converts messages in OpenAI's format, or in a mixture of formats, to AG-UI messages."""

import re
from typing import Any

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

CAMEL_CASE = {"tool_calls": "toolCalls", "tool_call_id": "toolCallId"}

_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)


def get_field(message: Json, key: str) -> Any:
    """Return the field that OpenAI calls `key`, under either that name or AG-UI's."""
    return message.get(CAMEL_CASE[key]) or message.get(key)


def is_openai(messages: list[Any]) -> bool:
    """Whether the messages are in OpenAI's format rather than AG-UI's."""
    keys = {key for message in messages if isinstance(message, dict) for key in message}
    if not keys.isdisjoint(CAMEL_CASE.values()):
        return False
    return "id" not in keys or not keys.isdisjoint(CAMEL_CASE)


def as_ag_ui(messages: list[Any]) -> list[Json]:
    """Convert each message to an AG-UI message, in order. One that has no id is given one."""
    taken = {str(message.get("id")) for message in messages if isinstance(message, dict)}
    converted = []
    for index, message in enumerate(messages):
        fallback_id = f"message-{index}"
        while fallback_id in taken:
            fallback_id += "_"
        try:
            converted.append(_message(message, fallback_id))
        except InvalidInput as error:
            raise InvalidInput(f"messages[{index}]: {error}") from None
    return converted


def _message(message: Any, fallback_id: str) -> Json:
    if not isinstance(message, dict):
        raise InvalidInput("a message must be an object.")
    if message.get("function_call"):
        raise InvalidInput("'function_call' is the old form. Only 'tool_calls' can be read.")
    role, content, calls = (
        message.get("role"),
        message.get("content"),
        get_field(message, "tool_calls"),
    )
    keys = {*CAMEL_CASE, *CAMEL_CASE.values()}
    converted = {k: value for k, value in message.items() if value is not None and k not in keys}
    converted["id"] = str(message.get("id") or fallback_id)
    if role != "activity":
        converted["content"] = _content(role, content or message.get("refusal") or content)
    if role == "tool":
        converted["toolCallId"] = str(get_field(message, "tool_call_id") or "")
    if calls and role == "assistant":
        if not isinstance(calls, list):
            raise InvalidInput("its tool calls must be an array.")
        converted["toolCalls"] = [_call(call) for call in calls]
    return converted


def _content(role: Any, content: Any) -> Any:
    if content is None or isinstance(content, str):
        return content or ""
    is_parts = isinstance(content, list) and all(
        isinstance(part, dict) and "type" in part for part in content
    )
    if not is_parts:
        # Some servers store a tool's result as a JSON value, and not as text.
        return jsontext.dumps(content) if role == "tool" else content
    if role in ("user", "tool"):
        return [chat_part(part) for part in content] or ""
    texts = [part.get("text", part.get("refusal")) for part in content]
    if not all(isinstance(text, str) for text in texts):
        kind = next(p["type"] for p, t in zip(content, texts, strict=True) if type(t) is not str)
        raise InvalidInput(f"only text parts can be read in a message of this role, not {kind!r}.")
    return "\n".join(texts)


def chat_part(part: Json) -> Json:
    """Convert a Chat Completions part to AG-UI's. Any other part is returned as it is."""
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return {"type": "image", "source": url_source(url)}
        case {"type": "input_audio", "input_audio": {"data": data, "format": kind}}:
            mime_type = "audio/mpeg" if kind == "mp3" else f"audio/{kind}"
            return {
                "type": "audio",
                "source": {"type": "data", "value": data, "mimeType": mime_type},
            }
        case {"type": "file", "file": {"file_data": str(url), **more}}:
            metadata = {"filename": more["filename"]} if "filename" in more else None
            return {"type": "document", "source": url_source(url), "metadata": metadata}
        case {"type": "file", "file": {"file_id": id}}:
            return {"type": "document", "source": {"type": "file", "value": id}}
    return part


def url_source(url: str) -> Json:
    """Return the AG-UI source of an attachment at a URL, which may hold the data itself."""
    if inline := _DATA_URL.fullmatch(url):
        return {"type": "data", "value": inline[2], "mimeType": inline[1]}
    return {"type": "url", "value": url}


def _call(call: Any) -> Json:
    if not isinstance(call, dict) or not isinstance(function := call.get("function"), dict):
        raise InvalidInput("each tool call must be an object with a 'function'.")
    arguments = function.get("arguments")
    text = arguments if isinstance(arguments, str) else jsontext.dumps(arguments or {})
    named = {"name": str(function.get("name") or ""), "arguments": text}
    return call | {"id": str(call.get("id") or ""), "type": "function", "function": named}
