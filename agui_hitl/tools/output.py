"""A result that is more than text, and reading whatever a tool returned as one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from pydantic import BaseModel

from agui_hitl.core.calls import Content, text_part
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import as_text
from agui_hitl.tools.results import as_json, result_text

_Value = Annotated[str, Meta(min_length=1)]


@dataclass(frozen=True)
class ToolOutput:
    """What a tool returns if its result is more than text, or is a failure in its own words.

    Example:
        source = {"type": "data", "value": base64_text, "mimeType": "image/png"}
        return ToolOutput(["Sales by month:", {"type": "image", "source": source}])

    Args:
        content: What the model reads: text, or a list of texts and AG-UI 1.0 content parts.
        structured: The result as JSON data, for programs. The model reads it only if there is no
            content.
        failed: Whether the call ends as `failed`, with the content as its result.
    """

    content: str | Sequence[str | Mapping[str, Any] | BaseModel] = ""
    _: KW_ONLY
    structured: Any = None
    failed: bool = False


class NotSent(Exception):
    """A toolset's tool is certain that its call never left this process, so it may be started anew.

    It counts only from the tool's own function. Any code around that may have had an effect.
    """

    def __init__(self, function: object) -> None:
        super().__init__("the tool cannot be reached at the moment.")
        self.function = function


class _Shape(Struct, tag_field="type", rename="camel", omit_defaults=True): ...


class _Data(_Shape, tag="data"):
    value: _Value
    mime_type: str


class _Url(_Shape, tag="url"):
    value: _Value
    mime_type: str | None = None


class _File(_Shape, tag="file"):
    value: _Value
    provider: str | None = None
    mime_type: str | None = None


class _Text(Struct, omit_defaults=True):
    type: Literal["text"]
    text: str
    id: str | None = None
    metadata: Any = None


class _Attachment(Struct, omit_defaults=True):
    type: Literal["image", "audio", "video", "document"]
    source: _Data | _Url | _File
    id: str | None = None
    metadata: Any = None


def read_output(value: Any) -> tuple[Content, Any, bool]:
    """Give the content, the structured result and whether it is a failure. This never fails."""
    if not isinstance(value, ToolOutput):
        return result_text(value), None, False
    structured = _plain(value.structured)
    given: Any = value.content
    if isinstance(given, Mapping | BaseModel):
        given = [given]
    content = list(map(_part, given)) if isinstance(given, list | tuple) else result_text(given)
    if not content:
        content = "" if structured is None else as_json(structured)
    return content, structured, bool(value.failed)


def _part(given: Any) -> Json:
    """Clients post a part back with each run, so one that they would refuse must not be stored."""
    if isinstance(given, str):
        return text_part(as_text(given))
    try:
        written = _plain(given)
        is_text = isinstance(written, dict) and written.get("type") == "text"
        part: Json = msgspec.to_builtins(
            msgspec.convert(written, _Text if is_text else _Attachment)
        )
    except msgspec.ValidationError as error:
        return text_part(f"[A part was left out: it is not a content part. {str(error)[:200]}]")
    return part


def _plain(value: Any) -> Any:
    try:
        return msgspec.json.decode(as_json(value))
    except ValueError:
        return "..."  # As for any other value that cannot be written.
