"""Grants, and the calls that no grant covers.

A grant is a yes to the later calls of one agent's tool in one thread. It is stored on the decision
that made it. It covers a call only if its giver could approve that call now, and never a call that
may repeat one which has already taken effect out of the user's sight.
"""

import re
from typing import Any

from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")
_REMOVED = "already ran and was then removed from the chat"
_UNKNOWN = "already started, and whose outcome is unknown"


def covering(thread: Thread, call: Call, request: ApprovalRequest) -> Call | None:
    """Find the call whose grant covers `call`, if approving it takes what `request` says."""
    if approval_of(call).needs_person or not (
        request.can_remember and "approve" in request.decisions
    ):
        return None
    for grant in standing(thread, call):
        if grant.schema_hash == call.schema_hash and _giver_may_approve(thread, grant, request):
            return grant
    return None


def standing(thread: Thread, call: Call) -> list[Call]:
    """The calls that hold a grant for this call's tool. Only format 1 could make two."""
    return [
        other
        for other in thread.calls()
        if other.decision and other.decision.stands_as_grant and _same_tool(other, call)
    ]


def give(thread: Thread, call: Call, giver: Caller) -> None:
    """Make an approval a grant, in the place of any other for the same tool."""
    others = standing(thread, call)
    if any(o.schema_hash == call.schema_hash and _giver(thread, o) == giver for o in others):
        return
    for other in others:
        _end(thread, other, giver.id, "A new grant replaced it.")
    assert call.decision is not None
    call.decision.stands_as_grant = True
    thread.audit("grant", call, giver.id)


def revoke(thread: Thread, call: Call, by: str | None) -> None:
    """End the grant for this call's tool, and cancel the calls it approved that have not begun."""
    for grant in standing(thread, call):
        _end(thread, grant, by)
    for queued in thread.open_calls:
        granted = queued.decision and queued.decision.grant_id
        if granted and queued.status == "ready" and _same_tool(queued, call):
            thread.end_call(queued, "cancelled", "Not run: its standing grant was revoked.", by)


def repeat_warning(thread: Thread, call: Call) -> str | None:
    """Warn if the call may repeat one that has started, and whose result the model cannot see.

    A model that answers the same message again may word the same call differently. So until the
    user's next message, any call of that tool counts.
    """
    warning, same_message = None, True
    for part in reversed(thread.parts):
        if not isinstance(part, Turn):
            same_message &= not (isinstance(part, Message) and is_user(part) and not part.cut)
            continue
        for other in part.calls:
            is_unknown = other.status == "unknown"
            if other.name != call.name or not ((part.cut or is_unknown) and _has_started(other)):
                continue
            which = f"a call that {_UNKNOWN if is_unknown else _REMOVED}."
            if _is_repeat(call, other):
                return f"This repeats {which} Approving it runs the tool again."
            if same_message:
                warning = f"This may repeat {which} That one had other arguments."
    return warning


def was_just_declined(thread: Thread, call: Call) -> bool:
    """Whether the same call was rejected, or left to expire, since the user last spoke."""
    return any(
        other.approval and other.status in ("rejected", "expired") and other.digest == call.digest
        for turn in steps.turns_since_user(thread)
        for other in turn.calls
    )


def _end(thread: Thread, grant: Call, by: str | None, reason: str | None = None) -> None:
    assert grant.decision is not None
    grant.decision.stands_as_grant = False
    thread.audit("revocation", grant, by, reason=reason)


def _giver(thread: Thread, grant: Call) -> Caller | None:
    """Who gave a grant, with their latest known roles. Format 1 did not store those."""
    votes = approval_of(grant).votes
    if not votes:
        return None
    return thread.owner if votes[0].by == thread.head.owner else Caller(votes[0].by, votes[0].roles)


def _giver_may_approve(thread: Thread, grant: Call, request: ApprovalRequest) -> bool:
    if giver := _giver(thread, grant):
        return request.approvers.why_not(giver, thread.head.owner) is None
    return request.approvers == approval_of(grant).approvers


def _same_tool(one: Call, other: Call) -> bool:
    if (one.name, one.toolset) != (other.name, other.toolset):
        return False
    return approval_of(one).agent == approval_of(other).agent


def _has_started(call: Call) -> bool:
    # A call whose arguments were refused also ends as failed, but has no schema hash.
    ran = call.kind == "server" and call.status in ("done", "failed") and bool(call.schema_hash)
    return ran or (call.status == "unknown" and call.approval is not None)


def _is_repeat(call: Call, earlier: Call) -> bool:
    """A model that is asked again proposes what it first did, whatever a person made of that."""
    if call.name != earlier.name:
        return False
    proposed = earlier.decision.original_args if earlier.decision else None
    args = call.args
    if call.schema_hash != earlier.schema_hash:
        # A deploy may have added parameters since.
        args = {name: value for name, value in args.items() if name in earlier.args}
    return _by_value(args) in (_by_value(earlier.args), _by_value(proposed))


def _by_value(value: Any) -> Any:
    """Hide what differs between equal arguments: a Decimal's last zeros, and a set's order."""
    if isinstance(value, dict):
        return {key: _by_value(item) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return sorted(map(_by_value, value), key=jsontext.dumps)
    if isinstance(value, str) and _FRACTION.fullmatch(value):
        return value.rstrip("0").removesuffix(".")
    return value
