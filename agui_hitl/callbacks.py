"""Calling a user's function, so that nothing it does can block, end or starve the service.

Each call runs in a task of its own. A sync function runs in a pool of threads that it shares with
no other function, so one that hangs uses up only its own threads.
"""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from agui_hitl.core.errors import StrayExit

T = TypeVar("T")

CALLBACK_SECONDS = 30.0
"""How long a policy, a predicate, a preview or a notification may take."""

THREADS = 64
"""How many calls of one sync function may run at a time."""

_SLICES = 8
_pools: dict[Hashable, ThreadPoolExecutor] = {}


class Invocation:
    """One call of a user's function, sync or async. It starts at once.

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
        self._abandoned = False
        self._job: Future[None] | None = None
        self._task = asyncio.create_task(self._run(function, pool))

    async def wait(self, timeout: float | None) -> bool:
        """Wait for the function to end, and return whether it did in time.

        The time is counted in slices, so that a blocked event loop uses up only one of them. A
        sync function may wait as long again for a thread.
        """
        running = queued = 0
        try:
            while max(running, queued) < _SLICES:
                await asyncio.wait([self._task], timeout=timeout and timeout / _SLICES)
                if self._task.done():
                    return True
                if self._job and not (self._job.running() or self._job.done()):
                    queued += 1
                else:
                    running += 1
        except asyncio.CancelledError:
            self.abandon()
            raise
        return False

    def abandon(self) -> bool:
        """Stop the function if that can be done, and return whether it had started.

        A thread cannot be stopped, so a sync function runs on, and `wait` still sees it end.
        """
        self._abandoned = True
        if self._job and self._job.cancel():
            return False
        if self._job is None:
            self.interrupted = True
            self._task.cancel()
        return True

    async def _run(self, function: Callable[[], Any], pool: Hashable) -> None:
        try:
            if _is_async(function):
                self.value = await function()
                return
            context = contextvars.copy_context()
            threads = _pool(pool or _code_of(function))
            self._job = threads.submit(context.run, self._call_in_thread, function)
            await asyncio.wrap_future(self._job)
            if inspect.isawaitable(self.value):
                self._job, self.interrupted = None, self._abandoned
                if self._abandoned:
                    raise asyncio.CancelledError
                self.value = await self.value
        except BaseException as error:
            self.error = error

    def _call_in_thread(self, function: Callable[[], Any]) -> None:
        # Not through the future, which never ends if it is given a StopIteration.
        try:
            self.value = function()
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
    if isinstance(error, Exception):
        raise error
    raise StrayExit(f"The function raised {type(error).__name__}.") from error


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


def _pool(key: Hashable) -> ThreadPoolExecutor:
    if key not in _pools:
        _pools[key] = ThreadPoolExecutor(THREADS, "agui-hitl")
    return _pools[key]
