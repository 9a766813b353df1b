"""The processes under measurement, and the meters on them."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from benchmarks.ledger import Ledger
from conformance.environments import ROOT, peer_python
from conformance.verdicts import Failure, Json
from conformance.workers import Launch, StartError, Worker


@dataclass(frozen=True)
class Target:
    name: str
    label: str
    module: str
    package: str = ""
    """The distribution of a peer."""
    yes: Json = field(default_factory=lambda: {"approved": True})


OURS = Target("agui-hitl", "agui-hitl, Redis", "ours")
OURS_SQLITE = Target("agui-hitl-sqlite", "agui-hitl, SQLite", "ours")
RELAY = Target("relay", "bare FastAPI relay", "relay")
PEERS = [
    Target(
        "agent-framework", "agent-framework-ag-ui", "peers.agent_framework", "agent-framework-ag-ui"
    ),
    Target("pydantic-ai", "Pydantic AI", "peers.pydantic_ai", "pydantic-ai-slim"),
    Target(
        "langgraph", "ag-ui-langgraph", "peers.langgraph", "ag-ui-langgraph", {"type": "approve"}
    ),
]
TARGETS = {target.name: target for target in (OURS, OURS_SQLITE, *PEERS, RELAY)}

_UVICORN = ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--log-level", "warning"]
_REDIS = ["--bind", "127.0.0.1", "--save", "", "--appendonly", "yes", "--appendfsync", "always"]
_QUIET = {"OTEL_SDK_DISABLED": "true", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}
# Whatever the shell has set: no proxy, and bytecode is cached as in a deployment.
_PLAIN = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": ""}


class Process(Worker):
    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def port(self) -> int:
        return self._port

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, and of children that have ended."""
        times = psutil.Process(self.pid).cpu_times()
        own = times.user + times.system
        if sys.platform == "linux":
            # clock_getcpuclockid(3), which Python lacks: the same sum, not rounded to 10 ms.
            own = time.clock_gettime(~self.pid << 3 | 2)
        return float(own + times.children_user + times.children_system)

    def resident_bytes(self) -> int:
        return int(psutil.Process(self.pid).memory_info().rss)


@dataclass
class Spent:
    seconds: float = 0
    cpu_seconds: float = 0
    """Of the worker and its Redis."""
    redis_cpu_seconds: float = 0


@dataclass
class Server:
    target: Target
    worker: Process
    redis: Process | None
    store: str
    ledger: Ledger
    session: aiohttp.ClientSession
    started_at: float

    @asynccontextmanager
    async def metered(self) -> AsyncIterator[Spent]:
        spent, began = Spent(), time.monotonic()
        worker, redis = self.worker.cpu_seconds(), self._redis_cpu_seconds()
        yield spent
        spent.seconds = time.monotonic() - began
        # A server may still be tidying up after its last byte.
        await asyncio.sleep(0.05)
        spent.redis_cpu_seconds = self._redis_cpu_seconds() - redis
        spent.cpu_seconds = self.worker.cpu_seconds() - worker + spent.redis_cpu_seconds

    def _redis_cpu_seconds(self) -> float:
        return self.redis.cpu_seconds() if self.redis else 0


@dataclass
class Lab:
    """What all servers of a run share: the provider, and the clients' connections."""

    provider_url: str
    session: aiohttp.ClientSession
    folder: Path

    @asynccontextmanager
    async def serve_all(self, targets: Sequence[Target]) -> AsyncIterator[list[Server]]:
        async with AsyncExitStack() as stack:
            yield [await stack.enter_async_context(self.serve(target)) for target in targets]

    @asynccontextmanager
    async def serve(self, target: Target) -> AsyncIterator[Server]:
        """A new worker on an empty store. Its ledger is audited at the end."""
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(dir=self.folder)))
            redis, store = None, f"sqlite:///{folder}/threads.db"
            if target is OURS:
                command = ["redis-server", "--port", "{port}", "--dir", str(folder), *_REDIS]
                redis = await _start(stack, Launch(command), folder / "redis.log")
                store = f"redis://127.0.0.1:{redis.port}/0"
            ledger, log = Ledger(folder / "ledger"), folder / "worker.log"
            launch, started_at = self._launch(target, store, ledger), time.monotonic()
            worker = await _start(stack, launch, log)
            try:
                yield Server(target, worker, redis, store, ledger, self.session, started_at)
                ledger.audit()
            except (Failure, aiohttp.ClientError) as error:
                if output := log.read_text(errors="replace")[-2000:]:
                    error.add_note(f"{target.name} wrote:\n{output}")
                raise

    def _launch(self, target: Target, store: str, ledger: Ledger) -> Launch:
        env = {
            "OPENAI_BASE_URL": f"{self.provider_url}/v1",
            "OPENAI_API_KEY": "benchmark",
            "BENCHMARK_STORE": store,
            "BENCHMARK_LEDGER": str(ledger.path),
        }
        python = sys.executable
        if target.package:
            python, env["PYTHONPATH"] = str(peer_python(target.name)), str(_aiohttp_folder())
        app = [f"benchmarks.targets.{target.module}:app", "--app-dir", str(ROOT)]
        # A connection may lie idle while another target has its turn.
        address = ["--port", "{port}", "--timeout-keep-alive", "600"]
        return Launch([python, "-m", "uvicorn", *app, *address, *_UVICORN], env | _QUIET | _PLAIN)


@asynccontextmanager
async def open_lab() -> AsyncIterator[Lab]:
    # Not the system's temporary folder, which may be in memory, where fsync is free.
    (parent := ROOT / "build").mkdir(exist_ok=True)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="benchmark-", dir=parent)))
        command = [sys.executable, "-m", "benchmarks.provider", "{port}"]
        launch = Launch(command, {"PYTHONPATH": str(ROOT)})
        provider = await _start(stack, launch, folder / "provider.log")
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        yield Lab(provider.url, await stack.enter_async_context(session), folder)


async def _start(stack: AsyncExitStack, launch: Launch, log: Path) -> Process:
    process = Process(launch, "", log)
    stack.callback(process.kill)
    await process.start()
    return process


def _aiohttp_folder() -> Path:
    """Gives the peers the SDK's faster transport, which we use, and leaves their pins alone."""
    folder = ROOT / ".venvs" / f"aiohttp-{version('aiohttp')}"
    if not (folder / "aiohttp").exists():
        pip = ["uv", "pip", "install", "--python", sys.executable]
        command = [sys.executable, "-m", *(pip if find_spec("uv") else ["pip", "install"]), "-q"]
        wanted = ["--target", str(folder), f"aiohttp=={version('aiohttp')}"]
        if subprocess.run([*command, *wanted], check=False).returncode:
            raise StartError(f"Could not install aiohttp into {folder}.")
    return folder
