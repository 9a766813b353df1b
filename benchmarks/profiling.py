"""Sampling a worker with py-spy. The stack files are in the format that flame graph tools read."""

import asyncio
import signal
import sysconfig
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from conformance.workers import StartError

_TOP = 30


@asynccontextmanager
async def profiled(pid: int, stacks: Path) -> AsyncIterator[None]:
    program = Path(sysconfig.get_path("scripts"), "py-spy")
    if not program.exists():
        raise StartError("Profiling needs the package py-spy.")
    options = ["--format", "raw", "--rate", "250", "--function", "--full-filenames", "--gil"]
    arguments = ["record", "--pid", str(pid), "--output", str(stacks), "--nonblocking", *options]
    spy = await asyncio.create_subprocess_exec(program, *arguments, stdout=asyncio.subprocess.PIPE)
    try:
        assert spy.stdout
        if not await spy.stdout.readline():
            raise StartError("py-spy could not attach to the worker.")
        yield
    finally:
        with suppress(ProcessLookupError):
            spy.send_signal(signal.SIGINT)
        await spy.communicate()


def summary(files: Iterable[Path]) -> str:
    """The functions with the most samples: by themselves, and with all that they call."""
    own, within = Counter[str](), Counter[str]()
    for file in files:
        for line in file.read_text().splitlines():
            stack, _, count = line.rpartition(" ")
            frames = [_shorten(frame) for frame in stack.split(";")]
            own[frames[-1]] += int(count)
            within.update(dict.fromkeys(frames, int(count)))
    ours = Counter({frame: count for frame, count in within.items() if "(agui_hitl/" in frame})
    lines = [f"{own.total()} samples of threads that held the GIL"]
    for title, counts in (("In the function itself", own), ("Ours, with what they call", ours)):
        lines.append(f"{title}:")
        lines += (f"{n / own.total():7.1%}  {frame}" for frame, n in counts.most_common(_TOP))
    return "\n".join(lines)


def _shorten(frame: str) -> str:
    name, _, place = frame.partition(" (")
    _, package, inside = place.rpartition("agui_hitl/")
    library = place.rpartition("site-packages/")[2].rpartition("/lib/")[2]
    return f"{name} ({package + inside if package else library}"
