"""A SQLite file for the peers that leave a durable store to the application."""

import sqlite3

from ..reference import data_file


def connect(*tables):
    db = sqlite3.connect(data_file("peer.db"), timeout=30, isolation_level=None)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    for table in tables:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    return db
