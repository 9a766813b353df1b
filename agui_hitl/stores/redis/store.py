"""The `Store` interface on Redis.

Reading or writing a document takes one round trip to its shard. A search asks every shard and
merges their replies. Whatever must be atomic is a script in the lua folder.
"""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from heapq import nsmallest
from itertools import chain
from typing import Any

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores.base import (
    FORMAT,
    MAX_POSITION,
    TIMEOUT,
    Commit,
    Document,
    JournalEntry,
    VersionConflict,
    check_format,
    closed_for_move,
    decode,
    encode,
)
from agui_hitl.stores.redis import cursor
from agui_hitl.stores.redis.client import RedisClient, script
from agui_hitl.stores.redis.connection import Argument, Command
from agui_hitl.stores.redis.cursor import StreamId
from agui_hitl.stores.redis.files import renew_files
from agui_hitl.stores.redis.highest import highest
from agui_hitl.stores.redis.layout import KeyLayout, Shard, index_prefix
from agui_hitl.stores.redis.risks import warn_of_risks
from agui_hitl.stores.redis.upkeep import ShardJournal, id_at
from agui_hitl.stores.redis.url import RedisUrl
from agui_hitl.stores.redis.version import check_version
from agui_hitl.stores.upkeep import BodyTest, Rewrite, TagsOf, seek, trim

_COMMIT = script("write", "commit")
_DELETE = script("write", "delete")
_TOUCH = script("touch")
_VERSIONS = script("versions")
_FIND = script("search", "find", "bodies")
_ORDERS = script("search", "find", "orders")
_TALLY = script("tally")
_KEY_JOURNAL = script("search", "key_journal")
_TAG_JOURNAL = script("search", "watermark", "tag_journal")
_KEY_TAG_JOURNAL = script("search", "watermark", "key_tag_journal")
_JOURNAL_END = script("watermark", "journal_end")
_UNINDEXED = script("watermark", "unindexed")
_INDEX_JOURNAL = script("watermark", "index_journal")
_REPLICA_WAIT_MS = int(TIMEOUT / 2 * 1000)


class RedisStore:
    """A `Store` on one Redis server, on a master that Sentinel watches, or on a cluster."""

    def __init__(self, url: RedisUrl) -> None:
        self.location = url.location
        self._url = url
        self._layout = KeyLayout(url)
        self._client = RedisClient(url, [shard.slot for shard in self._layout.shards])
        self._opened = False

    async def open(self) -> None:
        await self._connect()
        first = self._layout.shards[0]
        if await self._call(first, ("TYPE", first.schedule)) == b"string":
            raise closed_for_move()

    async def close(self) -> None:
        self._opened = False
        await self._client.close()

    async def ping(self) -> None:
        # Unlike PING, a command with a key shows that the node serves the shard.
        # This one also fails on a store that is closed for a move.
        await self._call_all(lambda shard: ("ZCARD", shard.schedule))

    async def load(self, key: str) -> Document | None:
        name = encode(key)
        shard = self._layout.shard_of(name)
        reply = await self._call(shard, ("HGETALL", shard.document(name)))
        if not reply:
            return None
        fields = dict(zip(reply[::2], reply[1::2], strict=True))
        version, head = fields.pop(b"version"), fields.pop(b"head")
        return Document(decode(version), head, [fields[b"%d" % i] for i in range(len(fields))])

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        names = [encode(key) for key in keys]
        groups: dict[Shard, list[bytes]] = defaultdict(list)
        for name in names:
            groups[self._layout.shard_of(name)].append(name)
        replies = await self._call_each(
            {
                shard: ("EVALSHA", _VERSIONS, len(group), *map(shard.document, group))
                for shard, group in groups.items()
            }
        )
        found = dict(zip(chain(*groups.values()), chain(*replies), strict=True))
        return [None if found[name] is None else decode(found[name]) for name in names]

    async def commit(self, commit: Commit) -> None:
        await self._write(_COMMIT, commit.key, commit.expected or "", commit_arguments(commit))

    async def replicate(self, key: str, version: str) -> None:
        if not self._url.replicas:
            return
        name = encode(key)
        shard = self._layout.shard_of(name)
        touch = ("EVALSHA", _TOUCH, 1, shard.document(name), encode(version))
        if not await self._call_confirmed(shard, touch):
            raise VersionConflict

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        await self._write(_DELETE, key, expected, (len(journal), *journal))

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        if not limit or after > MAX_POSITION:
            return []
        name = encode(key)
        shard = self._layout.shard_of(name)
        return list(
            await self._call(shard, ("LRANGE", shard.events(name), after, after + limit - 1))
        )

    async def record(self, record_id: str) -> bytes | None:
        bodies = await self._call_all(lambda shard: ("HGET", shard.records, encode(record_id)))
        return next((body for body in bodies if body is not None), None)

    async def records(self, ids: Sequence[str]) -> list[bytes | None]:
        if not (names := [encode(each) for each in ids]):
            return []
        replies = await self._call_all(lambda shard: ("HMGET", shard.records, *names))
        return [next(filter(None, bodies), None) for bodies in zip(*replies, strict=True)]

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        search = partial(self._search, _FIND, tags, before, also)
        found: list[list[bytes]] = await highest(self._layout.shards, limit, search)
        return [body for _, body in found]

    async def orders(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[str]:
        async def search(shards: Sequence[Shard], most: int) -> list[list[str]]:
            replies = await self._search(_ORDERS, tags, before, also, shards, most)
            return [decode(reply).split("\0") if reply else [] for reply in replies]

        return await highest(self._layout.shards, limit, search)

    async def tally(self, tag: str) -> tuple[int, str | None]:
        prefix = index_prefix(tag)
        replies = await self._call_all(lambda shard: ("EVALSHA", _TALLY, 1, shard.index, prefix))
        orders = [decode(suffix.partition(b"\0")[0]) for count, suffix in replies if count]
        return sum(count for count, _ in replies), min(orders, default=None)

    async def journal(
        self,
        after: str | None,
        limit: int,
        key: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> list[JournalEntry]:
        start = cursor.parse_cursor(after, len(self._layout.shards))
        if not limit:
            return []
        if key is not None:
            return await self._key_journal(key, start, limit, tags)
        if tags is not None:
            return await self._tag_journal(start, limit, tags)
        firsts = [str(position.following()) for position in start]
        streams = await self._call_all(
            lambda shard: ("XRANGE", shard.journal, firsts[shard.number], "+", "COUNT", limit)
        )
        return cursor.merge_shards(start, streams, limit)

    async def index_journal(self, tags_of: Callable[[bytes], Sequence[str]], limit: int) -> int:
        if not limit:
            return 0
        replies = await self._call_all(lambda shard: _journal_script(_UNINDEXED, shard, limit))
        writes = {
            shard: _journal_script(_INDEX_JOURNAL, shard, watermark, *_tag_batch(stream, tags_of))
            for shard, (watermark, stream) in zip(self._layout.shards, replies, strict=True)
            if stream
        }
        return sum(await self._call_each(writes))

    async def journal_end(self) -> str:
        return cursor.format_cursor(await self._journal_ends())

    async def journal_seek(self, is_early: BodyTest) -> str | None:
        found = await asyncio.gather(*(seek(each, is_early) for each in self._journals()))
        return cursor.format_cursor(list(map(id_at, found))) if any(found) else None

    async def trim_journal(self, is_old: BodyTest, tags_of: TagsOf, limit: int) -> int:
        trims = (trim(each, is_old, tags_of, limit) for each in self._journals())
        return sum(await asyncio.gather(*trims))

    async def rewrite_journal(self, rewrite: Rewrite, tags_of: TagsOf) -> int:
        # One shard at a time, because each needs the memory for a copy of its stream.
        return sum([await each.rewrite(rewrite, tags_of) for each in self._journals()])

    async def purge(self) -> None:
        for journal in self._journals():
            await journal.drop_remains()
        await renew_files(self._client)

    async def due(self, now: float, limit: int) -> list[str]:
        query = ("-inf", now, "WITHSCORES", "LIMIT", 0, limit)
        replies = await self._call_all(lambda shard: ("ZRANGEBYSCORE", shard.schedule, *query))
        flat = list(chain(*replies))
        waking = zip(map(float, flat[1::2]), flat[::2], strict=True)
        return [decode(key) for _, key in nsmallest(limit, waking)]

    async def _connect(self) -> None:
        first = self._layout.shards[0]
        # Read before writing, so that a worker can start on a server that is out of memory.
        (stamp,) = await self._client.send(0, ("GET", first.format))
        if not self._opened:
            await check_version(self._client)
        if stamp is None:
            _, stamp = await self._client.send(
                0, ("SET", first.format, FORMAT, "NX"), ("GET", first.format)
            )
        if not stamp.isdigit():
            raise Error("Another program uses the store's Redis prefix.", code="store_format")
        check_format(int(stamp))
        if not self._opened:
            self._opened = True
            await warn_of_risks(self._client, self._url)

    async def _search(
        self,
        sha: str,
        tags: Sequence[str],
        before: str | None,
        also: Sequence[str] | None,
        shards: Sequence[Shard],
        limit: int,
    ) -> list[Any]:
        """Run on each of the shards a script that goes on from lua/find.lua."""
        if not limit or (also is not None and not also):
            return [[] for _ in shards]
        bound = b"\xff" if before is None else encode(before)
        arguments: Command = (bound, limit, len(tags), *map(index_prefix, [*tags, *(also or ())]))
        return await self._call_each(
            {shard: ("EVALSHA", sha, 2, shard.index, shard.records, *arguments) for shard in shards}
        )

    async def _tag_journal(
        self, start: list[StreamId], limit: int, tags: Sequence[str]
    ) -> list[JournalEntry]:
        prefixes = [index_prefix(tag) for tag in tags]
        replies = await self._call_all(
            lambda shard: _journal_script(
                _TAG_JOURNAL, shard, start[shard.number].sortable(), limit, *prefixes
            )
        )
        watermarks = [StreamId.parse(watermark) for watermark, _ in replies]
        return cursor.merge_filtered(start, [stream for _, stream in replies], watermarks, limit)

    async def _key_journal(
        self, key: str, start: list[StreamId], limit: int, tags: Sequence[str] | None
    ) -> list[JournalEntry]:
        shard = self._layout.shard_of(encode(key))
        arguments: Command = (index_prefix(key), start[shard.number].sortable(), limit)
        if tags is None:
            command = ("EVALSHA", _KEY_JOURNAL, 2, shard.journal, shard.journal_index, *arguments)
        else:
            keys = (shard.journal, shard.journal_tags, shard.journal_index)
            command = ("EVALSHA", _KEY_TAG_JOURNAL, 3, *keys, *arguments, *map(index_prefix, tags))
        stream = await self._call(shard, command)
        if not stream or len(start) == 1:
            return cursor.merge_shards(start, [stream], limit)
        ends = await self._journal_ends()
        return [
            JournalEntry(cursor.cursor_at(StreamId.parse(id), shard.number, start, ends), body)
            for id, (_, body) in stream
        ]

    def _journals(self) -> list[ShardJournal]:
        shards = self._layout.shards
        return [ShardJournal(shard, self._call, self._call_confirmed) for shard in shards]

    async def _journal_ends(self) -> list[StreamId]:
        ends = await self._call_all(lambda shard: _journal_script(_JOURNAL_END, shard))
        return [StreamId.parse(end) for end in ends]

    async def _write(self, sha: str, key: str, expected: str, arguments: Command) -> None:
        """Run a script that starts with lua/write.lua, and raise VersionConflict if it refuses."""
        name = encode(key)
        shard = self._layout.shard_of(name)
        keys = shard.written_keys(name)
        command = ("EVALSHA", sha, len(keys), *keys, name, encode(expected), *arguments)
        if not await self._call(shard, command):
            raise VersionConflict

    async def _call(self, shard: Shard, command: Command) -> Any:
        if not self._opened:
            await self._connect()
        (reply,) = await self._client.send(shard.number, command)
        return reply

    async def _call_confirmed(self, shard: Shard, command: Command) -> Any:
        """Run a command that replies 0 unless it writes, and wait for the wanted replicas."""
        if not (wanted := self._url.replicas):
            return await self._call(shard, command)
        if not self._opened:
            await self._connect()
        reply, confirmed = await self._client.send(
            shard.number, command, ("WAIT", wanted, _REPLICA_WAIT_MS), blocking=True
        )
        if reply and confirmed < wanted:
            # The replicas may have left for a new master, so look the master up again.
            self._client.topology.forget()
            raise StoreError(f"Only {confirmed} of {wanted} Redis replicas confirmed the write.")
        return reply

    async def _call_all(self, command: Callable[[Shard], Command]) -> list[Any]:
        """Send a command to every shard at once, and return the replies by shard number."""
        return await self._call_each({shard: command(shard) for shard in self._layout.shards})

    async def _call_each(self, commands: dict[Shard, Command]) -> list[Any]:
        """Send each shard its command at once, and return the replies in the same order."""
        calls = [self._call(shard, command) for shard, command in commands.items()]
        return [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)


def commit_arguments(commit: Commit) -> Command:
    """Make the arguments of lua/commit.lua that follow the key and the expected version."""
    wake_at = "" if commit.wake_at is None else commit.wake_at
    arguments: list[Argument] = [encode(commit.version), wake_at, commit.head]
    arguments.append(2 * len(commit.parts))
    for position_and_body in commit.parts.items():
        arguments += position_and_body
    arguments += (len(commit.events), *commit.events, len(commit.journal), *commit.journal)
    for record in {record.id: record for record in commit.records}.values():
        tags = dict.fromkeys(record.tags)
        arguments += (encode(record.id), record.order, record.body, len(tags))
        arguments += map(index_prefix, tags)
    return arguments


def _journal_script(sha: str, shard: Shard, *arguments: Argument) -> Command:
    """Build the command that runs a script with the KEYS that lua/watermark.lua expects."""
    return ("EVALSHA", sha, 2, shard.journal, shard.journal_tags, *arguments)


def _tag_batch(stream: list[Any], tags_of: Callable[[bytes], Sequence[str]]) -> Command:
    """Turn an XRANGE reply into the arguments of lua/index_journal.lua, from the second on."""
    fingerprints: list[Argument] = []
    members: list[Argument] = []
    for id, (_, body) in stream:
        fingerprints += (id, hashlib.sha1(body, usedforsecurity=False).hexdigest())
        suffix = StreamId.parse(id).sortable().encode()
        members += (index_prefix(tag) + suffix for tag in tags_of(body))
    return (StreamId.parse(stream[-1][0]).sortable(), len(stream), *fingerprints, *members)
