"""Runs a stdio server, and ends it with all that it has started once the service is gone.

A service that is killed cannot clean up, and a server need not exit when its input closes. So this
script stands between them: `python guardian.py SERVICE_PID COMMAND...`. It leads the server's
process group, takes no part in its traffic, and needs only the standard library.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0
"""Less than the two seconds after which the SDK would kill this script too."""
_PR_SET_CHILD_SUBREAPER = 36


def main(service: int, command: list[str]) -> None:
    if os.getpgrp() != os.getpid():
        os.setsid()  # The whole group is killed at the end, so it must be our own.
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    if sys.platform == "linux":
        # Orphans then become our children, even those that have left the group, as browsers do.
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"Cannot start {Path(command[0]).name}: {error.strerror}.")
    # The service learns of the server's death by the end of these pipes.
    os.close(0)
    os.close(1)
    while os.getppid() == service and not stops and server.pid not in _reap():
        time.sleep(_POLL_SECONDS)
    _end_all()


def _end_all() -> None:
    os.killpg(0, signal.SIGTERM)
    _signal_children(signal.SIGTERM)
    began = time.monotonic()
    while None not in _reap() and (waited := time.monotonic() - began) < 1.5 * _GRACE_SECONDS:
        if waited > _GRACE_SECONDS:
            _signal_children(signal.SIGKILL)
        time.sleep(0.01)
    os.killpg(0, signal.SIGKILL)


def _reap() -> list[int | None]:
    """Collect the children that have ended. None stands last if there are no others."""
    ended: list[int | None] = []
    try:
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            ended.append(pid)
    except ChildProcessError:
        ended.append(None)
    return ended


def _signal_children(number: int) -> None:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                os.kill(int(stat.parent.name), number)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
