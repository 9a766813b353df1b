"""Starting, rejoining and stopping runs."""

import time
from collections.abc import Sequence

from agui_hitl.agui.history import Submission
from agui_hitl.agui.request import RunRequest
from agui_hitl.agui.stream import Stream
from agui_hitl.core.entries import Entry
from agui_hitl.core.errors import Conflict, NotFound, TooLarge, Unavailable
from agui_hitl.core.thread import Options, Thread
from agui_hitl.core.values import Caller
from agui_hitl.operations import intake
from agui_hitl.operations.feed import Feed
from agui_hitl.operations.routing import Router, route
from agui_hitl.runner.worker import Entered, Worker
from agui_hitl.storage.layout import thread_key
from agui_hitl.storage.repository import Repository
from agui_hitl.stores.memory import MemoryStore


class Runs:
    def __init__(self, worker: Worker, router: Router | None = None) -> None:
        self._worker = worker
        self._router = router

    def check_agent(self, name: str | None) -> None:
        if name is not None and name not in self._worker.agents:
            known = ", ".join(self._worker.agents)
            raise NotFound(f"There is no agent {name[:64]!r}. This service has: {known}.")

    async def start(
        self, request: RunRequest, caller: Caller, agent: str | None, stops_on_leave: bool
    ) -> Feed:
        """Raises before there is a stream, unless that would leave a chat unusable."""
        self.check_agent(agent)
        if request.submission.reads_only:
            return await self.connect(request, caller)
        worker = self._worker
        if request.is_suggestion:
            worker, stops_on_leave = self._throwaway(request.submission), True
        feed = Feed(Stream(request))
        if request.from_copilotkit:
            feed.stream.release_client()
        try:
            entered = await self._enter(worker, request.submission, caller, agent, feed.stream)
        except TooLarge as error:
            # The snapshot takes the message back, or the client would send it for ever.
            thread = await worker.repository.load(request.submission.thread_id)
            thread = thread or _blank(request, caller)
            intake.check_owner(caller, thread)
            feed.stream.abort(error, thread)
        except (Conflict, Unavailable) as error:
            if not (request.from_copilotkit and request.submission.resumes):
                raise
            feed.stream.abort(error)
        else:
            feed.attach(worker, entered, stops_on_leave)
        return feed

    async def connect(self, request: RunRequest, caller: Caller) -> Feed:
        """Only reads: restates the thread and any pause, and follows a run in progress."""
        thread = await self._worker.repository.load(request.submission.thread_id)
        if thread is None:
            thread = _blank(request, caller)
            # The page may have set a state before its first message, and must keep it.
            thread.set_state(request.submission.state or {})
        intake.check_owner(caller, thread)
        # After a RUN_ERROR here CopilotKit refuses to send, so a failure is only named in metadata.
        feed = Feed(Stream(request, reports_failure=False))
        if thread.head.lease:
            feed.stream.restate(thread)
        feed.attach(self._worker, Entered(thread), stops_on_leave=False)
        return feed

    async def stop(self, thread_id: str, caller: Caller) -> bool:
        def allowed(thread: Thread) -> bool:
            intake.check_owner(caller, thread)
            return True

        try:
            return await self._worker.stop(thread_id, allowed)
        except NotFound:
            return False

    async def _enter(
        self,
        worker: Worker,
        submission: Submission,
        caller: Caller,
        agent: str | None,
        stream: Stream,
    ) -> Entered:
        async def choose_agent(transcript: Sequence[Entry]) -> str:
            nonlocal agent
            agent = agent or await route(self._router, worker.agents, transcript)
            return agent

        async def change(thread: Thread, now: float) -> bool:
            return await intake.apply(
                thread, submission, caller, worker.agents, choose_agent, worker.limits, now
            )

        thread_id, deadline = submission.thread_id, time.monotonic() + worker.limits.busy_wait
        while True:
            try:
                return await worker.enter(
                    thread_id, change, creator=caller, run_id=submission.run_id, listener=stream
                )
            except intake.Busy as busy:
                if (left := deadline - time.monotonic()) <= 0:
                    raise
                await worker.repository.watcher.changed(thread_key(thread_id), busy.version, left)

    def _throwaway(self, submission: Submission) -> Worker:
        """For CopilotKit's suggestions: nothing is stored, and no server tool is offered."""
        submission.setup.options = Options(tools=[], max_turns=1)
        return self._worker.on(Repository(MemoryStore()))


def _blank(request: RunRequest, caller: Caller) -> Thread:
    """Stands in for a thread that is not stored."""
    return Thread.new(request.submission.thread_id, caller, "", time.time())
