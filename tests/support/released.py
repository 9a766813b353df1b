"""The released version, built from git, as a real worker process."""

import asyncio
import atexit
import functools
import re
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from os import pathsep
from pathlib import Path

from tests.support.processes import ROOT, Served
from tests.support.serving import http_client

COMMIT = "27b77ce"

_ENTRY = """
import os
import sys

from agui_hitl.cli.target import load_service

service = load_service(os.environ["RELEASED_APP"])
for name, module in list(sys.modules.items()):
    if name.partition(".")[0] == "agui_hitl":
        print("Imported", module.__file__, file=sys.stderr, flush=True)
"""


@functools.cache
def released_folder():
    """A folder that holds the released `agui_hitl`. It is built once, and removed at exit."""
    archive = subprocess.run(["git", "archive", COMMIT, "agui_hitl"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise RuntimeError(
            f"The released version is commit {COMMIT}, which this clone cannot give. If the clone "
            f"is shallow, run `git fetch --unshallow`. Git said: {archive.stderr.decode().strip()}"
        )
    folder = Path(tempfile.mkdtemp(prefix="released-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "released_entry.py").write_text(_ENTRY)
    return folder


class Released(Served):
    """`Served`, on the released code. The app can use only what that release had."""

    def __init__(self, app, store_url, *options, env=None):
        path = f"{released_folder()}{pathsep}{ROOT}"
        env = {**(env or {}), "PYTHONPATH": path, "RELEASED_APP": app}
        super().__init__("released_entry:service", "--store", store_url, *options, env=env)

    @property
    def log(self):
        return re.sub(r"(?m)^Imported .*\n", "", super().log)

    def start(self, timeout=120):
        super().start(timeout)
        files = re.findall(r"(?m)^Imported (.*)$", super().log)
        strays = [file for file in files if not Path(file).is_relative_to(released_folder())]
        assert files, "The worker did not say what it imported."
        assert not strays, f"The worker imported code that is not the release's: {strays}"
        return self


@asynccontextmanager
async def released_worker(app, store_url, *options, env=None):
    """Yields an HTTP client of a released worker, and kills the worker afterwards.

    `app` is `module:object` or `file.py:object`, and `options` are those of `agui-hitl serve`.
    The client's `worker` is the `Released`, with its `log`, `process`, `kill` and `terminate`.
    """
    worker = Released(app, store_url, *options, env=env)
    await asyncio.to_thread(worker.__enter__)
    try:
        async with http_client(worker.url) as http:
            # The server closes idle connections, and a request could meet one as it goes.
            http.headers["connection"] = "close"
            http.worker = worker
            yield http
    finally:
        worker.__exit__()
