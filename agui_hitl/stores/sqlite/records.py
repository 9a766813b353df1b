"""Writing records with their tags, and finding them again."""

import sqlite3
from collections.abc import Iterator, Sequence
from heapq import nlargest

from agui_hitl.stores.base import Record, encode
from agui_hitl.stores.sqlite.rows import (
    ROWS_PER_STATEMENT,
    first_value,
    marks_for,
    read_bodies,
    write_rows,
)


def put(db: sqlite3.Connection, document: int | None, record: Record) -> None:
    record_id, order = encode(record.id), encode(record.order)
    db.execute(
        "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
        (record_id, document, record.body),
    )
    old = set(db.execute("SELECT tag, sort_order FROM tags WHERE record = ?", (record_id,)))
    new = {(encode(tag), order) for tag in record.tags}
    for stale in _chunks([tag for tag, _ in old - new]):
        query = f"DELETE FROM tags WHERE record = ? AND tag IN ({marks_for(stale)})"
        db.execute(query, (record_id, *stale))
    write_rows(db, "INSERT INTO tags VALUES {}", [(record_id, *row) for row in new - old])


def bodies(db: sqlite3.Connection, ids: Sequence[str]) -> list[bytes | None]:
    names, found = [encode(each) for each in ids], {}
    query = "SELECT hex(id) || ' ' || body AS body FROM records WHERE id IN ({})"
    for chunk in _chunks(names):
        for row in read_bodies(db, query.format(marks_for(chunk)), *chunk):
            name, _, body = row.partition(b" ")
            found[bytes.fromhex(name.decode())] = body
    return [found.get(name) for name in names]


def find(
    db: sqlite3.Connection,
    tags: Sequence[str],
    before: str | None,
    limit: int,
    also: Sequence[str] | None,
) -> list[bytes]:
    search, values = _search("sort_order, record", before, limit, also)
    matches = {row for tag in tags for row in db.execute(search, (encode(tag), *values))}
    query = "SELECT body FROM records WHERE id = ?"
    return [first_value(db, query, record_id) for _, record_id in nlargest(limit, matches)]


def orders(
    db: sqlite3.Connection,
    tags: Sequence[str],
    before: str | None,
    limit: int,
    also: Sequence[str] | None,
) -> list[str]:
    search, values = _search("sort_order AS body", before, limit, also)
    matches = {order for tag in tags for order in read_bodies(db, search, encode(tag), *values)}
    return [order.decode() for order in sorted(matches, reverse=True)[:limit]]


def _search(
    columns: str, before: str | None, limit: int, also: Sequence[str] | None
) -> tuple[str, list[object]]:
    """Make the query for one tag, and the values that follow the tag.

    It walks the index and stops at the limit. `tag IN (...)` would sort all the matches.
    """
    search = f"SELECT {columns} FROM tags WHERE tag = ? AND sort_order < ?"
    others = [encode(tag) for tag in also or ()]
    if also is not None:
        search += (
            " AND EXISTS (SELECT 1 FROM tags AS other"
            f" WHERE other.record = tags.record AND other.tag IN ({marks_for(others)}))"
        )
    bound = b"\xff" if before is None else encode(before)
    return f"{search} ORDER BY sort_order DESC LIMIT ?", [bound, *others, limit]


def _chunks(values: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    for start in range(0, len(values), ROWS_PER_STATEMENT):
        yield values[start : start + ROWS_PER_STATEMENT]
