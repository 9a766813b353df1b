"""How a thread is laid out in a store: its document, its index records and its journal lines."""

from typing import Any

import msgspec
from msgspec import Struct

from agui_hitl.approvals import access, views
from agui_hitl.approvals.decisions import ask_of
from agui_hitl.core.calls import Call
from agui_hitl.core.events import Logged, RunStarted
from agui_hitl.core.thread import Head, Part, Thread
from agui_hitl.core.values import new_id
from agui_hitl.stores.base import Commit, Document, Record

ANY = "*"
THREAD_PREFIX = "thread:"
APPROVAL_EVENTS = {
    "approval_required": "approval_required",
    "approval_decision": "approval_decision",
    "outcome": "approval_outcome",
    "resolution": "approval_outcome",
}
"""The audit lines that subscribers are told of, and under which name."""

_RECENT_VERSIONS = 16
_encode = msgspec.json.Encoder().encode
_decode_head = msgspec.json.Decoder(Head).decode
_decode_parts = msgspec.json.Decoder(list[Part]).decode


class Listing(Struct):
    """An index record: an approval or a thread's summary."""

    order: str
    audience: list[str]
    item: dict[str, Any]


class JournalLine(Struct, omit_defaults=True):
    audience: list[str]
    entry: dict[str, Any]
    approval: dict[str, Any] | None = None
    """As it stood after the commit, on the lines in APPROVAL_EVENTS."""


read_listing = msgspec.json.Decoder(Listing).decode
read_journal_line = msgspec.json.Decoder(JournalLine).decode


def thread_key(thread_id: str) -> str:
    return THREAD_PREFIX + thread_id


def approval_key(approval_id: str) -> str:
    return f"approval:{approval_id}"


# In each tag the free text comes last, so that no id can pose as another tag.
def approval_tag(status: str, principal: str) -> str:
    return f"approval/{status}/{principal}"


def thread_approvals_tag(thread_id: str) -> str:
    return f"approval-of/{thread_id}"


def thread_tag(status: str, agent: str, principal: str) -> str:
    return f"thread/{status}/{agent}/{principal}"


def approval_statuses(approval: dict[str, Any]) -> list[str]:
    """Every value of the `status` filter that lists this approval."""
    statuses = [ANY, approval["status"]]
    if outcome := approval.get("outcome"):
        statuses.append("decided")
        if outcome["status"] == "unknown":
            statuses.append("unknown")
    return statuses


def thread_order(thread: Thread) -> str:
    """Also tells a thread from a later one with the same id."""
    return _order(thread.head.created_at, thread.head.nonce)


def read_thread(document: Document) -> Thread:
    return Thread(_decode_head(document.head), _decode_parts(b"[%b]" % b",".join(document.parts)))


def journal_lines(thread: Thread, now: float) -> list[JournalLine]:
    lines = []
    for fact in thread.changes.facts:
        announced = fact.call.ask and fact.type in APPROVAL_EVENTS
        approval = views.approval(thread, fact.call) if announced else None
        entry = views.audit_entry(thread, fact, now)
        lines.append(JournalLine(access.audience(thread, fact.call), entry, approval))
    return lines


def next_commit(thread: Thread, journal: list[JournalLine], wake_at: float | None) -> Commit:
    """Everything that changed. The thread's head moves on to the new version."""
    head, changes = thread.head, thread.changes
    run = thread.last_run
    # Outside a run, as when a thread is cleared, events belong to none.
    run_id = run.id if run and (head.lease or id(run) in changes.parts) else None
    events = [
        _encode(Logged(seq, run_id, event))  # type: ignore[arg-type]
        for seq, event in enumerate(changes.events, head.events + 1)
    ]
    expected = head.versions[-1] if head.versions else None
    parts = _changed_parts(thread) if expected else dict(enumerate(map(_encode, thread.parts)))
    head.versions = [*head.versions[1 - _RECENT_VERSIONS :], new_id()[:12]]
    head.events += len(events)
    return Commit(
        key=thread_key(thread.id),
        expected=expected,
        version=head.versions[-1],
        head=_encode(head),
        parts=parts,
        events=events,
        records=_records(thread),
        journal=[_encode(line) for line in journal],
        wake_at=wake_at,
    )


def _changed_parts(thread: Thread) -> dict[int, bytes]:
    wanted = thread.changes.parts
    found: list[int] = []
    for position in range(len(thread.parts) - 1, -1, -1):
        if len(found) == len(wanted):
            break
        if id(thread.parts[position]) in wanted:
            found.append(position)
    return {position: _encode(thread.parts[position]) for position in reversed(found)}


def _records(thread: Thread) -> list[Record]:
    changes = thread.changes
    asked = {fact.call.id: fact.call for fact in changes.facts if fact.call.ask}
    records = [_approval_record(thread, call) for call in asked.values()]
    run_starts = changes.events and isinstance(changes.events[0], RunStarted)
    if run_starts or thread.head.lease is None:
        records.append(_thread_record(thread))
    return records


def _approval_record(thread: Thread, call: Call) -> Record:
    ask, item = ask_of(call), views.approval(thread, call)
    listing = Listing(_order(ask.at, ask.id), access.audience(thread, call), item)
    tags = [
        approval_tag(status, principal)
        for status in approval_statuses(item)
        for principal in (ANY, *listing.audience)
    ]
    tags.append(thread_approvals_tag(thread.id))
    return Record(approval_key(ask.id), listing.order, tags, _encode(listing))


def _thread_record(thread: Thread) -> Record:
    owner = access.user(thread.head.owner)
    listing = Listing(thread_order(thread), [owner], views.thread_summary(thread))
    tags = [
        thread_tag(status, agent, principal)
        for status in (ANY, listing.item["status"])
        for agent in (ANY, thread.head.agent)
        for principal in (ANY, owner)
    ]
    return Record(thread_key(thread.id), listing.order, tags, _encode(listing))


def _order(at: float, unique: str) -> str:
    return f"{int(at * 1e6):017d}-{unique}"
