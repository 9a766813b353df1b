"""Runs the client's coroutines without an event loop, so that each operation is written once.

A coroutine is suspended only by I/O that is awaited. `BlockingConnection` blocks instead, so an
operation on it runs to its end in one step, on the caller's own thread.
"""

import functools
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

import httpx2

from agui_hitl.client.connection import Connection

P = ParamSpec("P")
T = TypeVar("T")


class BlockingConnection(Connection):
    """A connection whose coroutines are never suspended."""

    def finish(self, operation: Awaitable[T]) -> T:
        """Run an operation on this connection to its end."""
        try:
            next(operation.__await__())
        except StopIteration as end:
            result: T = end.value
            return result
        raise RuntimeError("An operation of the client awaited something besides its connection.")

    def iterate(self, stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        """Yield the items of a stream on this connection."""
        try:
            while True:
                yield self.finish(anext(stream))
        except StopAsyncIteration:
            return
        finally:
            self.finish(stream.aclose())

    def _open(self, **settings: Any) -> httpx2.Client:
        self._http = httpx2.Client(**settings)
        return self._http

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        return self._http.send(request, stream=True)

    async def _text(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        for chunk in response.iter_text():
            yield chunk

    async def _release(self, response: httpx2.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()


def blocking(
    operation: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Any, P], T]:
    """Make a plain method of an async one that uses nothing of its object but `_connection`."""

    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        connection: BlockingConnection = self._connection
        return connection.finish(operation(self, *args, **kwargs))

    return method


def blocking_stream(
    operation: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    """Do as `blocking` does, for a method that yields."""

    @functools.wraps(operation)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        connection: BlockingConnection = self._connection
        return connection.iterate(operation(self, *args, **kwargs))

    return method
