"""Starting a process, and reading what it has used."""

import sys
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import psutil

from conformance.workers import Launch, Worker


class Process(Worker):
    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def port(self) -> int:
        return self._port

    def resident_bytes(self) -> int:
        return int(psutil.Process(self.pid).memory_info().rss)


async def start(stack: AsyncExitStack, launch: Launch, log: Path) -> Process:
    process = Process(launch, "", log)
    stack.callback(process.kill)
    await process.start()
    return process


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and of its children, whether they run or have ended."""
    parent = psutil.Process(pid)
    while True:
        ended = _of_ended_children(parent)
        # A child that ends meanwhile would be counted twice, or not at all.
        with suppress(psutil.NoSuchProcess, OSError):
            running = sum(map(_own_seconds, [parent, *parent.children()]))
            if _of_ended_children(parent) == ended:
                return running + ended


def _of_ended_children(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.children_user + times.children_system)


def _own_seconds(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # clock_getcpuclockid(3), which Python lacks: the same sum, not rounded to 10 ms.
        return time.clock_gettime(~process.pid << 3 | 2)
    times = process.cpu_times()
    return float(times.user + times.system)
