"""Calling a user's function, so that nothing it does can block, end or starve the service.

Each call runs in a task of its own. A sync function runs in a pool of threads that it shares with
no other function, so one that hangs holds up no other.
"""

import asyncio
import contextvars
import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from agui_hitl.core.errors import StrayExit

T = TypeVar("T")

CALLBACK_SECONDS = 30.0
"""How long a policy, a predicate, a preview or a notification may take."""

MOST_HUNG = 64
"""Once this many calls of a sync function have timed out and still run, no more are started."""

_SLICES = 8


class NotStarted(Exception):
    """A sync function could not be given a thread, and was not called."""


class _Pool:
    """The threads of one sync function. A call never queues, or its verdict would go stale."""

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(sys.maxsize, "agui-hitl")
        self.hung: set[Future[None]] = set()


_pools: defaultdict[Hashable, _Pool] = defaultdict(_Pool)


class Invocation:
    """One call of a user's function, sync or async. It starts at once, or raises NotStarted.

    Args:
        function: Takes no arguments. Bind them with `functools.partial`.
        pool: Names the pool of threads for a sync function. By default it goes by the code.
    """

    def __init__(self, function: Callable[[], Any], pool: Hashable = None) -> None:
        self.value: Any = None
        self.error: BaseException | None = None
        """What the function raised. It may be a `SystemExit` or a stray cancellation."""
        self.interrupted = False
        """The function was cancelled from here, so an error says nothing about its work."""
        self._function = function
        self._abandoned = False
        self._job: Future[None] | None = None
        if not _is_async(function):
            self._pool = _pools[pool or _code_of(function)]
            self._job = self._submit()
        self._task = asyncio.create_task(self._run())

    async def wait(self, timeout: float | None) -> bool:
        """Wait for the function to end, and return whether it did in time.

        The time is counted in slices, so that a blocked event loop uses up only one of them.
        """
        try:
            for _ in range(_SLICES):
                await asyncio.wait([self._task], timeout=timeout and timeout / _SLICES)
                if self._task.done():
                    return True
        except asyncio.CancelledError:
            self.abandon()
            raise
        return False

    def abandon(self) -> None:
        """Cancel the function. A sync one runs on instead, and `wait` still sees it end."""
        self._abandoned = True
        if self._job:
            self._pool.hung.add(self._job)
            self._job.add_done_callback(self._pool.hung.discard)
        else:
            self.interrupted = True
            self._task.cancel()

    def _submit(self) -> Future[None]:
        if len(self._pool.hung) >= MOST_HUNG:
            raise NotStarted(f"{MOST_HUNG} earlier calls of it have timed out and still hang.")
        may_start: Future[bool] = Future()
        try:
            job = self._pool.threads.submit(contextvars.copy_context().run, self._call, may_start)
        except RuntimeError:
            # The executor has queued the call all the same.
            may_start.set_result(False)
            raise NotStarted("the server cannot start another thread.") from None
        may_start.set_result(True)
        return job

    def _call(self, may_start: Future[bool]) -> None:
        # Not through the job's future, which never ends if it is given a StopIteration.
        try:
            self.value = self._function() if may_start.result() else None
        except BaseException as error:
            self.error = error

    async def _run(self) -> None:
        try:
            if self._job is None:
                self.value = await self._function()
                return
            await asyncio.wrap_future(self._job)
            if inspect.isawaitable(self.value):
                self._job, self.interrupted = None, self._abandoned
                if self._abandoned:
                    raise asyncio.CancelledError
                self.value = await self.value
        except BaseException as error:
            self.error = error


async def invoke(
    function: Callable[..., Any], /, *args: Any, timeout: float | None = CALLBACK_SECONDS
) -> Any:
    """Call a user's function and return its result. Whatever goes wrong is an `Exception`."""
    invocation = Invocation(functools.partial(function, *args))
    if not await invocation.wait(timeout):
        invocation.abandon()
        raise TimeoutError(f"The function took more than {timeout:g} seconds.")
    if (error := invocation.error) is None:
        return invocation.value
    raise contained(error)


def contained(error: BaseException) -> Exception:
    """Turn whatever a user's function raised into an `Exception`, which cannot end the worker."""
    if isinstance(error, Exception):
        return error
    stray = StrayExit(f"The function raised {type(error).__name__}.")
    stray.__cause__ = error
    return stray


def detached(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that sees none of the context variables of the request that is being served."""
    return asyncio.create_task(work, context=contextvars.Context())


def is_cancelled() -> bool:
    """Whether this task was cancelled, as opposed to meeting someone else's CancelledError."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _is_async(function: Callable[[], Any]) -> bool:
    target = _unbound(function)
    return inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(type(target).__call__)


def _unbound(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _code_of(function: Callable[..., Any]) -> Hashable:
    """Closures that are made for each request share their code, and so share one pool."""
    target = inspect.unwrap(_unbound(function))
    return id(getattr(target, "__code__", type(target)))
