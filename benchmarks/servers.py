"""The processes under measurement, and the meters on them."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from benchmarks.databases import KINDS, Database
from benchmarks.ledger import Ledger
from benchmarks.processes import Process, cpu_seconds, start
from conformance.environments import NO_TELEMETRY, ROOT, peer_python
from conformance.verdicts import Failure, Json, require
from conformance.workers import Launch, StartError


@dataclass(frozen=True)
class Target:
    name: str
    label: str
    module: str
    package: str = ""
    """The distribution of a peer."""
    yes: Json = field(default_factory=lambda: {"approved": True})
    store: str = ""
    """The kind of its database, if it has one."""


OURS = Target("agui-hitl", "agui-hitl, Redis", "ours", store="redis")
OURS_SQLITE = Target("agui-hitl-sqlite", "agui-hitl, SQLite", "ours", store="sqlite")
OURS_POSTGRES = Target("agui-hitl-postgres", "agui-hitl, PostgreSQL", "ours", store="postgres")
ALL_OURS = (OURS, OURS_SQLITE, OURS_POSTGRES)
SIGNED_IN = Target("signed-in", "agui-hitl with many users", "signed_in", store="redis")
BARE = Target("bare", "bare FastAPI cycle", "bare", store="redis")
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
TARGETS = {target.name: target for target in (*ALL_OURS, *PEERS, BARE, RELAY)}

DATA = ROOT / "build"
"""Not the system's temporary folder, which may be in memory, where fsync is free."""

_UVICORN = ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--log-level", "warning"]
# Whatever the shell has set: no proxy, and bytecode is cached as in a deployment.
_PLAIN = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": ""}


@dataclass
class Spent:
    seconds: float = 0
    cpu_seconds: float = 0
    """Of the worker and its database."""
    database_cpu_seconds: float = 0


@dataclass
class Server:
    target: Target
    worker: Process
    database: Database | None
    ledger: Ledger
    session: aiohttp.ClientSession
    started_at: float

    @property
    def store(self) -> str:
        assert self.database
        return self.database.url

    async def ask(
        self,
        path: str,
        headers: Json | None = None,
        params: Json | None = None,
        body: Json | None = None,
    ) -> Json:
        """Get a route's JSON, or post a body to it."""
        method, url = "POST" if body else "GET", self.worker.url + path
        request = self.session.request(method, url, headers=headers, params=params, json=body)
        async with request as response:
            require(response.ok, f"{path} answered HTTP {response.status}", await response.text())
            return dict(await response.json())

    @asynccontextmanager
    async def metered(self) -> AsyncIterator[Spent]:
        worker, database = cpu_seconds(self.worker.pid), self._database_cpu_seconds()
        spent, began = Spent(), time.monotonic()
        yield spent
        spent.seconds = time.monotonic() - began
        # A server may still be tidying up after its last byte.
        await asyncio.sleep(0.05)
        spent.database_cpu_seconds = self._database_cpu_seconds() - database
        spent.cpu_seconds = cpu_seconds(self.worker.pid) - worker + spent.database_cpu_seconds

    def _database_cpu_seconds(self) -> float:
        return self.database.cpu_seconds() if self.database else 0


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
    async def database(self, kind: str) -> AsyncIterator[Database]:
        with _new_folder(self.folder) as folder:
            async with KINDS[kind](folder) as database:
                yield database

    @asynccontextmanager
    async def serve(self, target: Target, on: Database | None = None) -> AsyncIterator[Server]:
        """A new worker, by default on an empty store. Its ledger is audited at the end."""
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(_new_folder(self.folder))
            if target.store and not on:
                on = await stack.enter_async_context(self.database(target.store))
            ledger, log = Ledger(folder / "ledger"), folder / "worker.log"
            launch = self._launch(target, on.url if on else "", ledger)
            started_at = time.monotonic()
            worker = await start(stack, launch, log)
            try:
                yield Server(target, worker, on, ledger, self.session, started_at)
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
        command = [python, "-m", "uvicorn", *app, *address, *_UVICORN]
        return Launch(command, env | NO_TELEMETRY | _PLAIN)


@asynccontextmanager
async def open_lab(parent: Path = DATA) -> AsyncIterator[Lab]:
    parent.mkdir(parents=True, exist_ok=True)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(_new_folder(parent.resolve()))
        command = [sys.executable, "-m", "benchmarks.provider", "{port}"]
        launch = Launch(command, {"PYTHONPATH": str(ROOT)})
        provider = await start(stack, launch, folder / "provider.log")
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        yield Lab(provider.url, await stack.enter_async_context(session), folder)


@contextmanager
def _new_folder(parent: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="benchmark-", dir=parent) as name:
        # PostgreSQL may run as another user, who has to pass through.
        Path(name).chmod(0o711)
        yield Path(name)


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
