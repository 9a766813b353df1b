"""The store that keeps everything in this process's memory."""

import asyncio
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest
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
    cannot share it. Its journal has no index, so a search of that scans the rest of it.
    """

    def __init__(self) -> None:
        self._documents: dict[str, _Stored] = {}
        self._records: dict[str, Record] = {}
        self._tagged: dict[str, list[tuple[str, str]]] = {}
        """The order and id of each tag's records, sorted."""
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
            self._put(replace(record, tags=tuple(dict.fromkeys(record.tags))))
        self._journal.extend((commit.key, body) for body in commit.journal)

    async def replicate(self, key: str, version: str) -> None:
        pass

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        if self._version(key) != expected:
            raise VersionConflict
        for record_id in self._documents.pop(key).record_ids:
            self._unlist(self._records.pop(record_id))
        self._journal.extend((key, body) for body in journal)

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        stored = self._documents.get(key)
        return stored.events[after : after + limit] if stored else []

    async def record(self, record_id: str) -> bytes | None:
        record = self._records.get(record_id)
        return record.body if record else None

    async def records(self, ids: Sequence[str]) -> list[bytes | None]:
        await asyncio.sleep(0)  # A search loads many batches, and must not hold up the loop.
        return [await self.record(each) for each in ids]

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        return [self._records[id].body for _, id in self._find(tags, before, limit, also)]

    async def orders(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[str]:
        return [order for order, _ in self._find(tags, before, limit, also)]

    async def tally(self, tag: str) -> tuple[int, str | None]:
        listed = self._tagged.get(tag, [])
        return len(listed), listed[0][0] if listed else None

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

    def _put(self, record: Record) -> None:
        old, self._records[record.id] = self._records.get(record.id), record
        if old and (old.order, old.tags) == (record.order, record.tags):
            return
        if old:
            self._unlist(old)
        for tag in record.tags:
            insort(self._tagged.setdefault(tag, []), (record.order, record.id))

    def _unlist(self, record: Record) -> None:
        for tag in record.tags:
            listed = self._tagged[tag]
            del listed[bisect_left(listed, (record.order, record.id))]
            if not listed:
                del self._tagged[tag]

    def _find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None
    ) -> list[tuple[str, str]]:
        matches: set[tuple[str, str]] = set()
        for listed in filter(None, map(self._tagged.get, tags)):
            end = len(listed) if before is None else bisect_left(listed, (before, ""))
            found: Iterator[tuple[str, str]] = map(listed.__getitem__, range(end - 1, -1, -1))
            if also is not None:
                found = (e for e in found if not set(also).isdisjoint(self._records[e[1]].tags))
            matches.update(islice(found, limit))
        return sorted(matches, reverse=True)[:limit]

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
