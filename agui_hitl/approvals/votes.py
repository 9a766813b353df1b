"""Counting the yeses to a request.

Each of a request's rules needs its quorum of distinct people. One person's yes counts for every
rule that includes them when they give it. So only a yes can complete a request: a change of its
rules never does.
"""

from collections.abc import Sequence

from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Vote
from agui_hitl.core.values import Caller


def of(request: ApprovalRequest, caller: Caller, requester: str) -> Vote:
    """What the caller's yes would count for."""
    counted = [i for i, rule in enumerate(request.rules) if rule.include(caller, requester)]
    return Vote(caller.id, tuple(caller.roles), tuple(counted))


def add(request: ApprovalRequest, vote: Vote) -> bool:
    """Record a yes, and return whether it counts for any rule that it did not count for before."""
    before = {i for other in request.votes if other.by == vote.by for i in other.rules}
    if before.issuperset(vote.rules):
        return False
    vote.rules = tuple(sorted(before.union(vote.rules)))
    request.votes = (*(other for other in request.votes if other.by != vote.by), vote)
    return True


def signers(request: ApprovalRequest, position: int) -> list[str]:
    return [vote.by for vote in request.votes if position in vote.rules]


def suffice(request: ApprovalRequest) -> bool:
    return all(len(signers(request, i)) >= rule.quorum for i, rule in enumerate(request.rules))


def meet(request: ApprovalRequest, rule: Approvers, requester: str) -> bool:
    """Whether the yeses that were given satisfy a rule that is asked for now."""
    if rule in request.first_rules and suffice(request):
        return True
    return sum(rule.include(voter(vote), requester) for vote in request.votes) >= rule.quorum


def one_is_enough(rules: Sequence[Approvers]) -> bool:
    return len(rules) == 1 and rules[0].quorum == 1


def voter(vote: Vote) -> Caller:
    return Caller(vote.by, vote.roles)
