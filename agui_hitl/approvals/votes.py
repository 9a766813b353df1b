"""Counting the yeses to a request.

Each of a request's rules needs its quorum of distinct people. One person's yes counts for every
rule that included them from the start. Someone whom an escalation or a reassignment has added is a
stand-in, and counts for one rule only, so that two rules never fall to one person by waiting.

What a yes counts for is fixed when it is given. So a change of the rules never completes a request.
"""

from collections.abc import Sequence

from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Vote
from agui_hitl.core.values import Caller


def of(request: ApprovalRequest, caller: Caller, requester: str) -> Vote:
    """What the caller's yes would count for."""
    named = [i for i, rule in enumerate(request.rules) if rule.include(caller, requester)]
    counted = [i for i in named if request.first_rules[i].include(caller, requester)]
    unmet = [i for i in named if not _is_met(request, i)]
    if not set(counted).intersection(unmet):
        counted = unmet[:1] or counted or named[:1]
    return Vote(caller.id, tuple(caller.roles), tuple(counted))


def add(request: ApprovalRequest, vote: Vote) -> bool:
    """Record a yes, unless it counts for nothing or repeats one, and return whether it was new."""
    if not vote.rules or any(other.by == vote.by for other in request.votes):
        return False
    request.votes, request.problem = (*request.votes, vote), None
    return True


def signers(request: ApprovalRequest, position: int) -> list[str]:
    return [vote.by for vote in request.votes if position in vote.rules]


def suffice(request: ApprovalRequest) -> bool:
    return all(_is_met(request, position) for position in range(len(request.rules)))


def meet(request: ApprovalRequest, rule: Approvers, requester: str) -> bool:
    """Whether the yeses that were given satisfy a rule that is asked for now."""
    for position, (first, last) in enumerate(zip(request.first_rules, request.rules, strict=True)):
        is_alike = set(rule.roles) == set(first.roles) and rule.quorum <= first.quorum
        is_alike &= rule.self_approval or not first.self_approval
        # An operator's choice of people stands, though the policy may have learnt of a successor.
        was_reassigned = not {*last.principals}.issuperset(first.principals)
        has_same_users = was_reassigned or set(rule.users) == set(first.users)
        if is_alike and has_same_users and _is_met(request, position):
            return True
    return sum(rule.include(voter(vote), requester) for vote in request.votes) >= rule.quorum


def one_is_enough(rules: Sequence[Approvers]) -> bool:
    return len(rules) == 1 and rules[0].quorum == 1


def voter(vote: Vote) -> Caller:
    return Caller(vote.by, vote.roles)


def _is_met(request: ApprovalRequest, position: int) -> bool:
    return len(signers(request, position)) >= request.rules[position].quorum
