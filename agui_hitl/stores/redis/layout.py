"""The names of the Redis keys. Changing an existing name changes the stored format.

The data is divided into shards: 16 on a cluster, and otherwise one. A shard is a complete small
store whose keys share one hash tag, so a commit touches only one cluster slot. User text cannot
change the slot, because the hash tag comes first and Redis reads only a key's first pair of braces.
"""

import zlib
from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from agui_hitl.stores.base import decode, encode
from agui_hitl.stores.redis.url import RedisUrl

CLUSTER_SHARDS = 16


class Shard:
    """The names of one shard's Redis keys, and the cluster slot that they are in."""

    def __init__(self, number: int, prefix: str, tag: str) -> None:
        self.number = number
        self._base = base = f"{prefix}:{{{tag}}}:".encode()
        self.slot = key_slot(base)
        self.format = base + b"format"
        self.records = base + b"records"
        self.index = base + b"index"
        self.schedule = base + b"schedule"
        self.journal = base + b"journal"
        self.journal_index = base + b"journal-index"
        self.journal_tags = base + b"journal-tags"
        self.move_note = base + b"move-note"

    def document(self, key: bytes) -> bytes:
        return self._base + b"document:" + key

    def events(self, key: bytes) -> bytes:
        return self._base + b"events:" + key

    def set_aside(self, name: bytes) -> bytes:
        """Return where a key of this shard is kept while the store is closed for a move."""
        return self._base + b"closed:" + name.removeprefix(self._base)

    def tags(self, key: bytes) -> bytes:
        return self._base + b"tags:" + key

    def written_keys(self, key: bytes) -> tuple[bytes, ...]:
        """Return the keys that a write to a document may touch, as lua/write.lua's KEYS."""
        return (
            self.document(key),
            self.events(key),
            self.tags(key),
            self.records,
            self.index,
            self.schedule,
            self.journal,
            self.journal_index,
        )

    def upkeep_keys(self) -> tuple[bytes, ...]:
        """Return the keys that trimming or rewriting may touch, as lua/upkeep.lua's KEYS."""
        own = (b"state", b"firsts", b"copy", b"bodies", b"staged", b"edits", b"outgoing")
        shared = (self.journal, self.journal_tags, self.journal_index, self.schedule)
        return (*shared, *(self._base + b"upkeep:" + name for name in own))


class KeyLayout:
    """The shards of one store, and the rule that assigns each document to one of them."""

    def __init__(self, url: RedisUrl) -> None:
        tags = map(_cluster_tag, range(CLUSTER_SHARDS)) if url.mode == "cluster" else ["all"]
        self.shards = [Shard(number, url.prefix, tag) for number, tag in enumerate(tags)]

    def shard_of(self, key: bytes) -> Shard:
        return self.shards[zlib.crc32(key) % len(self.shards)]


def index_prefix(text: str) -> bytes:
    """Encode a tag or a key as the start of an index's member.

    The length goes in front, so that no prefix is the start of another.
    """
    data = encode(text)
    return b"%d:%b" % (len(data), data)


def split_member(member: bytes) -> tuple[str, bytes]:
    """Return the text of the `index_prefix` that a member starts with, and what follows it."""
    length, _, rest = member.partition(b":")
    return decode(rest[: int(length)]), rest[int(length) :]


def _cluster_tag(shard: int) -> str:
    """Choose a shard's hash tag so that the shards are spread evenly over the masters.

    The slots are divided into equal ranges, and the tag is the lowest number in the shard's range.
    """
    share = REDIS_CLUSTER_HASH_SLOTS // CLUSTER_SHARDS
    return next(str(tag) for tag in count() if key_slot(b"%d" % tag) // share == shard)
