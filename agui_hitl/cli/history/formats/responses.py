"""Reads the items of OpenAI's Responses API, which its Agents SDK also saves."""

from typing import Any

from agui_hitl.cli.history.formats.builder import (
    Builder,
    as_text,
    attachment,
    part_types,
    parts_of,
    stored_file,
    unknown,
)
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

_OWN_PARTS = {"input_text", "output_text", "input_image", "input_file"}
# How the types end of the items of built-in tools, and of others that only the provider reads.
_PROVIDERS_ITEMS = (
    "_call",
    "_output",
    "_tools",
    "_approval_request",
    "_approval_response",
    "compaction",
)


def envelope(value: Any) -> tuple[Json, str] | None:
    """Return a request or a response, with the name of the field that holds its items."""
    match value:
        case {"role": _} | {"type": _}:
            return None
        case {"input": str() | list() as items}:
            for key in ("previous_response_id", "conversation"):
                if value.get(key):
                    raise InvalidInput(
                        f"this Responses request has a '{key}', so the provider holds the "
                        "earlier items. Save a request with all of them in 'input'."
                    )
            said = [{"role": "user", "content": items}] if isinstance(items, str) else items
            return value | {"input": said}, "input"
        case {"object": "response", "output": list()}:
            return value, "output"
    return None


def recognises(item: Json) -> bool:
    kind = str(item.get("type"))
    if "role" in item:
        return not _OWN_PARTS.isdisjoint(part_types(item.get("content")))
    return kind in ("reasoning", "item_reference") or kind.endswith(_PROVIDERS_ITEMS)


def read(item: Json, builder: Builder) -> Json | None:
    # The Agents SDK for JavaScript writes `callId` and `function_call_result`.
    call_id = item.get("call_id", item.get("callId"))
    match item.get("type") or "message":
        case "message":
            for part in map(content_part, parts_of(item["content"])):
                if part["type"] == "text":
                    builder.text(item["role"], part["text"])
                else:
                    builder.part(item["role"], part)
        case "reasoning":
            builder.reasoning(reasoning_text(item))
        case "function_call":
            builder.call(call_id, item["name"], item["arguments"])
        case "custom_tool_call":
            builder.call(call_id, item["name"], {"input": item["input"]})
        case "function_call_output" | "custom_tool_call_output" | "function_call_result":
            builder.result(call_id, _output(item["output"]))
        case "item_reference":
            raise InvalidInput(
                "it refers to an item that the provider holds. Save the item itself."
            )
        case kind if kind.endswith(_PROVIDERS_ITEMS):
            builder.skipped.append(f"the provider's own {kind!r} item")
            return None
        case kind:
            raise InvalidInput(f"an item of type {kind!r} cannot be read.")
    return item


def reasoning_text(item: Json) -> str:
    parts = [*parts_of(item.get("summary")), *parts_of(item.get("content"))]
    return "\n\n".join(part["text"] for part in parts)


def _output(output: Any) -> str | list[Json]:
    match output:
        case {"type": "text", "text": str(text)}:
            return text
        case [{"type": str()}, *_]:
            return [content_part(part) for part in output]
    return as_text(output)


def content_part(part: Json) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)} | {"image": str(url)}:
            return attachment(url, None, kind="image")
        case (
            {"type": "input_file", "file_data": str(at)} | {"file_url": str(at)} | {"file": str(at)}
        ):
            return attachment(at, None, part.get("filename"), "document")
        case {"type": "input_image" | "input_file" as kind, "file_id": str(file_id)}:
            return stored_file("image" if kind == "input_image" else "document", file_id)
        case {"image": {"id": str(file_id)}} | {"file": {"id": str(file_id)}}:
            return stored_file("image" if "image" in part else "document", file_id)
        case {"file": {"url": str(url)}}:
            return attachment(url, None, part.get("filename"), "document")
    raise unknown(part)
