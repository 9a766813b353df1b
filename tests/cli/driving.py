"""Running the command: in this process, as a process, or on a terminal."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import httpx
import psutil
from click.testing import CliRunner

from agui_hitl.cli import main
from tests.support.chat import user
from tests.support.processes import Served

COMMAND = [sys.executable, "-m", "agui_hitl"]
HOSTILE = "a\x1b[2J\x1b]0;title\x07\x9b31m\u202eb\rc"
KEYS = {
    "requester-key": {"id": "requester"},
    "approver-key": {"id": "approver", "roles": ["finance", "operator"]},
    "clerk-key": {"id": "clerk", "roles": ["finance"]},
}


def run(*arguments, code=0, input=None, env=None):
    """An exception that would be a traceback is raised."""
    words = [str(each) for each in arguments]
    # With colour on, click strips no escape sequence for us.
    result = CliRunner().invoke(main, words, input, env, catch_exceptions=False, color=True)
    assert result.exit_code in (code if isinstance(code, tuple) else [code]), result.output
    return Output(result.stdout_bytes.decode(), result.stderr_bytes.decode())


class Output:
    def __init__(self, out, err):
        self.out, self.err = plain(out), plain(err)
        assert not set(self.out + self.err) & set("\x1b\x07\x9b\u202e\r"), (out, err)

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return found


class Shop(Served):
    """The service of shop.py, and ways to put it into a state."""

    def __init__(self, folder, *options, env=None, token=None):
        super().__init__("tests.cli.shop:service", *options, env=env, cwd=folder)
        self.folder, self.token = Path(folder), token

    def cli(self, *arguments, token=None, **options):
        return run(*arguments, env=self.env(token), **options)

    def env(self, token=None):
        return {"AGUI_HITL_URL": self.url, "AGUI_HITL_TOKEN": token or self.token or ""}

    def http(self, method, path, headers=None, **options):
        signed = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        headers = {"Accept": "application/json", **signed, **(headers or {})}
        settings = {"verify": False, "trust_env": False, "timeout": 120}
        return httpx.request(method, self.url + path, headers=headers, **settings, **options)

    def body(self, text, thread_id=None):
        ids = {"threadId": thread_id or uuid4().hex, "runId": uuid4().hex}
        return {**ids, "messages": [user(text)]}

    def say(self, text, thread_id=None):
        response = self.http("POST", "/", json=self.body(text, thread_id))
        assert response.status_code == 200, response.text
        return response.json()

    def pause(self, text='refund {"amount": 5}', thread_id=None):
        """The ids of a waiting approval and of its thread."""
        result = self.say(text, thread_id)
        return result["approvals"][0]["id"], result["threadId"]

    def thread(self, thread_id):
        return self.http("GET", f"/threads/{thread_id}").json()

    def idle(self, thread_id):
        until(lambda: self.thread(thread_id)["status"] == "idle")
        return self.thread(thread_id)

    def ran(self, thread_id=None):
        ledger = self.folder / "ledger.jsonl"
        lines = map(json.loads, ledger.read_text().splitlines() if ledger.exists() else ())
        return [what for thread, what in lines if thread_id in (None, thread)]


class Terminal:
    """The command as a process on a pseudo terminal."""

    def __init__(self, *arguments, env=None, columns=100):
        self._master, slave = pty.openpty()
        self._raw, self._seen = b"", 0
        settings = {"TERM": "dumb", "COLUMNS": str(columns), **(env or {})}
        # Ctrl-C reaches only a process whose controlling terminal this is, and which has not
        # inherited the ignoring of SIGINT from a test run in the background.
        login = (
            "import os, signal, sys; os.login_tty(0); signal.signal(signal.SIGINT, signal.SIG_DFL)"
            "; os.execv(sys.argv[1], sys.argv[1:])"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", login, *COMMAND, *arguments],
            stdin=slave,
            env=os.environ | settings,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def screen(self):
        return plain(self._raw.decode(errors="replace")).replace("\r\n", "\n")

    def expect(self, text, timeout=120):
        """Wait for text that comes after whatever was last expected, and give what led to it."""
        deadline = time.monotonic() + timeout
        while (position := self.screen.find(text, self._seen)) < 0:
            assert self._read(), f"It ended without {text!r}:\n{self.screen}"
            assert time.monotonic() < deadline, f"No {text!r} in:\n{self.screen}"
        start, self._seen = self._seen, position + len(text)
        return self.screen[start : self._seen]

    def type(self, keys):
        os.write(self._master, keys.encode())

    def interrupt(self):
        """Ctrl-C, once it waits: Python misses one that falls between a prompt and its read."""
        process = psutil.Process(self.process.pid)
        until(lambda: process.status() == psutil.STATUS_SLEEPING)
        self.type("\x03")

    def answer(self, prompt, line):
        shown = self.expect(prompt)
        self.type(line + "\n")
        return shown

    def wait(self):
        until(lambda: not self._read())
        assert "Traceback" not in self.screen
        return self.process.wait(120)

    def _read(self):
        if not select.select([self._master], [], [], 0.1)[0]:
            return True
        with suppress(OSError):
            self._raw += (chunk := os.read(self._master, 65536))
            return bool(chunk)
        return False
