"""Reading a client's AG-UI messages.

Clients post the whole history with every run, so these are light structs with just the fields that
we use. Content parts, which are rare, are checked by the protocol package's own models.
"""

import re
from typing import Annotated, Any, Literal

import msgspec
from ag_ui.core import ContentPart
from msgspec import Struct
from pydantic import FailFast, TypeAdapter, ValidationError

from agui_hitl.core.calls import INTERIM, Content
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.limits import LIST_ITEMS, Limits
from agui_hitl.core.values import derived_id, explain


class _Attributed(Struct, rename="camel", kw_only=True, gc=False):
    subagent_run_id: str | None = None


class _Base(_Attributed, tag_field="role", rename="camel", gc=False):
    id: str
    """Empty if the client gave none."""


class Said(_Base):
    """A user, system or developer message."""

    content: Content
    name: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def role(self) -> Literal["user", "system", "developer"]:
        return self.__struct_config__.tag  # type: ignore[return-value]


class User(Said, tag="user"): ...


class System(Said, tag="system"): ...


class Developer(Said, tag="developer"): ...


class Function(Struct, gc=False):
    name: str
    arguments: str


class ToolCall(Struct, rename="camel", gc=False):
    id: str
    function: Function
    encrypted_value: str | None = None


class Assistant(_Base, tag="assistant"):
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    encrypted_value: str | None = None


class Result(_Base, tag="tool"):
    """A tool message: the result of a call, or the answer to a card."""

    tool_call_id: str
    content: Content
    error: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def is_interim(self) -> bool:
        """Whether it only says that its call is still in the background."""
        return self.content in INTERIM.values()


class Reasoning(_Base, tag="reasoning"):
    content: str


class Activity(_Base, tag="activity"): ...


ClientMessage = User | System | Developer | Assistant | Result | Reasoning | Activity

_PARTS = TypeAdapter(Annotated[list[ContentPart], FailFast()])
_SNAKE_CASE = {"tool_calls": "toolCalls", "tool_call_id": "toolCallId"}


def read_messages(messages: Any, limits: Limits) -> list[ClientMessage]:
    """Check parsed JSON, or raise InvalidInput that names the field."""
    check_length("messages", messages, limits.messages, "too_many_messages")
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        if type(message) is not dict:
            continue
        is_plain = len(message) == 3 and message.get("id") and type(message.get("content")) is str
        if not is_plain:
            _prepare(message, f"messages.{index}")
    try:
        read = msgspec.convert(messages, list[ClientMessage])
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        field = re.sub(r"\[(\d+)\]", r".\1", path.rstrip("`"))
        raise InvalidInput(f"messages{field}: {problem[:200]}") from None
    for index, each in enumerate(read):
        if len(each.id) > limits.id_chars:
            check_id(f"messages.{index}.id", each.id, limits)
        if type(each) is Assistant:
            for call in each.tool_calls or ():
                check_id(f"messages.{index}.toolCalls.id", call.id or "none", limits)
    # A client sends back what was streamed of sub-agents, which is no part of the conversation.
    return [each for each in read if each.subagent_run_id is None]


def text_key(content: Content) -> str | bytes:
    """Content in a form that can be hashed."""
    return content if isinstance(content, str) else msgspec.json.encode(content)


def check_id(field: str, value: str, limits: Limits) -> None:
    if not 0 < len(value) <= limits.id_chars:
        raise InvalidInput(f"{field}: an id has 1 to {limits.id_chars} characters.")


def check_length(field: str, items: Any, limit: int, code: str = "too_many_items") -> None:
    if isinstance(items, list) and len(items) > limit:
        raise InvalidInput(f"{field}: {len(items)} is above the limit of {limit}.", code=code)


def _prepare(message: dict[str, Any], field: str) -> None:
    """Bring, in place, the forms that clients really send into the 1.0 shape."""
    for snake, camel in _SNAKE_CASE.items():
        if snake in message:
            message.setdefault(camel, message[snake])
    check_length(f"{field}.toolCalls", message.get("toolCalls"), LIST_ITEMS)
    if message.get("id") in (None, ""):
        # A tool message is known by its call. Any other gets its id when it meets the thread.
        is_result = message.get("role") == "tool"
        message["id"] = derived_id(f"{field}/{message.get('toolCallId')}") if is_result else ""
    if isinstance(parts := message.get("content"), list):
        check_length(f"{field}.content", parts, LIST_ITEMS)
        try:
            checked = _PARTS.validate_python([_upgraded(part) for part in parts])
        except ValidationError as error:
            raise InvalidInput(explain(error, field, "content")) from None
        message["content"] = [_known_fields(part) for part in checked]


def _upgraded(part: Any) -> Any:
    """Turn a `binary` part, which 1.0 no longer has, into the part that replaced it."""
    if not isinstance(part, dict) or part.get("type") != "binary":
        return part
    mime_type = part.get("mimeType")
    family = str(mime_type).partition("/")[0]
    origins = (("data", "data"), ("url", "url"), ("id", "file"))
    key, kind = next((origin for origin in origins if part.get(origin[0])), origins[0])
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": {"type": kind, "value": part.get(key), "mimeType": mime_type},
        "metadata": {"filename": part["filename"]} if part.get("filename") else None,
    }


def _known_fields(model: Any) -> dict[str, Any]:
    """The protocol's models keep unknown keys, which must not be sent on."""
    known = {}
    for name, field in type(model).model_fields.items():
        if (value := getattr(model, name)) is not None:
            known[field.alias or name] = _known_fields(value) if name == "source" else value
    return known
