"""Moving data out of a PostgreSQL store, or into one. See `Movable`, and sql/moving.sql."""

from collections import defaultdict
from collections.abc import Sequence

from agui_hitl.stores.base import Commit, Record, decode, encode
from agui_hitl.stores.movable import OwnedEntry
from agui_hitl.stores.postgres.columns import columns_of
from agui_hitl.stores.postgres.store import PostgresStore, cursor_at, position_of
from agui_hitl.stores.upkeep import decode_owner, encode_owner

_KEYS_PER_PAGE = 10_000


class MovablePostgres(PostgresStore):
    # Counting the journal reads all of it, and a whole document is larger than any commit.
    _seconds = 300.0

    async def exists(self) -> bool:
        query = (
            "SELECT 1 FROM pg_class JOIN pg_namespace schema ON schema.oid = relnamespace"
            " WHERE nspname = $1 AND relname = 'store_state'"
        )
        return bool(await self._pool.run(lambda db: db.rows(query, self._url.schema)))

    async def note(self) -> bytes | None:
        [(note,)] = await self._rows(f'SELECT move_note FROM "{self._url.schema}".store_state')
        return None if note is None else bytes(note)

    async def swap_note(self, expected: bytes | None, new: bytes | None) -> bool:
        return bool(await self._call("swap_note", expected, new))

    async def close_to_workers(self) -> None:
        await self._call("set_closed", True)

    async def open_to_workers(self) -> None:
        await self._call("set_closed", False)

    async def keys(self) -> set[str]:
        query = (
            f'SELECT number, key FROM "{self._url.schema}".documents'
            f" WHERE number > $1 ORDER BY number LIMIT {_KEYS_PER_PAGE}"
        )
        found: set[str] = set()
        last = 0
        while rows := await self._rows(query, last):
            found.update(decode(key) for _, key in rows)
            last = rows[-1][0]
        return found

    async def dump(self, keys: Sequence[str]) -> list[Commit]:
        names = [encode(key) for key in keys]
        owned = defaultdict(list)
        for key, id, order, tags, body in await self._select("dump_records", names):
            record = Record(decode(id), decode(order), [decode(tag) for tag in tags], body)
            owned[decode(key)].append(record)
        rows = await self._select("dump_documents", names)
        return [
            Commit(
                key, None, decode(version), head, dict(enumerate(parts)), log, owned[key], (), at
            )
            for key, (version, head, at, parts, log) in zip(keys, rows, strict=True)
        ]

    async def fill(self, commits: Sequence[Commit]) -> None:
        await self._call("fill_documents", *columns_of(commits))

    async def journal_length(self) -> int:
        [(length,)] = await self._rows(f'SELECT count(*) FROM "{self._url.schema}".journal')
        return int(length)

    async def dump_journal(self, after: str | None, limit: int) -> list[OwnedEntry]:
        rows = await self._select("read_journal", position_of(after), limit, None, None)
        return [OwnedEntry(cursor_at(place), decode_owner(key), body) for place, key, body in rows]

    async def fill_journal(self, before: int, entries: Sequence[OwnedEntry]) -> None:
        keys, bodies = [encode_owner(each.key) for each in entries], [each.body for each in entries]
        await self._call("fill_journal", before, keys, bodies)

    def cursor_after(self, count: int) -> str:
        return cursor_at(count)
