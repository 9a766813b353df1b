"""A SQLite connection on a thread of its own, so that the event loop never waits for the disk."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores.base import FORMAT, TIMEOUT, check_format
from agui_hitl.stores.sqlite.checkpoints import Checkpoints, take_over_checkpoints

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"HITL")
_LOCK_POLL = 0.002
_LONGEST_POLL = TIMEOUT / 16
"""The most seconds that one poll counts for. A longer one means that this process was stalled."""


class SQLiteConnection:
    """Runs transactions one at a time on its own thread, and connects on first use.

    Each transaction goes to the thread whole, so a cancelled caller cannot leave one half done.
    If it `writes`, each of them takes the file's write lock at its start.
    """

    def __init__(self, path: Path, *, writes: bool) -> None:
        self._path = path
        self._begin = "BEGIN IMMEDIATE" if writes else "BEGIN"
        self._checkpoints = Checkpoints() if writes else None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="agui-hitl-sqlite")
        self._db: sqlite3.Connection | None = None
        # Deadlines are on this clock, which runs only while the thread waits for the file's lock.
        # All queued transactions share it, so a held lock fails them together.
        self._seconds_locked_out = 0.0

    async def run(
        self, transaction: Callable[[sqlite3.Connection], T], *, in_transaction: bool = True
    ) -> T:
        """Run a function in a transaction and return its result. Retry while the file is locked.

        Without `in_transaction`, the function begins and ends its own.
        """
        begin = self._begin if in_transaction else ""
        deadline = self._seconds_locked_out + TIMEOUT
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._run, begin, transaction, deadline)

    async def close(self) -> None:
        closed = asyncio.get_running_loop().run_in_executor(self._thread, self._close)
        self._thread.shutdown(wait=False)
        await closed

    def _run(
        self, begin: str, transaction: Callable[[sqlite3.Connection], T], deadline: float
    ) -> T:
        # Poll for the lock here. SQLite's own busy timeout backs off until busier processes starve
        # this one, and it does not cover the switch to WAL.
        while True:
            started = time.monotonic()
            try:
                self._db = self._db or _connect(self._path)
                if self._checkpoints is not None:
                    self._checkpoints.before_write(self._db)
                with self._db:
                    self._db.execute(begin)
                    return transaction(self._db)
            except sqlite3.Error as error:
                if not _is_busy(error) or self._seconds_locked_out > deadline:
                    raise StoreError(f"The SQLite store {self._path.name}: {error}.") from error
            time.sleep(_LOCK_POLL)
            self._seconds_locked_out += min(time.monotonic() - started, _LONGEST_POLL)

    def _close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _connect(path: Path) -> sqlite3.Connection:
    """Open the file, check that it is a store of a known format, and add any missing tables."""
    db = sqlite3.connect(path, timeout=0, isolation_level=None)
    try:
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA foreign_keys = ON")
        take_over_checkpoints(db)
        if _is_empty(db):
            _create_tables(db)
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise Error(
                f"{path.name} is another program's database. Give the store a file of its own.",
                code="store_format",
            )
        check_format(db.execute("PRAGMA user_version").fetchone()[0])
        db.execute("PRAGMA journal_mode = WAL")
        if not _has_journal_tags(db):
            _add_journal_tags(db)
    except BaseException:
        db.close()
        raise
    return db


def _is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]


def _has_journal_tags(db: sqlite3.Connection) -> bool:
    query = "SELECT count(*) FROM sqlite_master WHERE name = 'journal_tags'"
    return bool(db.execute(query).fetchone()[0])


def _create_tables(db: sqlite3.Connection) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        if _is_empty(db):  # Another process may have been quicker.
            _execute_file(db, "schema.sql")
            _execute_file(db, "journal_tags.sql")
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")


def _add_journal_tags(db: sqlite3.Connection) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        if not _has_journal_tags(db):  # Another process may have been quicker.
            _execute_file(db, "journal_tags.sql")


def _execute_file(db: sqlite3.Connection, name: str) -> None:
    # executescript() would commit the open transaction first.
    for statement in files(__package__).joinpath(name).read_text().split(";"):
        db.execute(statement)
