"""A tool call, and the table of moves that it can make."""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agui_hitl.core.errors import IllegalMove

Status = Literal[
    "waiting", "ready", "running", "done", "failed", "unknown", "rejected", "expired", "cancelled"
]
Kind = Literal["server", "question", "client"]
Choice = Literal["approve", "edit", "reject"]
Ruling = Literal["approved", "answered", "rejected", "expired", "cancelled"]
Content = str | list[dict[str, Any]]
"""Text, or content parts in the AG-UI 1.0 shape."""

MOVES: dict[Status, frozenset[Status]] = {
    "waiting": frozenset({"ready", "rejected", "expired", "cancelled", "done"}),
    "ready": frozenset({"running", "cancelled"}),
    "running": frozenset({"done", "failed", "unknown"}),
    # Back to ready for an idempotent tool; to done or failed on an operator's word.
    "unknown": frozenset({"ready", "done", "failed"}),
}
OPEN: frozenset[Status] = frozenset({"waiting", "ready", "running"})


class Decision(Struct, omit_defaults=True):
    """How a wait ended."""

    ruling: Ruling
    at: float
    by: str | None = None
    reason: str | None = None
    original_arguments: str | None = None
    """What the model proposed, if a person changed it."""
    context: Any = None
    """For the tool alone. No view of the thread shows it."""
    remember: bool = False
    grant: str | None = None
    """The earlier approval whose standing grant made this one."""

    @property
    def original_args(self) -> dict[str, Any] | None:
        original = self.original_arguments
        return msgspec.json.decode(original, type=dict[str, Any]) if original else None


class Ask(Struct, omit_defaults=True):
    """What a person is asked, under the rules that held when the call was proposed."""

    id: str
    """Unique across threads. Answers name this, never an id that a provider chose."""
    description: str
    at: float
    expires_at: float | None = None
    why: str | None = None
    """The policy's reason for asking."""
    preview: str | dict[str, Any] | None = None
    parameters: dict[str, Any] = {}
    choices: tuple[Choice, ...] = ("approve", "edit", "reject")
    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    self_approval: bool = True
    rememberable: bool = False
    round: int = 0
    """Counts refused answers: a card that is shown again needs a new id to get buttons."""
    problem: str | None = None
    """Why the last answer was refused."""
    decision: Decision | None = None
    resolved_by: str | None = None
    """The operator who said what became of an `unknown` call."""


class Call(Struct, omit_defaults=True):
    """One tool call. It owns its result, so no view can show one without the other."""

    id: str
    name: str
    arguments: str
    """A JSON object: for a server tool, exactly what runs."""
    status: Status
    kind: Kind = "server"
    result: Content = ""
    note: str | None = None
    """Told to the model beside the result."""
    result_id: str | None = None
    """The result's message id, if a client chose it."""
    signature: str | None = None
    """The tool's parameters when it was called, so that a deploy cannot change their meaning."""
    ask: Ask | None = None
    echo: dict[str, Any] = {}
    """What the provider wants back with this call. Only the model adapter reads it."""

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def decision(self) -> Decision | None:
        return self.ask.decision if self.ask else None

    @property
    def args(self) -> dict[str, Any]:
        return msgspec.json.decode(self.arguments, type=dict[str, Any])

    @property
    def digest(self) -> str:
        """SHA-256 of `[name, args]` as compact JSON with sorted keys."""
        canonical = msgspec.json.encode([self.name, self.args], order="sorted")
        return hashlib.sha256(canonical).hexdigest()

    @property
    def message_id(self) -> str:
        return self.result_id or f"result-{self.id}"

    @property
    def told(self) -> str:
        """The result as the model reads it. Even an open call has one."""
        if self.is_open:
            return "This call has not finished."
        text = text_of(self.result)
        return f"{text}\n\n{self.note}" if self.note else text

    def move(self, status: Status, result: Content = "") -> None:
        if status not in MOVES.get(self.status, ()):
            raise IllegalMove(f"Call {self.id} cannot go from {self.status} to {status}.")
        self.status, self.result = status, result


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")
