"""What an edit does to a waiting call: it becomes a new proposal under the same id."""

from collections.abc import Sequence
from dataclasses import dataclass

from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Edited
from agui_hitl.approvals.rules import Ruling
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller


@dataclass(frozen=True, slots=True)
class Edit:
    """An answer's new arguments, after the tool has validated them and the policy judged them."""

    arguments: str
    schema_hash: str
    ruling: Ruling
    request: ApprovalRequest
    """What would have been asked, and of whom, had the model proposed these arguments."""

    @property
    def needs_nobody(self) -> bool:
        return self.ruling.action == "allow"


def apply(call: Call, edit: Edit) -> None:
    """Make the request what it would be had the model proposed these arguments, without votes."""
    request, judged = approval_of(call), edit.request
    request.description, request.preview = judged.description, judged.preview
    request.discreet_description = judged.discreet_description
    request.why, request.parameters = judged.why, judged.parameters
    call.arguments, call.schema_hash, request.votes = edit.arguments, edit.schema_hash, ()
    request.lacks_own_rule = judged.lacks_own_rule
    # Under the same rules, an escalation or a reassignment stands, and the clock runs on.
    if not _are_same(judged.rules, request.first_rules):
        request.roles, request.users = judged.roles, judged.users
        request.self_approval, request.can_remember = judged.self_approval, judged.can_remember
        request.listed_rules, request.replaced_rules = judged.listed_rules, ()
        request.expires_at, request.timers = judged.expires_at, judged.timers


def note_revision(thread: Thread, call: Call, editor: Caller, before: str) -> None:
    """Number an edit that others have to answer, or that has cleared their votes."""
    request = approval_of(call)
    proposed = request.edited.proposed if request.edited else before
    request.edited = Edited(editor.id, request.revision + 1, proposed)
    request.needs_person, request.problem = True, None
    if "approve" not in request.decisions:
        # The call had to be edited, and has been. If each approver edited it, none would agree.
        request.decisions = ("approve", *request.decisions)
    thread.audit("edit", call, editor.id, args=call.args, digest=call.digest)


def _are_same(some: Sequence[Approvers], others: Sequence[Approvers]) -> bool:
    """A policy may list the same people in another order each time."""
    pairs = zip(some, others, strict=False)
    return len(some) == len(others) and all(a.imply(b) and b.imply(a) for a, b in pairs)
