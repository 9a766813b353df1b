"""Starting and stopping a service's worker."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any
from weakref import WeakSet

from agui_hitl.core.errors import StoreError
from agui_hitl.operations.routing import ModelRouter
from agui_hitl.operations.settings import Settings
from agui_hitl.runner.sweep import sweep_forever
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.repository import Repository
from agui_hitl.stores import open_store
from agui_hitl.telemetry import logger

_GRACE_SECONDS = 3.0
"""How long runs go on as usual after SIGTERM, before they are handed over."""

_on_default_store: WeakSet["Lifecycle"] = WeakSet()
_SHARED_DEFAULT = (
    "Two services use the default store, so each will list and take over the other's threads. "
    "Give each its own store=, or put all agents in one Service."
)


class Lifecycle:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._starting: asyncio.Task[Worker] | None = None
        self._background: list[asyncio.Future[None]] = []
        self._draining: asyncio.Task[None] | None = None

    async def ready(self) -> Worker:
        """The worker, started on first use: a mounted app gets no lifespan events."""
        starting = self._starting
        if starting is None or starting.get_loop().is_closed():
            starting = self._starting = asyncio.create_task(self._start())
        elif starting.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("This Service runs on another event loop. Make one for each loop.")
        try:
            return starting.result() if starting.done() else await asyncio.shield(starting)
        except Exception:
            self._starting = None
            raise

    async def stop(self) -> None:
        if self._starting is None:
            return
        worker = await self.ready()
        await self._drain(worker)
        await asyncio.gather(*self._background, return_exceptions=True)
        self._starting, self._draining = None, None
        _on_default_store.discard(self)
        models = [model for agent in worker.agents.values() for model in agent.models.values()]
        if isinstance(self._settings.route, ModelRouter):
            models.append(self._settings.route.model)
        for model in models:
            await model.aclose()
        await worker.repository.store.close()

    @contextmanager
    def draining_on_signal(self, worker: Worker) -> Iterator[None]:
        """A server waits for its streams before it ends the lifespan, so we must end them first."""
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
        settings = self._settings
        if settings.store is None:
            if set(_on_default_store) - {self}:
                logger.warning(_SHARED_DEFAULT)
            _on_default_store.add(self)
        repository = Repository(open_store(settings.store), settings.retention)
        try:
            await repository.store.open()
        except StoreError as error:
            logger.warning("The store is not ready, so requests get 503 until it is. %s", error)
        worker = Worker(repository, settings.agents, settings.limits, settings.lease)
        jobs = [await job(repository) for job in settings.jobs]
        self._draining = None
        self._background = [asyncio.ensure_future(job()) for job in jobs]
        self._background.append(asyncio.create_task(sweep_forever(worker)))
        return worker

    def _drain(self, worker: Worker) -> asyncio.Task[None]:
        if self._draining is None:
            for task in self._background:
                task.cancel()
            self._draining = asyncio.create_task(worker.drain(_GRACE_SECONDS))
        return self._draining
