"""Finding the master of each shard, by asking Sentinel or the cluster."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from agui_hitl.stores.redis.connection import SharedConnections
from agui_hitl.stores.redis.url import Address, RedisUrl

_SENTINEL_RECHECK = 1.0
"""The seconds after which Sentinel is asked for the master again.

No error would prompt the question, because a master that was replaced goes on taking writes.
"""


class Topology:
    """Knows which server is the master of each shard.

    One lookup serves all the callers that wait, and its answer is remembered until `forget`.
    """

    def __init__(self, url: RedisUrl, connections: SharedConnections, slots: Sequence[int]) -> None:
        self._url = url
        self._connections = connections
        self._slots = slots
        self._nodes: Sequence[Address] = ()
        self._lookup: asyncio.Task[None] | None = None
        self._asked_at = 0.0
        self._known = not url.mode
        self.last_known: Sequence[Address] = url.addresses if self._known else ()

    async def masters(self) -> Sequence[Address]:
        """Return the address of each shard's master, by shard number."""
        if not self._known:
            await asyncio.shield(self._start_lookup())
        elif self._url.mode == "sentinel" and time.monotonic() > self._asked_at + _SENTINEL_RECHECK:
            self._start_lookup()
        return self.last_known

    def forget(self) -> None:
        """Make the next call of `masters` look them up again. A single server needs no lookup."""
        self._known = not self._url.mode

    async def close(self) -> None:
        lookup, self._lookup = self._lookup, None
        if lookup is not None and not lookup.done():
            await asyncio.wait([lookup])
        self.forget()

    def _start_lookup(self) -> asyncio.Task[None]:
        if self._lookup is None or self._lookup.done():
            self._asked_at = time.monotonic()
            self._lookup = asyncio.create_task(self._look_up())
            # If nobody waits for the answer, a failure is not worth asyncio's log line.
            self._lookup.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._lookup

    async def _look_up(self) -> None:
        ask = self._ask_sentinel if self._url.mode == "sentinel" else self._ask_cluster
        self.last_known = await _first_answer(ask, {*self._url.addresses, *self._nodes})
        self._known = True

    async def _ask_sentinel(self, sentinel: Address) -> list[Address]:
        name = self._url.master
        connection = self._connections.sentinel(sentinel)
        (found,) = await connection.send(("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name))
        if found is None:
            raise RedisError(f"Sentinel knows no master named {name!r}")
        master = Address(found[0].decode(), int(found[1]))
        (info,) = await self._connections.data(master).send(("INFO", "replication"))
        if b"role:master" not in info:
            raise RedisConnectionError("a failover is under way")
        return [master]

    async def _ask_cluster(self, node: Address) -> list[Address]:
        connection = self._connections.data(node)
        info, ranges = await connection.send(("CLUSTER", "INFO"), ("CLUSTER", "SLOTS"))
        masters: dict[int, Address] = {}
        nodes = []
        for first, last, *servers in ranges:
            # A node that does not know its own address leaves it out.
            group = [
                Address((host or b"").decode() or node.host, port) for host, port, *_ in servers
            ]
            masters.update((slot, group[0]) for slot in self._slots if first <= slot <= last)
            nodes.extend(group)
        # A node that is cut off from the others reports a failed cluster, and its map may be old.
        if b"cluster_state:ok" not in info or len(masters) < len(self._slots):
            raise RedisConnectionError("the cluster is down")
        self._nodes = nodes
        return [masters[slot] for slot in self._slots]


async def _first_answer(
    ask: Callable[[Address], Awaitable[list[Address]]], servers: Iterable[Address]
) -> list[Address]:
    """Return the first good answer. Ask all servers at once, so that a silent one costs no time."""
    questions = [asyncio.ensure_future(ask(server)) for server in servers]
    errors = []
    try:
        for answer in asyncio.as_completed(questions):
            try:
                return await answer
            except (RedisError, OSError) as error:
                errors.append(error)
        # Raise the last error: a dead server fails first, and a live one explains more.
        raise errors[-1]
    finally:
        for question in questions:
            question.cancel()
        await asyncio.gather(*questions, return_exceptions=True)
