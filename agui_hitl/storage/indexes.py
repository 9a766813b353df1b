"""The indexes of approvals and threads: what each commit writes to them, and how they are read.

An index record holds an approval or a thread's summary as JSON, and is found by its tags. In each
tag the free text comes last, so that no id can pose as another tag.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import access, view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalFilter, ApprovalRecord, Schema, Tenant
from agui_hitl.core.calls import Call, approval_of, text_of
from agui_hitl.core.entries import is_user
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.events import RunStarted
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread, ThreadStatus
from agui_hitl.core.values import Caller, ThreadAddress, timestamp
from agui_hitl.storage.format import encode, thread_key
from agui_hitl.stores.base import Record, Store

_ANY = "*"
_KEYED = "keyed"
"""Stands for the status of a keyed call's thread, which no list of chats shows."""
_CURSOR = re.compile(r"[0-9]{17}-[0-9a-f]{1,24}")


class ThreadSummary(Schema):
    """A thread as a list shows it."""

    thread_id: str
    """The id that the client chose for it."""
    agent: str
    """The agent that answered last."""
    owner: str
    """The caller who started it."""
    status: ThreadStatus
    """Whether it is running, waits for an answer, is at rest, or had its last run fail."""
    title: str
    """The start of the first user message."""
    created_at: datetime
    """When it was started."""
    updated_at: datetime
    """When it last changed."""
    tenant: Tenant = None
    """The tenant of its owner. Absent if they have none."""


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
    """The document that holds an approval whose thread has gone. See `storage/history.py`."""


_decode = msgspec.json.Decoder(IndexRecord).decode


class Indexes:
    """The typed queries. Each costs what it returns, however much the viewer may not see."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def approval(self, approval_id: str, viewer: Viewer) -> IndexedApproval | None:
        found = await self.stored_approval(approval_id)
        return _approval(found, viewer) if found and viewer.sees(found.audience) else None

    async def stored_approval(self, approval_id: str) -> IndexRecord | None:
        body = await self._store.record(_approval_key(approval_id))
        body = body or await self._store.record(_kept_key(approval_id))
        return _decode(body) if body else None

    def stored_approvals(self, tenant: str | None) -> AsyncGenerator[IndexRecord, None]:
        """Yield every approval of a tenant."""
        return self._all([_approval_tag(_ANY, access.scope(tenant) + _ANY)])

    async def approvals(
        self,
        viewer: Viewer,
        status: ApprovalFilter | None,
        thread_id: str | None,
        cursor: str | None,
        limit: int,
    ) -> tuple[list[IndexedApproval], str | None]:
        """A page of the approvals that the viewer sees, newest first, and the next cursor."""
        tags = [_approval_tag(status or _ANY, each) for each in viewer.principals]
        if thread_id is None:
            found, following = await self._page(tags, cursor, limit)
        else:
            of_thread = _of_thread_tag(ThreadAddress(viewer.caller.tenant, thread_id))
            found, following = await self._page([of_thread], cursor, limit, tags)
        listed = [_approval(each, viewer) for each in found]
        # A copy is made before its thread is deleted, and the deletion may then have failed.
        copies = [each.record.id for each in listed if each.record.thread_deleted]
        bodies = await asyncio.gather(*(self._store.record(_approval_key(id)) for id in copies))
        live = {id for id, body in zip(copies, bodies, strict=True) if body}
        return [
            e for e in listed if not (e.record.thread_deleted and e.record.id in live)
        ], following

    async def threads(
        self,
        caller: Caller,
        agent: str | None,
        status: ThreadStatus | None,
        cursor: str | None,
        limit: int,
    ) -> tuple[list[ThreadSummary], str | None]:
        """A page of the caller's threads, newest first, and the next cursor. None matches all."""
        tags = _thread_tags_of(caller, status or _ANY, agent or _ANY)
        found, following = await self._page(tags, cursor, limit)
        return [ThreadSummary.model_validate_json(bytes(each.item)) for each in found], following

    async def addresses(self, caller: Caller) -> AsyncGenerator[ThreadAddress, None]:
        """Yield each of the caller's threads, those of keyed calls too."""
        tags = [*_thread_tags_of(caller, _ANY, _ANY), *_thread_tags_of(caller, _KEYED, _ANY)]
        async for each in self._all(tags):
            found = ThreadSummary.model_validate_json(bytes(each.item))
            yield ThreadAddress(found.tenant, found.thread_id)

    async def waiting(self) -> tuple[int, float | None]:
        """How many approvals wait in all tenants, and when the oldest was asked for."""
        found = [await self._store.tally(_approval_tag("pending", p)) for p in Viewer().principals]
        oldest = min((order for _, order in found if order), default=None)
        since = int(oldest.partition("-")[0]) / 1e6 if oldest else None
        return sum(count for count, _ in found), since

    async def holds(self, thread: Thread) -> bool:
        """Whether this very thread is still stored, and not a later one with the same id."""
        body = await self._store.record(thread_key(thread.address))
        return body is not None and _decode(body).order == _thread_order(thread)

    async def _all(self, tags: Sequence[str]) -> AsyncGenerator[IndexRecord, None]:
        cursor = None
        while True:
            found, cursor = await self._page(tags, cursor, 200)
            for each in found:
                yield each
            if cursor is None:
                return

    async def _page(
        self, tags: Sequence[str], cursor: str | None, limit: int, also: Sequence[str] | None = None
    ) -> tuple[list[IndexRecord], str | None]:
        if cursor is not None and not _CURSOR.fullmatch(cursor):
            raise InvalidInput("cursor: pass the `next` of an earlier page.")
        found = [_decode(body) for body in await self._store.find(tags, cursor, limit + 1, also)]
        return found[:limit], found[limit - 1].order if len(found) > limit else None


def changed_records(thread: Thread, approvals: "ApprovalViews") -> list[Record]:
    """The records that a commit of the thread's changes has to write."""
    changes = thread.changes
    calls = {event.call.id: event.call for event in changes.audit if event.call.approval}
    records = [_approval_record(thread, call, approvals) for call in calls.values()]
    run_starts = changes.events and isinstance(changes.events[0], RunStarted)
    if run_starts or not thread.is_running:
        records.append(_thread_record(thread))
    return records


def all_records(thread: Thread) -> list[Record]:
    """Every record of a thread, made anew from the thread itself."""
    approvals = ApprovalViews(thread)
    calls = (call for call in thread.calls() if call.approval)
    return [*(_approval_record(thread, call, approvals) for call in calls), _thread_record(thread)]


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


def summary(thread: Thread) -> Json:
    """Write a thread's `ThreadSummary` as JSON."""
    head = thread.head
    first = next(filter(is_user, thread.transcript), None)
    return ({} if head.tenant is None else {"tenant": head.tenant}) | {
        "threadId": head.id,
        "agent": head.agent,
        "owner": head.owner,
        "status": thread.status,
        "title": text_of(first.content)[:100] if first else "",
        "createdAt": timestamp(head.created_at),
        "updatedAt": timestamp(head.updated_at),
    }


def audience(thread: Thread, call: Call, also: Sequence[str] = ()) -> list[str]:
    asked = call.approval.principals if call.approval else ()
    return access.audience(thread.head.tenant, [access.user(thread.head.owner), *asked, *also])


def _listed_for(tenant: str | None, readers: Sequence[str]) -> list[str]:
    """A record's audience, and the principal under which trusted code finds it."""
    return [_ANY if tenant is None else access.EVERY_TENANT, *readers]


def _approval(found: IndexRecord, viewer: Viewer) -> IndexedApproval:
    record = ApprovalRecord.model_validate_json(bytes(found.item))
    return IndexedApproval(view.seen_by(viewer, record), found.agent)


def _approval_record(thread: Thread, call: Call, approvals: ApprovalViews) -> Record:
    request, readers = approval_of(call), audience(thread, call)
    order = order_at(request.at, request.id)
    tags = _approval_tags(view.status_of(call), call.status, thread.head.tenant, readers)
    body = encode(IndexRecord(order, readers, approvals.of(call), request.agent))
    return Record(_approval_key(request.id), order, [*tags, _of_thread_tag(thread.address)], body)


def kept_record(approval: ApprovalRecord, readers: list[str], document: str) -> Record:
    """The record of an approval that outlives its thread. Its id and order are its own."""
    order = order_at(approval.requested_at.timestamp(), approval.id[:-1])
    call_status = approval.outcome.status if approval.outcome else "waiting"
    tags = _approval_tags(approval.status, call_status, approval.tenant, readers)
    item = Raw(approval.model_dump_json(exclude_none=True))
    body = encode(IndexRecord(order, readers, item, kept_in=document))
    return Record(_kept_key(approval.id), order, tags, body)


def _approval_tags(
    status: str, call_status: str, tenant: str | None, readers: Sequence[str]
) -> list[str]:
    """A tag for each reader, and for each value of the `status` filter that lists an approval."""
    filters = [_ANY, status]
    if call_status != "waiting":
        filters.append("decided")
    if call_status == "unknown":
        filters.append("unknown")
    principals = _listed_for(tenant, readers)
    return [_approval_tag(each, principal) for each in filters for principal in principals]


def _thread_record(thread: Thread) -> Record:
    readers = access.audience(thread.head.tenant, [access.user(thread.head.owner)])
    order = _thread_order(thread)
    tags = [
        _thread_tag(status, agent, principal)
        for status in ((_KEYED,) if thread.head.keyed else (_ANY, thread.status))
        for agent in ((_ANY,) if thread.head.keyed else (_ANY, thread.head.agent))
        for principal in _listed_for(thread.head.tenant, readers)
    ]
    body = encode(IndexRecord(order, readers, Raw(encode(summary(thread)))))
    return Record(thread_key(thread.address), order, tags, body)


def _approval_key(approval_id: str) -> str:
    return f"approval:{approval_id}"


def _kept_key(approval_id: str) -> str:
    return f"kept-approval:{approval_id}"


def _approval_tag(status: str, principal: str) -> str:
    return f"approval/{status}/{principal}"


def _of_thread_tag(address: ThreadAddress) -> str:
    return f"{access.scope(address.tenant)}approval-of/{address.id}"


def _thread_tag(status: str, agent: str, principal: str) -> str:
    return f"thread/{status}/{agent}/{principal}"


def _thread_tags_of(caller: Caller, status: str, agent: str) -> list[str]:
    # Without the roles, since a thread is listed for its owner alone.
    principals = Viewer(Caller(caller.id, tenant=caller.tenant)).principals
    return [_thread_tag(status, agent, each) for each in principals]


def _thread_order(thread: Thread) -> str:
    return order_at(thread.head.created_at, thread.head.nonce)


def order_at(at: float, unique: str) -> str:
    return f"{int(at * 1e6):017d}-{unique}"
