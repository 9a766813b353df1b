"""The index of approvals: what each commit writes to it, and how it is read.

An index record holds an approval or a thread's summary as JSON, and is found by its tags. In each
tag the free text comes last, so that no id can pose as another tag.
"""

import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Sequence, Set
from dataclasses import dataclass

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import access, view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import listings
from agui_hitl.storage.format import encode
from agui_hitl.storage.listings import facts_of
from agui_hitl.stores.base import Record, Store

ORDER = "[0-9]{17}-[0-9a-f]{1,24}"
"""The pattern of what `order_at` makes."""

_ANY = "*"
_KEPT_ID_CHARS = 23
"""A copy's order has all but the last character of its id, to differ from the original's."""
_AFTER_DECISION = {"grant", "revocation", "execution", "outcome"}

EVERY_APPROVAL = [f"approval/{_ANY}/{each}" for each in Viewer().principals]


@dataclass(frozen=True, slots=True)
class IndexedApproval:
    """An approval from the index, with the agent that asked, if the record names it."""

    record: ApprovalRecord
    agent: str | None


class IndexRecord(Struct, omit_defaults=True):
    """The stored body of an index record."""

    order: str
    audience: list[str]
    item: Raw
    agent: str | None = None
    kept_in: str | None = None
    """The document that holds an approval whose thread has gone. See `storage/kept.py`."""
    discreet_text: str | None = None
    """What a search looks through, if the approval has sensitive values, which it must not."""


_decode = msgspec.json.Decoder(IndexRecord).decode


class Indexes:
    """The typed queries. Each costs what it returns, however much the viewer may not see."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def approval(self, approval_id: str, viewer: Viewer) -> IndexedApproval | None:
        found = await self.stored_approval(approval_id)
        return as_seen(found, viewer) if found and viewer.sees(found.audience) else None

    async def stored_approval(self, approval_id: str) -> IndexRecord | None:
        if body := await self._store.record(_approval_key(approval_id)):
            return _decode(body)
        body = await self._store.record(_kept_key(approval_id))
        kept = _decode(body) if body else None
        return kept if kept and facts_of(kept.item).id == approval_id else None

    def stored_approvals(self, tenant: str | None) -> AsyncGenerator[IndexRecord, None]:
        """Yield every approval of a tenant."""
        return self.every([_approval_tag(_ANY, access.scope(tenant) + _ANY)])

    async def approvals_at(self, orders: Sequence[str]) -> list[IndexRecord | None]:
        """The approval that each order names, or None for one that has gone."""
        bodies = await self._store.records([_key_at(order) for order in orders]) if orders else []
        found = [_decode(body) if body else None for body in bodies]
        # A copy is made before its thread is deleted, and the deletion may then have failed.
        copies = {n: facts_of(e.item).id for n, e in enumerate(found) if e and e.kept_in}
        live = await self._store.records([*map(_approval_key, copies.values())]) if copies else []
        for position, body in zip(copies, live, strict=True):
            if body:
                found[position] = None
        return found

    async def waiting(self) -> tuple[int, float | None]:
        """How many approvals wait in all tenants, and when the oldest was asked for."""
        found = [await self._store.tally(_approval_tag("pending", p)) for p in Viewer().principals]
        oldest = min((order for _, order in found if order), default=None)
        since = int(oldest.partition("-")[0]) / 1e6 if oldest else None
        return sum(count for count, _ in found), since

    async def every(self, tags: Sequence[str]) -> AsyncGenerator[IndexRecord, None]:
        cursor = None
        while True:
            found, cursor = await self.page(tags, cursor, 200)
            for each in found:
                yield each
            if cursor is None:
                return

    async def page(
        self, tags: Sequence[str], cursor: str | None, limit: int
    ) -> tuple[list[IndexRecord], str | None]:
        if cursor is not None and not re.fullmatch(ORDER, cursor):
            raise InvalidInput("cursor: pass the `next` of an earlier page.")
        found = [_decode(body) for body in await self._store.find(tags, cursor, limit + 1)]
        return found[:limit], found[limit - 1].order if len(found) > limit else None


def changed_records(thread: Thread, approvals: "ApprovalViews") -> list[Record]:
    """The approvals' records that a commit of the thread's changes has to write."""
    changes = thread.changes
    changed = [*(event.call for event in changes.audit), *changes.relisted]
    calls = {call.id: call for call in changed if call.approval}
    events: defaultdict[str, set[str]] = defaultdict(set)
    for event in changes.audit:
        events[event.call.id].add(event.type)
    records: list[Record] = []
    for call in calls.values():
        records += _approval_records(thread, call, approvals, events[call.id])
    return records


def all_records(thread: Thread) -> list[Record]:
    """The records of all of a thread's approvals, made anew from the thread itself."""
    approvals = ApprovalViews(thread)
    calls = (call for call in thread.calls() if call.approval)
    return [each for call in calls for each in _approval_records(thread, call, approvals)]


class ApprovalViews:
    """The encoded records of a thread's approvals, each made once for a commit."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._encoded: dict[str, Raw] = {}

    def of(self, call: Call) -> Raw:
        if call.id not in self._encoded:
            record = view.record(self._thread, call)
            self._encoded[call.id] = Raw(record.model_dump_json(exclude_none=True))
        return self._encoded[call.id]


def audience(thread: Thread, call: Call, also: Sequence[str] = ()) -> list[str]:
    asked = call.approval.principals if call.approval else ()
    return access.audience(thread.head.tenant, [access.user(thread.head.owner), *asked, *also])


def listed_for(tenant: str | None, readers: Sequence[str]) -> list[str]:
    """A record's audience, and the principal under which trusted code finds it."""
    return [_ANY if tenant is None else access.EVERY_TENANT, *readers]


def as_seen(found: IndexRecord, viewer: Viewer) -> IndexedApproval:
    record = ApprovalRecord.model_validate_json(bytes(found.item))
    return IndexedApproval(view.seen_by(viewer, record), found.agent)


def _approval_records(
    thread: Thread, call: Call, approvals: ApprovalViews, events: Set[str] | None = None
) -> Iterator[Record]:
    """An approval's record, and those of its listings that these events may have changed."""
    request, readers = approval_of(call), audience(thread, call)
    key, order = _approval_key(request.id), order_at(request.at, request.id)
    stored = IndexRecord(order, readers, approvals.of(call), request.agent)
    if call.sensitive:
        discreet = view.discreet_record(thread, call).model_dump_json(exclude_none=True)
        stored.discreet_text = facts_of(discreet).text
    principals = listed_for(thread.head.tenant, readers)
    is_grant = bool(call.decision and call.decision.stands_as_grant)
    tags = _status_tags(listings.statuses(view.status_of(call), call.status, is_grant), principals)
    yield Record(key, order, [*tags, of_thread_tag(thread.address)], encode(stored))
    is_reworded = events is None or _may_change_words(thread, call, events)
    if is_reworded or "approval_decision" in (events or ()):
        facts = facts_of(stored.item)
        yield from listings.timed_records(order, facts, principals)
        if is_reworded:
            text = stored.discreet_text or facts.text
            yield listings.words_record(order, facts, text, principals)


def _may_change_words(thread: Thread, call: Call, events: Set[str]) -> bool:
    """Whether the events may have given an approval other words, or other people who see them."""
    if call.decision is None:
        return not events <= {"reminder", "refusal"}
    has_new_reader = any(vote.by != thread.head.owner for vote in approval_of(call).votes)
    is_plain = not (has_new_reader or call.decision.grant_id or call.decision.original_arguments)
    return not events <= (_AFTER_DECISION | {"approval_decision"} if is_plain else _AFTER_DECISION)


def kept_records(approval: ApprovalRecord, readers: list[str], document: str) -> list[Record]:
    """The records of an approval that outlives its thread. Their ids and orders are their own."""
    key = _kept_key(approval.id)
    order = order_at(approval.requested_at.timestamp(), approval.id[:_KEPT_ID_CHARS])
    item = Raw(approval.model_dump_json(exclude_none=True))
    facts, principals = facts_of(item), listed_for(approval.tenant, readers)
    body = encode(IndexRecord(order, readers, item, kept_in=document))
    return [
        Record(key, order, _status_tags(facts.statuses, principals), body),
        listings.words_record(order, facts, facts.text, principals),
        *listings.timed_records(order, facts, principals),
    ]


def _status_tags(statuses: Sequence[str], principals: Sequence[str]) -> list[str]:
    return listings.tags([status_list(each) for each in (None, *statuses)], principals)


def _approval_key(approval_id: str) -> str:
    return f"approval:{approval_id}"


def _kept_key(approval_id: str) -> str:
    return f"kept-approval:{approval_id[:_KEPT_ID_CHARS]}"


def _key_at(order: str) -> str:
    name = listings.name_in(order)
    return _kept_key(name) if len(name) == _KEPT_ID_CHARS else _approval_key(name)


def status_list(status: str | None) -> str:
    return f"approval/{status or _ANY}"


def _approval_tag(status: str, principal: str) -> str:
    return f"{status_list(status)}/{principal}"


def of_thread_tag(address: ThreadAddress) -> str:
    return f"{access.scope(address.tenant)}approval-of/{address.id}"


def order_at(at: float, unique: str) -> str:
    return f"{int(at * 1e6):017d}-{unique}"
