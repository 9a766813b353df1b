"""Reading and writing rows.

Long lists are written with one statement and read as one row. The reason is that sqlite3 gives up
the GIL for each row, and beside a busy event loop it takes milliseconds to get it back.
"""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any

ROWS_PER_STATEMENT = 1000


def first_value(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """Return the first column of a query's first row, or None if there is no row."""
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def read_bodies(db: sqlite3.Connection, query: str, *values: object) -> list[bytes]:
    """Return a query's `body` column.

    The bodies travel as one row, joined by a control character that JSON cannot hold.
    """
    joined = first_value(
        db, f"SELECT CAST(group_concat(body, char(30)) AS BLOB) FROM ({query})", *values
    )
    return [] if joined is None else list(joined.split(b"\x1e"))


def write_rows(db: sqlite3.Connection, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Write many rows with few statements. `statement` has {} in the place of the rows."""
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        chunk = rows[start : start + ROWS_PER_STATEMENT]
        marks = ",".join([f"({marks_for(chunk[0])})"] * len(chunk))
        db.execute(statement.format(marks), list(chain(*chunk)))


def marks_for(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
