"""What listing, deciding and expiring cost as paused threads pile up in Redis."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from agui_hitl.stores import Store, open_store
from benchmarks.chat import Chat
from benchmarks.results import Results
from benchmarks.servers import OURS, Lab, Server
from benchmarks.tasks import repeat, together
from conformance.environments import ROOT
from conformance.verdicts import Json, require

PAGE = 50
_DAY = 86_400
_SOON = 3_600
"""Within this time a lease or a short approval is due, and none of the backlog."""


async def measure(lab: Lab, results: Results) -> None:
    async with lab.serve(OURS) as server, _opened(server.store) as store:
        await repeat(lambda: Chat(server).cycle(), results.sizes.scale_samples)
        paused = 0
        for size in results.sizes.backlogs:
            await _grow(server, store, size - paused)
            paused = size
            waiting = len(await store.due(time.time() + 2 * _DAY, 2 * size))
            require(waiting == size, f"{waiting} threads are paused, not {size}")
            async with Redis.from_url(server.store) as redis:
                used = (await redis.info("memory"))["used_memory"]
            results.add("backlog Redis memory", size, used)
            for _ in range(results.sizes.repeats):
                results.add("backlog list", size, await _listing(server, size, results))
                results.add("backlog decide", size, await _deciding(server, store, results))
                results.add("backlog idle", size, await _idling(server))
            results.add("backlog expire", size, await _expiring(server, store, results))
            results.add("backlog worker memory", size, server.worker.resident_bytes())


async def _listing(server: Server, size: int, results: Results) -> float:
    samples, query = results.sizes.scale_samples, {"status": "pending", "limit": str(PAGE)}
    cursor: Json = {}
    async with server.metered() as spent:
        for _ in range(samples):
            page = await _json(server, "GET", "/approvals", params=query | cursor)
            require(cursor or len(page["items"]) == min(PAGE, size), "the page is short", page)
            cursor = {"cursor": page["next"]} if page.get("next") else {}
    return spent.cpu_seconds / samples


async def _deciding(server: Server, store: Store, results: Results) -> float:
    """With all that follows from a decision: the tool, and the model's answer."""
    pauses = [await Chat(server).pause(tokens=1) for _ in range(results.sizes.scale_samples)]
    async with server.metered() as spent:
        for script, approval in pauses:
            server.ledger.approve(script.name, time.monotonic())
            await _json(server, "POST", f"/approvals/{approval}/decision", json={"approved": True})
        await _settled(store)
    server.ledger.audit()
    return spent.cpu_seconds / len(pauses)


async def _idling(server: Server) -> float:
    async with server.metered() as spent:
        await asyncio.sleep(1)
    return spent.cpu_seconds / spent.seconds


async def _expiring(server: Server, store: Store, results: Results) -> float:
    count, timeout = results.sizes.scale_samples * results.sizes.repeats, 3.0
    while True:
        await _fill(server, count, timeout)
        if await _all_wait(store, count):
            break
        # The machine is slow, and some expired before the meter was running.
        await _settled(store)
        timeout *= 2
    async with server.metered() as spent:
        await _settled(store)
    newest = await _json(server, "GET", "/approvals", params={"limit": "1"})
    require(newest["items"][0]["status"] == "expired", "an approval did not expire", newest)
    return spent.cpu_seconds / count


async def _all_wait(store: Store, count: int) -> bool:
    scheduled = await store.due(time.time() + _SOON, 2 * count)
    return len(scheduled) == count and not await store.due(time.time() + 0.1, 1)


async def _grow(server: Server, store: Store, threads: int) -> None:
    """Durability is off while the store fills, and on again for each measurement."""
    fillers = min(os.cpu_count() or 1, 4)
    shares = [len(range(number, threads, fillers)) for number in range(fillers)]
    async with Redis.from_url(server.store) as redis:
        await redis.config_set("appendonly", "no")
        await together(_fill(server, share, _DAY) for share in shares)
        await redis.config_set("appendonly", "yes")
        while True:
            info = await redis.info("persistence")
            if not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"]:
                break
            await asyncio.sleep(0.1)
    await _settled(store)


async def _fill(server: Server, threads: int, timeout: float) -> None:
    command = [sys.executable, "-m", "benchmarks.fill", server.store, str(threads), str(timeout)]
    filler = await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, stderr=asyncio.subprocess.PIPE
    )
    try:
        _, output = await filler.communicate()
    finally:
        if filler.returncode is None:
            filler.kill()
    require(filler.returncode == 0, "the store could not be filled", output.decode()[-2000:])


async def _settled(store: Store) -> None:
    """Wait until no run is in progress and nothing is about to expire."""
    while await store.due(time.time() + _SOON, 1):
        await asyncio.sleep(0.05)


async def _json(
    server: Server, method: str, path: str, params: Json | None = None, json: Json | None = None
) -> Json:
    url = server.worker.url + path
    async with server.session.request(method, url, params=params, json=json) as response:
        require(response.ok, f"{path} answered HTTP {response.status}", await response.text())
        return dict(await response.json())


@asynccontextmanager
async def _opened(url: str) -> AsyncIterator[Store]:
    store = open_store(url)
    try:
        yield store
    finally:
        await store.close()
