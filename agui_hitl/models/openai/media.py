"""Converts AG-UI content parts to the shape of each API. URLs are passed on and never fetched."""

import base64
import mimetypes
from collections.abc import Callable

from agui_hitl.core.calls import Call, Content, told_parts
from agui_hitl.core.jsontext import Json
from agui_hitl.models.openai.quirks import string
from agui_hitl.models.withholding import attachment_note

_AUDIO_FORMATS = {
    "audio/wav": "wav",
    "audio/wave": "wav",
    "audio/x-wav": "wav",
    "audio/mp3": "mp3",
    "audio/mpeg": "mp3",
}
# Providers reject other image types, and would then reject every later request on the thread.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp")
_FOLLOWS = "[An attachment, which follows these results.]"


def chat_content(parts: list[Json]) -> Content:
    """Convert a message's parts for Chat Completions."""
    return _content(parts, "text", _chat_part)


def responses_content(parts: list[Json]) -> Content:
    """Convert a message's parts for Responses."""
    return _content(parts, "input_text", _responses_part)


def chat_result(call: Call) -> tuple[str, list[Json]]:
    """Convert a result for Chat Completions, whose tool messages take only text.

    Returns that text, and the attachments that a user message must bring after it.
    """
    content = chat_content(parts) if (parts := told_parts(call)) else call.told
    if isinstance(content, str):
        return content, []
    text = "\n".join(part.get("text", _FOLLOWS) for part in content)
    return text, [part for part in content if part["type"] != "text"]


def responses_result(call: Call) -> Content:
    """Convert a result for Responses."""
    return responses_content(parts) if (parts := told_parts(call)) else call.told


def _content(parts: list[Json], text_type: str, convert: Callable[[Json], Json | None]) -> Content:
    """Convert each part, putting a note in place of any attachment that cannot be sent.

    If only text remains, the result is one string.
    """
    converted = []
    for part in parts:
        if part["type"] == "text":
            if part["text"]:
                converted.append({"type": text_type, "text": part["text"]})
        else:
            converted.append(convert(part) or {"type": text_type, "text": attachment_note(part)})
    if all(part["type"] == text_type for part in converted):
        return "\n".join(part["text"] for part in converted)
    return converted


def _chat_part(part: Json) -> Json | None:
    source = part["source"]
    match part["type"], source["type"]:
        case "image", _ if url := _image_url(source):
            return {"type": "image_url", "image_url": {"url": url}}
        case "audio", "data" if format := _AUDIO_FORMATS.get(_mime_type(source)):
            audio = {"data": source["value"], "format": format}
            return {"type": "input_audio", "input_audio": audio}
        case "document", "data" if _mime_type(source).startswith("text/"):
            return _text_document(part, "text")
        case "document", "data" if _mime_type(source) == "application/pdf":
            return {"type": "file", "file": _inline_file(part)}
        case "document", "file" if _is_openai_file(source):
            return {"type": "file", "file": {"file_id": source["value"]}}
    return None


def _responses_part(part: Json) -> Json | None:
    source = part["source"]
    match part["type"], source["type"]:
        case "image", _ if url := _image_url(source):
            return {"type": "input_image", "image_url": url, "detail": "auto"}
        case "image", "file" if _is_openai_file(source):
            return {"type": "input_image", "file_id": source["value"], "detail": "auto"}
        case "document", "data" if _mime_type(source).startswith("text/"):
            return _text_document(part, "input_text")
        case "document", "data":
            return {"type": "input_file", **_inline_file(part)}
        case "document", "url" if _is_web_url(source["value"]):
            return {"type": "input_file", "file_url": source["value"]}
        case "document", "file" if _is_openai_file(source):
            return {"type": "input_file", "file_id": source["value"]}
    return None


def _image_url(source: Json) -> str | None:
    value: str = source["value"]
    if source["type"] == "url" and (_is_web_url(value) or value.startswith("data:image/")):
        return value
    if source["type"] == "data" and _mime_type(source) in _IMAGE_TYPES:
        return _data_url(source)
    return None


def _text_document(part: Json, text_type: str) -> Json | None:
    try:
        text = base64.b64decode(part["source"]["value"]).decode(errors="replace")
    except ValueError:
        return None
    return {"type": text_type, "text": f"[Attached file: {_filename(part)}]\n{text}"}


def _inline_file(part: Json) -> Json:
    return {"filename": _filename(part), "file_data": _data_url(part["source"])}


def _filename(part: Json) -> str:
    metadata = part.get("metadata")
    given = string(metadata.get("filename")) if isinstance(metadata, dict) else ""
    return given or "document" + (mimetypes.guess_extension(_mime_type(part["source"])) or "")


def _mime_type(source: Json) -> str:
    return string(source.get("mimeType")).partition(";")[0].strip().lower()


def _data_url(source: Json) -> str:
    return f"data:{_mime_type(source)};base64,{source['value']}"


def _is_web_url(url: str) -> bool:
    # Other schemes are not sent: a self-hosted provider might read a file: URL from its own disk.
    return url[:8].lower().startswith(("http://", "https://"))


def _is_openai_file(source: Json) -> bool:
    return source.get("provider") in (None, "openai", "azure")
