"""Sending the requests of many callers to a database as one.

Sending each by itself would do worse: each turn of a busy event loop would move only one request
for each connection, and each commit would need a sync of its own.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")


class Batches(Generic[Q, A]):
    """Has one batch under way at a time. Requests that arrive meanwhile form the next.

    Args:
        send: Answers a list of requests, in their order.
        fitting: Says how many of the waiting requests, from the first on, may go together.
    """

    def __init__(
        self,
        send: Callable[[Sequence[Q]], Awaitable[Sequence[A]]],
        fitting: Callable[[Sequence[Q]], int] = len,
        most: int = 128,
    ) -> None:
        self._send = send
        self._fitting = fitting
        self._most = most
        self._waiting: list[tuple[Q, asyncio.Future[A]]] = []
        self._pump: asyncio.Task[None] | None = None

    async def ask(self, request: Q) -> A:
        answer: asyncio.Future[A] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._drain())
        return await answer

    async def finish(self) -> None:
        """Wait until no batch is under way."""
        if self._pump is not None and not self._pump.done():
            await asyncio.wait([self._pump])

    async def _drain(self) -> None:
        """Send batches until nobody waits. A fault fails every caller that is waiting."""
        while waiting := [each for each in self._waiting if not each[1].done()]:
            requests = [request for request, _ in waiting[: self._most]]
            count = self._fitting(requests)
            batch, self._waiting = waiting[:count], waiting[count:]
            try:
                values = await self._send(requests[:count])
            except Exception as error:
                for _, answer in batch + self._waiting:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for (_, answer), value in zip(batch, values, strict=True):
                    if not answer.done():
                        answer.set_result(value)
        self._waiting = []
