"""The words of a notice, as plain text in which nothing is hidden from the reader."""

import json
import re
import unicodedata
from datetime import UTC
from typing import Any

from agui_hitl.approvals.schemas import ApprovalRecord, RuleRecord

_NOT_PLAIN = re.compile(r"[^ -~]")
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp", "Zs"}
# The blank Braille cell, and what Unicode calls default-ignorable outside those categories.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
_LINE_CHARS = 500

_OCCASIONS = {
    "approval_reminder": "Still waiting",
    "approval_escalated": "Escalated",
    "approval_reassigned": "Reassigned",
}


def visible(text: str) -> str:
    """Write line breaks, and what draws nothing or reorders its neighbours, as JSON escapes."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        is_unseen = unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character)
        return json.dumps(character)[1:-1] if is_unseen else character

    return _NOT_PLAIN.sub(escape, text)


def line(text: str) -> str:
    """Make text one short line, so that no part of it can pass for the notice's own."""
    shown = visible(text[: _LINE_CHARS + 1])
    return shown if len(shown) <= _LINE_CHARS else f"{shown[:_LINE_CHARS]}… (cut short)"


def as_json(value: Any, indent: int | None = None) -> str:
    written = json.dumps(value, ensure_ascii=False, indent=indent)
    return "\n".join(map(visible, written.split("\n")))


def title(approval: ApprovalRecord, event_type: str = "approval_required") -> str:
    """A heading. It holds nothing that a model wrote."""
    is_question = approval.kind == "question"
    if approval.status != "pending":
        occasion = approval.status.capitalize()
    elif event_type in _OCCASIONS:
        occasion = _OCCASIONS[event_type]
    elif is_question:
        occasion = "Answer needed"
    else:
        occasion = "Edited, approval needed" if approval.revision else "Approval needed"
    return f"{occasion}: {'a question' if is_question else approval.tool_name}"


def facts(approval: ApprovalRecord) -> dict[str, str]:
    """What a reader should know beside the arguments, by its label.

    A decision's reason is left out, since its writer was told of fewer readers than a channel has.
    """
    is_pending, expiry, preview = (
        approval.status == "pending",
        approval.expires_at,
        approval.preview,
    )
    waits_for = "; and ".join(_people(each, approval) for each in unmet_rules(approval))
    known = {
        "Request": approval.description,
        "Requested by": approval.requested_by,
        "Tenant": approval.tenant,
        "Agent": approval.agent != "default" and approval.agent,
        "Why": approval.why,
        "Requester's note": approval.note,
        "Preview": as_json(preview) if isinstance(preview, dict) else preview,
        "Edited by": approval.edited_by,
        "Signed by": ", ".join(vote.by for vote in approval.votes),
        "Waiting for": is_pending and waits_for,
        "Expires": is_pending and expiry and f"{expiry.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "Decided by": approval.decided_by,
    }
    return {label: line(text) for label, text in known.items() if text}


def unmet_rules(approval: ApprovalRecord) -> list[RuleRecord]:
    """The rules that lack a yes. A lone rule that names nobody names the requester here."""
    if approval.rules:
        return [rule for rule in approval.rules if rule.missing] or approval.rules
    roles, users = approval.approver_roles, approval.approver_users
    lone = RuleRecord(
        roles=roles,
        users=users if roles or users else [approval.requested_by],
        self_approval=approval.self_approval,
        quorum=1,
        signed_by=[],
        missing=1,
    )
    return [lone]


def _people(rule: RuleRecord, approval: ApprovalRecord) -> str:
    left_out = rule.signed_by if rule.self_approval else [*rule.signed_by, approval.requested_by]
    users = [user for user in rule.users if user not in left_out]
    named = " or ".join([*(f"the role {role}" for role in rule.roles), *users])
    if not named:
        return "an operator to name other approvers"
    return f"{rule.missing} of {named}" if rule.quorum > 1 else named
