"""The journal as an audit trail: searching it, and removing what has passed its retention time."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import AuditEntry
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import lines
from agui_hitl.storage.arguments import LineReader
from agui_hitl.storage.format import thread_key
from agui_hitl.storage.lines import Heading
from agui_hitl.stores.base import JournalEntry, Store

_BATCH = 64
"""Lines for one read or one step of indexing. A line may hold arguments, so it can be large."""

_PAGE_BYTES = 8 * 2**20
"""A page of the audit trail ends early once this much has been read for it."""

DISORDER_SECONDS = 300.0
"""How far a line's time may be out of order, since workers' clocks differ and commits can wait."""


@dataclass(frozen=True, slots=True)
class AuditFilter:
    """What an entry must match. None matches anything, and `until` itself is left out."""

    thread: ThreadAddress | None = None
    since: datetime | None = None
    until: datetime | None = None
    tool_name: str | None = None
    actor: str | None = None
    type: str | None = None

    def matches(self, line: Heading) -> bool:
        return (
            self.tool_name in (None, line.tool_name)
            and self.actor in (None, line.actor)
            and self.type in (None, line.type)
            and (self.since is None or self.since <= line.at)
            and (self.until is None or line.at < self.until)
        )

    def ends_before(self, line: Heading) -> bool:
        return bool(self.until and (line.at - self.until).total_seconds() > DISORDER_SECONDS)


class Trail:
    """The audit trail of one store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.needs_index = False
        """Some reader wants only a part. With one user, nobody should pay for the index."""

    async def page(
        self, viewer: Viewer, wanted: AuditFilter, cursor: str | None, limit: int
    ) -> tuple[list[AuditEntry], str | None]:
        """Read audit entries, oldest first, and the next cursor. A page may be short."""
        key, reader = wanted.thread and thread_key(wanted.thread), LineReader(self._store)
        if cursor is None and wanted.since:
            cursor = await self.seek(wanted.since.timestamp() - DISORDER_SECONDS)
        entries: list[AuditEntry] = []
        size, batch = 0, min(max(limit + 1, 8), _BATCH)
        tags, found = await self._sparsest(viewer, wanted, key, cursor, batch)
        while True:
            for stored in found:
                if read := lines.read(stored.body):
                    line, heading = read
                    if wanted.ends_before(heading):
                        return entries, None
                    if viewer.sees(line.audience) and wanted.matches(heading):
                        if len(entries) == limit or reader.resolved_bytes > _PAGE_BYTES:
                            return entries, cursor
                        entries += filter(None, [await reader.entry(line.entry)])
                cursor, size = stored.cursor, size + len(stored.body)
            if len(found) < batch:
                return entries, None
            if size >= _PAGE_BYTES:
                return entries, cursor
            found = await self._store.journal(cursor, batch, key, tags)

    async def index(self) -> bool:
        """Index the next new lines, and return whether more may be left.

        This is not part of a commit, because workers of format 1 add lines without doing it.
        """
        return self.needs_index and await self._store.index_journal(lines.tags_of, _BATCH) >= _BATCH

    async def trim(self, before: float) -> bool:
        """Remove some of the lines from before a time, and return whether more may be left."""

        def is_old(body: bytes) -> bool:
            return (lines.time_of(body) or 0) < before

        return await self._store.trim_journal(is_old, lines.tags_of, _BATCH) >= _BATCH

    async def seek(self, time: float) -> str | None:
        """The cursor that follows the lines from before a time."""
        return await self._store.journal_seek(lambda body: (lines.time_of(body) or time) < time)

    async def _sparsest(
        self, viewer: Viewer, wanted: AuditFilter, key: str | None, after: str | None, batch: int
    ) -> tuple[list[str] | None, list[JournalEntry]]:
        """Try each index that could serve, and take the one whose first batch gets furthest."""
        filters = lines.filter_tags(wanted.tool_name, wanted.actor, wanted.type)
        indexes = list(filter(None, [viewer.journal_tags, *([tag] for tag in filters)]))
        if not indexes:
            return None, await self._store.journal(after, batch, key)
        self.needs_index = True
        reads = await asyncio.gather(*(self._store.journal(after, batch, key, t) for t in indexes))

        def reach(pair: tuple[list[str], list[JournalEntry]]) -> tuple[int, float]:
            found = pair[1]
            return -len(found), (lines.time_of(found[-1].body) or 0) if found else 0

        return max(zip(indexes, reads, strict=True), key=reach)
