"""The types in which the API gives approvals, their events and audit entries.

Records and audit entries are also stored, so a field that is added to one needs a default.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agui_hitl.approvals.request import Choice
from agui_hitl.core.calls import Status
from agui_hitl.core.jsontext import Json

ApprovalStatus = Literal[
    "pending", "approved", "answered", "rejected", "expired", "cancelled", "allowed"
]
"""Where an approval stands. `allowed` marks a call that needed none, and whose outcome was lost."""

ApprovalFilter = Literal[ApprovalStatus, "decided", "unknown", "granted"]
"""What a list can be narrowed to: a status, all but `pending`, unknown outcomes, or live grants."""

ApprovalSort = Literal["requestedAt", "decidedAt", "expiresAt"]
"""What comes first in a list: the newest request, the newest decision, or the soonest expiry."""

EventType = Literal[
    "approval_required",
    "approval_vote",
    "approval_reminder",
    "approval_escalated",
    "approval_reassigned",
    "approval_decision",
    "approval_outcome",
    "approval_revoked",
]

Tenant = Annotated[str | None, Field(exclude_if=lambda tenant: tenant is None)]


class Schema(BaseModel):
    """The base of the API's types, whose fields are snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )


class Outcome(Schema):
    """What became of a call after its approval was decided."""

    status: Status
    """`ready` or `running` while the call is under way, and then how it ended."""
    result: str | None = None
    """The first 2,000 characters of the result, once there is one."""
    resolved_by: str | None = None
    """The operator who recorded this outcome, if it had been unknown."""


class RuleRecord(Schema):
    """One rule that a call has to meet: a number of yeses from these people."""

    roles: list[str]
    """The roles whose holders count."""
    users: list[str]
    """The users who count."""
    self_approval: bool
    """Whether the requester counts, if they are among those."""
    quorum: int
    """How many distinct people must say yes."""
    signed_by: list[str]
    """Those who have."""
    missing: int
    """How many more must."""


class VoteRecord(Schema):
    """One person's yes to the present arguments."""

    by: str
    """Who gave it."""
    at: datetime
    """When they did."""


class ApprovalRecord(Schema):
    """One call that was put to a person, with its decision and its outcome."""

    id: str
    """Names the approval in every route. It is unique across threads."""
    kind: Literal["approval", "question"]
    """`question` for a call of `ask_user`, which takes an answer."""
    status: ApprovalStatus
    """Where it stands. `allowed` marks a call that needed no approval, and lost its outcome."""
    thread_id: str
    """The thread that the call belongs to."""
    tool_call_id: str
    """The call's id in that thread's messages."""
    tool_name: str
    """The tool that is called."""
    args: Json
    """The arguments that will run, or that ran."""
    original_args: Json | None = None
    """The arguments that the model proposed, if a person changed them."""
    digest: str
    """The SHA-256 of `[toolName, args]` as compact JSON with sorted keys."""
    description: str
    """The call in words."""
    preview: str | Json | None = None
    """What the call would do, as text or as `before` and `after`."""
    why: str | None = None
    """The policy's reason for asking, and a warning if the call repeats one that has started."""
    problem: str | None = None
    """Why this worker cannot run the call, or else why the last answer in the chat was refused."""
    parameters: Json
    """The JSON Schema of `args`."""
    decisions: list[Choice]
    """The decisions that an approver may choose from."""
    approver_roles: list[str]
    """The roles that may decide. With no roles and no users, the requester decides."""
    approver_users: list[str]
    """The users who may decide."""
    self_approval: bool
    """Whether the requester may decide, if they are among those."""
    can_decide: bool = False
    """Whether the caller may decide it now, and has not said yes already."""
    has_voted: bool = False
    """Whether the caller has said yes, and it waits for others. They may still reject or edit."""
    can_cancel: bool = False
    """Whether the caller may take the call back now, as its requester or as an operator."""
    can_reassign: bool = False
    """Whether the caller may name other approvers now."""
    can_resolve: bool = False
    """Whether the caller may record its outcome now."""
    can_remember: bool
    """Whether a yes may also allow the tool for the rest of the thread."""
    remember: bool
    """Whether this approval stands as such a grant."""
    requested_by: str
    """The owner of the thread."""
    requested_at: datetime
    """When the model proposed the call."""
    expires_at: datetime | None = None
    """When the call is denied if nobody has decided it."""
    decided_by: str | None = None
    """Who decided, or whose grant did."""
    decided_at: datetime | None = None
    """When it was decided."""
    reason: str | None = None
    """The reason that came with the decision."""
    grant_id: str | None = None
    """The approval whose grant approved this one."""
    outcome: Outcome | None = None
    """What became of the call. It is null while the approval is pending."""
    rules: list[RuleRecord] = []
    """What must be met, and who has signed. It is empty if the tool just asks for any one yes."""
    votes: list[VoteRecord] = []
    """The yeses so far, oldest first, if it takes more than one."""
    revision: int = 0
    """How often it was edited and went on waiting. Send it with a yes, to bind that to `args`."""
    edited_by: str | None = None
    """Who made the latest of those edits."""
    escalated: bool = False
    """Whether it has waited so long that further roles may decide."""
    sensitive: list[str] = []
    """The arguments that the audit trail and notifications show as `[hidden]`. `*`: the result."""
    thread_deleted: bool = False
    """Whether its thread has gone, so that it is only kept for its approvers' history."""
    note: str | None = None
    """What the program that made a keyed call says about it. Nobody has checked this text."""
    agent: str | None = None
    """The agent whose tool is called."""
    tool_description: str | None = None
    """The first 300 characters of the tool's description."""
    answer_schema: Annotated[Json | None, Field(exclude_if=lambda schema: schema is None)] = None
    """The JSON Schema of a question's answer. Absent if the answer is text."""
    tenant: Tenant = None
    """The tenant of the requester. Absent if they have none."""
    background: bool = False
    """Whether the chat has gone on without the call, as opposed to pausing on its card."""
    parent_tool_call_id: Annotated[str | None, Field(exclude_if=lambda id: id is None)] = None
    """If `agent` asks as a sub-agent, the call that it works on. Absent otherwise."""


class ApprovalEvent(Schema):
    """A change to an approval, as the stream, the `notify` function and the webhook report it."""

    id: str
    """On the stream, send it as `Last-Event-ID` to resume. A repeated notification has the same."""
    type: EventType
    """Whether the approval was requested, changed or decided, has ended, or lost its grant."""
    at: datetime
    """When that happened."""
    approval: ApprovalRecord
    """The approval as it stood then."""
    tenant: Tenant = None
    """The tenant that it belongs to. Absent if there is none."""


class AuditEntry(Schema):
    """One line of the audit trail: something that happened to a call."""

    id: str
    """Unique in the trail."""
    type: str
    """What happened, such as `proposal`, `approval_decision` or `outcome`."""
    at: datetime
    """When it was stored."""
    actor: str | None = None
    """Who did it. It is null for the service itself."""
    thread_id: str
    """The thread that the call belongs to."""
    tool_call_id: str
    """The call's id in that thread's messages."""
    tool_name: str
    """The tool that was called."""
    approval_id: str | None = None
    """The call's approval, if it has one."""
    detail: Json
    """The facts that belong to this type of entry."""
    tenant: Tenant = None
    """The tenant that the thread belongs to. Absent if there is none."""
