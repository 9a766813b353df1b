"""Puts into words whom an approval waits for: who has signed, and who is missing."""

from agui_hitl.approvals.schemas import RuleRecord
from agui_hitl.cli.terminal import one_line
from agui_hitl.types import ApprovalRecord


def tally(approval: ApprovalRecord) -> str | None:
    """Count the signatures, as in `1 of 2`. It is None if one yes decides."""
    needed = sum(rule.quorum for rule in approval.rules)
    return f"{sum(map(_given, approval.rules))} of {needed}" if needed > 1 else None


def signers(approval: ApprovalRecord) -> str | None:
    return one_line(", ".join(vote.by for vote in approval.votes)) or None


def awaited(approval: ApprovalRecord) -> str:
    """Name the roles and people whose yes a pending approval lacks."""
    if tally(approval) is None:
        return _people(approval.approver_roles, approval.approver_users or _owner(approval))
    unmet = (rule for rule in approval.rules if rule.missing)
    return ", and ".join(_missing(rule, approval.requested_by) for rule in unmet)


def rule_fields(approval: ApprovalRecord) -> dict[str, object]:
    """Describe each rule, under the number that `reassign --rule` takes."""
    if tally(approval) is None:
        return {"approvers": awaited(approval) if approval.status == "pending" else None}
    return {f"rule {n}": _rule(rule, approval) for n, rule in enumerate(approval.rules)}


def _rule(rule: RuleRecord, approval: ApprovalRecord) -> str:
    lines = [f"{_given(rule)} of {rule.quorum} from {_people(rule.roles, rule.users)}"]
    if rule.signed_by:
        lines.append(f"signed: {one_line(', '.join(rule.signed_by))}")
    if rule.missing and approval.status == "pending":
        lines.append(f"missing: {_missing(rule, approval.requested_by)}")
    return "\n".join(lines)


def _missing(rule: RuleRecord, requester: str) -> str:
    barred = [] if rule.self_approval else [requester]
    left = _people(rule.roles, [name for name in rule.users if name not in rule.signed_by + barred])
    if not left:
        return f"{rule.missing} whom the rule does not name"
    but = f" (not {one_line(requester)})" if barred and rule.roles else ""
    return f"{rule.missing} from {left}{but}"


def _given(rule: RuleRecord) -> int:
    return min(len(rule.signed_by), rule.quorum)


def _owner(approval: ApprovalRecord) -> list[str]:
    """The requester decides a call that names nobody."""
    return [] if approval.approver_roles else [approval.requested_by]


def _people(roles: list[str], users: list[str]) -> str:
    return one_line(" or ".join([*(f"the role {role}" for role in roles), *users]))
