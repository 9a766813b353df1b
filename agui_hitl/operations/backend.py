"""The running side of a service: its settings, its worker and jobs, and the operations on them."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, get_args
from weakref import WeakSet

from agui_hitl.agent import Agent, with_subagents
from agui_hitl.agui.request import Pause
from agui_hitl.approvals.access import Viewer
from agui_hitl.callbacks import detached, invoke
from agui_hitl.core.errors import StoreError
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import Caller
from agui_hitl.operations import links
from agui_hitl.operations.agents import ModelRouter, Router
from agui_hitl.operations.approvals import Approvals
from agui_hitl.operations.audit import Audit
from agui_hitl.operations.calls import Calls
from agui_hitl.operations.erasure import erase
from agui_hitl.operations.runs import Runs
from agui_hitl.operations.schemas import Erasure, Health
from agui_hitl.operations.threads import Threads
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.deps import DepsFactory
from agui_hitl.runner.gauge import WaitingGauge
from agui_hitl.runner.jobs import AuditRetention, Job, JournalIndexer, Sweep
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import MemoryStore, Storage, Store, open_store
from agui_hitl.telemetry import describe, logger


@dataclass(kw_only=True)
class Settings:
    """The arguments of `Service`, which has their meanings. Durations are in seconds here."""

    agents: Mapping[str, Agent]
    store: Store | str | None
    pause: Pause
    auth: Callable[..., Any] | None
    cors: Sequence[str]
    route: Router | None
    limits: Limits
    lease: float
    retention: float | None
    operator_role: str
    audit_retention: float | None = None
    deps: DepsFactory | None = None
    public_url: str | None = None
    mcp: bool = False
    has_slack: bool = False
    jobs: Sequence[Callable[[Worker], Job]] = ()
    """Make the background jobs that a worker has beside its own."""

    def __post_init__(self) -> None:
        self._check()

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.store, MemoryStore)

    @property
    def every_agent(self) -> Mapping[str, Agent]:
        return with_subagents(self.agents.values())

    def override(self, **settings: Any) -> None:
        """Replace the settings whose value is not None, before the service starts."""
        vars(self).update({name: value for name, value in settings.items() if value is not None})
        self._check()

    def _check(self) -> None:
        with_subagents(self.agents.values())
        store = open_store(self.store)
        if isinstance(store, MemoryStore):
            self.store = store  # It holds the data, so each start must get the same one.
        if self.pause not in get_args(Pause):
            raise ValueError(f"pause is one of {', '.join(get_args(Pause))}, not {self.pause!r}.")
        if isinstance(self.cors, str):
            raise TypeError("cors takes a list of origins, not one string.")
        if self.public_url is not None:
            links.check_public_url(self.public_url)
        for name in ("lease", "retention", "audit_retention"):
            seconds = getattr(self, name)
            is_valid = isinstance(seconds, int | float) and seconds is not True and seconds > 0
            if not (is_valid or (seconds is None and name != "lease")):
                raise ValueError(f"{name} takes seconds above zero, not {seconds!r}.")


_GRACE_SECONDS = 3.0
"""How long runs go on as usual after SIGTERM, before they are handed over."""

_on_default_store: WeakSet["Backend"] = WeakSet()
_SHARED_DEFAULT = (
    "Two services use the default store, so each will list and take over the other's threads. "
    "Give each its own store=, or put all agents in one Service."
)


class Backend:
    """What the routes and `Service` share. It starts its worker on first use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.approvals = Approvals(self.ready, settings.operator_role)
        self.audit = Audit(self.ready, settings.operator_role)
        self.calls = Calls(self.ready)
        self.threads = Threads(self.ready)
        self._jobs: list[Job] = []
        self._starting: asyncio.Task[Worker] | None = None
        self._background: list[asyncio.Task[None]] = []
        self._draining: asyncio.Task[None] | None = None

    @property
    def jobs(self) -> Sequence[Job]:
        """The background jobs of the worker, once it is ready."""
        return self._jobs

    async def ready(self) -> Worker:
        """Return the worker, and start it if need be: a mounted app gets no lifespan events."""
        starting = self._starting
        if starting is None or starting.get_loop().is_closed():
            starting = self._starting = detached(self._start())
        elif starting.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("This Service runs on another event loop. Make one for each loop.")
        try:
            return starting.result() if starting.done() else await asyncio.shield(starting)
        except Exception:
            self._starting = None
            raise

    async def runs(self) -> Runs:
        return Runs(await self.ready(), self.settings.route)

    async def erase(self, user_id: str, tenant: str | None, caller: Caller) -> Erasure:
        viewer = Viewer(caller, self.settings.operator_role)
        return await erase((await self.ready()).storage, user_id, tenant, viewer)

    async def health(self) -> Health:
        worker = await self.ready()
        health = Health(
            ready=not worker.draining,
            # Still ready: reading and deleting threads is how a full store gets room again.
            store="refusing_writes" if worker.storage.refuses_writes else "ok",
            stuck_jobs=[job.name for job in self._jobs if job.is_stuck],
            failing_threads=sum(j.failing_threads for j in self._jobs if isinstance(j, Sweep)),
        )
        try:
            await worker.storage.ping()
        except StoreError:
            health.ready, health.store = False, "unavailable"
        return health

    async def stop(self) -> None:
        if self._starting is None:
            return
        worker = await self.ready()
        await self._drain(worker)
        await asyncio.gather(*self._background, return_exceptions=True)
        self._starting, self._draining = None, None
        _on_default_store.discard(self)
        await self._close_agents()
        await worker.storage.close()

    @contextmanager
    def draining_on_signal(self, worker: Worker) -> Iterator[None]:
        """Drain at SIGTERM already, since a server ends the lifespan only after its streams end."""
        loop, previous = asyncio.get_running_loop(), dict[int, Any]()

        def handler(number: int, frame: FrameType | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self._drain, worker)
            previous[number](number, frame)

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                if callable(signal.getsignal(number)):
                    previous[number] = signal.signal(number, handler)
        try:
            yield
        finally:
            for restored, original in previous.items():
                signal.signal(restored, original)

    async def _start(self) -> Worker:
        settings = self.settings
        if settings.store is None:
            if set(_on_default_store) - {self}:
                logger.warning(_SHARED_DEFAULT)
            _on_default_store.add(self)
        storage = Storage(settings.store, settings.retention)
        storage.trail.needs_index = settings.auth is not None
        try:
            await storage.open()
        except StoreError as error:
            logger.warning("The store is not ready, so requests get 503 until it is. %s", error)
        config = WorkerConfig(
            settings.agents, settings.limits, settings.lease, settings.deps, settings.operator_role
        )
        worker = Worker(storage, config)
        jobs = (Sweep, JournalIndexer, WaitingGauge, *settings.jobs)
        self._jobs = [make(worker) for make in jobs]
        if settings.audit_retention:
            self._jobs.append(AuditRetention(settings.audit_retention, worker))
        for job in self._jobs:
            with suppress(StoreError):
                await job.prepare()
        self._draining = None
        self._background = [asyncio.create_task(job.run()) for job in self._jobs]
        return worker

    async def _close_agents(self) -> None:
        agents, route = self.settings.every_agent.values(), self.settings.route
        models = [model for agent in agents for model in agent.models.values()]
        for model in [*models, route.model] if isinstance(route, ModelRouter) else models:
            await model.aclose()
        toolsets = {id(each): each for agent in agents for each in agent.toolsets.values()}
        for toolset in toolsets.values():
            try:
                await invoke(toolset.aclose)
            except Exception as error:
                logger.error("Closing a toolset raised %s", describe(error))

    def _drain(self, worker: Worker) -> asyncio.Task[None]:
        if self._draining is None:
            for task in self._background:
                task.cancel()
            self._draining = asyncio.create_task(worker.drain(_GRACE_SECONDS))
        return self._draining
