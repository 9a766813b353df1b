"""A real `agui-hitl serve` process."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


class Served:
    """`with Served("module:service", "--store", url, env={...}) as server:` on a free port.

    The target may be any module of this repository, or a path to a file. Without `cwd`, the
    process runs in an empty folder. After `kill` or `terminate`, `start` uses the same port.
    """

    def __init__(self, target, *options, env=None, cwd=None):
        self._arguments = [str(each) for each in (target, *options)]
        self._env = {name: str(value) for name, value in (env or {}).items()}
        self._folder = tempfile.TemporaryDirectory(prefix="served-")
        self._log = Path(self._folder.name, "serve.log")
        self._log.touch()
        self._cwd = cwd or self._folder.name
        self.process, self.port, self.url = None, 0, None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception):
        self.kill()
        # Pytest shows this beside a failure.
        print(self.log, file=sys.stderr)
        self._folder.cleanup()

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """All that the process has written, over every start."""
        return self._log.read_text(errors="replace")

    def start(self, timeout=120):
        assert self.process is None or self.process.poll() is not None, "It is still running."
        command = [sys.executable, "-m", "agui_hitl", "serve", "--port", str(self.port)]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command + self._arguments,
                cwd=self._cwd,
                env={**os.environ, "PYTHONPATH": str(ROOT), **self._env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + timeout
        while not self._is_live():
            assert self.process.poll() is None, f"The server exited:\n{self.log}"
            assert time.monotonic() < deadline, f"The server did not start:\n{self.log}"
            time.sleep(0.05)
        return self

    def kill(self):
        """SIGKILL, for its workers too."""
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()

    def terminate(self, wait=True):
        """SIGTERM. Gives the exit code, unless `wait` is off."""
        self.process.terminate()
        return self.wait() if wait else None

    def wait(self, timeout=120):
        return self.process.wait(timeout)

    def _is_live(self):
        if found := re.search(r"^Serving .* at (http://\S+:(\d+))", self.log, re.MULTILINE):
            self.url, self.port = found[1], int(found[2])
            with suppress(httpx.TransportError):
                answer = httpx.get(f"{self.url}/health/live", verify=False, trust_env=False)
                return answer.status_code == 200
        return False
