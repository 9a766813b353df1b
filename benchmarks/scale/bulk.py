"""Loading copies into PostgreSQL with COPY, since its routines would take hours for a million.

This writes the rows that stores/postgres/sql/writing.sql would, and builds the indexes afterwards.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from psycopg import AsyncConnection

from agui_hitl.storage import lines
from benchmarks.scale.moulds import Copy, Mould

_COLUMNS = {
    "documents": "number, wake_at, event_count, key, version, head",
    "parts": "document, place, body",
    "events": "document, place, body",
    "records": "number, document, id, sort_order, tags, body",
    "record_tags": "record, tag, sort_order",
    "journal": "place, key, body",
    "journal_tags": "place, tag",
}
_INDEXES = """
SELECT
    CASE WHEN key.oid IS NULL THEN format('DROP INDEX %%s', indexrelid::regclass)
    ELSE format('ALTER TABLE %%s DROP CONSTRAINT %%I', indrelid::regclass, conname) END,
    CASE WHEN key.oid IS NULL THEN pg_get_indexdef(indexrelid)
    ELSE format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', indrelid::regclass, conname,
        pg_get_constraintdef(key.oid)) END
FROM pg_index LEFT JOIN pg_constraint key ON conindid = indexrelid
WHERE indrelid = ANY (%s::regclass[])
"""
_COUNTERS = """
SELECT setval(pg_get_serial_sequence('documents', 'number'), max(number)) FROM documents;
SELECT setval(pg_get_serial_sequence('records', 'number'), max(number)) FROM records;
UPDATE journal_watermark SET place = (SELECT max(place) FROM journal)
"""
_BATCH = 1_000
_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_BYTEA = 17
_integer, _bigint, _double = (struct.Struct(f"!{kind}").pack for kind in "iqd")


async def load(url: str, copies: Iterable[Copy]) -> None:
    """Fill the empty store in the default schema. The copies come oldest first."""
    async with await AsyncConnection.connect(url, autocommit=True) as connection:
        await connection.execute("SET search_path = agui_hitl")
        async with connection.transaction():
            indexes = await (await connection.execute(_INDEXES, [list(_COLUMNS)])).fetchall()
            for drop, _ in indexes:
                await connection.execute(drop)
            # FREEZE asks for this. It leaves the tables as a vacuum would have.
            await connection.execute(f"TRUNCATE {', '.join(_COLUMNS)}")
            waiting, rows = iter(copies), _Rows()
            while batch := [rows.of(copy) for copy in islice(waiting, _BATCH)]:
                for table, data in zip(_COLUMNS, zip(*batch, strict=True), strict=True):
                    await _copy(connection, table, data)
            for _, create in indexes:
                await connection.execute(create)
            await connection.execute(_COUNTERS)
        await connection.execute(f"VACUUM (ANALYZE) {', '.join(_COLUMNS)}")


async def _copy(connection: AsyncConnection[Any], table: str, rows: Sequence[bytes]) -> None:
    statement = f"COPY {table} ({_COLUMNS[table]}) FROM STDIN (FORMAT binary, FREEZE)"
    async with connection.cursor() as cursor, cursor.copy(statement) as copy:
        await copy.write(b"".join([_HEADER, *rows, _TRAILER]))


class _Rows:
    """Numbers the rows of one copy after another."""

    def __init__(self) -> None:
        self._stencils: dict[Mould, list[Any]] = {}
        self._documents = self._records = self._place = 0

    def of(self, copy: Copy) -> list[bytes]:
        """Its rows for each table."""
        mould, commit = copy.mould, copy.mould.commit
        if mould not in self._stencils:
            marks, tables = _marked_rows(mould)
            self._stencils[mould] = [mould.stencil(rows, marks) for rows in tables]
        first_record, self._records = self._records, self._records + len(commit.records)
        first_place = max(self._place, copy.began * 1_000_000)
        self._documents, self._place = self._documents + 1, first_place + len(commit.journal)
        values = [
            *copy.values,
            _bigint(self._documents),
            _double(copy.wake_at),
            *map(_bigint, range(first_record + 1, self._records + 1)),
            *map(_bigint, range(first_place + 1, self._place + 1)),
        ]
        return [stencil(values) for stencil in self._stencils[mould]]


def _marked_rows(mould: Mould) -> tuple[list[bytes], list[bytes]]:
    """A mould's rows for each table, with a mark of eight bytes for each number that differs."""
    commit, key = mould.commit, mould.commit.key.encode()
    marks = [b"\xfe%06d\xfe" % n for n in range(2 + len(commit.records) + len(commit.journal))]
    document, wake_at, *numbers = marks
    records = list(zip(numbers, commit.records, strict=False))
    entries = list(zip(numbers[len(records) :], commit.journal, strict=True))
    count, version = _bigint(len(commit.events)), commit.version.encode()
    tables: list[list[Sequence[bytes]]] = [
        [(document, wake_at, count, key, version, commit.head)],
        [(document, _integer(place), body) for place, body in commit.parts.items()],
        [(document, _bigint(place), body) for place, body in enumerate(commit.events)],
        [
            (n, document, r.id.encode(), r.order.encode(), _array(r.tags), r.body)
            for n, r in records
        ],
        [(n, tag.encode(), r.order.encode()) for n, r in records for tag in dict.fromkeys(r.tags)],
        [(place, key, body) for place, body in entries],
        [(place, tag.encode()) for place, body in entries for tag in set(lines.tags_of(body))],
    ]
    return marks, [b"".join(map(_row, rows)) for rows in tables]


def _row(fields: Sequence[bytes]) -> bytes:
    return struct.pack("!h", len(fields)) + _sized(fields)


def _array(tags: Sequence[str]) -> bytes:
    items = [tag.encode() for tag in dict.fromkeys(tags)]
    return struct.pack("!5i", 1, 0, _BYTEA, len(items), 1) + _sized(items)


def _sized(fields: Sequence[bytes]) -> bytes:
    return b"".join(_integer(len(field)) + field for field in fields)
