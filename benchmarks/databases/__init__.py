"""A new, empty and durable database of each kind, on loopback."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from benchmarks.databases import postgres, redis, sqlite
from benchmarks.databases.base import Database

KINDS: dict[str, Callable[[Path], AbstractAsyncContextManager[Database]]] = {
    "redis": redis.single,
    "cluster": redis.cluster,
    "sqlite": sqlite.file,
    "postgres": postgres.server,
}
"""Each takes the folder for its data."""

LABELS = {
    "redis": "Redis",
    "cluster": "Redis Cluster",
    "sqlite": "SQLite",
    "postgres": "PostgreSQL",
}

__all__ = ["KINDS", "LABELS", "Database"]
