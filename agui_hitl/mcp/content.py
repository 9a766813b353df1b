"""Translating between MCP's content blocks and AG-UI's content parts, without loss.

What a part has no place for, such as a resource's URI, is kept in its metadata under `mcp`.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from agui_hitl.core.calls import Content, text_part
from agui_hitl.core.jsontext import Json

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_UNTYPED = "application/octet-stream"


def from_mcp(blocks: Sequence[types.ContentBlock]) -> Content:
    """Turn a result's blocks into parts, or into a string if they are one plain text."""
    parts = [_part(block) for block in blocks]
    if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
        return str(parts[0]["text"])
    return parts or ""


def to_mcp(content: Content) -> list[types.ContentBlock]:
    """Turn any tool's content into blocks. What `from_mcp` made gives the blocks that it had."""
    if isinstance(content, str):
        return [types.TextContent(text=content)] if content else []
    return [_block(part, at) for at, part in enumerate(content)]


def _part(block: types.ContentBlock) -> Json:
    rest = block.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(block, types.TextContent):
        part = text_part(rest.pop("text"))
    elif isinstance(block, types.ImageContent | types.AudioContent):
        part = _inline(block.type, rest.pop("data"), rest.pop("mimeType"))
    elif isinstance(block, types.ResourceLink):
        # As text, since a provider would fetch a part's URL, which only the server may understand.
        about = f" {block.description}" if block.description else ""
        part = text_part(f"[Resource {block.name}: {block.uri}]{about}")
    elif isinstance(block.resource, types.TextResourceContents):
        part = text_part(rest["resource"].pop("text"))
    else:
        mime_type = block.resource.mime_type or _UNTYPED
        family = mime_type.partition("/")[0]
        kind = family if family in ("image", "audio", "video") else "document"
        part = _inline(kind, rest["resource"].pop("blob"), mime_type)
    return part if rest.keys() == {"type"} else part | {"metadata": {"mcp": rest}}


def _inline(kind: str, data: str, mime_type: str) -> Json:
    return {"type": kind, "source": {"type": "data", "value": data, "mimeType": mime_type}}


def _block(part: Json, at: int) -> types.ContentBlock:
    source = part.get("source", {})
    if source.get("type") == "data" and not _is_base64(source["value"]):
        # The TypeScript clients would refuse the whole result, of a tool that has run.
        return types.TextContent(text=f"[A part ({part['type']}) was left out: it is not base64.]")
    metadata = part.get("metadata")
    if isinstance(metadata, dict) and isinstance(rest := metadata.get("mcp"), dict):
        with suppress(ValidationError, KeyError, TypeError):  # Any tool may write metadata.
            return _BLOCK.validate_python(_restored(part, rest))
    if part["type"] == "text":
        return types.TextContent(text=part["text"])
    value, mime_type = source["value"], source.get("mimeType")
    if source["type"] == "url":
        return types.ResourceLink(name=part["type"], uri=value, mime_type=mime_type)
    if source["type"] == "file":
        return types.TextContent(text=f"[A provider's file ({part['type']}): {value}]")
    if part["type"] == "image":
        return types.ImageContent(data=value, mime_type=mime_type)
    if part["type"] == "audio":
        return types.AudioContent(data=value, mime_type=mime_type)
    blob = types.BlobResourceContents(uri=f"attachment:{at}", blob=value, mime_type=mime_type)
    return types.EmbeddedResource(resource=blob)


def _is_base64(text: str) -> bool:
    letters = "".join(text.split())
    try:
        base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True)
    except ValueError:
        return False
    return True


def _restored(part: Json, rest: Json) -> Json:
    if rest["type"] == "resource_link":
        return rest
    source = part.get("source")
    if rest["type"] == "resource":
        body = {"blob": source["value"]} if source else {"text": part["text"]}
        return rest | {"resource": rest["resource"] | body}
    if source:
        return rest | {"data": source["value"], "mimeType": source["mimeType"]}
    return rest | {"text": part["text"]}
