"""Moving data out of a Redis store, or into one. See `Movable`.

The scripts of earlier releases check no flag. So the store is closed by setting aside its schedule
and its documents, and leaving strings under their names. A script then fails on the wrong type
before it writes: on the document if that exists, and on the schedule if the commit starts a run.

The journal's moved entries get the ids 1-0, 2-0 and so on across all shards. That keeps their
order, and puts them before any id that the clock gives.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence

from agui_hitl.core.errors import Error
from agui_hitl.stores.base import Commit, Record, decode, encode
from agui_hitl.stores.movable import OwnedEntry
from agui_hitl.stores.redis.client import script
from agui_hitl.stores.redis.connection import Argument, Command
from agui_hitl.stores.redis.cursor import StreamId, format_cursor, parse_cursor
from agui_hitl.stores.redis.layout import Shard, index_prefix, split_member
from agui_hitl.stores.redis.store import RedisStore, commit_arguments
from agui_hitl.stores.redis.url import RedisUrl

_CLOSE = script("close")
_REOPEN = script("reopen")
_SWAP_NOTE = script("swap_note")
_DUMP = script("dump")
_FILL = script("write", "fill", "commit")
_FILL_JOURNAL = script("fill_journal")
_PAGE = 2000


class MovableRedis(RedisStore):
    def __init__(self, url: RedisUrl) -> None:
        super().__init__(url)
        self._owners: dict[Shard, dict[bytes, str]] = {}
        """The key of each journal entry's document, by its sortable id. A stream lacks it."""

    async def exists(self) -> bool:
        (found,) = await self._client.send(0, ("EXISTS", self._layout.shards[0].format))
        return bool(found)

    async def note(self) -> bytes | None:
        first = self._layout.shards[0]
        return await self._call(first, ("GET", first.move_note)) or None

    async def swap_note(self, expected: bytes | None, new: bytes | None) -> bool:
        first = self._layout.shards[0]
        command = ("EVALSHA", _SWAP_NOTE, 1, first.move_note, expected or b"", new or b"")
        return bool(await self._call_confirmed(first, command))

    async def close_to_workers(self) -> None:
        # The schedules go first, because that stops all runs at once.
        await self._call_all(lambda shard: _on_pairs(_CLOSE, shard, [shard.schedule]))
        for journal in self._journals():
            await journal.finish_edits()
        for shard in self._layout.shards:
            async for names in self._document_names(shard):
                await self._call(shard, _on_pairs(_CLOSE, shard, [shard.schedule, *names]))
            # A replica that has this last write has all the others.
            await self._call_confirmed(shard, _on_pairs(_CLOSE, shard, [shard.schedule]))

    async def open_to_workers(self) -> None:
        for shard in self._layout.shards:
            async for names in self._document_names(shard):
                await self._call(shard, _on_pairs(_REOPEN, shard, names))
        # A worker that starts looks at the first shard, so that one goes last.
        for shard in reversed(self._layout.shards):
            await self._call(shard, _on_pairs(_REOPEN, shard, [shard.schedule]))

    async def keys(self) -> set[str]:
        return {
            decode(name.removeprefix(shard.document(b"")))
            for shard in self._layout.shards
            async for names in self._document_names(shard)
            for name in names
        }

    async def dump(self, keys: Sequence[str]) -> list[Commit]:
        return await asyncio.gather(*map(self._dump, keys))

    async def fill(self, commits: Sequence[Commit]) -> None:
        await asyncio.gather(*map(self._fill, commits))

    async def journal_length(self) -> int:
        return sum(await self._call_all(lambda shard: ("XLEN", shard.journal)))

    async def dump_journal(self, after: str | None, limit: int) -> list[OwnedEntry]:
        shards = self._layout.shards
        reached = parse_cursor(after, len(shards))
        entries = []
        # Each entry's cursor differs from the one before in just the shard that it came from.
        for entry in await self.journal(after, limit):
            before, reached = reached, parse_cursor(entry.cursor, len(shards))
            shard = next(each for each in shards if before[each.number] != reached[each.number])
            key = await self._owner(shard, reached[shard.number])
            entries.append(OwnedEntry(entry.cursor, key, entry.body))
        return entries

    async def fill_journal(self, before: int, entries: Sequence[OwnedEntry]) -> None:
        arguments: dict[Shard, list[Argument]] = defaultdict(list)
        for number, (_, key, body) in enumerate(entries, before + 1):
            id = StreamId(number, 0).sortable().encode()
            shard = self._layout.shard_of(id if key is None else encode(key))
            arguments[shard] += (number, b"" if key is None else index_prefix(key) + id, body)
        await self._call_each(
            {
                shard: ("EVALSHA", _FILL_JOURNAL, 2, shard.journal, shard.journal_index, *own)
                for shard, own in arguments.items()
            }
        )

    def cursor_after(self, count: int) -> str:
        return format_cursor([StreamId(count, 0)] * len(self._layout.shards))

    async def _document_names(self, shard: Shard) -> AsyncIterator[list[bytes]]:
        """Yield the Redis keys of a shard's documents in pages. A key may come twice."""
        position = b"0"
        while True:
            command: Command = ("SCAN", position, "MATCH", shard.document(b"*"), "COUNT", _PAGE)
            position, names = await self._call(shard, command)
            if names:
                yield names
            if position == b"0":
                return

    async def _dump(self, key: str) -> Commit:
        name = encode(key)
        shard = self._layout.shard_of(name)
        command: Command = ("EVALSHA", _DUMP, 8, *_keys_while_closed(shard, name), name)
        flat, score, events, owned = await self._call(shard, command)
        if not flat:
            raise Error(f"A worker has made the document {key!r} since the store was closed.")
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        version, head = decode(fields.pop(b"version")), fields.pop(b"head")
        parts = {int(position): body for position, body in fields.items()}
        records = [
            Record(decode(id), decode(order), [split_member(tag)[0] for tag in tags], body)
            for id, order, tags, body in owned
        ]
        wake_at = None if score is None else float(score)
        return Commit(key, None, version, head, parts, events, records, (), wake_at)

    async def _fill(self, commit: Commit) -> None:
        name = encode(commit.key)
        shard = self._layout.shard_of(name)
        keys = (*_keys_while_closed(shard, name), shard.document(name), shard.schedule)
        command = ("EVALSHA", _FILL, len(keys), *keys, name, "", *commit_arguments(commit))
        await self._call(shard, command)

    async def _owner(self, shard: Shard, id: StreamId) -> str | None:
        if shard not in self._owners:  # The store is closed, so one reading of the index will do.
            owners: dict[bytes, str] = {}
            bound, previous = b"-", ""
            while members := await self._call(
                shard, ("ZRANGEBYLEX", shard.journal_index, bound, "+", "LIMIT", 0, _PAGE)
            ):
                for key, suffix in map(split_member, members):
                    # A document's entries come together, and can share one string.
                    owners[suffix] = previous = previous if key == previous else key
                bound = b"(" + members[-1]
            self._owners[shard] = owners
        return self._owners[shard].get(id.sortable().encode())


def _on_pairs(sha: str, shard: Shard, names: Sequence[bytes]) -> Command:
    """Build the command that gives a script each key, and its name while it is set aside."""
    keys = [key for name in names for key in (name, shard.set_aside(name))]
    return ("EVALSHA", sha, len(keys), *keys)


def _keys_while_closed(shard: Shard, key: bytes) -> list[bytes]:
    aside = (shard.document(key), shard.schedule)
    return [shard.set_aside(name) if name in aside else name for name in shard.written_keys(key)]
