"""A folder with the code of docs/frameworks.md, its service, and a scripted model."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from agui_hitl.client import Client
from agui_hitl.models.base import ModelCall
from agui_hitl.testing import StrictProvider, call
from tests.support.processes import ROOT, Served

PAGE = ROOT / "docs/frameworks.md"
KEYS = {"agent-key": {"id": "agent"}, "approver-key": {"id": "approver", "roles": ["finance"]}}
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}
STEP_SECONDS = 300


def files():
    """The page's Python blocks, by the file name that each has in its first line."""
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.S | re.M)
    return {re.match(r"# (\w+\.py)\n", block)[1]: block for block in blocks}


def model(request):
    """Refunds each order that the user names, and then repeats what its tools told it.

    A prompt that starts with a brace is taken for the arguments as it is.
    """
    last = request.messages[-1]
    if last["role"] == "user" and last["content"].startswith("{"):
        return [ModelCall("refund", last["content"])]
    if told := [each["content"] for each in request.messages if each["role"] == "tool"]:
        return " | ".join(told)
    orders = last["content"].split()
    return [call("refund", order=order, amount=80) for order in orders]


@contextmanager
def scene(python, recipe):
    with TemporaryDirectory(prefix="recipe-") as name, StrictProvider(model) as provider:
        folder = Path(name)
        for file, source in files().items():
            (folder / file).write_text(source)
        env = {"AGUI_HITL_API_KEYS": json.dumps(KEYS)}
        with (
            Served("shop.py", "--log-level", "warning", env=env, cwd=folder) as service,
            Client(service.url, token="approver-key") as approver,
        ):
            yield Scene(python, recipe, folder, service, provider, approver.approvals)


class Scene:
    def __init__(self, python, recipe, folder, service, provider, approvals):
        self.service, self.provider, self.approvals = service, provider, approvals
        self._folder = folder
        self._command = [python, "-m", "tests.recipes.step", recipe]
        self._env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(ROOT),
            "OPENAI_API_KEY": "scripted",
            "OPENAI_BASE_URL": provider.base_url,
            "AGUI_HITL_URL": service.url,
            "AGUI_HITL_TOKEN": "agent-key",
            **QUIET,
        }

    def step(self, function, *arguments, in_process=False):
        return self.at_once(1, function, *arguments, in_process=in_process)[0]

    def at_once(self, count, function, *arguments, in_process=False):
        """Call a function of the recipe in each of `count` new processes."""
        order = json.dumps({"function": function, "arguments": arguments, "in_process": in_process})
        with ExitStack() as stack:
            processes = [self._process(stack) for _ in range(count)]
            for process in processes:
                assert process.stdout.readline() == "ready\n", "The recipe cannot be imported."
            for process in processes:
                print(order, file=process.stdin, flush=True)
            outputs = [process.communicate(timeout=STEP_SECONDS)[0] for process in processes]
            assert not any(process.returncode for process in processes), "The recipe raised."
        return [json.loads(output.splitlines()[-1]) for output in outputs]

    def asked(self, order):
        """The one approval that was ever asked for an order."""
        found = [each for each in self.approvals.list().items if each.args["order"] == order]
        assert len(found) == 1, f"{order} has {len(found)} approvals."
        return found[0]

    def ledger(self):
        file = self._folder / "refunds.txt"
        return file.read_text().splitlines() if file.exists() else []

    def _process(self, stack):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.stderr}
        process = subprocess.Popen(
            self._command, cwd=self._folder, env=self._env, text=True, **pipes
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process
