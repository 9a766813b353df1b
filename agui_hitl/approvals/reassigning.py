"""Drawing attention to a waiting call, and changing whom it waits for, by timer or by hand."""

from collections.abc import Sequence

from msgspec.structs import replace

from agui_hitl.approvals import votes
from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller


def fire_timers(thread: Thread, now: float) -> None:
    """Send the reminders and make the escalations that are due. Each happens once."""
    for call in thread.pending_approvals:
        request = approval_of(call)
        if (timers := request.timers) is None:
            continue
        if timers.remind_at is not None and timers.remind_at <= now:
            request.timers = timers = replace(timers, remind_at=None)
            thread.audit("reminder", call)
        if timers.escalate_at is not None and timers.escalate_at <= now:
            request.timers = replace(timers, escalate_at=None)
            owner, added = thread.owner, timers.escalate_to
            _set_rules(request, [_widened(rule, added, owner) for rule in request.rules])
            thread.audit("escalation", call, roles=list(added))


def reassign(
    thread: Thread,
    call: Call,
    position: int | None,
    to: Approvers,
    by: str,
    reason: str | None,
) -> None:
    """Name other people in one of a call's rules. Its quorum, and any bar on the requester, stay.

    Args:
        position: Which rule. None is enough if there is only one.
    """
    request, owner = approval_of(call), thread.head.owner
    rules, could_see = list(request.rules), request.principals
    position = 0 if position is None and len(rules) == 1 else position
    if position is None or not 0 <= position < len(rules):
        raise InvalidInput(f"rule: say which of the call's rules, from 0 to {len(rules) - 1}.")
    rule = replace(rules[position], roles=to.roles, users=to.users)
    if rule.are_too_few(owner):
        others = "" if rule.self_approval else " other than the requester"
        raise InvalidInput(f"users: this rule needs a role, or {rule.quorum} of users{others}.")
    if rule == rules[position]:
        return
    rules[position] = rule
    _set_rules(request, rules)
    for vote in request.votes:
        is_named = rule.include(votes.voter(vote), owner)
        if not is_named:
            vote.rules = tuple(each for each in vote.rules if each != position)
        elif position not in vote.rules and votes.is_spare(request, vote):
            vote.rules = ()  # They are asked again, now that their yes could be of use.
    request.votes = tuple(vote for vote in request.votes if vote.rules)
    named = {"roles": list(rule.roles), "users": list(rule.users)}
    thread.audit(
        "reassignment", call, by, also_for=could_see, rule=position, reason=reason, **named
    )


def _widened(rule: Approvers, roles: Sequence[str], requester: Caller) -> Approvers:
    """A requester who could not approve does not become able to by waiting."""
    all_roles, users = tuple(dict.fromkeys([*rule.roles, *roles])), rule.named_users(requester.id)
    return Approvers(all_roles, users, rule.include(requester, requester.id), rule.quorum)


def _set_rules(request: ApprovalRequest, rules: Sequence[Approvers]) -> None:
    request.replaced_rules, request.listed_rules = request.first_rules, tuple(rules)
    # Whoever is named now was named for this call alone, and so cannot stand in for later ones.
    request.needs_person, request.can_remember = True, False
