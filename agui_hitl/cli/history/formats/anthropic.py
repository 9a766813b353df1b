"""Reads the messages of Anthropic's Messages API."""

from agui_hitl.cli.history.formats.builder import (
    Builder,
    as_text,
    attachment,
    part_types,
    parts_of,
    stored_file,
    unknown,
)
from agui_hitl.core.jsontext import Json

_OWN_BLOCKS = {"tool_use", "tool_result", "thinking", "search_result"}
_PROVIDERS_BLOCKS = {"redacted_thinking", "container_upload", "compaction"}


def recognises(message: Json) -> bool:
    content = message.get("content")
    if any(kind in _OWN_BLOCKS or is_providers(kind) for kind in part_types(content)):
        return True
    # An AG-UI attachment has a `source` too, but with a `value`.
    return isinstance(content, list) and any(
        isinstance(block, dict)
        and isinstance(block.get("source"), dict)
        and not {"data", "url", "file_id"}.isdisjoint(block["source"])
        for block in content
    )


def is_providers(kind: str) -> bool:
    """Whether a block belongs to a tool that the provider ran, or is readable only by it."""
    return kind.endswith(("_tool_use", "_tool_result")) or kind in _PROVIDERS_BLOCKS


def read(message: Json, builder: Builder) -> Json:
    blocks = parts_of(message["content"])
    unread = [None if add_block(message["role"], block, builder) else block for block in blocks]
    return message | {"content": unread}


def add_block(role: str, block: Json, builder: Builder) -> bool:
    """Add a content block. Return True if it was skipped whole, which the builder has noted."""
    match block["type"]:
        case "text":
            builder.text(role, block["text"])
        case "thinking":
            builder.reasoning(block["thinking"])
        case "tool_use":
            builder.call(block["id"], block["name"], block.get("input"))
        case "tool_result":
            content = [content_part(each) for each in parts_of(block.get("content"))]
            builder.result(
                block["tool_use_id"], content, "failed" if block.get("is_error") else None
            )
        case kind if is_providers(kind):
            builder.skipped.append(f"the provider's own {kind!r} block")
            return True
        case _:
            builder.part(role, content_part(block))
    return False


def content_part(block: Json) -> Json:
    """Convert a block that a user or a tool gave to an AG-UI part."""
    match block:
        case {"type": "text", "text": str(text)} | {"source": {"type": "text", "data": str(text)}}:
            return {"type": "text", "text": text}
        case {"type": "search_result" | "tool_reference"} | {"source": {"type": "content"}}:
            return {"type": "text", "text": as_text(block)}
        case {"type": "image" | "document" as kind, "source": {"file_id": str(file_id)}}:
            return stored_file(kind, file_id)
        case {"type": "image" | "document" as kind, "source": {"data": at} | {"url": at}}:
            return attachment(at, block["source"].get("media_type"), block.get("title"), kind)
    raise unknown(block)
