"""The warnings about Redis settings under which a write can be lost."""

import logging
from collections.abc import Iterator

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.redis.client import RedisClient
from agui_hitl.stores.redis.url import RedisUrl

logger = logging.getLogger("agui_hitl")

_STAKES = "If the record that a tool has started is lost, the tool can run twice."


async def warn_of_risks(client: RedisClient, url: RedisUrl) -> None:
    """Log a warning for each Redis setting under which an acknowledged write can be lost."""
    if url.mode and not url.replicas:
        logger.warning(
            "A Redis failover can lose recent writes: add replicas=1 to the store URL. %s", _STAKES
        )
    masters = {address: shard for shard, address in enumerate(client.topology.last_known)}
    for address, shard in masters.items():
        try:
            persistence, memory = await client.send(
                shard, ("CONFIG", "GET", "*append*"), ("CONFIG", "GET", "maxmemory*")
            )
        except StoreError:
            persistence = memory = []
        words = [word.decode(errors="replace") for word in persistence + memory]
        for risk in _risks(dict(zip(words[::2], words[1::2], strict=True))):
            logger.warning("Redis at %s %s. %s", address, risk, _STAKES)


def _risks(settings: dict[str, str]) -> Iterator[str]:
    """Describe each risky setting of one server, in words that follow the server's name."""
    if not {"appendonly", "appendfsync", "maxmemory-policy"} <= settings.keys():
        yield (
            "does not tell its settings: make sure of appendonly yes, appendfsync always and "
            "maxmemory-policy noeviction"
        )
        return
    if settings["appendonly"] != "yes":
        yield "loses recent writes if it crashes: set appendonly yes and appendfsync always"
    elif settings["appendfsync"] != "always":
        yield "loses recent writes if its machine fails: set appendfsync always"
    elif settings.get("no-appendfsync-on-rewrite") == "yes":
        yield "does not sync while it rewrites its log: set no-appendfsync-on-rewrite no"
    # The volatile policies evict only keys that expire, and the store has none.
    if settings["maxmemory-policy"].startswith("allkeys") and settings.get("maxmemory") != "0":
        yield "evicts keys when it is full: set maxmemory-policy noeviction"
