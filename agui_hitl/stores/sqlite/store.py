"""The `Store` interface in SQL. The tables are in schema.sql and journal_tags.sql."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from heapq import nsmallest
from pathlib import Path
from typing import Any

from agui_hitl.stores.base import (
    MAX_POSITION,
    Commit,
    Document,
    JournalEntry,
    VersionConflict,
    closed_for_move,
    decode,
    encode,
    journal_position,
)
from agui_hitl.stores.batches import Batches
from agui_hitl.stores.sqlite import records
from agui_hitl.stores.sqlite.connection import SQLiteConnection
from agui_hitl.stores.sqlite.purging import purge_files
from agui_hitl.stores.sqlite.rows import (
    ROWS_PER_STATEMENT,
    first_value,
    marks_for,
    read_bodies,
    write_rows,
)
from agui_hitl.stores.sqlite.upkeep import (
    WATERMARK,
    SQLiteJournal,
    is_closed,
    is_unchanged,
    refuse_if_closed,
)
from agui_hitl.stores.upkeep import (
    BodyTest,
    Entry,
    Rewrite,
    TagsOf,
    rewrite_in_place,
    seek,
    taggings,
    trim,
)


class SQLiteStore:
    """A `Store` in one SQLite file, which it creates on first use if there is none."""

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path
        self._reader, self._writer = _connections(path)
        self._commits = Batches(self._commit_together)

    async def open(self) -> None:
        if await self._reader.run(is_closed):
            raise closed_for_move()

    async def close(self) -> None:
        await self._commits.finish()
        reader, writer = self._reader, self._writer
        self._reader, self._writer = _connections(self._path)
        await reader.close()
        await writer.close()

    async def ping(self) -> None:
        await self._reader.run(refuse_if_closed)

    async def load(self, key: str) -> Document | None:
        return await self._reader.run(lambda db: load_document(db, encode(key)))

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        return await self._reader.run(lambda db: _versions(db, keys))

    async def commit(self, commit: Commit) -> None:
        if not await self._commits.ask(commit):
            raise VersionConflict

    async def replicate(self, key: str, version: str) -> None:
        pass

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        await self._writer.run(lambda db: _delete(db, encode(key), expected, journal))

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        query = (
            "SELECT body FROM events JOIN documents ON id = document"
            " WHERE key = ? AND position >= ? ORDER BY position LIMIT ?"
        )
        start = min(after, MAX_POSITION)
        return await self._reader.run(lambda db: read_bodies(db, query, encode(key), start, limit))

    async def record(self, record_id: str) -> bytes | None:
        rows = await self._select("SELECT body FROM records WHERE id = ?", encode(record_id))
        return rows[0][0] if rows else None

    async def records(self, ids: Sequence[str]) -> list[bytes | None]:
        return await self._reader.run(lambda db: records.bodies(db, ids))

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        return await self._reader.run(lambda db: records.find(db, tags, before, limit, also))

    async def orders(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[str]:
        return await self._reader.run(lambda db: records.orders(db, tags, before, limit, also))

    async def tally(self, tag: str) -> tuple[int, str | None]:
        query = "SELECT count(*), min(sort_order) FROM tags WHERE tag = ?"
        [(count, lowest)] = await self._select(query, encode(tag))
        return count, decode(lowest) if count else None

    async def journal(
        self,
        after: str | None,
        limit: int,
        key: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> list[JournalEntry]:
        start = journal_position(after)
        rows = await self._reader.run(lambda db: _journal(db, start, limit, key, tags))
        return [JournalEntry(str(position), body) for position, body in rows]

    async def index_journal(self, tags_of: Callable[[bytes], Sequence[str]], limit: int) -> int:
        batch = await self._select(
            f"SELECT position, body FROM journal WHERE position > ({WATERMARK})"
            " ORDER BY position LIMIT ?",
            limit,
        )
        if not batch:
            return 0
        # The tags are worked out before the write, so that the file's lock is held only briefly.
        rows = taggings(batch, tags_of)
        stored = await self._writer.run(lambda db: _put_journal_tags(db, batch, rows))
        return len(batch) if stored else 0

    async def journal_end(self) -> str:
        return str(await self._numbered().end())

    async def journal_seek(self, is_early: BodyTest) -> str | None:
        position = await seek(self._numbered(), is_early)
        return str(position) if position else None

    async def trim_journal(self, is_old: BodyTest, tags_of: TagsOf, limit: int) -> int:
        return await trim(self._numbered(), is_old, tags_of, limit)

    async def rewrite_journal(self, rewrite: Rewrite, tags_of: TagsOf) -> int:
        return await rewrite_in_place(self._numbered(), rewrite, tags_of)

    async def purge(self) -> None:
        await purge_files(self._writer)

    async def due(self, now: float, limit: int) -> list[str]:
        rows = await self._select(
            "SELECT key FROM documents WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit
        )
        return [decode(key) for (key,) in rows]

    async def _commit_together(self, commits: Sequence[Commit]) -> list[bool]:
        return await self._writer.run(lambda db: [_try_commit(db, each) for each in commits])

    def _numbered(self) -> SQLiteJournal:
        return SQLiteJournal(self._reader, self._writer)

    async def _select(self, query: str, *values: object) -> list[Any]:
        return await self._reader.run(lambda db: db.execute(query, values).fetchall())


def _connections(path: Path) -> tuple[SQLiteConnection, SQLiteConnection]:
    """Make a reader and a writer, so that no read queues behind a write that waits for the lock."""
    return SQLiteConnection(path, writes=False), SQLiteConnection(path, writes=True)


def _versions(db: sqlite3.Connection, keys: Sequence[str]) -> list[str | None]:
    names = [encode(key) for key in keys]
    query = "SELECT json_group_object(hex(key), version) FROM documents WHERE key IN ({})"
    found = {}
    for start in range(0, len(names), ROWS_PER_STATEMENT):
        chunk = names[start : start + ROWS_PER_STATEMENT]
        found.update(json.loads(first_value(db, query.format(marks_for(chunk)), *chunk)))
    return [found.get(name.hex().upper()) for name in names]


def load_document(db: sqlite3.Connection, key: bytes) -> Document | None:
    row = db.execute("SELECT id, version, head FROM documents WHERE key = ?", (key,)).fetchone()
    if row is None:
        return None
    document, version, head = row
    parts = read_bodies(db, "SELECT body FROM parts WHERE document = ? ORDER BY position", document)
    return Document(version, head, parts)


def _expect(db: sqlite3.Connection, key: bytes, expected: str | None) -> int | None:
    """Check a document's version and return its row id, or None if it is absent as expected."""
    row = db.execute("SELECT id, version FROM documents WHERE key = ?", (key,)).fetchone()
    document, version = row or (None, None)
    if version != expected:
        raise VersionConflict
    return document


def _try_commit(db: sqlite3.Connection, commit: Commit) -> bool:
    try:
        apply_commit(db, commit)
    except VersionConflict:  # It comes before the first write, so there is nothing to undo.
        return False
    return True


def apply_commit(db: sqlite3.Connection, commit: Commit) -> None:
    key = encode(commit.key)
    values = (commit.version, commit.wake_at, commit.head)
    document = _expect(db, key, commit.expected)
    if document is None:
        document = db.execute(
            "INSERT INTO documents (version, wake_at, head, key) VALUES (?, ?, ?, ?)",
            (*values, key),
        ).lastrowid
    else:
        db.execute(
            "UPDATE documents SET version = ?, wake_at = ?, head = ? WHERE id = ?",
            (*values, document),
        )
    write_rows(
        db,
        "INSERT INTO parts VALUES {}"
        " ON CONFLICT (document, position) DO UPDATE SET body = excluded.body",
        [(document, position, body) for position, body in commit.parts.items()],
    )
    if commit.events:
        last = first_value(db, "SELECT max(position) FROM events WHERE document = ?", document)
        numbered = enumerate(commit.events, 0 if last is None else last + 1)
        write_rows(
            db,
            "INSERT INTO events VALUES {}",
            [(document, position, body) for position, body in numbered],
        )
    for record in commit.records:
        records.put(db, document, record)
    _append_journal(db, key, commit.journal)


def _append_journal(db: sqlite3.Connection, key: bytes, bodies: Sequence[bytes]) -> None:
    write_rows(db, "INSERT INTO journal (key, body) VALUES {}", [(key, b) for b in bodies])


def _delete(db: sqlite3.Connection, key: bytes, expected: str, journal: Sequence[bytes]) -> None:
    db.execute("DELETE FROM documents WHERE id = ?", (_expect(db, key, expected),))
    _append_journal(db, key, journal)


def _put_journal_tags(
    db: sqlite3.Connection, batch: Sequence[Entry], rows: Sequence[tuple[bytes, int]]
) -> bool:
    """Store the tags of a batch, unless another worker has indexed or changed its entries."""
    if first_value(db, WATERMARK) >= batch[0][0] or not is_unchanged(db, batch):
        return False
    write_rows(db, "INSERT INTO journal_tags VALUES {}", rows)
    db.execute("UPDATE journal_watermark SET position = ?", (batch[-1][0],))
    return True


def _journal(
    db: sqlite3.Connection, after: int, limit: int, key: str | None, tags: Sequence[str] | None
) -> list[tuple[int, bytes]]:
    """Return the position and body of each entry that `Store.journal` should give."""
    if key is None and tags is not None:
        tagged = _tagged_entries(db, after, limit, tags)
        watermark = first_value(db, WATERMARK)
        return tagged + _journal(db, max(after, watermark), limit - len(tagged), None, None)
    query = "SELECT position, body FROM journal WHERE position > ?"
    values: list[object] = [after]
    if key is not None:
        query += " AND key = ?"
        values.append(encode(key))
    if tags is not None:
        query += (
            f" AND (position > ({WATERMARK}) OR EXISTS (SELECT 1 FROM journal_tags"
            f" WHERE tag IN ({marks_for(tags)}) AND position = journal.position))"
        )
        values += map(encode, tags)
    return db.execute(f"{query} ORDER BY position LIMIT ?", (*values, limit)).fetchall()


def _tagged_entries(
    db: sqlite3.Connection, after: int, limit: int, tags: Sequence[str]
) -> list[tuple[int, bytes]]:
    """Return the position and body of the first indexed entries that have any of the tags."""
    query = (
        "SELECT json_group_array(position) FROM (SELECT position FROM journal_tags"
        " WHERE tag = ? AND position > ? ORDER BY position LIMIT ?)"
    )
    positions: set[int] = set()
    for tag in tags:
        positions.update(json.loads(first_value(db, query, encode(tag), after, limit)))
    return db.execute(
        "SELECT position, body FROM journal"
        " WHERE position IN (SELECT value FROM json_each(?)) ORDER BY position",
        (json.dumps(nsmallest(limit, positions)),),
    ).fetchall()
