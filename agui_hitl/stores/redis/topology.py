"""Which server is the master of each shard."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from agui_hitl.stores.redis.link import Links
from agui_hitl.stores.redis.url import Address, RedisUrl

_SENTINEL_RECHECK = 1.0
"""Seconds. A master that Sentinel has replaced goes on taking writes, without any error."""


class Topology:
    """Asks once for all callers, and remembers the answer until `forget`."""

    def __init__(self, url: RedisUrl, links: Links, slots: Sequence[int]) -> None:
        self._url = url
        self._links = links
        self._slots = slots
        self._nodes: Sequence[Address] = ()
        self._lookup: asyncio.Task[None] | None = None
        self._asked_at = 0.0
        self._known = not url.mode
        self.last_known: Sequence[Address] = url.addresses if self._known else ()

    async def masters(self) -> Sequence[Address]:
        """By shard number."""
        if not self._known:
            await asyncio.shield(self._start_lookup())
        elif self._url.mode == "sentinel" and time.monotonic() > self._asked_at + _SENTINEL_RECHECK:
            self._start_lookup()
        return self.last_known

    def forget(self) -> None:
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
        link = self._links.sentinel(sentinel)
        (found,) = await link.send(("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name))
        if found is None:
            raise RedisError(f"Sentinel knows no master named {name!r}")
        master = Address(found[0].decode(), int(found[1]))
        (info,) = await self._links.data(master).send(("INFO", "replication"))
        if b"role:master" not in info:
            raise RedisConnectionError("a failover is under way")
        return [master]

    async def _ask_cluster(self, node: Address) -> list[Address]:
        link = self._links.data(node)
        info, ranges = await link.send(("CLUSTER", "INFO"), ("CLUSTER", "SLOTS"))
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
    """Ask all at once, so that a silent server costs no time."""
    questions = [asyncio.ensure_future(ask(server)) for server in servers]
    errors = []
    try:
        for answer in asyncio.as_completed(questions):
            try:
                return await answer
            except (RedisError, OSError) as error:
                errors.append(error)
        # A dead server fails first. One that took longer has more to say.
        raise errors[-1]
    finally:
        for question in questions:
            question.cancel()
        await asyncio.gather(*questions, return_exceptions=True)
