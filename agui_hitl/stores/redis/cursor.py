"""Cursors for the journal on Redis, and the order of entries across shards.

Each shard has its own stream, so a cursor holds one stream id for each shard, joined by dots.
"""

import re
from collections.abc import Sequence
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

from agui_hitl.stores.base import JournalEntry, bad_cursor

_LAST_SEQUENCE = 10**9 - 1


class StreamId(NamedTuple):
    """The id of an entry in a Redis stream: a time in milliseconds, and a number within it."""

    time: int
    sequence: int

    @classmethod
    def parse(cls, text: bytes) -> "StreamId":
        time, _, sequence = text.partition(b"-")
        return cls(int(time), int(sequence))

    def __str__(self) -> str:
        return f"{self.time}-{self.sequence}"

    def sortable(self) -> str:
        """Return the id padded with zeros to sort as text, as the journal's indexes hold it."""
        return f"{self.time:015}-{self.sequence:09}"

    def following(self) -> "StreamId":
        """Return the lowest id above this one. Redis 6.0 has no exclusive bound for XRANGE."""
        return StreamId(self.time, self.sequence + 1)

    def previous(self) -> "StreamId":
        """Return the highest id that is below this one."""
        if self.sequence:
            return StreamId(self.time, self.sequence - 1)
        return StreamId(self.time - 1, _LAST_SEQUENCE)


START = StreamId(0, 0)


def parse_cursor(cursor: str | None, shards: int) -> list[StreamId]:
    """Return a cursor's position in each shard, or raise InvalidInput if it is malformed."""
    if cursor is None:
        return [START] * shards
    ids = cursor.split(".")
    if len(ids) != shards or not all(re.fullmatch(r"[0-9]{1,15}-[0-9]{1,9}", id) for id in ids):
        raise bad_cursor()
    return [StreamId.parse(id.encode()) for id in ids]


def format_cursor(positions: Sequence[StreamId]) -> str:
    return ".".join(map(str, positions))


def merge_shards(
    after: Sequence[StreamId], streams: Sequence[list[Any]], limit: int
) -> list[JournalEntry]:
    """Merge the shards' XRANGE replies into one page, ordered by id and then by shard number."""
    positions = [str(position) for position in after]
    entries = []
    for id, shard, body in islice(merge(*_numbered(streams)), limit):
        positions[shard] = str(id)
        entries.append(JournalEntry(".".join(positions), body))
    return entries


def merge_filtered(
    after: Sequence[StreamId],
    streams: Sequence[list[Any]],
    watermarks: Sequence[StreamId],
    limit: int,
) -> list[JournalEntry]:
    """Interleave the shards' replies to a read by tag, in the order of `merge_shards`.

    Each cursor also passes the earlier entries that the tags ruled out. It goes no further in a
    shard than that shard's reply vouches for, which is its watermark or its last entry.
    """
    numbered = _numbered(streams)
    ends = [
        max(watermark, stream[-1][0]) if stream else watermark
        for watermark, stream in zip(watermarks, numbered, strict=True)
    ]
    return [
        JournalEntry(cursor_at(id, shard, after, ends), body)
        for id, shard, body in islice(merge(*numbered), limit)
    ]


def _numbered(streams: Sequence[list[Any]]) -> list[list[tuple[StreamId, int, bytes]]]:
    """Turn each shard's XRANGE reply into (id, shard number, body) tuples, which sort in order."""
    return [
        [(StreamId.parse(id), shard, body) for id, (_, body) in stream]
        for shard, stream in enumerate(streams)
    ]


def cursor_at(id: StreamId, shard: int, after: Sequence[StreamId], ends: Sequence[StreamId]) -> str:
    """Make the cursor of one shard's entry, for a read that left other entries out.

    In every shard the cursor passes the entries that `merge_shards` would put first. It never goes
    back behind `after`. Nor does it go beyond `ends`, the shards' present ends, because a shard
    with a slower clock may yet give lower ids to new entries.
    """
    reached = [id if other <= shard else id.previous() for other in range(len(ends))]
    return format_cursor(list(map(max, after, map(min, reached, ends))))
