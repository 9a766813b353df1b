"""`serve --reload`."""

import sys

import httpx
import psutil
import pytest

from agui_hitl.cli import server
from agui_hitl.cli.app import ServeOptions
from agui_hitl.cli.serve import serve
from tests.cli.driving import run, until
from tests.support.chat import user
from tests.support.processes import Served

PROGRAM = """
from agui_hitl import Agent, tool
from agui_hitl.testing import ScriptedModel, call
from wording import RESULT

@tool(approval=True)
async def pay() -> str:
    return RESULT

def reply(request):
    return "Done." if hasattr(request.history[-1], "calls") else call("pay")

agent = Agent(ScriptedModel(reply), tools=[pay])
"""


def test_a_pause_outlives_a_broken_edit_and_is_run_by_the_mended_code(tmp_path):
    (tmp_path / "paying.py").write_text(PROGRAM)
    (wording := tmp_path / "wording.py").write_text("RESULT = 'old'")
    with (
        Served(tmp_path / "paying.py", "--reload") as served,
        httpx.Client(base_url=served.url, timeout=60, verify=False, trust_env=False) as http,
    ):
        http.headers["connection"] = "close"
        body = {"threadId": "t", "runId": "r", "messages": [user("Pay.")]}
        assert http.post("/", json=body).status_code == 200

        wording.write_text("RESULT = (")
        until(lambda: "SyntaxError" in served.log)
        wording.write_text("RESULT = 'mended'")

        [approval] = http.get("/approvals").json()["items"]
        path = f"/approvals/{approval['id']}"
        assert http.post(f"{path}/decision", json={"approved": True}).status_code == 200
        until(lambda: (http.get(path).json()["outcome"] or {}).get("result") == "mended")

        children = psutil.Process(served.pid).children()
        workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
        assert served.terminate() == 0
        assert [worker.is_running() for worker in workers] == [False]


def test_it_takes_only_one_worker():
    assert "--workers" in run("serve", "app:service", "--reload", "--workers", 2, code=2).err


def test_code_that_has_lost_its_auth_is_not_served_beyond_loopback(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = ServeOptions(**serve.make_context("serve", ["tests.cli.shop", "--reload"]).params)
    with pytest.raises(SystemExit):
        server._worker_app(options, needs_auth=True)
    assert "no longer has auth" in capsys.readouterr().err
