"""The databases that can hold a service's data. `open_store` picks one by its URL."""

from pathlib import Path

from agui_hitl.core.errors import InvalidInput
from agui_hitl.stores.base import (
    FORMAT,
    Commit,
    Document,
    JournalEntry,
    Record,
    Rewritten,
    Store,
    VersionConflict,
)
from agui_hitl.stores.memory import MemoryStore
from agui_hitl.stores.movable import Movable
from agui_hitl.stores.redis.url import SCHEMES, parse_url
from agui_hitl.stores.sqlite.moving import MovableSQLite
from agui_hitl.stores.sqlite.store import SQLiteStore

__all__ = [
    "FORMAT",
    "Commit",
    "Document",
    "JournalEntry",
    "Record",
    "Rewritten",
    "Store",
    "VersionConflict",
    "open_movable",
    "open_store",
]

_POSTGRES_SCHEMES = ("postgresql", "postgres")


def open_store(url: Store | str | None) -> Store:
    """Make the store that a URL names, not yet connected. None means the file ./agui-hitl.db."""
    if isinstance(url, Store):
        return url
    if url is None:
        url = "sqlite:///agui-hitl.db"
    if not isinstance(url, str):
        raise TypeError(f"store takes a URL or a Store, not {type(url).__name__}.")
    if url == "memory://":
        return MemoryStore()
    scheme, separator, rest = url.partition("://")
    if separator and scheme == "sqlite":
        return SQLiteStore(_sqlite_path(rest))
    if separator and scheme in SCHEMES:
        # redis-py is slow to import, and SQLite users never need it.
        from agui_hitl.stores.redis.store import RedisStore

        return RedisStore(parse_url(url))
    if separator and scheme in _POSTGRES_SCHEMES:
        return _postgres_store(url)
    known = ", ".join(f"{name}://" for name in ("postgresql", *SCHEMES))
    raise InvalidInput(
        f"The store URL must start with one of sqlite:///, {known}, or be memory://."
    )


def open_movable(url: str) -> Movable:
    """Make the store that a URL names, with the methods that a move needs."""
    if isinstance(open_store(url), MemoryStore):  # This also refuses a bad URL.
        raise InvalidInput("The store memory:// ends with its process, so it cannot be in a move.")
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite":
        return MovableSQLite(_sqlite_path(rest))
    if scheme in _POSTGRES_SCHEMES:
        from agui_hitl.stores.postgres.moving import MovablePostgres
        from agui_hitl.stores.postgres.url import PostgresUrl

        return MovablePostgres(PostgresUrl.parse(url))
    from agui_hitl.stores.redis.moving import MovableRedis

    return MovableRedis(parse_url(url))


def _postgres_store(url: str) -> Store:
    try:
        import psycopg  # noqa: F401
    except ImportError as error:
        raise InvalidInput(
            "A PostgreSQL store needs psycopg. Install it with: pip install 'agui-hitl[postgres]'"
        ) from error
    from agui_hitl.stores.postgres.store import PostgresStore
    from agui_hitl.stores.postgres.url import PostgresUrl

    return PostgresStore(PostgresUrl.parse(url))


def _sqlite_path(rest: str) -> Path:
    host, _, path = rest.partition("/")
    if host or not path or "\0" in path:
        raise InvalidInput(
            "A SQLite store URL needs a file: sqlite:///relative.db or sqlite:////absolute.db."
        )
    if "?" in path:
        raise InvalidInput("A SQLite store URL takes no parameters.")
    if path == ":memory:":
        raise InvalidInput(
            "A SQLite store cannot be :memory:. Use memory://, or a file in a temporary folder."
        )
    return Path(path).absolute()
