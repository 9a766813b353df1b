"""The sizes of a run, and what it found. This is the layout of the JSON file."""

import os
import platform
import re
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import median

from msgspec import Struct, field, json

from agui_hitl.agui.outbox import KEEP_ALIVE_SECONDS
from benchmarks.databases import postgres, redis
from benchmarks.servers import Target
from conformance.environments import PEERS


class Sizes(Struct, kw_only=True):
    repeats: int = 3
    seconds: float = 2
    """The least time that one repetition of a CPU row spends on one target."""
    clients: int = 8
    token_streams: int = 25
    stream_tokens: int = 200
    latency_samples: int = 200
    pauses: int = 400
    """Paused threads over which memory growth is measured."""
    approvals: int = 400
    """How many a thread holds already in the row of that name."""
    inboxes: int = 1_000
    idle_seconds: float = KEEP_ALIVE_SECONDS
    """As long as a stream waits between heartbeats, so that each sends one."""
    scale_samples: int = 100
    """Decisions in one repetition of a scale run."""
    lengths: tuple[int, ...] = (20, 200, 1_000)
    open_streams: tuple[int, int] = (10, 1_000)


class Results(Struct, kw_only=True):
    sizes: Sizes
    setup: dict[str, str] = field(default_factory=dict)
    figures: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """Samples by quantity, then by target or size. Units are seconds and bytes."""

    def add(self, quantity: str, subject: str | int, *samples: float) -> None:
        self.figures.setdefault(quantity, {}).setdefault(str(subject), []).extend(samples)

    def medians(self, quantity: str) -> dict[str, float]:
        return {name: median(each) for name, each in self.figures.get(quantity, {}).items()}

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(json.format(json.encode(self)) + b"\n")


def load(path: Path) -> Results:
    return json.decode(path.read_bytes(), type=Results)


def describe_setup(targets: list[Target]) -> dict[str, str]:
    setup = {
        "Machine": f"{os.cpu_count()} cores of {_processor()}, {platform.system()}",
        "Load average before the run": f"{os.getloadavg()[0]:.1f}",
        "Python": sys.version.split()[0],
        "Redis": redis.version(),
    }
    if any(target.store == "postgres" for target in targets):
        setup["PostgreSQL"] = postgres.version()
    setup["agui-hitl"] = version("agui-hitl")
    for peer in (target for target in targets if target.package):
        pins = (PEERS / f"{peer.name}.txt").read_text()
        setup[peer.label] = re.findall(rf"^{peer.package}==(\S+)", pins, re.MULTILINE)[0]
    return setup


def _processor() -> str:
    with suppress(OSError, IndexError):
        return str(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0])
    return platform.machine()
