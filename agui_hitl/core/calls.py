"""A tool call, and the table of moves that it can make."""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from agui_hitl.approvals.request import ApprovalRequest, Decision
from agui_hitl.core.errors import IllegalMove

Status = Literal[
    "waiting",
    "ready",
    "running",
    "delegated",
    "done",
    "failed",
    "unknown",
    "rejected",
    "expired",
    "cancelled",
]
"""Where a call stands. The first four are open, and the others say how it ended."""

Kind = Literal["server", "question", "client"]
"""Who gives a call its result: a tool of the agent, a person, or the front end."""

Content = str | list[dict[str, Any]]
"""Text, or content parts in the AG-UI 1.0 shape."""

MOVES: dict[Status, frozenset[Status]] = {
    "waiting": frozenset({"ready", "rejected", "expired", "cancelled", "done"}),
    "ready": frozenset({"running", "delegated", "cancelled"}),
    # Never to unknown: a sub-agent acts only through calls of its own, which are stored.
    "delegated": frozenset({"done", "failed", "cancelled"}),
    # To running again for an idempotent tool. Back to ready only on the word of the worker that
    # marked the call, when it knows that it never started the tool.
    "running": frozenset({"done", "failed", "unknown", "running", "ready"}),
    # On the word of an operator, or of the worker that had the call and reports late.
    "unknown": frozenset({"done", "failed", "cancelled"}),
    # When an operator has said that it failed, and the tool then returns after all.
    "failed": frozenset({"done"}),
}
OPEN: frozenset[Status] = frozenset({"waiting", "ready", "running", "delegated"})

_LATER = "Its result will take the place of this text, so do not make the call again."
INTERIM: dict[Status, str] = {
    "waiting": f"This call awaits approval and has not run. {_LATER}",
    "ready": f"This call was approved and has not run yet. {_LATER}",
    "running": f"This call was approved and has not finished. {_LATER}",
    "delegated": f"This task is not finished: a part of it has had to await approval. {_LATER}",
}
"""What stands for the result of an open call in the background."""


class Call(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One tool call together with its result, so that no view can show one without the other.

    A `Model` reads the attributes below. The others belong to the service.

    Attributes:
        id: The id that the service gave the call.
        name: The name of the tool.
        arguments: A JSON object as text. For a tool of the agent, it is exactly what runs.
        status: How the call ended, such as `done` or `rejected`. One that is still `waiting` in
            the background has a result which says so.
        result: What the tool gave, or why it did not run. Send the model `told` instead.
        told: The result as text, together with any note on it.
        echo: What the provider wants back with this call, from `ModelCall.echo`.
    """

    id: str
    name: str
    arguments: str
    status: Status
    kind: Kind = "server"
    result: Content = ""
    note: str | None = None
    """What the model is told beside the result, such as that a person edited the call."""
    result_id: str | None = None
    """The result's message id, if a client chose it."""
    schema_hash: str | None = field(default=None, name="signature")
    """Identifies the parameters that the tool had when the arguments were validated."""
    approval: ApprovalRequest | None = field(default=None, name="ask")
    echo: dict[str, Any] = {}
    toolset: str | None = None
    """The toolset that offered the tool. No other tool of the same name may run the call."""
    attempt: str | None = None
    """The token of the lease under which the call was started, until its outcome is known."""
    sensitive: tuple[str, ...] = ()
    """The arguments that the audit trail and notifications must not show."""
    structured: Any = None
    """The result as JSON data, if the tool gave that beside its content."""
    progress: Any = None
    """The last that the tool said of its work while it ran: text, or JSON data."""
    predicts: dict[str, str] = {}
    """For keys of the shared state, the argument that each is to hold once the tool returns."""
    background: bool = False
    """The chat went on without it. See `core/background.py`."""
    postponed_until: float | None = None
    """When to try it again, since it is in the background and its tool could not be reached."""
    joined: str | None = None
    """The open call in the background that this one repeats, and whose result stands for it."""
    under: str | None = None
    """The call whose sub-agent made this one. See `core/subagents.py`."""
    agents: tuple[str, ...] = ()
    """The agent that made it, after those that delegated to it. Read `Thread.agents_of`."""

    @property
    def is_open(self) -> bool:
        """Whether the call has yet to get its result."""
        return self.status in OPEN

    @property
    def waits(self) -> bool:
        """Whether the call waits for an answer, or has been postponed."""
        return self.status == "waiting" or (self.is_open and self.postponed_until is not None)

    @property
    def has_started(self) -> bool:
        """Whether a call that has ended got as far as its tool."""
        # A call whose arguments were refused also ends as failed, but has no schema hash.
        ran = self.kind == "server" and self.status in ("done", "failed") and self.schema_hash
        return bool(ran) or (self.status == "unknown" and self.approval is not None)

    @property
    def shows_result(self) -> bool:
        """Whether a history has a result for the call, be it an interim one."""
        return self.background or not self.is_open

    @property
    def decision(self) -> Decision | None:
        """How the call's approval was decided. It is None in the history that a model gets."""
        return self.approval.decision if self.approval else None

    @property
    def args(self) -> dict[str, Any]:
        """The arguments, parsed."""
        return msgspec.json.decode(self.arguments, type=dict[str, Any])

    @property
    def proposed_arguments(self) -> str | None:
        """The arguments that were first proposed, if a person has changed them."""
        if self.approval and self.approval.edited:
            return self.approval.edited.proposed
        return self.decision.original_arguments if self.decision else None

    @property
    def digest(self) -> str:
        """SHA-256 of `[name, args]` as compact JSON with sorted keys."""
        return digest_of(self.name, self.args)

    @property
    def message_id(self) -> str:
        """The id of the AG-UI message that holds the result."""
        return self.result_id or f"result-{self.id}"

    @property
    def told(self) -> str:
        """The text that the model should read as the result: the result and any note on it."""
        if not self.shows_result:
            return "This call has not finished."
        text = text_of(self.result)
        return f"{text}\n\n{self.note}" if self.note else text

    @property
    def has_parts_from_tool(self) -> bool:
        """Whether a tool of the agent gave content parts, as opposed to a client."""
        return self.schema_hash is not None and not isinstance(self.result, str)

    def move(self, status: Status, result: Content = "") -> None:
        """Change the status, if `MOVES` allows it. Only the service does this."""
        if status not in MOVES.get(self.status, ()):
            raise IllegalMove(f"Call {self.id} cannot go from {self.status} to {status}.")
        self.status, self.result = status, result
        if self.background and self.is_open:
            self.result = INTERIM[status]
        if status != "unknown":
            self.attempt = None

    def add_note(self, note: str) -> None:
        """Add to what the model is told beside the result."""
        self.note = f"{self.note}\n{note}" if self.note else note


def digest_of(tool_name: str, args: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode([tool_name, args], order="sorted")).hexdigest()


def approval_of(call: Call) -> ApprovalRequest:
    """The approval request of a call that is known to have one."""
    assert call.approval is not None
    return call.approval


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def told_parts(call: Call) -> list[dict[str, Any]] | None:
    """What `Call.told` says, as parts among the result's attachments. None if it has none."""
    if isinstance(call.result, str) or all(part["type"] == "text" for part in call.result):
        return None
    return [*call.result, text_part(call.note)] if call.note else call.result


def flattened(content: Content, why: str) -> str:
    """The text, with a note in place of each attachment that says why it is missing."""
    if isinstance(content, str):
        return content
    return "\n".join(
        part["text"] if part["type"] == "text" else left_out(part, why) for part in content
    )


def left_out(attachment: dict[str, Any], why: str) -> str:
    return f"[An attachment ({attachment['type']}) was left out: {why}.]"


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")
