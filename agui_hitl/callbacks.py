"""Calling a user's function, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

CALLBACK_SECONDS = 30.0

# Our own pool: slow tools must not starve name lookups, which use the loop's.
_threads = ThreadPoolExecutor(64, "agui-hitl")


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    ):
        return await function(*args, **kwargs)
    bound = functools.partial(contextvars.copy_context().run, _guarded, function, args, kwargs)
    result = await asyncio.get_running_loop().run_in_executor(_threads, bound)
    return await result if inspect.isawaitable(result) else result


async def invoke_callback(function: Callable[..., Any], /, *args: Any) -> Any:
    """For a policy, a predicate or a preview, none of which may hold a thread for long."""
    async with asyncio.timeout(CALLBACK_SECONDS):
        return await invoke(function, *args)


def _guarded(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except StopIteration as error:
        # A future cannot carry this one, and would never finish.
        raise RuntimeError("the function raised StopIteration") from error
