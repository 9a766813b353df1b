"""Converts AG-UI content parts to Pydantic AI's. URLs are passed on or left out, never fetched."""

import base64
import re

from pydantic_ai.messages import BinaryContent, DocumentUrl, ImageUrl, UserContent

from agui_hitl.core.calls import Content
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import well_formed
from agui_hitl.models.withholding import attachment_note

_PDF = "application/pdf"
_IMAGES_AND_PDF = r"image/(png|jpeg|gif|webp)|application/pdf"
# What each API takes inline. One that is not here is offered everything, and may refuse it.
_TAKEN = {
    "anthropic": _IMAGES_AND_PDF,
    "bedrock": rf"{_IMAGES_AND_PDF}|video/.+|application/(msword|vnd\.(ms-excel|openxml).*)",
}
_DATA_URL = re.compile(r"data:([^,]*);base64,(.*)", re.S)


def user_content(content: Content, system: str) -> list[UserContent]:
    """Convert a message, with a note in place of each attachment that is not sent."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    converted: list[UserContent] = []
    for part in parts:
        if part["type"] != "text":
            converted.append(_attachment(part, system) or attachment_note(part))
        elif part["text"].strip():
            converted.append(well_formed(part["text"]))
    return converted


def _attachment(part: Json, system: str) -> UserContent | None:
    source = part["source"]
    value, mime_type = source["value"], _mime_type(source.get("mimeType") or "")
    if source["type"] == "data":
        return _inline(part, value, mime_type, system)
    if source["type"] != "url":
        return None
    if found := _DATA_URL.match(value):
        return _inline(part, found[2], _mime_type(found[1]), system)
    # Pydantic AI would download any other URL itself, from inside the service's network.
    if system == "anthropic" and value.lower().startswith(("http://", "https://")):
        if part["type"] == "image":
            return ImageUrl(value)
        if mime_type == _PDF:
            return DocumentUrl(value, media_type=_PDF)
    return None


def _inline(part: Json, encoded: str, mime_type: str, system: str) -> UserContent | None:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return None
    if mime_type.startswith("text/") or mime_type == "application/json":
        metadata = part.get("metadata")
        name = metadata.get("filename") if isinstance(metadata, dict) else None
        return f"[Attached file: {name or 'document'}]\n{data.decode(errors='replace')}"
    if data and re.fullmatch(_TAKEN.get(system, ".+/.+"), mime_type):
        return BinaryContent(data, media_type=mime_type)
    return None


def _mime_type(given: str) -> str:
    return given.partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
