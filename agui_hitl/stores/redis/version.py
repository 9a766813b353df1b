"""Refusal of a Redis that is too old, which might look healthy and fail only some requests."""

import re

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores.redis.client import RedisClient

_OLDEST_MAJOR = 6


async def check_version(client: RedisClient) -> None:
    """Raise if any master that the client knows says that it is too old."""
    masters = {address: shard for shard, address in enumerate(client.topology.last_known)}
    for address, shard in masters.items():
        try:
            (info,) = await client.send(shard, ("INFO", "server"))
        except StoreError:
            continue  # An ACL may forbid INFO, and a server that has ACLs is recent enough.
        version = re.search(rb"redis_version:((\d+)[\d.]*)", info)
        if version and int(version[2]) < _OLDEST_MAJOR:
            raise Error(
                f"Redis at {address} is version {version[1].decode()}, but the store needs "
                f"{_OLDEST_MAJOR}.0 or later. Upgrade it, or use SQLite.",
                code="store_format",
            )
