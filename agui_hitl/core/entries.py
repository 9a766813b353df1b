"""The entries of a transcript: what the client said, and what the model replied.

Entries come by the thousand and form no cycles, so the garbage collector does not track them.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeGuard

import msgspec
from msgspec import Struct, field

from agui_hitl.core.calls import Call, Content, text_of
from agui_hitl.core.values import derived_id


class Message(Struct, tag="message", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A user, system or developer message from the client.

    Attributes:
        id: The id that the client gave it.
        content: Text, or a list of AG-UI content parts.
        role: Who speaks.
        name: The speaker's name, if the client gave one.
        metadata: Whatever the client attached to it.
    """

    id: str
    content: Content
    role: Literal["user", "system", "developer"] = "user"
    name: str | None = None
    metadata: dict[str, Any] | None = None
    cut: bool = False
    """It was cut from the transcript. Its id is kept, so that a stale tab cannot bring it back."""
    earlier_digests: tuple[str, ...] = field(default=(), name="former")
    """Digests of what it said before an edit or a cut, which tell a stale copy from new text."""

    @property
    def text(self) -> str:
        """The content's text, without its images and files."""
        return text_of(self.content)

    @property
    def digest(self) -> str:
        """A short hash of the content."""
        return derived_id(msgspec.json.encode(self.content))

    def reword(self, content: Content) -> None:
        """Replace the content, and remember what it was. Only the service does this."""
        self.earlier_digests, self.content = (*self.earlier_digests, self.digest), content


class Turn(Struct, tag="turn", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One reply of the model, with its calls and their results.

    Attributes:
        id: The id of its assistant message.
        text: What the model said.
        calls: The tool calls, in the model's order.
        reasoning: What the model thought, if the provider shows that.
        echo: What the provider wants back with this turn, from `Reply.echo`.
    """

    id: str
    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    reasoning_id: str | None = None
    """The reasoning's message id, if a client chose it."""
    echo: dict[str, Any] = {}
    cut: bool = False
    """It was cut from the transcript. Its calls are kept as the record of what has run."""
    under: str | None = None
    """The call whose sub-agent took this turn, which is then no part of the transcript."""
    reports: tuple[str, ...] = ()
    """The calls that had ended in the background, and for whose sake the model was asked."""
    follows_a_break: bool = False
    """It is a report, and the run before it was stopped or failed."""

    @property
    def reasoning_message_id(self) -> str:
        """The id of the AG-UI message that holds the reasoning."""
        return self.reasoning_id or f"reasoning-{self.id}"


Entry = Message | Turn
"""One item of a transcript."""


def is_user(entry: Entry) -> TypeGuard[Message]:
    return isinstance(entry, Message) and entry.role == "user"
