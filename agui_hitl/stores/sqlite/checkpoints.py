"""Checkpoints that cannot meet a write, in place of SQLite's automatic ones.

Most versions before 3.51.3 can lose commits if one connection starts the write-ahead log afresh
while another begins a checkpoint: https://sqlite.org/wal.html#the_wal_reset_bug. Only a write
starts the log afresh, so a checkpoint is safe while the write lock's holder writes nothing.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

LOG_BYTES = 4 * 1024 * 1024
"""The size of the log at which a checkpoint is due. It is about SQLite's own default."""
_WRITES_PER_LOOK = 16


def take_over_checkpoints(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_autocheckpoint = 0")
    # A log that starts afresh is cut to this size, so a larger file means that a checkpoint is due.
    db.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")


class Checkpoints:
    """Keeps the log short, for one connection that writes."""

    def __init__(self) -> None:
        self._writes_to_next_look = 0

    def before_write(self, db: sqlite3.Connection) -> None:
        """Make a checkpoint if one is due. Like a write, this fails if the file is locked."""
        if self._writes_to_next_look:
            self._writes_to_next_look -= 1
            return
        file = _file_of(db)
        if _size(Path(f"{file}-wal")) <= LOG_BYTES:
            self._writes_to_next_look = _WRITES_PER_LOOK
            return
        with db:
            db.execute("BEGIN IMMEDIATE")
            _checkpoint(file)


def empty_log(db: sqlite3.Connection) -> bool:
    """Try to leave no earlier page in the log or the file. This fails while others read them."""
    file = _file_of(db)
    with db:
        db.execute("BEGIN IMMEDIATE")
        _checkpoint(file)
    # After a complete checkpoint, a write starts the log afresh and cuts off the rest.
    db.execute("PRAGMA journal_size_limit = 0")
    try:
        with db:
            db.execute("BEGIN IMMEDIATE")
            [(stamp,)] = db.execute("PRAGMA user_version").fetchall()
            db.execute(f"PRAGMA user_version = {stamp}")
    finally:
        take_over_checkpoints(db)
    [(page_bytes,)] = db.execute("PRAGMA page_size").fetchall()
    # The write was of one page, which SQLite may repeat to fill a sector.
    return _size(Path(f"{file}-wal")) < 4 * int(page_bytes)


def _file_of(db: sqlite3.Connection) -> str:
    # Ask SQLite for the name, since it follows symbolic links to place the log.
    return str(db.execute("PRAGMA database_list").fetchone()[2])


def _size(log: Path) -> int:
    try:
        return log.stat().st_size
    except OSError:
        return 0


def _checkpoint(file: str) -> None:
    # A connection in a transaction cannot make a checkpoint, so this takes a second one. The modes
    # that take the write lock themselves will not do, since they go on without it if it is busy.
    # A checkpoint that fails loses nothing, and the next write tries again.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file, timeout=0)) as db:
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")
