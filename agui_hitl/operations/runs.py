"""Starting, rejoining and stopping runs."""

import functools
import time
from collections.abc import Sequence

from agui_hitl.agui.history import Submission
from agui_hitl.agui.request import RunRequest
from agui_hitl.agui.stream import ClientStream
from agui_hitl.core.entries import Entry
from agui_hitl.core.errors import Conflict, NotFound, TooLarge, Unavailable
from agui_hitl.core.parts import Options
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, ThreadAddress, seconds
from agui_hitl.operations import intake
from agui_hitl.operations.agents import Router, agent_named, route
from agui_hitl.operations.following import Follower
from agui_hitl.runner import toolbox
from agui_hitl.runner.worker import Entered, Worker
from agui_hitl.storage import Storage


class Runs:
    """The operations behind the AG-UI endpoint and CopilotKit's routes."""

    def __init__(self, worker: Worker, router: Router | None = None) -> None:
        self._worker = worker
        self._router = router

    def check_agent(self, name: str | None) -> None:
        agent_named(self._worker.agents, name)

    async def start(
        self, request: RunRequest, caller: Caller, agent: str | None, stops_on_leave: bool
    ) -> Follower:
        """Apply a run request. An error is raised, unless that would leave a chat unusable."""
        self.check_agent(agent)
        if request.submission.reads_only:
            return await self.connect(request, caller)
        worker = self._worker
        if request.is_suggestion:
            worker, stops_on_leave = self._throwaway(request.submission), True
        follower = self._follower(request)
        if request.from_copilotkit:
            follower.stream.release_client()
        try:
            entered = await self._enter(worker, request, caller, agent, follower.stream)
        except TooLarge as error:
            # The snapshot takes the message back, or the client would send it for ever.
            thread = await worker.storage.load(_address(request, caller))
            thread = thread or _blank(request, caller)
            intake.check_owner(caller, thread)
            follower.stream.abort(error, thread)
        except (Conflict, Unavailable) as error:
            if not (request.from_copilotkit and request.submission.resumes):
                raise
            follower.stream.abort(error)
        else:
            follower.attach(worker, entered, stops_on_leave)
        return follower

    async def connect(self, request: RunRequest, caller: Caller) -> Follower:
        """Send the thread and any pause, and follow a run in progress. This changes nothing."""
        thread = await self._worker.storage.load(_address(request, caller))
        if thread is None:
            thread = _blank(request, caller)
            # The page may have set a state before its first message, and must keep it.
            thread.set_state(request.submission.state or {})
        intake.check_owner(caller, thread)
        # After a RUN_ERROR here CopilotKit refuses to send, so a failure is only named in metadata.
        follower = self._follower(request, reports_failure=False)
        if thread.is_running:
            follower.stream.restate(thread)
        follower.attach(self._worker, Entered(thread), stops_on_leave=False)
        return follower

    async def stop(self, thread_id: str, caller: Caller) -> bool:
        def allowed(thread: Thread) -> bool:
            intake.check_owner(caller, thread)
            return True

        try:
            return await self._worker.stop(ThreadAddress(caller.tenant, thread_id), allowed)
        except NotFound:
            return False

    async def _enter(
        self,
        worker: Worker,
        request: RunRequest,
        caller: Caller,
        agent: str | None,
        stream: ClientStream,
    ) -> Entered:
        async def choose_agent(transcript: Sequence[Entry]) -> str:
            nonlocal agent
            agent = agent or await route(self._router, worker.agents, transcript)
            return agent

        async def change(thread: Thread, now: float) -> bool:
            return await intake.apply(thread, request, caller, worker.config, choose_agent, now)

        deadline = time.monotonic() + seconds(worker.limits.busy_wait)
        while True:
            try:
                return await worker.enter(
                    _address(request, caller),
                    change,
                    sender=caller,
                    run_id=request.submission.run_id,
                    listener=stream,
                )
            except intake.Busy as busy:
                if (left := deadline - time.monotonic()) <= 0:
                    raise
                await worker.storage.changed(busy.thread, left)

    def _follower(self, request: RunRequest, reports_failure: bool = True) -> Follower:
        describe = functools.partial(toolbox.pending_record, agents=self._worker.config.every_agent)
        return Follower(ClientStream(request, describe, reports_failure=reports_failure))

    def _throwaway(self, submission: Submission) -> Worker:
        """Make a worker for CopilotKit's suggestions, which stores nothing and offers no tools."""
        submission.setup.options = Options(tools=[], max_turns=1)
        return self._worker.on(Storage("memory://"))


def _address(request: RunRequest, caller: Caller) -> ThreadAddress:
    return ThreadAddress(caller.tenant, request.submission.thread_id)


def _blank(request: RunRequest, caller: Caller) -> Thread:
    """Stands in for a thread that is not stored."""
    return Thread.new(request.submission.thread_id, caller, "", time.time())
