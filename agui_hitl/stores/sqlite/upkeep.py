"""Trimming and rewriting the journal in SQLite."""

import sqlite3
from collections.abc import Sequence

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import CLOSED
from agui_hitl.stores.sqlite.connection import SQLiteConnection
from agui_hitl.stores.sqlite.rows import first_value, read_bodies, write_rows
from agui_hitl.stores.upkeep import NO_KEY, Changes, Entry, Tagging

WATERMARK = "SELECT position FROM journal_watermark"

_KEEP_COUNTING = f"""
CREATE TRIGGER IF NOT EXISTS journal_keeps_counting AFTER INSERT ON journal
WHEN NEW.position <= ({WATERMARK}) BEGIN
    UPDATE journal SET position = ({WATERMARK}) + 1 WHERE position = NEW.position;
END
"""
"""SQLite numbers the rows of an emptied table from 1 again. A trigger binds every release."""

_UNTAG = "DELETE FROM journal_tags WHERE (tag, position) IN (SELECT * FROM (VALUES {}))"


class SQLiteJournal:
    """The journal as an `EditableJournal`."""

    def __init__(self, reader: SQLiteConnection, writer: SQLiteConnection) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self, after: int, limit: int) -> list[Entry]:
        return await self._reader.run(lambda db: _read(db, after, limit))

    async def end(self) -> int:
        query = f"SELECT coalesce(max(position), ({WATERMARK})) FROM journal"
        return int(await self._reader.run(lambda db: first_value(db, query)))

    async def remove(self, page: Sequence[Entry], tags: Sequence[Tagging]) -> bool:
        return await self._writer.run(lambda db: _remove(db, page, tags))

    async def replace(self, page: Sequence[Entry], changes: Changes) -> bool:
        return await self._writer.run(lambda db: _replace(db, page, changes))


def is_unchanged(db: sqlite3.Connection, page: Sequence[Entry]) -> bool:
    """Tell whether no entry of a page has been removed or rewritten since it was read."""
    query = "SELECT body FROM journal WHERE position BETWEEN ? AND ? ORDER BY position"
    return read_bodies(db, query, page[0][0], page[-1][0]) == [body for _, body in page]


def is_closed(db: sqlite3.Connection) -> bool:
    return bool(first_value(db, "SELECT 1 FROM sqlite_master WHERE name = 'closed_INSERT'"))


def refuse_if_closed(db: sqlite3.Connection) -> None:
    if is_closed(db):
        raise StoreError(f"The store is {CLOSED}.")


def _read(db: sqlite3.Connection, after: int, limit: int) -> list[Entry]:
    rows = "FROM journal WHERE position > ? ORDER BY position LIMIT ?"
    positions = read_bodies(db, f"SELECT position AS body {rows}", after, limit)
    bodies = read_bodies(db, f"SELECT body {rows}", after, limit)
    return list(zip(map(int, positions), bodies, strict=True))


def _remove(db: sqlite3.Connection, page: Sequence[Entry], tags: Sequence[Tagging]) -> bool:
    refuse_if_closed(db)
    if not is_unchanged(db, page):
        return False
    last = page[-1][0]
    db.execute("DELETE FROM journal WHERE position <= ?", (last,))
    write_rows(db, _UNTAG, tags)
    db.execute("UPDATE journal_watermark SET position = max(position, ?)", (last,))
    if first_value(db, "SELECT 1 FROM journal LIMIT 1") is None:
        db.execute(_KEEP_COUNTING)
    return True


def _replace(db: sqlite3.Connection, page: Sequence[Entry], changes: Changes) -> bool:
    refuse_if_closed(db)
    if not is_unchanged(db, page):
        return False
    # Every row exists, so these are updates. An empty key stands for the row's own.
    write_rows(
        db,
        "INSERT INTO journal VALUES {} ON CONFLICT (position) DO UPDATE SET body = excluded.body,"
        " key = CASE excluded.key WHEN x'' THEN key ELSE excluded.key END",
        [(at, b"" if new.keeps_key else NO_KEY, new.body) for at, new in changes.entries.items()],
    )
    write_rows(db, _UNTAG, changes.lost_tags)
    watermark = first_value(db, WATERMARK)
    indexed = [(tag, position) for tag, position in changes.gained_tags if position <= watermark]
    write_rows(db, "INSERT OR IGNORE INTO journal_tags VALUES {}", indexed)
    return True
