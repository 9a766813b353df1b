"""What a transcript is made of. Entries come by the thousand and form no cycles, so no GC."""

from collections.abc import Sequence
from typing import Any, Literal, TypeGuard

import msgspec
from msgspec import Struct

from agui_hitl.core.calls import Call, Content
from agui_hitl.core.values import derived_id


class Message(Struct, tag="message", omit_defaults=True, gc=False):
    """Something that the client said."""

    id: str
    content: Content
    role: Literal["user", "system", "developer"] = "user"
    name: str | None = None
    metadata: dict[str, Any] | None = None
    cut: bool = False
    """Left behind by a regenerate. Kept, so that a stale client cannot bring it back."""
    former: tuple[str, ...] = ()
    """Digests of what it said before an edit or a cut, to tell a stale copy from new text."""

    @property
    def digest(self) -> str:
        return derived_id(msgspec.json.encode(self.content))

    def reword(self, content: Content) -> None:
        self.former, self.content = (*self.former, self.digest), content


class Turn(Struct, tag="turn", omit_defaults=True, gc=False):
    """One reply of the model, with its calls and their results."""

    id: str
    text: str = ""
    calls: Sequence[Call] = ()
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
