"""The approval request that a call holds: what is asked of whom, and what they said."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct, field

from agui_hitl.approvals.access import Approvers, user

Choice = Literal["approve", "edit", "reject"]
"""A decision that an approver can be offered."""

DecisionStatus = Literal["approved", "answered", "rejected", "expired", "cancelled"]


class Vote(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One person's yes to a request, with the roles that they held when they gave it."""

    by: str
    roles: tuple[str, ...] = ()
    rules: tuple[int, ...] = (0,)
    """The positions of the request's rules that it counts for."""
    at: float | None = None
    """When it was given, unless it was the only yes that was needed."""
    context: Any = None
    """As in `Decision`, which takes it over."""


class Timers(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """What happens while a request waits. A time is cleared once it has been acted on."""

    remind_at: float | None = None
    escalate_at: float | None = None
    escalate_to: tuple[str, ...] = ()


class Edited(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The latest edit of a call that went on waiting after an edit."""

    by: str
    revision: int
    """How many edits there have been."""
    proposed: str
    """The arguments that the model proposed."""


class Decision(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """How a request ended."""

    status: DecisionStatus = field(name="ruling")
    at: float
    by: str | None = None
    reason: str | None = None
    original_arguments: str | None = None
    """What the model proposed, if a person changed it."""
    context: Any = None
    """Data from the approver for the tool alone. Nothing else may show it."""
    stands_as_grant: bool = field(default=False, name="remember")
    """The approver also allowed later calls of this tool, and nobody has revoked that."""
    grant_id: str | None = field(default=None, name="grant")
    """The earlier approval whose grant made this decision, if nobody was asked."""
    by_service: bool = False
    """Python code that named no caller made it, whatever the rules asked for."""

    @property
    def original_args(self) -> dict[str, Any] | None:
        original = self.original_arguments
        return msgspec.json.decode(original, type=dict[str, Any]) if original else None


class ApprovalRequest(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """What a person is asked about one call, under the rules that held when it was proposed."""

    id: str
    """Unique across threads. Answers name this, never an id that a provider chose."""
    description: str
    at: float
    expires_at: float | None = None
    why: str | None = None
    """Why approval is needed, if there is more to say than that the tool asks for it."""
    preview: str | dict[str, Any] | None = None
    encoded_parameters: Raw = field(default=Raw(b"{}"), name="parameters")
    """Stores `parameters`. A long thread has hundreds, and only those on a card are read."""
    decisions: tuple[Choice, ...] = field(default=("approve", "edit", "reject"), name="choices")
    # These three store a lone rule as format 1 does. Read it through `rules`.
    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    self_approval: bool = True
    can_remember: bool = field(default=False, name="rememberable")
    """Whether an approver may make a grant."""
    round: int = 0
    """Counts refused answers: a card that is shown again needs a new id to get buttons."""
    problem: str | None = None
    """Why the last answer in the chat was refused."""
    decision: Decision | None = None
    resolved_by: str | None = None
    """The operator who said what became of an `unknown` call."""
    agent: str | None = None
    """The agent whose tool is called. Format 1 does not have to say."""
    needs_person: bool = False
    """No grant may approve the call: it may be a repeat, or someone has tried to answer it."""
    votes: tuple[Vote, ...] = ()
    """The yeses to the present arguments. Format 1 does not have to list them."""
    listed_rules: tuple[Approvers, ...] = field(default=(), name="rules")
    """The rules, if there is more to them than the tool's own demand for one yes."""
    replaced_rules: tuple[Approvers, ...] = ()
    """The rules as they were before an escalation or a reassignment."""
    lacks_own_rule: bool = False
    """No rule asked for the tool's own approvers. One may by the time that the call starts."""
    timers: Timers | None = None
    edited: Edited | None = None
    discreet_description: str | None = None
    """The description without the values of sensitive parameters, if it can be had so."""
    note: str | None = None
    """What the program that made a keyed call tells the approvers."""
    tool_description: str | None = None
    answer_schema: dict[str, Any] | None = None
    """The JSON Schema of a question's answer, if that is more than text."""
    background: bool = False
    """The chat need not wait for the decision."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the call's arguments."""
        return msgspec.json.decode(self.encoded_parameters, type=dict[str, Any])

    @parameters.setter
    def parameters(self, schema: dict[str, Any]) -> None:
        self.encoded_parameters = Raw(msgspec.json.encode(schema))

    @property
    def rules(self) -> tuple[Approvers, ...]:
        """Who must say yes. Each of these has to be met."""
        return self.listed_rules or (Approvers(self.roles, self.users, self.self_approval),)

    @property
    def first_rules(self) -> tuple[Approvers, ...]:
        """The rules that followed from the arguments, before any escalation or reassignment."""
        return self.replaced_rules or self.rules

    @property
    def revision(self) -> int:
        return self.edited.revision if self.edited else 0

    @property
    def principals(self) -> list[str]:
        """Those who may decide, and those who have had a say in the present arguments."""
        asked = [principal for rule in self.rules for principal in rule.principals]
        editors = [self.edited.by] if self.edited else []
        return [*asked, *map(user, [*(vote.by for vote in self.votes), *editors])]

    @property
    def due_at(self) -> float | None:
        """When the wait next needs attention."""
        timers = self.timers or Timers()
        times = self.expires_at, timers.remind_at, timers.escalate_at
        return min(filter(None, times), default=None)
