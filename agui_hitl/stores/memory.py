"""The store that keeps everything in this process's memory."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest, nsmallest
from itertools import islice, takewhile

from agui_hitl.stores.base import (
    Commit,
    Document,
    JournalEntry,
    Record,
    Rewritten,
    VersionConflict,
    journal_position,
)

_REWRITES_PER_TURN = 500


@dataclass(slots=True)
class _Stored:
    """Everything that is kept for one document."""

    version: str = ""
    head: bytes = b""
    parts: dict[int, bytes] = field(default_factory=dict)
    events: list[bytes] = field(default_factory=list)
    record_ids: set[str] = field(default_factory=set)
    wake_at: float | None = None


class MemoryStore:
    """A `Store` in this process's memory, for tests and throwaway runs.

    It keeps its contents when it is closed, and loses them when the process ends. Other processes
    cannot share it. It has no indexes, so a search scans all records or the rest of the journal.
    """

    def __init__(self) -> None:
        self._documents: dict[str, _Stored] = {}
        self._records: dict[str, Record] = {}
        self._journal: list[tuple[str | None, bytes]] = []
        self._trimmed = 0  # How many entries have been removed from the journal's start.
        # The tags of each entry that has been indexed, so the list's length is the watermark.
        self._journal_tags: list[frozenset[str]] = []

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def ping(self) -> None:
        pass

    async def load(self, key: str) -> Document | None:
        stored = self._documents.get(key)
        if stored is None:
            return None
        parts = [stored.parts[position] for position in range(len(stored.parts))]
        return Document(stored.version, stored.head, parts)

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        return [self._version(key) for key in keys]

    async def commit(self, commit: Commit) -> None:
        if self._version(commit.key) != commit.expected:
            raise VersionConflict
        stored = self._documents.setdefault(commit.key, _Stored())
        stored.version, stored.head, stored.wake_at = commit.version, commit.head, commit.wake_at
        stored.parts.update(commit.parts)
        stored.events.extend(commit.events)
        for record in commit.records:
            stored.record_ids.add(record.id)
            self._records[record.id] = replace(record, tags=tuple(record.tags))
        self._journal.extend((commit.key, body) for body in commit.journal)

    async def replicate(self, key: str, version: str) -> None:
        pass

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        if self._version(key) != expected:
            raise VersionConflict
        for record_id in self._documents.pop(key).record_ids:
            del self._records[record_id]
        self._journal.extend((key, body) for body in journal)

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        stored = self._documents.get(key)
        return stored.events[after : after + limit] if stored else []

    async def record(self, record_id: str) -> bytes | None:
        record = self._records.get(record_id)
        return record.body if record else None

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        wanted, also_wanted = set(tags), set(also or ())
        matches = (
            (record.order, record.body)
            for record in self._records.values()
            if not wanted.isdisjoint(record.tags)
            and (before is None or record.order < before)
            and (also is None or not also_wanted.isdisjoint(record.tags))
        )
        return [body for _, body in nlargest(limit, matches)]

    async def tally(self, tag: str) -> tuple[int, str | None]:
        orders = [record.order for record in self._records.values() if tag in record.tags]
        return len(orders), min(orders, default=None)

    async def journal(
        self,
        after: str | None,
        limit: int,
        key: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> list[JournalEntry]:
        return list(islice(self._entries(journal_position(after), key, tags), limit))

    async def index_journal(self, tags_of: Callable[[bytes], Sequence[str]], limit: int) -> int:
        start = len(self._journal_tags)
        batch = [frozenset(tags_of(body)) for _, body in self._journal[start : start + limit]]
        self._journal_tags += batch
        return len(batch)

    async def journal_end(self) -> str:
        return str(self._trimmed + len(self._journal))

    async def journal_seek(self, is_early: Callable[[bytes], bool]) -> str | None:
        early = bisect_left(self._journal, True, key=lambda entry: not is_early(entry[1]))
        return str(self._trimmed + early) if early else None

    async def trim_journal(
        self, is_old: Callable[[bytes], bool], tags_of: Callable[[bytes], Sequence[str]], limit: int
    ) -> int:
        bodies = (body for _, body in islice(self._journal, limit))
        count = len(list(takewhile(is_old, bodies)))
        del self._journal[:count], self._journal_tags[:count]
        self._trimmed += count
        return count

    async def rewrite_journal(
        self,
        rewrite: Callable[[bytes], Rewritten | None],
        tags_of: Callable[[bytes], Sequence[str]],
    ) -> int:
        count = 0
        for position in range(self._trimmed, self._trimmed + len(self._journal)):
            if position % _REWRITES_PER_TURN == 0:
                await asyncio.sleep(0)
            index = position - self._trimmed
            if index >= 0 and (new := rewrite(self._journal[index][1])):
                if index < len(self._journal_tags):
                    self._journal_tags[index] = frozenset(tags_of(new.body))
                key = self._journal[index][0] if new.keeps_key else None
                self._journal[index] = (key, new.body)
                count += 1
        return count

    async def purge(self) -> None:
        pass

    async def due(self, now: float, limit: int) -> list[str]:
        waking = (
            (stored.wake_at, key)
            for key, stored in self._documents.items()
            if stored.wake_at is not None and stored.wake_at <= now
        )
        return [key for _, key in nsmallest(limit, waking)]

    def _entries(
        self, start: int, key: str | None, tags: Sequence[str] | None
    ) -> Iterator[JournalEntry]:
        wanted = set(tags or ())
        watermark = 0 if tags is None else len(self._journal_tags)
        for index in range(max(start - self._trimmed, 0), len(self._journal)):
            owner, body = self._journal[index]
            ruled_out = index < watermark and wanted.isdisjoint(self._journal_tags[index])
            if not ruled_out and (key is None or owner == key):
                yield JournalEntry(str(self._trimmed + index + 1), body)

    def _version(self, key: str) -> str | None:
        stored = self._documents.get(key)
        return stored.version if stored else None
