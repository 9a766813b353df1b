"""Making, finding and revoking grants.

A grant is a yes to the later calls of one agent's tool in one thread. It is stored on the decision
that made it. It covers a call only if its giver could approve that call now, and never a call that
is marked as needing a person, or one that takes more than one yes.
"""

from agui_hitl.approvals import access, votes
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller


def covering(thread: Thread, call: Call, request: ApprovalRequest) -> Call | None:
    """Find the call whose grant covers `call`, if approving it takes what `request` says."""
    if approval_of(call).needs_person or not votes.one_is_enough(request.rules):
        return None
    if not (request.can_remember and "approve" in request.decisions):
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
    givers = [_giver(thread, each) for each in others if each.schema_hash == call.schema_hash]
    if any(each and (each.id, each.roles) == (giver.id, giver.roles) for each in givers):
        return
    for other in others:
        _end(thread, other, giver.id, "A new grant replaced it.")
    assert call.decision is not None
    call.decision.stands_as_grant = True
    thread.audit("grant", call, None if call.decision.by_service else giver.id)


def revoke(thread: Thread, call: Call, by: str | None) -> None:
    """End the grant for this call's tool, and cancel the calls it approved that have not begun."""
    for grant in standing(thread, call):
        _end(thread, grant, by)
    for queued in thread.open_calls:
        granted = queued.decision and queued.decision.grant_id
        if granted and queued.status == "ready" and _same_tool(queued, call):
            thread.end_call(queued, "cancelled", "Not run: its standing grant was revoked.", by)


def _end(thread: Thread, grant: Call, by: str | None, reason: str | None = None) -> None:
    assert grant.decision is not None
    grant.decision.stands_as_grant = False
    thread.audit("revocation", grant, by, reason=reason)


def _giver(thread: Thread, grant: Call) -> Caller | None:
    """Who gave a grant, with their latest known roles. Format 1 did not store those."""
    given = approval_of(grant).votes
    if not given:
        return None
    return thread.owner if given[-1].by == thread.head.owner else votes.voter(given[-1])


def _giver_may_approve(thread: Thread, grant: Call, request: ApprovalRequest) -> bool:
    if giver := _giver(thread, grant):
        return access.why_not(request.rules, giver, thread.head.owner) is None
    return request.rules == approval_of(grant).rules


def _same_tool(one: Call, other: Call) -> bool:
    if (one.name, one.toolset) != (other.name, other.toolset):
        return False
    return approval_of(one).agent == approval_of(other).agent
