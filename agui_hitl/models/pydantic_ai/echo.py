"""What a provider wants back with a turn or a call.

An echo passes through clients. So it is read into these types, which hold only text, and is used
only for the model that it names. It can add no call, and cannot change what a turn said.
"""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import Model

from agui_hitl.core.values import well_formed

CALL_ID = re.compile(r"\A[A-Za-z0-9_-]{1,64}\Z")
_Base64 = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9+/]*={0,2}\Z")]


class _Signed(Struct, omit_defaults=True, kw_only=True):
    thought_signature: _Base64 | None = None
    """Gemini puts one on a part of any kind."""

    @property
    def details(self) -> dict[str, Any] | None:
        return {"thought_signature": self.thought_signature} if self.thought_signature else None


class Thought(_Signed, tag="thought"):
    """A block of reasoning. Its text is here too, since a client may drop reasoning messages."""

    text: str
    signature: str | None = None
    id: str | None = None


class Said(_Signed, tag="text"):
    """The place of the next characters of the turn's text."""

    length: Annotated[int, Meta(ge=0)]


class Called(Struct, tag="call"):
    """The place of the turn's next call."""


class TurnEcho(Struct, omit_defaults=True):
    """The parts of a signed reply, whose order providers check too."""

    model: str
    parts: list[Thought | Said | Called]
    provider: str | None = None
    system: str | None = None


class CallEcho(_Signed):
    model: str
    id: Annotated[str, Meta(pattern=CALL_ID.pattern)] | None = None


Echo = TypeVar("Echo", TurnEcho, CallEcho)


def read(echo: dict[str, Any], kind: type[Echo], model: Model) -> Echo | None:
    """Return the echo, if it is well formed and is for this model."""
    if echo.get("model") != _owner(model):
        return None
    try:
        return msgspec.convert(echo, kind)
    except ValueError:
        return None


def of_turn(response: ModelResponse, model: Model) -> dict[str, Any]:
    parts: list[Thought | Said | Called] = []
    is_signed = False
    for part in response.parts:
        if not isinstance(part, ThinkingPart | TextPart | ToolCallPart):
            continue
        signature = _thought_signature(part)
        is_signed |= bool(signature)
        if isinstance(part, ToolCallPart):
            parts.append(Called())
        elif isinstance(part, TextPart):
            parts.append(Said(len(well_formed(part.content)), thought_signature=signature))
        elif part.signature or signature:  # Unsigned reasoning would go back as plain text.
            is_signed = True
            text = well_formed(part.content)
            parts.append(Thought(text, part.signature, part.id, thought_signature=signature))
    echo = TurnEcho(_owner(model), parts, response.provider_name, response.canonical_system)
    return _plain(echo) if is_signed else {}


def of_call(part: ToolCallPart, model: Model) -> dict[str, Any]:
    id = part.tool_call_id if CALL_ID.match(part.tool_call_id) else None
    return _plain(CallEcho(_owner(model), id, thought_signature=_thought_signature(part)))


def _owner(model: Model) -> str:
    return f"{model.system}:{model.model_name}"


def _thought_signature(part: ThinkingPart | TextPart | ToolCallPart) -> str | None:
    return (part.provider_details or {}).get("thought_signature")


def _plain(echo: Struct) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.to_builtins(echo)
    return plain
