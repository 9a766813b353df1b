"""How an approval is shown: on a card, in the API, in notifications and in the audit trail.

`ApprovalRecord` is the one view, and a card is a selection of its fields.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from agui_hitl.approvals import sensitive, votes
from agui_hitl.approvals.access import Approvers, Viewer, owns, why_not
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.approvals.schemas import (
    ApprovalRecord,
    ApprovalStatus,
    Outcome,
    RuleRecord,
    VoteRecord,
)
from agui_hitl.core import jsontext, subagents
from agui_hitl.core.calls import Call, approval_of, digest_of, text_of
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import AuditEvent, Thread
from agui_hitl.core.values import Caller, new_id, shorten, timestamp

_RESULT_CHARS = 2_000
"""The thread has the whole result. Lists and the audit trail do not."""

_CARD_FIELDS = {
    *("id", "kind", "tool_name", "args", "description", "parameters", "decisions", "preview"),
    *("why", "problem", "can_remember", "can_decide"),
    *("self_approval", "approver_roles", "approver_users", "answer_schema"),
}
_RARE_CARD_FIELDS = ("rules", "votes", "has_voted", "revision", "edited_by", "escalated")
"""A card has these only if they say something."""

_TOO_FEW = "Too few people may approve this call. An operator can reassign it."


class _Rule(Protocol):
    roles: list[str]
    users: list[str]
    self_approval: bool
    signed_by: list[str]


class _Asking(Protocol):
    """The fields of an `ApprovalRecord` that say who is asked."""

    requested_by: str
    approver_roles: list[str]
    approver_users: list[str]
    self_approval: bool

    @property
    def status(self) -> str: ...
    @property
    def rules(self) -> Sequence[_Rule]: ...


class Say(NamedTuple):
    can_decide: bool
    has_voted: bool


def record(thread: Thread, call: Call) -> ApprovalRecord:
    """Describe a call's approval as the thread's owner sees it."""
    request, decision, owner = approval_of(call), call.decision, thread.head.owner
    rules, is_pending = request.rules, call.status == "waiting"
    edited, timers, original = request.edited, request.timers, call.proposed_arguments
    is_stuck = is_pending and any(rule.are_too_few(owner) for rule in request.listed_rules)
    users = [rule.named_users(owner) if len(rules) > 1 else rule.users for rule in rules]
    result = None if call.is_open else shorten(text_of(call.result), _RESULT_CHARS)
    stands = "running" if call.status == "delegated" else call.status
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
        else Outcome(status=stands, result=result, resolved_by=request.resolved_by),
        rules=_rule_records(request, owner),
        votes=[VoteRecord(by=each.by, at=_moment(each.at)) for each in request.votes if each.at],
        revision=request.revision,
        edited_by=edited.by if edited else None,
        escalated=bool(timers and timers.escalate_to and timers.escalate_at is None),
        sensitive=list(call.sensitive),
        note=request.note,
        agent=request.agent,
        tool_description=request.tool_description,
        answer_schema=request.answer_schema,
        background=subagents.in_transcript(thread, call).background,
        parent_tool_call_id=call.under,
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
    # A refusal may quote a value that was never stored, and so cannot be looked for.
    shown.problem = shown.problem and sensitive.HIDDEN
    for field in ("why", "reason", "note"):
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


def say_of(approval: _Asking, caller: Caller) -> Say:
    """Whether the caller has a yes to give, or has given it."""
    if approval.status != "pending":
        return Say(False, False)
    rules = [
        Approvers((*each.roles,), (*each.users,), each.self_approval) for each in approval.rules
    ]
    lone = Approvers(
        (*approval.approver_roles,), (*approval.approver_users,), approval.self_approval
    )
    is_asked = why_not(rules or [lone], caller, approval.requested_by) is None
    has_voted = any(caller.id in each.signed_by for each in approval.rules)
    return Say(is_asked and not has_voted, has_voted)


def card(approval: ApprovalRecord) -> Json:
    """The fields of a record that a chat needs to show a card."""
    fields = approval.model_dump(include=_CARD_FIELDS, exclude_none=True)
    if rare := {name for name in _RARE_CARD_FIELDS if getattr(approval, name)}:
        fields |= approval.model_dump(mode="json", include=rare)
    if approval.parent_tool_call_id:
        fields |= approval.model_dump(include={"agent", "parent_tool_call_id"})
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
        if event.type == "refusal":
            detail["reason"] = sensitive.HIDDEN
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
    approval.can_decide, approval.has_voted = say_of(approval, caller)


def _moment(at: float) -> datetime:
    return datetime.fromisoformat(timestamp(at))
