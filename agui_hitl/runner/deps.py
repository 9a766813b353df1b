"""Building a caller's dependencies with the user's factory, and closing them again."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ContextDecorator,
    asynccontextmanager,
    contextmanager,
)
from typing import Any

from agui_hitl.approvals.rules import check_parameters
from agui_hitl.callbacks import CALLBACK_SECONDS, invoke
from agui_hitl.core.errors import StrayExit
from agui_hitl.core.values import Caller

DepsFactory = Callable[[Caller], Any]
"""A function of the requester that gives `ctx.deps`: sync, async, or an async context manager."""

_holders: set[asyncio.Task[None]] = set()


def checked_factory(factory: DepsFactory) -> DepsFactory:
    """Refuse what cannot be a factory, and take one that yields as FastAPI would."""
    if not callable(factory):
        raise TypeError("deps takes a function of the caller, such as lambda caller: database.")
    check_parameters("deps", factory, "caller")
    if inspect.isasyncgenfunction(factory):
        return asynccontextmanager(factory)
    return contextmanager(factory) if inspect.isgeneratorfunction(factory) else factory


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
        raise _contained(self._failure)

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
        return None if self._failure in (None, error) else _contained(self._failure)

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
    # In a tuple, since `invoke` would await a value that can also be awaited, such as a pool's.
    (made,) = await invoke(_making(factory), caller, timeout=None)
    if isinstance(made, AbstractAsyncContextManager):
        async with made as value:
            yield value
    elif isinstance(made, ContextDecorator) and isinstance(made, AbstractContextManager):
        value = await invoke(made.__enter__, timeout=None)
        try:
            yield value
        except BaseException as error:
            await invoke(made.__exit__, type(error), error, error.__traceback__, timeout=None)
            raise
        await invoke(made.__exit__, None, None, None, timeout=None)
    else:
        yield await made if inspect.isawaitable(made) else made


def _making(factory: DepsFactory) -> Callable[[Caller], Any]:
    """Only a factory that may block is given a thread."""

    async def at_once(caller: Caller) -> tuple[Any]:
        return (factory(caller),)

    inner = inspect.unwrap(factory)
    if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
        return at_once
    return lambda caller: (factory(caller),)


def _contained(error: BaseException | None) -> Exception:
    if isinstance(error, Exception):
        return error
    stray = StrayExit(f"The function raised {type(error).__name__}.")
    stray.__cause__ = error
    return stray
