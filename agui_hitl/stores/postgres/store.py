"""The `Store` interface on PostgreSQL.

Each operation is one call of a routine in the sql folder, and so one round trip. The server keeps
the plans of a routine, which spares the prepared statements that PgBouncer cannot follow.
"""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import (
    CLOSED,
    MAX_POSITION,
    TIMEOUT,
    Commit,
    Document,
    JournalEntry,
    VersionConflict,
    bad_cursor,
    closed_for_move,
    decode,
    encode,
)
from agui_hitl.stores.batches import Batches
from agui_hitl.stores.postgres import setup
from agui_hitl.stores.postgres.columns import columns_of, fitting
from agui_hitl.stores.postgres.pool import Pool
from agui_hitl.stores.postgres.upkeep import PostgresJournal, digest_of, tag_columns, vacuum
from agui_hitl.stores.postgres.url import PostgresUrl
from agui_hitl.stores.upkeep import (
    BodyTest,
    Rewrite,
    TagsOf,
    rewrite_in_place,
    seek,
    taggings,
    trim,
)


class PostgresStore:
    """A `Store` in one schema of a PostgreSQL database, which it creates on first use."""

    _seconds = TIMEOUT

    def __init__(self, url: PostgresUrl) -> None:
        self.location = url.location
        self._url = url
        self._pool = Pool(url)
        self._prepared = False
        self._commits = Batches(self._apply_commits, fitting)
        self._loads = Batches(self._load_all, most=32)
        self._versions = Batches(self._versions_of_all)
        self._records = Batches(self.records)

    async def open(self) -> None:
        if await self._select("is_closed") == [(True,)]:
            raise closed_for_move()

    async def close(self) -> None:
        for batches in (self._commits, self._loads, self._versions, self._records):
            await batches.finish()
        await self._pool.close()
        self._prepared = False

    async def ping(self) -> None:
        if await self._select("is_closed") == [(True,)]:
            raise StoreError(f"The store is {CLOSED}.")

    async def load(self, key: str) -> Document | None:
        return await self._loads.ask(key)

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        return await self._versions.ask(keys)

    async def commit(self, commit: Commit) -> None:
        if not await self._commits.ask(commit):
            raise VersionConflict

    async def replicate(self, key: str, version: str) -> None:
        """Return at once: a commit has already waited for the server's synchronous standbys."""

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        if not await self._call("delete_document", encode(key), encode(expected), list(journal)):
            raise VersionConflict

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        rows = await self._select("read_events", encode(key), min(after, MAX_POSITION), limit)
        return [body for (body,) in rows]

    async def record(self, record_id: str) -> bytes | None:
        return await self._records.ask(record_id)

    async def records(self, ids: Sequence[str]) -> list[bytes | None]:
        return [body for (body,) in await self._select("read_records", _encoded(ids))]

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        bound = b"\xff" if before is None else encode(before)
        rows = await self._select("find_records", _encoded(tags), bound, limit, _encoded(also))
        return [body for (body,) in rows]

    async def orders(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[str]:
        bound = b"\xff" if before is None else encode(before)
        [(joined,)] = await self._select(
            "find_orders", _encoded(tags), bound, limit, _encoded(also)
        )
        return decode(joined).split("\n") if joined else []

    async def tally(self, tag: str) -> tuple[int, str | None]:
        [(count, lowest)] = await self._select("tally_records", encode(tag))
        return count, decode(lowest) if count else None

    async def journal(
        self,
        after: str | None,
        limit: int,
        key: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> list[JournalEntry]:
        name = None if key is None else encode(key)
        rows = await self._select("read_journal", position_of(after), limit, name, _encoded(tags))
        return [JournalEntry(cursor_at(position), body) for position, _, body in rows]

    async def index_journal(self, tags_of: Callable[[bytes], Sequence[str]], limit: int) -> int:
        batch = await self._select("unindexed_entries", limit)
        if not batch:
            return 0
        read = (batch[0][0], batch[-1][0], digest_of(batch))
        stored = await self._call("index_entries", *read, *tag_columns(taggings(batch, tags_of)))
        return len(batch) if stored else 0

    async def journal_end(self) -> str:
        return cursor_at(await self._numbered().end())

    async def journal_seek(self, is_early: BodyTest) -> str | None:
        position = await seek(self._numbered(), is_early)
        return cursor_at(position) if position else None

    async def trim_journal(self, is_old: BodyTest, tags_of: TagsOf, limit: int) -> int:
        return await trim(self._numbered(), is_old, tags_of, limit)

    async def rewrite_journal(self, rewrite: Rewrite, tags_of: TagsOf) -> int:
        return await rewrite_in_place(self._numbered(), rewrite, tags_of)

    async def purge(self) -> None:
        await self.ping()
        await vacuum(self._pool, self._url.schema)

    async def due(self, now: float, limit: int) -> list[str]:
        return [decode(key) for (key,) in await self._select("due_keys", float(now), limit)]

    def _numbered(self) -> PostgresJournal:
        return PostgresJournal(self._select, self._call)

    async def _apply_commits(self, commits: Sequence[Commit]) -> list[bool]:
        return list(await self._call("commit_documents", *columns_of(commits)))

    async def _load_all(self, keys: Sequence[str]) -> list[Document | None]:
        rows = await self._select("load_documents", _encoded(keys))
        return [
            None if version is None else Document(decode(version), head, parts)
            for version, head, parts in rows
        ]

    async def _versions_of_all(self, requests: Sequence[Sequence[str]]) -> list[list[str | None]]:
        rows = await self._select("versions_of", [encode(key) for keys in requests for key in keys])
        versions = (None if version is None else decode(version) for (version,) in rows)
        return [list(islice(versions, len(keys))) for keys in requests]

    async def _select(self, function: str, *values: object) -> list[Any]:
        """Return the rows of a function that reads."""
        marks = ",".join(_marks(values))
        return await self._rows(f'SELECT * FROM "{self._url.schema}".{function}({marks})', *values)

    async def _call(self, procedure: str, *values: object) -> Any:
        """Run a procedure that writes, and return its last parameter, which is its result."""
        marks = ",".join([*_marks(values), "NULL"])
        [(result,)] = await self._rows(f'CALL "{self._url.schema}".{procedure}({marks})', *values)
        return result

    async def _rows(self, statement: str, *values: object) -> list[Any]:
        if not self._prepared:
            await setup.prepare(self._pool, self._url.schema)
            if not self._prepared:
                self._prepared = True
                await self._pool.run(setup.warn_of_risks)
        return await self._pool.run(
            lambda connection: connection.rows(statement, *values), self._seconds
        )


def cursor_at(position: int) -> str:
    """Make a cursor. Its letter makes other kinds of store refuse it, rather than misread it."""
    return f"p{position}"


def position_of(cursor: str | None) -> int:
    if cursor is None:
        return 0
    if not re.fullmatch(r"p[0-9]{1,18}", cursor):
        raise bad_cursor()
    return int(cursor[1:])


def _encoded(texts: Sequence[str] | None) -> list[bytes] | None:
    return None if texts is None else [encode(text) for text in texts]


def _marks(values: Sequence[object]) -> list[str]:
    return [f"${number}" for number in range(1, len(values) + 1)]
