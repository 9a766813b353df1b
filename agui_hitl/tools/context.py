"""What a user's code may know of the run that it is part of."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, cast

from agui_hitl.core import jsontext
from agui_hitl.core.values import Caller

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Deps = TypeVar("Deps", default=Any)
else:
    from typing import TypeVar  # It takes a default only from Python 3.13 on.

    Deps = TypeVar("Deps")


@dataclass(kw_only=True)
class RunContext(Generic[Deps]):
    """The run on whose behalf a tool, a toolset, a policy or an instructions function is called.

    Attributes:
        thread_id: The thread that the run belongs to.
        caller: The owner of the thread, who asked for the run. It is never the approver.
        state: A copy of the thread's shared state.
        deps: What `Service(deps=...)` has built for the caller, or None without a factory. Write
            `RunContext[YourType]` to give it a type.
    """

    thread_id: str
    caller: Caller
    state: dict[str, Any] = field(default_factory=dict)
    deps: Deps = field(default=cast("Any", None), repr=False)

    @staticmethod
    def of(thread_id: str, caller: Caller, state: Any, deps: Any = None) -> "RunContext":
        """Make a context with a copy of `state`. A state that is not an object reads as empty."""
        copied = jsontext.copy(state) if isinstance(state, dict) else {}
        return RunContext(thread_id=thread_id, caller=caller, state=copied, deps=deps)


@dataclass(kw_only=True)
class ToolContext(RunContext[Deps]):
    """The run's context, with the facts of one call. Give a tool a parameter of this type.

    The model does not see that parameter. Changes to `state` are kept if the tool returns.

    Attributes:
        idempotency_key: Is the same for every attempt at this call, and for no other call.
        approved_by: The id of the person who said yes, if anyone was asked. Of several, the last.
        approvers: The ids of all who said yes, in that order.
        approval_context: The `context` that came with that decision. The model never sees it.
    """

    idempotency_key: str
    approved_by: str | None = None
    approval_context: Any = None
    approvers: tuple[str, ...] = ()
    _on_progress: Callable[[Any], None] | None = field(default=None, repr=False, compare=False)
    _on_state: Callable[[Any], None] | None = field(default=None, repr=False, compare=False)

    def progress(self, value: Any) -> Awaitable[None]:
        """Tell the user how the work is going. This never fails, and never waits for a client.

        An async tool awaits it, and a sync tool just calls it.

        Args:
            value: Text, or anything that a tool could return as JSON. It replaces the last value,
                and the model does not see it.
        """
        if self._on_progress:
            self._on_progress(value)
        return _Pause()

    def publish_state(self) -> Awaitable[None]:
        """Store and send `state` as it is now, so that it stays even if the tool then fails.

        An async tool awaits it, and a sync tool just calls it.
        """
        if self._on_state:
            self._on_state(self.state)
        return _Pause()


class _Pause:
    """Lets other tasks run if it is awaited. Unlike a coroutine, it does not have to be."""

    def __await__(self) -> Generator[Any, None, None]:
        return asyncio.sleep(0).__await__()
