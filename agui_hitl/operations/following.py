"""Keeping a client's stream supplied until its run ends, on whichever worker that runs."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

from agui_hitl import telemetry
from agui_hitl.agui.stream import ClientStream
from agui_hitl.core import events, steps
from agui_hitl.core.errors import Error, NotFound
from agui_hitl.core.thread import Thread
from agui_hitl.runner.worker import Entered, Worker
from agui_hitl.storage import REQUEST_PATIENCE

_READ_OFF_THE_THREAD = (events.CallResult, events.StateDelta, events.SubagentStarted)


class Follower:
    """Connects a client's stream to a run. Read `stream.outbox` to its end, then call `close`."""

    def __init__(self, stream: ClientStream) -> None:
        self.stream = stream
        self._task: asyncio.Task[None] | None = None
        self._on_leave: Callable[[], object] | None = None

    def attach(self, worker: Worker, entered: Entered, stops_on_leave: bool) -> None:
        thread = entered.thread
        if not thread.is_running:
            self.stream.end(thread, None)
            return
        run = steps.current_run(thread)

        def follow(_: object = None) -> None:
            if not self.stream.outbox.closed:
                self._task = asyncio.create_task(self._follow(worker, thread, run.first_event))

        def is_ours_alone(stored: Thread) -> bool:
            lease = stored.head.lease
            if lease is None or lease.joined:
                return False
            return steps.current_run(stored).started_at == run.started_at

        async def stop() -> None:
            # In a deploy it is the server, or a proxy, that drops the connection.
            if not worker.draining:
                with suppress(Error):
                    await worker.stop(thread.address, is_ours_alone)

        if entered.task is None:
            self.stream.sync(thread)
            follow()
            return
        # The loop supplies the stream from memory. If it loses the run, the log does.
        entered.task.add_done_callback(follow)
        if stops_on_leave:
            self._on_leave = lambda: worker.spawn(stop())

    def close(self) -> None:
        if self._on_leave and not self.stream.outbox.closed:
            self._on_leave()
        self.stream.outbox.close()
        if self._task:
            self._task.cancel()

    async def _follow(self, worker: Worker, thread: Thread, first_event: int) -> None:
        try:
            await self._relay(worker, thread, first_event)
        except Error as error:
            self.stream.abort(error)
        except Exception as error:
            telemetry.log_exception(thread, "Following a run", error)
            self.stream.abort(Error("The server failed to follow the run. See its log."))

    async def _relay(self, worker: Worker, thread: Thread, first_event: int) -> None:
        storage = worker.storage
        # A run that was lost here may have left changes in memory that were never committed.
        thread = _same(thread, await storage.load(thread.address, REQUEST_PATIENCE))
        async with aclosing(storage.follow(thread, first_event)) as batches:
            async for batch in batches:
                for logged in batch:
                    ends = isinstance(logged.event, events.RunFinished | events.RunError)
                    if not ends:
                        self.stream.event(logged.event)
                    if not (ends or isinstance(logged.event, _READ_OFF_THE_THREAD)):
                        continue
                    if thread.head.events < logged.seq or (ends and thread.is_running):
                        thread = _same(thread, await storage.load(thread.address, REQUEST_PATIENCE))
                    if ends:
                        run = next(run for run in thread.runs if run.first_event == first_event)
                        return self.stream.end(thread, run)
                    self.stream.sync(thread)
        return None


def _same(earlier: Thread, thread: Thread | None) -> Thread:
    if thread is None or thread.head.nonce != earlier.head.nonce:
        raise NotFound("The thread has been deleted.")
    return thread
