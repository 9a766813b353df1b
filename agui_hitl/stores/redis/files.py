"""Having Redis write its files afresh, so that they hold nothing that has been deleted."""

import asyncio
import logging

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.redis.client import RedisClient

logger = logging.getLogger("agui_hitl")

_POLL = 0.05
_MOST_SECONDS = 120
_BUSY = (b"aof_rewrite_in_progress:1", b"aof_rewrite_scheduled:1", b"rdb_bgsave_in_progress:1")


async def renew_files(client: RedisClient) -> None:
    """Renew the log and the snapshot of each master that keeps them, or else log what is left."""
    masters = {address: shard for shard, address in enumerate(await client.topology.masters())}
    for address, shard in masters.items():
        for command, renew in (("BGREWRITEAOF", _renew_log), ("BGSAVE", _renew_snapshot)):
            try:
                async with asyncio.timeout(_MOST_SECONDS):
                    await renew(client, shard)
            except (StoreError, TimeoutError) as error:
                logger.warning(
                    "The files of Redis at %s may hold erased data until its next %s. %s",
                    *(address, command, str(error) or "It is still writing them."),
                )


async def _renew_log(client: RedisClient, shard: int) -> None:
    (info,) = await client.send(shard, ("INFO", "persistence"))
    if b"aof_enabled:1" in info:
        await _run(client, shard, "BGREWRITEAOF", b"aof_last_bgrewrite_status:ok")


async def _renew_snapshot(client: RedisClient, shard: int) -> None:
    (setting,) = await client.send(shard, ("CONFIG", "GET", "save"))
    if any(setting[1:]):
        await _run(client, shard, "BGSAVE", b"rdb_last_bgsave_status:ok")


async def _run(client: RedisClient, shard: int, command: str, success: bytes) -> None:
    while True:
        # A file that is being written already may date from before the erasure.
        await _when_idle(client, shard)
        try:
            await client.send(shard, (command,))
            break
        except StoreError as error:
            if "in progress" not in str(error) and "child process" not in str(error):
                raise
    if success not in await _when_idle(client, shard):
        raise StoreError("Redis could not write the file.")


async def _when_idle(client: RedisClient, shard: int) -> bytes:
    """Wait until the server is writing no file, and return what it then says of its files."""
    while True:
        (info,) = await client.send(shard, ("INFO", "persistence"))
        if not any(sign in info for sign in _BUSY):
            return bytes(info)
        await asyncio.sleep(_POLL)
