"""Reads LangChain's messages in each form that it dumps them, and LangGraph's states."""

from typing import Any

from agui_hitl.cli.history.conversion import chat_part
from agui_hitl.cli.history.formats import anthropic, responses
from agui_hitl.cli.history.formats.builder import (
    Builder,
    as_text,
    attachment,
    part_types,
    parts_of,
    stored_file,
)
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_KINDS = {*_ROLES, "chat", "function", "remove"}
_CONTENT_FIELDS = ("content", "content_blocks", "contentBlocks")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_PARTS = ("text", "image", "audio", "video", "file", "document", "image_url", "search_result")


def graph_state(value: Any) -> Json | None:
    """Return the messages, state and thread id of a LangGraph thread, state or checkpoint."""
    match value:
        case (
            {"values": {"messages": _} as values}
            | {"channel_values": {"messages": _} as values}
            | {"checkpoint": {"channel_values": {"messages": _} as values}}
            # `json.dumps` writes a `StateSnapshot`, which is a named tuple, as an array.
            | [{"messages": _} as values, list(), *_]
            # A `CheckpointTuple` is one too.
            | [{"configurable": _}, {"channel_values": {"messages": _} as values}, *_]
        ):
            state = {key: each for key, each in values.items() if key != "messages"}
            known = {"threadId": _thread_id(value), "state": state}
            return {k: v for k, v in known.items() if v} | {"messages": values["messages"]}
    return None


def _thread_id(dump: Any) -> str | None:
    match dump:
        case (
            {"thread_id": str(id)}
            | {"checkpoint": {"thread_id": str(id)}}
            | {"config": {"configurable": {"thread_id": str(id)}}}
            | [{"configurable": {"thread_id": str(id)}}, *_]
            | [_, _, {"configurable": {"thread_id": str(id)}}, *_]
        ):
            return id
    return None


def from_pair(item: Any) -> Any:
    """LangChain takes `("user", "Hi")` for a message. Anything else is returned as it is."""
    match item:
        case ["system" | "developer" | "human" | "user" | "ai" | "assistant" as role, content]:
            return {"type": "chat", "role": role, "content": content, "additional_kwargs": {}}
    return item


def keeps_reasoning(message: Json) -> bool:
    """`convert_to_openai_messages` leaves reasoning blocks in Chat Completions messages."""
    return not {"thinking", "reasoning"}.isdisjoint(part_types(message.get("content")))


def recognises(message: Json) -> bool:
    match message:
        case {"role": "human" | "ai", "content": _}:
            return True
        case {"lc": _, "kwargs": dict()} | {"tool_calls": [{"args": _}, *_]}:
            return True
        case {"role": _} if "additional_kwargs" not in message:
            return False
    has_content = "content" in message or isinstance(message.get("data"), dict)
    return has_content and _kind(message.get("type")) in _KINDS


def _kind(name: Any) -> str:
    """Reduce a type or a class name, such as `AIMessageChunk`, to the plain type."""
    return str(name).removesuffix("Chunk").removesuffix("Message").lower()


def read(message: Json, builder: Builder) -> Json:
    match message:
        case {"id": [*_, name], "kwargs": dict(fields)}:
            return message | {"kwargs": _read(name, fields, builder)}
        case {"type": name, "data": dict(fields)}:
            return message | {"data": _read(name, fields, builder)}
    return _read(message.get("type"), message, builder)


def _read(name: Any, fields: Json, builder: Builder) -> Json:
    role = fields.get("role") or _kind(name)
    role, extra = _ROLES.get(role, role), fields.get("additional_kwargs") or {}
    if role in ("function", "remove"):
        raise InvalidInput(f"a message of type {role!r} cannot be read.")
    builder.name_after(fields.get("id"))
    builder.end_turn()
    if role == "tool":
        status = "failed" if fields.get("status") == "error" else None
        builder.result(
            fields["tool_call_id"],
            _result(fields.get("content_blocks") or fields["content"]),
            status,
        )
        return fields
    builder.reasoning(extra.get("reasoning_content") or "")
    listed = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
    # JavaScript saves a message under the name of the field that it was made with.
    key = next(filter(fields.get, _CONTENT_FIELDS), "content")
    saved = parts_of(fields.get(key))
    blocks = [_unwrapped(block) for block in saved]
    unread = [None if _add_block(role, _unwrapped(block), builder) else block for block in saved]
    # The same call may also be in the provider's own form, as a block or among the extra fields.
    copies = [*(b for b in blocks if b["type"] in _CALL_BLOCKS), *(extra.get("tool_calls") or ())]
    ids = [call.get("id") for call in listed]
    for copy in copies:
        if (id := copy.get("call_id") or copy.get("id")) not in ids and copy.get("lc") is None:
            ids.append(id)
            listed.append(copy | {"id": id})
    for call in listed:
        function = call.get("function") or call
        given = (function[key] for key in ("args", "arguments", "input") if key in function)
        builder.call(call.get("id"), function.get("name"), next(given, None))
    return fields | {key: unread}


def _unwrapped(block: Json) -> Json:
    match block:
        case {"type": "non_standard", "value": {"type": _} as providers}:
            return dict(providers)
    return block


def _add_block(role: str, block: Json, builder: Builder) -> bool:
    """Add a block, which may be LangChain's or any provider's. Return True if it is skipped."""
    match block["type"]:
        case kind if kind in _CALL_BLOCKS:
            pass  # It is added with the message's other calls.
        case "reasoning":
            builder.reasoning(block.get("reasoning") or responses.reasoning_text(block))
        case "text" | "text-plain" | "output_text" | "input_text" if "text" in block:
            builder.text(role, block["text"])
        case "thinking" | "tool_result":
            anthropic.add_block(role, block, builder)
        case kind if anthropic.is_providers(kind) or kind.endswith("_call"):
            builder.skipped.append(f"the provider's own {kind!r} block")
            return True
        case _:
            builder.part(role, _content_part(block))
    return False


def _content_part(block: Json) -> Json:
    kind = "document" if block["type"] == "file" else block["type"]
    if (converted := chat_part(block)) is not block:
        return converted
    if kind in ("image", "audio", "video", "document") and "source" not in block:
        if block.get("source_type") == "text":
            return {"type": "text", "text": block["text"]}
        if location := block.get("url") or block.get("base64") or block.get("data"):
            media_type = block.get("mime_type") or block.get("mimeType")
            return attachment(location, media_type, block.get("filename"), kind)
        return stored_file(kind, block.get("file_id") or block["id"])
    return anthropic.content_part(block)


def _result(content: Any) -> str | list[Json]:
    """A tool's content is text, blocks, or whatever list the tool returned."""
    if isinstance(content, list) and all(
        isinstance(block, dict) and block.get("type") in _PARTS for block in content
    ):
        return [_content_part(block) for block in content] or "[]"
    return as_text(content)
