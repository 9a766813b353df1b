"""Trimming and rewriting the journal on PostgreSQL, and vacuuming. See sql/upkeep.sql."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from hashlib import sha256
from typing import Any

from agui_hitl.stores.postgres.pool import Pool
from agui_hitl.stores.upkeep import NO_KEY, Changes, Entry, Tagging

_TABLES = ("documents", "parts", "events", "records", "record_tags", "journal", "journal_tags")
_VACUUM_SECONDS = 3600.0


class PostgresJournal:
    """The journal as an `EditableJournal`, through a store's ways to call routines."""

    def __init__(
        self, select: Callable[..., Awaitable[list[Any]]], call: Callable[..., Awaitable[Any]]
    ) -> None:
        self._select = select
        self._call = call

    async def read(self, after: int, limit: int) -> list[Entry]:
        rows = await self._select("read_journal", after, limit, None, None)
        return [(position, body) for position, _, body in rows]

    async def end(self) -> int:
        [(position,)] = await self._select("journal_end")
        return int(position)

    async def remove(self, page: Sequence[Entry], tags: Sequence[Tagging]) -> bool:
        return bool(await self._call("trim_entries", page[0][0], page[-1][0], digest_of(page)))

    async def replace(self, page: Sequence[Entry], changes: Changes) -> bool:
        new = changes.entries
        after = ((at, new[at].body if at in new else body) for at, body in page)
        replaced = await self._call(
            "rewrite_entries",
            *(page[0][0], page[-1][0], [digest_of(page), digest_of(after)]),
            list(new),
            [None if each.keeps_key else NO_KEY for each in new.values()],
            [each.body for each in new.values()],
            *tag_columns(changes.lost_tags),
            *tag_columns(changes.gained_tags),
        )
        return bool(replaced)


def digest_of(page: Iterable[Entry]) -> bytes:
    """Compute what `hold_entries` compares."""
    return sha256(b"".join(sha256(body).digest() for _, body in page)).digest()


async def vacuum(pool: Pool, schema: str) -> None:
    """Free dead rows, and renew the statistics, which quote rows. Neither holds up a worker.

    PostgreSQL passes over a table that the role may not vacuum, with a warning that this ignores.
    """
    tables = ", ".join(f'"{schema}".{table}' for table in _TABLES)
    statement = f"VACUUM (ANALYZE, INDEX_CLEANUP true, TRUNCATE false) {tables}"
    await pool.run(lambda connection: connection.execute(statement.encode()), _VACUUM_SECONDS)


def tag_columns(tags: Sequence[Tagging]) -> tuple[list[bytes], list[int]]:
    return [tag for tag, _ in tags], [position for _, position in tags]
