"""How a call is described to people: on a card, in the approvals API and in the audit trail."""

from typing import Any

from agui_hitl.approvals import access
from agui_hitl.approvals.decisions import ask_of
from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import is_user
from agui_hitl.core.thread import AuditEvent, Thread
from agui_hitl.core.values import new_id, shorten, timestamp

_RESULT_CHARS = 2_000
"""The thread has the whole result. Lists and the audit trail, which is never pruned, do not."""


def card(thread: Thread, call: Call) -> dict[str, Any]:
    ask = ask_of(call)
    return _without_none(
        id=ask.id,
        kind="question" if call.kind == "question" else "approval",
        toolName=call.name,
        args=call.args,
        description=ask.description,
        parameters=ask.parameters,
        decisions=list(ask.choices),
        preview=ask.preview,
        why=ask.why,
        problem=ask.problem,
        expiresAt=timestamp(ask.expires_at) if ask.expires_at else None,
        canRemember=ask.rememberable,
        selfApproval=ask.self_approval,
        approverRoles=list(ask.roles),
        approverUsers=list(ask.users),
        canDecide=access.why_not_approver(thread.owner, thread.head.owner, ask) is None,
    )


def verdict(call: Call) -> dict[str, Any]:
    """Who decided what, for display beside the result."""
    ask, decision = ask_of(call), call.decision
    if decision is None:
        # Without a decision, a call is waiting, or needed none and was lost in a crash.
        return {"id": ask.id, "status": "pending" if call.status == "waiting" else "allowed"}
    return _without_none(
        id=ask.id,
        status=decision.ruling,
        decidedBy=decision.by,
        decidedAt=timestamp(decision.at),
        reason=decision.reason,
        grantId=decision.grant,
        edited=decision.original_arguments is not None or None,
    )


def approval(thread: Thread, call: Call) -> dict[str, Any]:
    ask, decision = ask_of(call), call.decision
    outcome = _without_none(
        status=call.status,
        result=None if call.is_open else shorten(text_of(call.result), _RESULT_CHARS),
        resolvedBy=ask.resolved_by,
    )
    return _without_none(
        **(card(thread, call) | verdict(call)),
        threadId=thread.id,
        toolCallId=call.id,
        digest=call.digest,
        requestedBy=thread.head.owner,
        requestedAt=timestamp(ask.at),
        originalArgs=decision.original_args if decision else None,
        remember=bool(decision and decision.remember),
        outcome=None if call.status == "waiting" else outcome,
    )


def audit_entry(thread: Thread, fact: AuditEvent, now: float) -> dict[str, Any]:
    call, detail = fact.call, _without_none(**fact.detail)
    if "result" in detail:
        detail["result"] = shorten(detail["result"], _RESULT_CHARS)
    return _without_none(
        id=new_id(),
        type=fact.type,
        at=timestamp(now),
        actor=fact.actor,
        threadId=thread.id,
        toolCallId=call.id,
        toolName=call.name,
        approvalId=call.ask.id if call.ask else None,
        detail=detail,
    )


def thread_summary(thread: Thread) -> dict[str, Any]:
    head = thread.head
    first = next(filter(is_user, thread.transcript), None)
    return {
        "threadId": head.id,
        "agent": head.agent,
        "owner": head.owner,
        "status": thread.status,
        "title": text_of(first.content)[:100] if first else "",
        "createdAt": timestamp(head.created_at),
        "updatedAt": timestamp(head.updated_at),
    }


def _without_none(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
