"""Taking one person out of approvals and audit entries.

Their own calls lose their content. In everyone else's, their id gives way to a random pseudonym, so
that two signers still read as two.
"""

import re
from typing import Any

from msgspec.structs import replace

from agui_hitl.approvals import access, grants
from agui_hitl.approvals.access import Approvers
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread

ERASED = "[erased]"

_PERSON_FIELDS = {"actor", "by", "decidedBy", "editedBy", "requestedBy", "resolvedBy"}
_PEOPLE_FIELDS = {"approverUsers", "signedBy", "users"}
_NESTED_FIELDS = {"detail", "outcome", "rules", "votes"}
_KEPT_DETAILS = {"action", "byService", "grantId", "roles", "rule", "status"}
_CONTENT_FIELDS = {"note", "originalArgs", "preview", "problem", "reason", "why"}


class Person:
    """Someone who is being erased."""

    def __init__(self, user_id: str, tenant: str | None, pseudonym: str) -> None:
        self.id, self.tenant, self.pseudonym = user_id, tenant, pseudonym
        self.principal, self._new_principal = access.scoped(
            tenant, map(access.user, (user_id, self.pseudonym))
        )
        self._in_refusal = re.compile(
            rf"(^Only | or ){re.escape(user_id)}(?=( or .*)? may decide this call\.$)", re.DOTALL
        )

    def out_of_audience(self, audience: list[str]) -> list[str]:
        return [self._new_principal if each == self.principal else each for each in audience]

    def out_of(self, fields: Json) -> Json:
        """Rename them in an approval or an audit entry, but not within a call's own content."""
        renamed = {name: self._field(name, value) for name, value in fields.items()}
        if fields.get("type") == "refusal" and (reason := renamed["detail"].get("reason")):
            renamed["detail"]["reason"] = self._text(reason)
        return renamed

    def out_of_thread(self, thread: Thread) -> None:
        """Rename them in someone else's thread, and end their grants and their pending votes."""
        for call in thread.calls():
            if call.decision and call.decision.stands_as_grant and call.decision.by == self.id:
                grants.revoke(thread, call, None)
        for call in thread.pending_approvals:
            self._take_back_vote(thread, call)
        for call in thread.calls():
            if call.approval and self._out_of_request(call):
                thread.touch_call(call)

    def _take_back_vote(self, thread: Thread, call: Call) -> None:
        """Remove their vote, or else they could add a second to the one under their pseudonym."""
        request = approval_of(call)
        if (others := tuple(v for v in request.votes if v.by != self.id)) != request.votes:
            request.votes = others
            thread.audit("revocation", call, reason="A vote was taken back: its giver was erased.")

    def _out_of_request(self, call: Call) -> bool:
        before = approval_of(call)
        votes, decision, edited = before.votes, before.decision, before.edited
        had_a_say = any(each and each.by == self.id for each in (decision, *votes))
        if decision and had_a_say and not call.is_open:
            # What they sent for the tool has been used.
            decision = replace(decision, context=None)
            votes = tuple(replace(vote, context=None) for vote in votes)
        call.approval = replace(
            before,
            users=self._names(before.users),
            listed_rules=tuple(map(self._rule, before.listed_rules)),
            replaced_rules=tuple(map(self._rule, before.replaced_rules)),
            votes=tuple(replace(vote, by=self._name(vote.by)) for vote in votes),
            decision=decision and replace(decision, by=self._name(decision.by)),
            edited=edited and replace(edited, by=self._name(edited.by)),
            resolved_by=self._name(before.resolved_by),
            problem=before.problem and self._text(before.problem),
        )
        return call.approval != before

    def _field(self, name: str, value: Any) -> Any:
        if name in _PERSON_FIELDS:
            return self._name(value)
        if name in _PEOPLE_FIELDS:
            return list(self._names(value))
        if name in _NESTED_FIELDS and value:
            return list(map(self.out_of, value)) if isinstance(value, list) else self.out_of(value)
        return self._text(value) if name == "problem" and value else value

    def _rule(self, rule: Approvers) -> Approvers:
        return replace(rule, users=self._names(rule.users))

    def _names(self, names: Any) -> tuple[str, ...]:
        return tuple(map(self._name, names))

    def _name(self, name: Any) -> Any:
        return self.pseudonym if name == self.id else name

    def _text(self, text: str) -> str:
        """Rename them in the service's own refusal, the one text where an id is not just a word."""
        return self._in_refusal.sub(rf"\g<1>{self.pseudonym}", text)


def without_content(entry: Json) -> Json:
    """Keep of an audit entry what happened, to which tool and when. A thread's id may say more."""
    detail = {name: value for name, value in entry["detail"].items() if name in _KEPT_DETAILS}
    return entry | {"threadId": ERASED, "detail": detail | {"erased": True}}


def approval_without_content(approval: Json) -> Json:
    kept = {name: value for name, value in approval.items() if name not in _CONTENT_FIELDS}
    outcome = {name: value for name, value in approval["outcome"].items() if name != "result"}
    blank = {"threadId": ERASED, "description": ERASED, "args": {}, "digest": "", "parameters": {}}
    return kept | blank | {"outcome": outcome}
