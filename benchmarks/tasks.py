"""Running clients side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any


async def together(jobs: Iterable[Coroutine[Any, Any, object]]) -> None:
    """The first failure ends the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def repeat(job: Callable[[], Awaitable[object]], times: int, clients: int = 1) -> None:
    """Do a job so many times in all, shared among clients."""
    turns = iter(range(times))

    async def client() -> None:
        for _ in turns:
            await job()

    await together(client() for _ in range(clients))
