"""What both commands do around their measurements: keep a deadline, clean up, and explain."""

import asyncio
import resource
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import click
import msgspec
import uvloop

from benchmarks.servers import DATA, Lab, open_lab
from conformance.verdicts import Failure
from conformance.workers import StartError


def run(measure: Callable[[Lab], Awaitable[None]], deadline: float, data: Path = DATA) -> None:
    async def guarded() -> None:
        task = asyncio.current_task()
        assert task
        # The servers have process groups of their own, so only our clean-up ends them.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        try:
            async with asyncio.timeout(deadline), open_lab(data) as lab:
                await measure(lab)
        except TimeoutError:
            raise Failure("Time ran out. What was finished is in the JSON file.") from None

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192), hard))
    uvloop.run(guarded())


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure that is no bug of the benchmark into a message."""
    try:
        yield
    except (Failure, StartError, OSError, aiohttp.ClientError, msgspec.DecodeError) as error:
        details = [getattr(error, "evidence", None), *getattr(error, "__notes__", ())]
        lines = [str(error), *(str(detail)[:2000] for detail in details if detail)]
        raise click.ClickException("\n".join(lines)) from None
    except asyncio.CancelledError:
        raise click.Abort from None
