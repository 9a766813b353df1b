"""Building a caller's dependencies with the user's factory, and closing them again."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ContextDecorator,
    asynccontextmanager,
    contextmanager,
)
from typing import Any, Self

from agui_hitl.approvals.rules import check_parameters
from agui_hitl.callbacks import CALLBACK_SECONDS, contained
from agui_hitl.core.values import Caller

DepsFactory = Callable[[Caller], Any]
"""A function of the requester that gives `ctx.deps`: sync or async, and maybe a context manager."""

_holders: set[asyncio.Task[None]] = set()


def check_factory(factory: DepsFactory) -> None:
    if not callable(factory):
        raise TypeError("deps takes a function of the caller, such as lambda caller: database.")
    check_parameters("deps", factory, "caller")
    parameters = inspect.signature(factory).parameters if inspect.isfunction(factory) else {}
    for name, parameter in parameters.items():
        if type(parameter.default).__name__ == "Depends":
            raise TypeError(f"deps runs outside any request, so FastAPI cannot fill in {name}.")


class OpenDeps:
    """One build of the dependencies. It starts at once, and lasts until `close`.

    A task of its own enters and leaves the context manager, because many of them must be left in
    the task that entered them, and the code that uses the value runs in several.
    """

    def __init__(self, factory: DepsFactory, caller: Caller) -> None:
        loop = asyncio.get_running_loop()
        self._built: asyncio.Future[Any] = loop.create_future()
        self._released: asyncio.Future[BaseException | None] = loop.create_future()
        self._failure: BaseException | None = None
        self._holder = asyncio.create_task(self._hold(factory, caller))
        _holders.add(self._holder)
        self._holder.add_done_callback(_holders.discard)

    async def value(self) -> Any:
        """Wait for the factory. Whatever goes wrong is an `Exception`."""
        await self._wait(self._built)
        if self._built.done():
            return self._built.result()
        raise contained(self._failure or asyncio.CancelledError())

    async def close(self, error: BaseException | None = None) -> Exception | None:
        """Leave the context manager, and return what that raised, if it is not `error` itself.

        Args:
            error: What the user of the value raised, so that a transaction is rolled back.
        """
        if not self._built.done():
            self._holder.cancel()
            return None
        if not self._released.done():
            self._released.set_result(error)
        await self._wait(self._holder)
        failure = self._failure
        return None if failure is None or failure is error else contained(failure)

    async def _wait(self, awaited: asyncio.Future[Any]) -> None:
        if self._failure is None:
            either = {awaited, self._holder}
            done, _ = await asyncio.wait(
                either, timeout=CALLBACK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if not done:
                self._failure = TimeoutError(f"It took more than {CALLBACK_SECONDS:g} seconds.")
                self._holder.cancel()

    async def _hold(self, factory: DepsFactory, caller: Caller) -> None:
        try:
            async with _opened(factory, caller) as value:
                self._built.set_result(value)
                if error := await self._released:
                    raise error
        except BaseException as raised:
            self._failure = self._failure or raised


@asynccontextmanager
async def _opened(factory: DepsFactory, caller: Caller) -> AsyncIterator[Any]:
    with _OwnThread() as thread:
        inner = inspect.unwrap(factory)
        may_block = not (inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner))
        made = await thread.call(factory, caller) if may_block else factory(caller)
        async with _as_manager(made, thread) as value:
            yield value


def _as_manager(made: Any, thread: "_OwnThread") -> AbstractAsyncContextManager[Any]:
    if inspect.isasyncgen(made):
        return asynccontextmanager(lambda: made)()
    if isinstance(made, AbstractAsyncContextManager):
        return made
    manager = contextmanager(lambda: made)() if inspect.isgenerator(made) else made
    # Not any object with `__enter__`: that may be a client which is shared, or a lock.
    if isinstance(manager, ContextDecorator) and isinstance(manager, AbstractContextManager):
        return _entered_on(thread, manager)
    return _awaited(made)


@asynccontextmanager
async def _entered_on(
    thread: "_OwnThread", manager: AbstractContextManager[Any]
) -> AsyncIterator[Any]:
    value = await thread.call(manager.__enter__)
    try:
        yield value
    except BaseException as error:
        await thread.call(manager.__exit__, type(error), error, error.__traceback__)
        raise
    await thread.call(manager.__exit__, None, None, None)


@asynccontextmanager
async def _awaited(made: Any) -> AsyncIterator[Any]:
    yield await made if inspect.isawaitable(made) else made


class _OwnThread:
    """Runs a sync factory, and enters and leaves what it makes, in one thread and one context."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "agui-hitl-deps")
        self._context = contextvars.copy_context()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.shutdown(wait=False)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        job = self._executor.submit(self._context.run, function, *args)
        return await asyncio.wrap_future(job)
