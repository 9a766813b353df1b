"""Moving data out of a SQLite store, or into one. See `Movable`.

Triggers close the store. They are in the file, so they bind every connection of every release.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from agui_hitl.stores.base import (
    CLOSED,
    Commit,
    Record,
    VersionConflict,
    decode,
    encode,
    journal_position,
)
from agui_hitl.stores.movable import OwnedEntry
from agui_hitl.stores.sqlite.rows import read_bodies
from agui_hitl.stores.sqlite.store import SQLiteStore, apply_commit
from agui_hitl.stores.upkeep import decode_owner, encode_owner

_WRITES = ("INSERT", "UPDATE", "DELETE")


class MovableSQLite(SQLiteStore):
    async def exists(self) -> bool:
        return self._path.is_file()

    async def note(self) -> bytes | None:
        return await self._reader.run(_note)

    async def swap_note(self, expected: bytes | None, new: bytes | None) -> bool:
        def swap(db: sqlite3.Connection) -> bool:
            if _note(db) == expected:
                db.execute("CREATE TABLE IF NOT EXISTS move_note (body BLOB)")
                db.execute("INSERT OR REPLACE INTO move_note (rowid, body) VALUES (1, ?)", (new,))
            return _note(db) == new

        return await self._writer.run(swap)

    async def close_to_workers(self) -> None:
        await self._execute([_trigger(write) for write in _WRITES])

    async def open_to_workers(self) -> None:
        await self._execute([f"DROP TRIGGER IF EXISTS closed_{write}" for write in _WRITES])

    async def keys(self) -> set[str]:
        return {decode(key) for (key,) in await self._select("SELECT key FROM documents")}

    async def dump(self, keys: Sequence[str]) -> list[Commit]:
        return await self._reader.run(lambda db: [_dump(db, key) for key in keys])

    async def fill(self, commits: Sequence[Commit]) -> None:
        def fill(db: sqlite3.Connection) -> None:
            # Nobody else sees the gap. If the store is not closed, this fails.
            db.execute("DROP TRIGGER closed_INSERT")
            for commit in commits:
                with suppress(VersionConflict):
                    apply_commit(db, commit)
            db.execute(_trigger("INSERT"))

        await self._writer.run(fill)

    async def journal_length(self) -> int:
        [(length,)] = await self._select("SELECT count(*) FROM journal")
        return int(length)

    async def dump_journal(self, after: str | None, limit: int) -> list[OwnedEntry]:
        query = "SELECT position, key, body FROM journal WHERE position > ? ORDER BY 1 LIMIT ?"
        rows = await self._select(query, journal_position(after), limit)
        return [OwnedEntry(str(at), decode_owner(key), body) for at, key, body in rows]

    async def fill_journal(self, before: int, entries: Sequence[OwnedEntry]) -> None:
        rows = [
            (n, encode_owner(key), body) for n, (_, key, body) in enumerate(entries, before + 1)
        ]
        statement = "INSERT OR IGNORE INTO journal (position, key, body) VALUES (?, ?, ?)"
        await self._writer.run(lambda db: db.executemany(statement, rows).close())

    def cursor_after(self, count: int) -> str:
        return str(count)

    async def _execute(self, statements: Sequence[str]) -> None:
        await self._writer.run(lambda db: [db.execute(each).fetchall() for each in statements])


def _note(db: sqlite3.Connection) -> bytes | None:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'move_note'").fetchall():
        return None
    [(body,)] = db.execute("SELECT body FROM move_note").fetchall()
    return None if body is None else bytes(body)


def _trigger(write: str) -> str:
    """Make the SQL that refuses one kind of write to the table that every change starts with."""
    return (
        f"CREATE TRIGGER IF NOT EXISTS closed_{write} BEFORE {write} ON documents"
        f" BEGIN SELECT RAISE(ABORT, '{CLOSED}'); END"
    )


def _dump(db: sqlite3.Connection, key: str) -> Commit:
    query = "SELECT id, version, head, wake_at FROM documents WHERE key = ?"
    [(document, version, head, wake_at)] = db.execute(query, (encode(key),)).fetchall()
    parts, events = (
        read_bodies(db, f"SELECT body FROM {table} WHERE document = ? ORDER BY position", document)
        for table in ("parts", "events")
    )
    orders, tags = defaultdict(str), defaultdict(list)
    for record_id, tag, order in db.execute(
        "SELECT id, tag, sort_order FROM records JOIN tags ON record = id WHERE document = ?",
        (document,),
    ):
        orders[record_id] = decode(order)
        tags[record_id].append(decode(tag))
    owned = db.execute("SELECT id, body FROM records WHERE document = ?", (document,))
    records = [Record(decode(id), orders[id], tags[id], body) for id, body in owned]
    return Commit(key, None, version, head, dict(enumerate(parts)), events, records, (), wake_at)
