"""The journal: the one list of audit lines that all threads append to.

The audit trail, the stream of approval events and notifications all read it. Lines are indexed by
who may see them, so a reader pays only for their own.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.view import ApprovalEvent, ApprovalRecord, AuditEntry, EventType, Schema
from agui_hitl.callbacks import detached
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import indexes
from agui_hitl.storage.format import encode, thread_key
from agui_hitl.storage.watcher import JOURNAL, RECHECK_SECONDS, Watcher
from agui_hitl.stores.base import JournalEntry, Store
from agui_hitl.telemetry import logger

S = TypeVar("S", bound=Schema)

_EVENT_TYPES: dict[str, EventType] = {
    "approval_required": "approval_required",
    "approval_decision": "approval_decision",
    "outcome": "approval_outcome",
    "resolution": "approval_outcome",
}
"""The audit lines that subscribers are told of, and under which name."""

_UPDATE_TYPES: dict[str, EventType] = {
    "vote": "approval_vote",
    "reminder": "approval_reminder",
    "escalation": "approval_escalated",
    "reassignment": "approval_reassigned",
}
"""These lines are events too, if they leave the call waiting."""

_BATCH = 64
"""Lines for one read. A line holds a call's arguments, so it can be large."""

_PAGE_BYTES = 8 * 2**20
"""A page of the audit trail ends early once this much has been read for it."""


class JournalLine(Struct, omit_defaults=True):
    """The stored body of a journal entry."""

    audience: list[str]
    entry: Raw
    """An `AuditEntry`."""
    approval: Raw = Raw()
    """On the lines that are events, the `ApprovalRecord` as it stood after the commit."""
    update: Raw = Raw()
    """The same for `_UPDATE_TYPES`. Readers of format 1 would fail on those in `approval`."""


class _ThreadOfEntry(Struct, rename="camel"):
    thread_id: str = ""
    tenant: str | None = None


@dataclass(frozen=True, slots=True)
class Seen:
    """One step of a reader through the journal."""

    cursor: str
    """Where to read on from."""
    event: ApprovalEvent | None = None
    """The line as an event, if it is one that the reader may see. Its id is the line's own."""


_decode = msgspec.json.Decoder(JournalLine).decode
_decode_thread_of = msgspec.json.Decoder(_ThreadOfEntry).decode


def lines(thread: Thread, approvals: indexes.ApprovalViews, now: float) -> list[bytes]:
    """The journal lines that a commit of the thread's changes has to write."""
    found = []
    for event in thread.changes.audit:
        entry = Raw(encode(view.audit_entry(thread, event, now)))
        line = JournalLine(indexes.audience(thread, event.call, event.also_for), entry)
        if event.call.approval and event.type in _EVENT_TYPES:
            line.approval = approvals.of(event.call)
        elif event.type in _UPDATE_TYPES and event.call.status == "waiting":
            line.update = approvals.of(event.call)
        found.append(encode(line))
    return found


class Journal:
    """Reads the journal of one store, for any number of readers."""

    def __init__(self, store: Store, watcher: Watcher) -> None:
        self._store = store
        self._watcher = watcher
        self._sleepers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        """Followers, by each principal or thread key whose events wake them."""
        self._waker: asyncio.Task[None] | None = None
        self.needs_index = False
        """Some reader may see only a part. With one user, nobody should pay for the index."""

    async def position(self, after: str | None = None) -> str:
        """Check a cursor and return it. Without one, return the cursor of the present end."""
        if not after:
            return await self._store.journal_end()
        await self._store.journal(after, 1, tags=())
        return after

    async def page(
        self, viewer: Viewer, thread: ThreadAddress | None, cursor: str | None, limit: int
    ) -> tuple[list[AuditEntry], str | None]:
        """Read audit entries, oldest first, and the next cursor. A page may be short."""
        entries: list[AuditEntry] = []
        size, batch = 0, min(max(limit + 1, 8), _BATCH)
        while size < _PAGE_BYTES:
            found = await self._entries(viewer, thread, cursor, batch)
            for stored in found:
                line = _line(stored.body)
                if line and viewer.sees(line.audience) and (entry := _read(AuditEntry, line.entry)):
                    if len(entries) == limit:
                        return entries, cursor
                    entries.append(entry)
                cursor, size = stored.cursor, size + len(stored.body)
            if len(found) < batch:
                return entries, None
        return entries, cursor

    async def follow(
        self, viewer: Viewer, after: str | None, thread: ThreadAddress | None = None
    ) -> AsyncGenerator[Seen, None]:
        """Yield the lines after a cursor, and then those that any worker adds."""
        if thread is None and viewer.journal_tags is None:
            entries = self._follow_all(after)
        else:
            entries = self._follow_some(viewer, thread, after)
        async with aclosing(entries):
            async for stored in entries:
                yield Seen(stored.cursor, _event(stored.body, viewer))

    async def next_event(self, thread: ThreadAddress, after: str | None) -> ApprovalEvent | None:
        """Read again the event that was a thread's first line after a cursor."""
        found = await self._entries(Viewer(), thread, after, 1)
        return _event(found[0].body, Viewer()) if found else None

    async def index(self) -> bool:
        """Index the next new lines by their audience, and return whether more may be left.

        This is not part of a commit, because workers of format 1 add lines without doing it.
        """
        return self.needs_index and await self._store.index_journal(_audience, _BATCH) >= _BATCH

    async def _entries(
        self, viewer: Viewer, thread: ThreadAddress | None, after: str | None, limit: int
    ) -> list[JournalEntry]:
        key = None if thread is None else thread_key(thread)
        self.needs_index |= viewer.journal_tags is not None
        return await self._store.journal(after, limit, key, viewer.journal_tags)

    async def _follow_all(self, after: str | None) -> AsyncGenerator[JournalEntry, None]:
        while True:
            end = await self._store.journal_end()
            found = await self._store.journal(after, _BATCH)
            for stored in found:
                after = stored.cursor
                yield stored
            if len(found) < _BATCH:
                await self._watcher.changed(JOURNAL, end, RECHECK_SECONDS)

    async def _follow_some(
        self, viewer: Viewer, thread: ThreadAddress | None, after: str | None
    ) -> AsyncGenerator[JournalEntry, None]:
        """Sleep through the traffic of others, which one reader watches for the whole worker."""
        keys = viewer.principals if thread is None else [thread_key(thread)]
        with self._sleeping(keys) as woken:
            while True:
                self._watcher.check_open()
                woken.clear()
                if self._waker is None:
                    self._waker = detached(self._wake_sleepers())
                found = await self._entries(viewer, thread, after, _BATCH)
                for stored in found:
                    after = stored.cursor
                    yield stored
                if len(found) < _BATCH:
                    await woken.wait()

    @contextmanager
    def _sleeping(self, keys: Sequence[str]) -> Iterator[asyncio.Event]:
        woken = asyncio.Event()
        for key in keys:
            self._sleepers[key].add(woken)
        try:
            yield woken
        finally:
            for key in set(keys):
                self._sleepers[key].remove(woken)
                if not self._sleepers[key]:
                    del self._sleepers[key]
            if self._waker and not self._sleepers:
                self._waker.cancel()
                self._waker = None

    async def _wake_sleepers(self) -> None:
        try:
            start = await self._store.journal_end()
            # Those who read before this start was taken may have missed a line.
            self._wake(list(self._sleepers))
            async with aclosing(self._follow_all(start)) as entries:
                async for stored in entries:
                    if (line := _line(stored.body)) and (line.approval or line.update):
                        entry = _decode_thread_of(line.entry)
                        key = thread_key(ThreadAddress(entry.tenant, entry.thread_id))
                        self._wake([key, *line.audience])
        except Exception:
            # Each follower then reads for itself, and meets the outage or the shutdown.
            await asyncio.sleep(0 if self._watcher.closed else 0.2)
            self._waker = None
            self._wake(list(self._sleepers))

    def _wake(self, keys: Sequence[str]) -> None:
        for key in keys:
            for woken in self._sleepers.get(key, ()):
                woken.set()


def _line(body: bytes) -> JournalLine | None:
    """Decode a line. One that is damaged must not stop those after it from being read."""
    try:
        return _decode(body)
    except ValueError as error:
        logger.error("Skipped a journal line that cannot be read: %s", type(error).__name__)
        return None


def _audience(body: bytes) -> Sequence[str]:
    line = _line(body)
    return line.audience if line else ()


def _event(body: bytes, viewer: Viewer) -> ApprovalEvent | None:
    line = _line(body)
    if line is None or not (stored := line.approval or line.update):
        return None
    if not viewer.sees(line.audience):
        return None
    entry, approval = _read(AuditEntry, line.entry), _read(ApprovalRecord, stored)
    kind = entry and (_EVENT_TYPES.get(entry.type) or _UPDATE_TYPES.get(entry.type))
    if entry is None or approval is None or not kind:
        return None
    seen = view.seen_by(viewer, approval)
    return ApprovalEvent(id=entry.id, type=kind, at=entry.at, approval=seen, tenant=entry.tenant)


def _read(kind: type[S], stored: Raw) -> S | None:
    try:
        return kind.model_validate_json(bytes(stored))
    except ValueError:
        logger.error("Skipped a journal line whose %s cannot be read.", kind.__name__)
        return None
