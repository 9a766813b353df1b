"""How an approval is shown: on a card, in the API, in notifications and in the audit trail.

`ApprovalRecord` is the one view, and a card is a selection of its fields. Records and audit entries
are also stored, so a field that is added to one needs a default.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agui_hitl.approvals import sensitive, votes
from agui_hitl.approvals.access import Approvers, Viewer, owns, why_not
from agui_hitl.approvals.request import ApprovalRequest, Choice
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call, Status, approval_of, digest_of, text_of
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import AuditEvent, Thread
from agui_hitl.core.values import Caller, new_id, shorten, timestamp

ApprovalStatus = Literal[
    "pending", "approved", "answered", "rejected", "expired", "cancelled", "allowed"
]
"""Where an approval stands. `allowed` marks a call that needed none, and whose outcome was lost."""

ApprovalFilter = Literal[ApprovalStatus, "decided", "unknown"]
"""What a list can be narrowed to: a status, all but `pending`, or calls with an unknown outcome."""

EventType = Literal[
    "approval_required",
    "approval_vote",
    "approval_reminder",
    "approval_escalated",
    "approval_reassigned",
    "approval_decision",
    "approval_outcome",
]

Tenant = Annotated[str | None, Field(exclude_if=lambda tenant: tenant is None)]

_RESULT_CHARS = 2_000
"""The thread has the whole result. Lists and the audit trail do not."""

_CARD_FIELDS = {
    *("id", "kind", "tool_name", "args", "description", "parameters", "decisions", "preview"),
    *("why", "problem", "can_remember", "can_decide"),
    *("self_approval", "approver_roles", "approver_users"),
}
_RARE_CARD_FIELDS = ("rules", "votes", "has_voted", "revision", "edited_by", "escalated")
"""A card has these only if they say something."""

_TOO_FEW = "Too few people may approve this call. An operator can reassign it."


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
    """`question` for a call of `ask_user`, which takes an answer in text."""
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
    """The arguments that the audit trail and notifications show as `[hidden]`."""
    thread_deleted: bool = False
    """Whether its thread has gone, so that it is only kept for its approvers' history."""
    tenant: Tenant = None
    """The tenant of the requester. Absent if they have none."""


class ApprovalEvent(Schema):
    """A change to an approval, as the stream, the `notify` function and the webhook report it."""

    id: str
    """On the stream, send it as `Last-Event-ID` to resume. A repeated notification has the same."""
    type: EventType
    """Whether the approval was requested, has changed, was decided, or has got its outcome."""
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


def record(thread: Thread, call: Call) -> ApprovalRecord:
    """Describe a call's approval as the thread's owner sees it."""
    request, decision, owner = approval_of(call), call.decision, thread.head.owner
    rules, is_pending = request.rules, call.status == "waiting"
    edited, timers = request.edited, request.timers
    original = decision.original_arguments if decision else edited and edited.proposed
    is_stuck = is_pending and any(rule.are_too_few(owner) for rule in request.listed_rules)
    users = [rule.named_users(owner) if len(rules) > 1 else rule.users for rule in rules]
    result = None if call.is_open else shorten(text_of(call.result), _RESULT_CHARS)
    described = ApprovalRecord(
        id=request.id,
        kind="question" if call.kind == "question" else "approval",
        status=status_of(call),
        thread_id=thread.id,
        tool_call_id=call.id,
        tool_name=call.name,
        args=call.args,
        original_args=jsontext.loads_object(original) if original else None,
        digest=call.digest,
        description=request.description,
        preview=request.preview,
        why=request.why,
        problem=request.problem or (_TOO_FEW if is_stuck else None),
        parameters=request.parameters,
        decisions=list(request.decisions),
        approver_roles=list(dict.fromkeys(role for rule in rules for role in rule.roles)),
        approver_users=list(dict.fromkeys(name for named in users for name in named)),
        self_approval=any(rule.self_approval for rule in rules),
        can_remember=request.can_remember,
        remember=bool(decision and decision.stands_as_grant),
        requested_by=owner,
        requested_at=_moment(request.at),
        expires_at=_moment(request.expires_at) if request.expires_at else None,
        decided_by=decision.by if decision else None,
        decided_at=_moment(decision.at) if decision else None,
        reason=decision.reason if decision else None,
        grant_id=decision.grant_id if decision else None,
        outcome=None
        if is_pending
        else Outcome(status=call.status, result=result, resolved_by=request.resolved_by),
        rules=_rule_records(request, owner),
        votes=[VoteRecord(by=each.by, at=_moment(each.at)) for each in request.votes if each.at],
        revision=request.revision,
        edited_by=edited.by if edited else None,
        escalated=bool(timers and timers.escalate_to and timers.escalate_at is None),
        sensitive=list(call.sensitive),
        tenant=thread.head.tenant,
    )
    _set_say(described, thread.owner)
    return described


def discreet_record(thread: Thread, call: Call) -> ApprovalRecord:
    """Describe an approval without the values of its sensitive parameters."""
    shown = record(thread, call)
    if not (names := call.sensitive):
        return shown
    shown.args = sensitive.hide_in_args(shown.args, names)
    shown.original_args = shown.original_args and sensitive.hide_in_args(shown.original_args, names)
    # A digest would let anyone find a short value by trying them all.
    shown.digest, shown.preview = digest_of(call.name, shown.args), None
    shown.description = approval_of(call).discreet_description or f"Run {call.name}"
    for field in ("why", "problem", "reason"):
        if text := getattr(shown, field):
            setattr(shown, field, sensitive.hide_in_text(text, call))
    if shown.outcome and shown.outcome.result:
        result = sensitive.hide_in_text(text_of(call.result), call)
        shown.outcome.result = shorten(result, _RESULT_CHARS)
    return shown


def seen_by(viewer: Viewer, approval: ApprovalRecord) -> ApprovalRecord:
    """Set in a record what this viewer may do with it, and return it."""
    caller, is_pending = viewer.caller, approval.status == "pending"
    _set_say(approval, caller)
    approval.can_cancel = is_pending and (viewer.is_operator or owns(caller, approval.requested_by))
    approval.can_reassign = is_pending and viewer.may_reassign(approval.requested_by)
    is_unknown = approval.outcome is not None and approval.outcome.status == "unknown"
    approval.can_resolve = is_unknown and viewer.is_operator
    return approval


def card(approval: ApprovalRecord) -> Json:
    """The fields of a record that a chat needs to show a card."""
    fields = approval.model_dump(include=_CARD_FIELDS, exclude_none=True)
    if rare := {name for name in _RARE_CARD_FIELDS if getattr(approval, name)}:
        fields |= approval.model_dump(mode="json", include=rare)
    if approval.expires_at:
        fields["expiresAt"] = approval.expires_at.isoformat(timespec="milliseconds")[:-6] + "Z"
    return fields


def receipt(call: Call) -> Json:
    """Who decided what, for a chat to show beside the result. A snapshot has one for each call."""
    fields: Json = {"id": approval_of(call).id, "status": status_of(call)}
    if decision := call.decision:
        if decision.by is not None:
            fields["decidedBy"] = decision.by
        fields["decidedAt"] = timestamp(decision.at)
        if decision.reason is not None:
            fields["reason"] = decision.reason
        if decision.grant_id:
            fields["grantId"] = decision.grant_id
        if decision.original_arguments is not None:
            fields["edited"] = True
    if len(given := approval_of(call).votes) > 1:
        fields["signedBy"] = [vote.by for vote in given]
    return fields


def audit_entry(thread: Thread, event: AuditEvent, now: float) -> Json:
    """Write an `AuditEntry` as JSON. A cycle makes six, and none is read until it is stored."""
    call = event.call
    detail = {name: value for name, value in event.detail.items() if value is not None}
    if call.sensitive:
        _hide_in_detail(detail, call)
    if "result" in detail:
        detail["result"] = shorten(detail["result"], _RESULT_CHARS)
    entry = {
        "id": new_id(),
        "type": event.type,
        "at": timestamp(now),
        "actor": event.actor,
        "threadId": thread.id,
        "toolCallId": call.id,
        "toolName": call.name,
        "approvalId": call.approval.id if call.approval else None,
        "detail": detail,
        "tenant": thread.head.tenant,
    }
    return {name: value for name, value in entry.items() if value is not None}


def status_of(call: Call) -> ApprovalStatus:
    if decision := call.decision:
        return decision.status
    return "pending" if call.status == "waiting" else "allowed"


def _hide_in_detail(detail: Json, call: Call) -> None:
    for name in detail.keys() & ("args", "originalArgs"):
        detail[name] = sensitive.hide_in_args(detail[name], call.sensitive)
    for name in detail.keys() & ("reason", "result"):
        detail[name] = sensitive.hide_in_text(detail[name], call)
    if "digest" in detail:
        detail["digest"] = digest_of(call.name, sensitive.hide_in_args(call.args, call.sensitive))


def _rule_records(request: ApprovalRequest, requester: str) -> list[RuleRecord]:
    is_approved = request.decision is not None and request.decision.status == "approved"
    return [
        RuleRecord(
            roles=list(rule.roles),
            users=list(rule.named_users(requester)),
            self_approval=rule.self_approval,
            quorum=rule.quorum,
            signed_by=(signed := votes.signers(request, position)),
            missing=0 if is_approved else max(0, rule.quorum - len(signed)),
        )
        for position, rule in enumerate(request.listed_rules)
    ]


def _set_say(approval: ApprovalRecord, caller: Caller) -> None:
    """Set whether the caller has a yes to give, or has given it."""
    rules = [
        Approvers((*each.roles,), (*each.users,), each.self_approval) for each in approval.rules
    ]
    lone = Approvers(
        (*approval.approver_roles,), (*approval.approver_users,), approval.self_approval
    )
    is_pending = approval.status == "pending"
    is_asked = is_pending and why_not(rules or [lone], caller, approval.requested_by) is None
    approval.has_voted = is_pending and any(caller.id in each.signed_by for each in approval.rules)
    approval.can_decide = is_asked and not approval.has_voted


def _moment(at: float) -> datetime:
    return datetime.fromisoformat(timestamp(at))
