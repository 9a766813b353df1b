"""The target's processes: started, killed and doubled by the suite."""

import asyncio
import os
import re
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

START_SECONDS = 120.0
STOP_SECONDS = 10
PORT = re.compile(r"\{port\}|\$PORT\b|\$\{PORT\}")


class StartError(Exception):
    """The target could not be set up, started or reached."""


@dataclass(frozen=True)
class Launch:
    """How to start one worker. `{port}` or `$PORT` in the command stands for its port."""

    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    seconds_to_listen: float = START_SECONDS

    def on(self, port: int) -> list[str]:
        return [PORT.sub(str(port), word) for word in self.command]


def reference_env(backend_url: str, data: Path) -> dict[str, str]:
    """What the reference agent reads from its environment."""
    return {
        "OPENAI_BASE_URL": f"{backend_url}/v1",
        "OPENAI_API_KEY": "conformance",
        "CONFORMANCE_TOOLS_URL": f"{backend_url}/tools",
        "CONFORMANCE_DATA": str(data),
    }


class Worker:
    def __init__(self, launch: Launch, path: str, log: Path) -> None:
        self._launch, self.path, self._log = launch, path, log
        self._process: subprocess.Popen[bytes] | None = None
        self._port = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}{self.path}"

    async def start(self) -> None:
        """Make sure that the worker is up. After a stop it gets a new port."""
        if self._process and self._process.poll() is None:
            return
        self._port = free_port()
        env = {**os.environ, **self._launch.env, "PORT": str(self._port)}
        command = self._launch.on(self._port)
        try:
            with self._log.open("ab") as log:
                self._process = subprocess.Popen(
                    command, env=env, stdout=log, stderr=log, start_new_session=True
                )
        except OSError as error:
            advice = "No shell reads the command. If it needs one, write: sh -c '...'"
            raise StartError(f"Cannot run {command[0]}: {error.strerror}. {advice}") from None
        seconds = self._launch.seconds_to_listen
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._process.poll() is None:
                    if await listening("127.0.0.1", self._port):
                        return
                    await asyncio.sleep(0.05)
        output = self.output()
        limit = f" within {seconds:g} s" if self._process.poll() is None else ""
        self.kill()
        raise StartError(f"The target did not listen on port {self._port}{limit}.\n{output}")

    async def has_exited(self, within: float) -> bool:
        """Whether it has ended by itself, rather than by `stop` or `kill`."""
        if self._process is None:
            return False
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, within)
        return self._process is not None and self._process.poll() is not None

    def output(self) -> str:
        """The end of its log, and its status if it has exited."""
        status = self._process.poll() if self._process else None
        ending = "" if status is None else f" exited with status {status} and"
        tail = self._log.read_text(errors="replace")[-2000:].rstrip()
        return f"The target{ending} wrote" + (f":\n{tail}" if tail else " nothing.")

    async def stop(self) -> None:
        self._signal(signal.SIGTERM)
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._process.wait, STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        if self._process:
            self._process.wait()
            self._process = None

    def _signal(self, number: signal.Signals) -> None:
        # The whole group, because a start command may be a wrapper around the server.
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)


async def listening(host: str, port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(host, port)
    except OSError:
        return False
    writer.close()
    return True


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
