"""What a transcript is made of."""

from typing import Any, Literal, TypeGuard

from msgspec import Struct

from agui_hitl.core.calls import Call, Content


class Message(Struct, tag="message", omit_defaults=True):
    """Something that the client said."""

    id: str
    content: Content
    role: Literal["user", "system", "developer"] = "user"
    name: str | None = None
    metadata: dict[str, Any] | None = None
    cut: bool = False
    """Left behind by a regenerate. Kept, so that a stale client cannot bring it back."""


class Turn(Struct, tag="turn", omit_defaults=True):
    """One reply of the model, with its calls and their results."""

    id: str
    text: str = ""
    calls: list[Call] = []
    reasoning: str = ""
    reasoning_id: str | None = None
    """The reasoning's message id, if a client chose it."""
    echo: dict[str, Any] = {}
    """What the provider wants back with this turn. Only the model adapter reads it."""
    cut: bool = False

    @property
    def reasoning_message_id(self) -> str:
        return self.reasoning_id or f"reasoning-{self.id}"


Entry = Message | Turn


def is_user(entry: Entry) -> TypeGuard[Message]:
    return isinstance(entry, Message) and entry.role == "user"
