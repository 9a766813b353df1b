"""What the user's code is given during one step of a run."""

from types import TracebackType
from typing import Any, Self

from agui_hitl import telemetry
from agui_hitl.core.errors import DepsFailed
from agui_hitl.core.thread import Thread
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.deps import OpenDeps
from agui_hitl.tools import RunContext


class Scope:
    """A thread with its agent, and with its owner's dependencies once something asks for them.

    A scope covers one step, such as judging a call or running a tool. So nothing that the factory
    has opened is held while the model streams, or while a call waits for a person.

    Args:
        agents: Names the agent whose step it is, after any above it. By default it is the thread's.
    """

    def __init__(self, thread: Thread, config: WorkerConfig, agents: tuple[str, ...] = ()) -> None:
        self.thread = thread
        self.agent_names = agents or (thread.head.agent,)
        self.agents = config.agents_named(self.agent_names)
        self.agent = self.agents[-1] if self.agents else None
        """None if this worker lacks the agent, or one above it."""
        self._factory = config.deps
        self._open: OpenDeps | None = None
        self._has_failed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.close(error)

    async def deps(self) -> Any:
        """Build the dependencies, the first time. Raises DepsFailed."""
        if self._factory is None:
            return None
        self._open = self._open or OpenDeps(self._factory, self.thread.owner)
        try:
            return await self._open.value()
        except Exception as error:
            if not self._has_failed:
                telemetry.log_exception(self.thread, "The deps factory", error)
            self._has_failed = True
            raise DepsFailed("The server could not build its dependencies. See its log.") from None

    async def context(self) -> RunContext:
        thread = self.thread
        return RunContext.of(thread.id, thread.owner, thread.state.value, await self.deps())

    async def close(self, error: BaseException | None = None) -> bool:
        """Close the dependencies, if they were built, and return whether that went well."""
        opened, self._open = self._open, None
        if opened is None:
            return True
        if failure := await opened.close(error):
            telemetry.log_exception(self.thread, "Closing the dependencies", failure)
        return failure is None
