"""Trimming and rewriting one shard's journal. The scripts start with lua/upkeep.lua.

An entry of a stream cannot be changed, and one that is deleted stays in memory and in snapshots
while its neighbours do. So a rewrite *rebuilds* the stream:

1. It claims the shard, which holds off other rebuilds and trimming, but no commit or read.
2. It stages the new bodies, and the edits that the indexes will need.
3. Redis copies the stream under the same ids, and swaps the copy in when it has caught up.
4. Redis makes the edits, of which the first thousand are atomic with the swap.

If its worker dies, the claim runs out. The next rebuild or trim then drops what was prepared for a
swap, or makes the edits that are left after one.
"""

import asyncio
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import TIMEOUT, decode
from agui_hitl.stores.redis.client import script
from agui_hitl.stores.redis.connection import Argument, Command
from agui_hitl.stores.redis.cursor import StreamId
from agui_hitl.stores.redis.layout import Shard, index_prefix
from agui_hitl.stores.upkeep import Changes, Entry, Rewrite, Tagging, TagsOf, changes_to, pages

Call = Callable[[Shard, Command], Awaitable[Any]]

_END = script("watermark", "journal_end")
_PREPARE_TRIM = script("watermark", "upkeep", "prepare_trim")
_TRIM = script("watermark", "upkeep", "trim")
_CLAIM = script("watermark", "upkeep", "claim")
_STAGE = script("watermark", "upkeep", "rebuild_step", "stage")
_SWAP = script("watermark", "upkeep", "rebuild_step", "swap")
_RELEASE = script("watermark", "upkeep", "release")
_EDIT_INDEXES = script("watermark", "upkeep", "edit_indexes")

CLAIM_SECONDS = int(2 * TIMEOUT)
_CLAIM_POLL = 0.05
_MEMBERS_PER_PAGE = 2000
_IDS_PER_MILLISECOND = 10**9


class ShardJournal:
    """One shard's stream, as a `NumberedJournal`."""

    def __init__(self, shard: Shard, call: Call, call_confirmed: Call) -> None:
        self.shard = shard
        self.call = call
        self.call_confirmed = call_confirmed

    async def read(self, after: int, limit: int) -> list[Entry]:
        query = (str(id_at(after + 1)), "+", "COUNT", limit)
        stream = await self.call(self.shard, ("XRANGE", self.shard.journal, *query))
        return [(_position(id), body) for id, (_, body) in stream]

    async def end(self) -> int:
        keys = (self.shard.journal, self.shard.journal_tags)
        return _position(await self.call(self.shard, ("EVALSHA", _END, 2, *keys)))

    async def remove(self, page: Sequence[Entry], tags: Sequence[Tagging]) -> bool:
        while not (ready := await self.run(_PREPARE_TRIM, _sortable(page[-1][0]))):
            pass
        arguments: list[Argument] = [len(page)]
        for position, body in page:
            digest = hashlib.sha1(body, usedforsecurity=False).hexdigest()
            arguments += (_sortable(position), digest)
        return ready == 1 and bool(await self.run(_TRIM, *arguments, *map(_member, tags)))

    async def rewrite(self, rewrite: Rewrite, tags_of: TagsOf) -> int:
        count = 0
        disowned: set[bytes] = set()
        async with _Rebuild(self) as rebuild:
            async for page in pages(self, rebuild.end):
                changes = changes_to(page, rewrite, tags_of)
                await rebuild.stage_changes(changes)
                count += len(changes.entries)
                disowned.update(
                    _sortable(at) for at, new in changes.entries.items() if not new.keeps_key
                )
            await rebuild.stage_loss_of_keys(disowned)
            if count:
                await rebuild.swap()
        return count

    async def drop_remains(self) -> None:
        """Rebuild the stream if trimmed entries may remain in its first block."""
        async with _Rebuild(self) as rebuild:
            if rebuild.was_trimmed:
                await rebuild.swap()

    async def finish_edits(self) -> None:
        """Make the edits that an interrupted rebuild has left. This works on a closed store."""
        while not await self.run(_EDIT_INDEXES):
            pass

    async def run(self, sha: str, *arguments: Argument, confirmed: bool = False) -> Any:
        keys = self.shard.upkeep_keys()
        call = self.call_confirmed if confirmed else self.call
        return await call(self.shard, ("EVALSHA", sha, len(keys), *keys, *arguments))


class _Rebuild:
    """A claim on one shard's journal. Entering waits for any other claim to end."""

    def __init__(self, journal: ShardJournal) -> None:
        self._journal = journal
        self._token = secrets.token_hex(16)
        self._steps = 0

    async def __aenter__(self) -> "_Rebuild":
        while True:
            if claim := await self._journal.run(_CLAIM, self._token, CLAIM_SECONDS):
                break
            await asyncio.sleep(_CLAIM_POLL)
        self.end, self.was_trimmed = _position(claim[0]), bool(claim[1])
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                # A replica that has this last step has all the others.
                await self._step(_STAGE, 0, confirmed=True)
        finally:
            with suppress(StoreError):  # The claim runs out by itself.
                await self._journal.run(_RELEASE, self._token)

    async def stage_changes(self, changes: Changes) -> None:
        arguments: list[Argument] = [len(changes.entries)]
        for position, new in changes.entries.items():
            arguments += (str(id_at(position)), new.body)
        arguments += (b"-" + _member(tagging) for tagging in changes.lost_tags)
        arguments += (b"+" + _member(tagging) for tagging in changes.gained_tags)
        await self._step(_STAGE, *arguments)

    async def stage_loss_of_keys(self, ids: set[bytes]) -> None:
        """Search the index by key for these entries, since a stream does not say whose they are."""
        shard, length = self._journal.shard, len(_sortable(0))
        bound, missing = b"-", len(ids)
        while missing:
            query = (shard.journal_index, bound, "+", "LIMIT", 0, _MEMBERS_PER_PAGE)
            if not (members := await self._journal.call(shard, ("ZRANGEBYLEX", *query))):
                return
            edits = [b"k" + member for member in members if member[-length:] in ids]
            await self._step(_STAGE, 0, *edits)
            bound, missing = b"(" + members[-1], missing - len(edits)

    async def swap(self) -> None:
        while not await self._step(_SWAP):
            pass

    async def _step(self, sha: str, *arguments: Argument, confirmed: bool = False) -> Any:
        self._steps += 1
        claim = (self._token, CLAIM_SECONDS, self._steps)
        return await self._journal.run(sha, *claim, *arguments, confirmed=confirmed)


def id_at(position: int) -> StreamId:
    return StreamId(*divmod(position, _IDS_PER_MILLISECOND))


def _position(id: bytes) -> int:
    time, sequence = StreamId.parse(id)
    return time * _IDS_PER_MILLISECOND + sequence


def _sortable(position: int) -> bytes:
    return id_at(position).sortable().encode()


def _member(tagging: Tagging) -> bytes:
    tag, position = tagging
    return index_prefix(decode(tag)) + _sortable(position)
