"""Counting the yeses to a request.

Each of a request's rules needs its quorum of distinct people. One person's yes counts for every
rule that included them from the start. Someone whom an escalation or a reassignment has added to a
rule may instead stand in there, and then counts for that rule alone. So two rules never fall to one
person by waiting.

The yeses are counted anew only when one is given, so a change of rules never completes a request.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Vote
from agui_hitl.core.values import Caller

_Positions = tuple[int, ...]


def add(request: ApprovalRequest, vote: Vote, requester: str) -> bool:
    """Record a yes, unless it counts for nothing or repeats one, and return whether it was new."""
    if not _uses(request, vote, requester) or any(each.by == vote.by for each in request.votes):
        return False
    request.votes, request.problem = (*request.votes, vote), None
    _share_out(request, requester)
    return True


def signers(request: ApprovalRequest, position: int) -> list[str]:
    return [vote.by for vote in request.votes if position in vote.rules]


def suffice(request: ApprovalRequest) -> bool:
    return all(len(signers(request, i)) >= rule.quorum for i, rule in enumerate(request.rules))


def is_spare(request: ApprovalRequest, vote: Vote) -> bool:
    """Whether each rule that a yes counts for would be met without it."""
    return all(len(signers(request, i)) > request.rules[i].quorum for i in vote.rules)


def meet(request: ApprovalRequest, rule: Approvers, requester: str) -> bool:
    """Whether the yeses that were given satisfy a rule that is asked for now."""
    if suffice(request) and any(first.imply(rule) for first in request.first_rules):
        return True
    return sum(rule.include(voter(vote), requester) for vote in request.votes) >= rule.quorum


def one_is_enough(rules: Sequence[Approvers]) -> bool:
    return len(rules) == 1 and rules[0].quorum == 1


def voter(vote: Vote) -> Caller:
    return Caller(vote.by, vote.roles)


def _uses(request: ApprovalRequest, vote: Vote, requester: str) -> list[_Positions]:
    """The ways in which a yes could count."""
    person = voter(vote)
    named = [i for i, rule in enumerate(request.rules) if rule.include(person, requester)]
    own = tuple(i for i in named if request.first_rules[i].include(person, requester))
    return ([own] if own else []) + [(i,) for i in named if i not in own]


def _share_out(request: ApprovalRequest, requester: str) -> None:
    """Use each yes so that the fewest are missing, in whichever order they were given."""
    plans: dict[tuple[int, ...], list[_Positions]] = {tuple(r.quorum for r in request.rules): []}
    for vote in request.votes:
        earlier, plans = plans, {}
        for missing, plan in earlier.items():
            for use in _uses(request, vote, requester) or [()]:
                left = tuple(max(0, count - (i in use)) for i, count in enumerate(missing))
                plans.setdefault(left, [*plan, use])
    best = zip(request.votes, plans[min(plans, key=sum)], strict=True)
    request.votes = tuple(replace(vote, rules=use) for vote, use in best)
