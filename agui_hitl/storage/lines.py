"""The lines of the journal: how a commit writes them, and how they are tagged and read.

A call's arguments are stored on the line that proposes or edits them. Its other lines hold a
*reference* in their place, which `storage/arguments.py` resolves. Short arguments are repeated
instead, since a reference would save nothing and cost a read.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import view
from agui_hitl.approvals.schemas import EventType
from agui_hitl.core.calls import Call
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import AuditEvent, Thread
from agui_hitl.core.values import ThreadAddress, derived_id
from agui_hitl.storage import indexes
from agui_hitl.storage.format import encode
from agui_hitl.telemetry import logger

EVENT_TYPES: dict[str, EventType] = {
    "approval_required": "approval_required",
    "approval_decision": "approval_decision",
    "outcome": "approval_outcome",
    "resolution": "approval_outcome",
}
"""The audit lines that subscribers are told of, and under which name."""

UPDATE_TYPES: dict[str, EventType] = {
    "vote": "approval_vote",
    "reminder": "approval_reminder",
    "escalation": "approval_escalated",
    "reassignment": "approval_reassigned",
    "revocation": "approval_revoked",
}
"""These lines are events too, if they leave the call waiting or end its grant."""

ARGUMENT_FIELDS = ("args", "originalArgs")
"""Where an entry's `detail`, and an approval, hold arguments or a reference to them."""

_SHORT_ARGUMENTS = 128


class JournalLine(Struct, omit_defaults=True):
    """The stored body of a journal entry."""

    audience: list[str]
    entry: Raw
    """An `AuditEntry`."""
    approval: Raw = Raw()
    """On the lines that are events, the `ApprovalRecord` as it stood after the commit."""
    update: Raw = Raw()
    """The same for `UPDATE_TYPES`. Readers of format 1 would fail on those in `approval`."""
    is_listed: bool = False
    """Its commit kept the approval's listings up to date, as one of format 1 does not."""


class Heading(Struct, rename="camel"):
    """The fields of an entry that it is found by."""

    id: str
    type: str
    at: datetime
    thread_id: str
    tool_name: str
    actor: str | None = None
    tenant: str | None = None
    approval_id: str | None = None

    @property
    def thread(self) -> ThreadAddress:
        return ThreadAddress(self.tenant, self.thread_id)


_decode_line = msgspec.json.Decoder(JournalLine).decode
_decode_heading = msgspec.json.Decoder(Heading).decode


def write(thread: Thread, approvals: indexes.ApprovalViews | None, now: float) -> list[bytes]:
    """The lines for a commit of the thread's changes. Without `approvals`, none is an event."""
    found = []
    for event in thread.changes.audit:
        call, entry = event.call, view.audit_entry(thread, event, now)
        if _has_long_arguments(call):
            _refer(entry["detail"], keep="args" if _brings_arguments(event) else None)
        line = JournalLine(indexes.audience(thread, call, event.also_for), Raw(encode(entry)))
        line.is_listed = True
        if approvals and call.approval and event.type in EVENT_TYPES:
            line.approval = _approval(thread, call, approvals)
        elif approvals and _is_update(event):
            line.update = _approval(thread, call, approvals)
        found.append(encode(line))
    return found


def read(body: bytes) -> tuple[JournalLine, Heading] | None:
    """Decode a line. One that is damaged must not stop those after it from being read."""
    try:
        line = _decode_line(body)
        return line, _decode_heading(line.entry)
    except ValueError as error:
        logger.error("Skipped a journal line that cannot be read: %s", type(error).__name__)
        return None


def is_listed(body: bytes) -> bool:
    """Read a line's `is_listed`, which is its last field, without decoding the line."""
    return body.endswith(b'"is_listed":true}')


def tags_of(body: bytes) -> Sequence[str]:
    """A line is indexed by who may see it, and by what the audit trail can be filtered by."""
    if (found := read(body)) is None:
        return ()
    line, heading = found
    return [*line.audience, *filter_tags(heading.tool_name, heading.actor, heading.type)]


def filter_tags(tool_name: str | None, actor: str | None, type: str | None) -> list[str]:
    named = {"actor": actor, "tool": tool_name, "type": type}
    return [f"{kind}:{value}" for kind, value in named.items() if value is not None]


def time_of(body: bytes) -> float | None:
    found = read(body)
    return found[1].at.timestamp() if found else None


def reference_to(args: Any) -> str:
    return derived_id(msgspec.json.encode(args, order="sorted"))


def _approval(thread: Thread, call: Call, approvals: indexes.ApprovalViews) -> Raw:
    is_long = _has_long_arguments(call)
    if not (is_long or call.sensitive):
        return approvals.of(call)
    fields = view.discreet_record(thread, call).model_dump(mode="json", exclude_none=True)
    if is_long:
        _refer(fields)
    return Raw(encode(fields))


def _is_update(event: AuditEvent) -> bool:
    is_waiting = event.call.status == "waiting"
    # A revocation for a call that waits takes back a vote, not a grant.
    return event.type in UPDATE_TYPES and is_waiting != (event.type == "revocation")


def _has_long_arguments(call: Call) -> bool:
    return max(len(call.arguments), len(call.proposed_arguments or "")) > _SHORT_ARGUMENTS


def _brings_arguments(event: AuditEvent) -> bool:
    """An edit that is approved at once has no line of its own."""
    request = event.call.approval
    is_edit = "originalArgs" in event.detail and event.detail["originalArgs"] is not None
    return event.type in ("proposal", "edit") or (is_edit and not (request and request.edited))


def _refer(fields: Json, keep: str | None = None) -> None:
    for name in ARGUMENT_FIELDS:
        if name in fields and name != keep:
            fields[name] = reference_to(fields[name])
