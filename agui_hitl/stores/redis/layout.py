"""The names of the Redis keys. Changing any of this changes the stored format.

A shard is a complete small store under one hash tag, so a commit touches one cluster slot. The tag
comes before any user text, and Redis reads only the first pair of braces in a key.
"""

import zlib
from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from agui_hitl.stores.common import encode
from agui_hitl.stores.redis.url import RedisUrl

CLUSTER_SHARDS = 16


class Shard:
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

    def document(self, key: bytes) -> bytes:
        return self._base + b"document:" + key

    def events(self, key: bytes) -> bytes:
        return self._base + b"events:" + key

    def written_keys(self, key: bytes) -> tuple[bytes, ...]:
        """The KEYS of lua/write.lua."""
        return (
            self.document(key),
            self.events(key),
            self._base + b"tags:" + key,
            self.records,
            self.index,
            self.schedule,
            self.journal,
            self.journal_index,
        )


class Layout:
    def __init__(self, url: RedisUrl) -> None:
        tags = map(_cluster_tag, range(CLUSTER_SHARDS)) if url.mode == "cluster" else ["all"]
        self.shards = [Shard(number, url.prefix, tag) for number, tag in enumerate(tags)]

    def shard_of(self, key: bytes) -> Shard:
        return self.shards[zlib.crc32(key) % len(self.shards)]


def index_prefix(text: str) -> bytes:
    """The start of an index member. With its length in front, no text is the start of another."""
    data = encode(text)
    return b"%d:%b" % (len(data), data)


def _cluster_tag(shard: int) -> str:
    """The lowest number whose slot is in this shard's equal share, so that masters get as many."""
    share = REDIS_CLUSTER_HASH_SLOTS // CLUSTER_SHARDS
    return next(str(tag) for tag in count() if key_slot(b"%d" % tag) // share == shard)
