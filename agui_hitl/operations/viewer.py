"""Stored approvals and journal lines, as one caller may see them."""

from collections.abc import Sequence

from agui_hitl.approvals import access
from agui_hitl.approvals.access import LOCAL
from agui_hitl.core.calls import Ask
from agui_hitl.core.values import Caller
from agui_hitl.operations.schemas import ApprovalEvent, ApprovalRecord, Json
from agui_hitl.storage import layout


class Viewer:
    def __init__(self, caller: Caller = LOCAL, operator_role: str | None = None) -> None:
        self._caller = caller
        self._principals = access.principals(caller)
        self.is_operator = caller.id == LOCAL.id or operator_role in caller.roles

    @property
    def index_principals(self) -> list[str]:
        return [layout.ANY] if self.is_operator else self._principals

    def sees(self, audience: Sequence[str]) -> bool:
        return self.is_operator or any(principal in audience for principal in self._principals)

    def approval(self, stored: Json) -> ApprovalRecord:
        record = ApprovalRecord.model_validate(stored)
        rules = Ask(record.id, record.description, 0, self_approval=record.self_approval)
        rules.roles, rules.users = tuple(record.approver_roles), tuple(record.approver_users)
        refusal = access.why_not_approver(self._caller, record.requested_by, rules)
        record.can_decide = record.status == "pending" and refusal is None
        unknown = record.outcome is not None and record.outcome.status == "unknown"
        record.can_resolve = unknown and self.is_operator
        return record

    def event(self, cursor: str, line: layout.JournalLine) -> ApprovalEvent | None:
        if line.approval is None or not self.sees(line.audience):
            return None
        kind, approval = layout.APPROVAL_EVENTS[line.entry["type"]], self.approval(line.approval)
        return ApprovalEvent.model_validate(
            {"id": cursor, "type": kind, "at": line.entry["at"], "approval": approval}
        )
