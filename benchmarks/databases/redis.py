"""Redis, alone or as a cluster of masters, with a sync to disk for every write."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from redis.asyncio import Redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from benchmarks.processes import Process, cpu_seconds, start
from conformance.workers import Launch, free_port

MASTERS = 3
_HOST = "127.0.0.1"
_DURABLE = ["--bind", _HOST, "--save", "", "--appendonly", "yes", "--appendfsync", "always"]
# A busy machine must not pass for a node that has failed.
_CLUSTERED = ["--cluster-enabled", "yes", "--cluster-node-timeout", "600000"]


class RedisNodes:
    def __init__(self, url: str, nodes: Sequence[Process]) -> None:
        self.url = url
        self.nodes = nodes

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(node.pid) for node in self.nodes)

    async def stored_bytes(self) -> int:
        return sum([(await _call(node, "INFO", "memory"))["used_memory"] for node in self.nodes])

    @asynccontextmanager
    async def relaxed(self) -> AsyncIterator[None]:
        for node in self.nodes:
            await _call(node, "CONFIG", "SET", "appendonly", "no")
        yield
        for node in self.nodes:
            await _call(node, "CONFIG", "SET", "appendonly", "yes")
            while True:
                info = await _call(node, "INFO", "persistence")
                if not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"]:
                    break
                await asyncio.sleep(0.1)


@asynccontextmanager
async def single(folder: Path) -> AsyncIterator[RedisNodes]:
    async with AsyncExitStack() as stack:
        node = await _start_node(stack, folder / "redis")
        yield RedisNodes(f"redis://{_HOST}:{node.port}/0", [node])


@asynccontextmanager
async def cluster(folder: Path) -> AsyncIterator[RedisNodes]:
    async with AsyncExitStack() as stack:
        nodes: list[Process] = []
        for number in range(MASTERS):
            bus = str(free_port())
            options = [*_CLUSTERED, "--cluster-port", bus]
            node = await _start_node(stack, folder / f"redis-{number}", *options)
            first, end = (REDIS_CLUSTER_HASH_SLOTS * n // MASTERS for n in (number, number + 1))
            await _call(node, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            await _call(node, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            for other in nodes:
                await _call(other, "CLUSTER", "MEET", _HOST, node.port, bus)
            nodes.append(node)
        for node in nodes:
            while b"cluster_state:ok" not in await _call(node, "CLUSTER", "INFO"):
                await asyncio.sleep(0.1)
        hosts = ",".join(f"{_HOST}:{node.port}" for node in nodes)
        yield RedisNodes(f"redis+cluster://{hosts}", nodes)


def version() -> str:
    said = subprocess.check_output(["redis-server", "--version"], text=True)
    return said.partition("v=")[2].split()[0]


async def _start_node(stack: AsyncExitStack, folder: Path, *options: str) -> Process:
    folder.mkdir()
    command = ["redis-server", "--port", "{port}", "--dir", str(folder), *_DURABLE, *options]
    return await start(stack, Launch(command), folder / "log")


async def _call(node: Process, *command: str | int) -> Any:
    async with Redis(host=_HOST, port=node.port, protocol=2, socket_timeout=None) as client:
        return await client.execute_command(*command)  # type: ignore[no-untyped-call]
