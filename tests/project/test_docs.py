"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agui_hitl.testing import StrictProvider, call
from tests.support.chat import Chat
from tests.support.serving import serving

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNER = """
import ast, asyncio, inspect, sys

async def main():
    code = compile(sys.stdin.read(), "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.iscoroutine(result := eval(code, {"__name__": "page"})):
        await result

asyncio.run(main())
"""


def python_in(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


@pytest.mark.parametrize("page", list(filter(python_in, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    with StrictProvider() as provider:
        env = {**os.environ, "OPENAI_API_KEY": "test", "OPENAI_BASE_URL": provider.base_url}
        ran = subprocess.run(
            [sys.executable, "-c", RUNNER],
            input=python_in(page),
            env=env,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


async def test_the_readmes_program_does_the_main_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with StrictProvider(call("apply_delta", delta=5), "Done.", call("get_value"), "5.") as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        program = {}
        exec(python_in(ROOT / "README.md"), program)
        async with serving(program["service"]) as http:
            chat = Chat(http)
            await chat.say("Add 5 to the value.")
            assert program["value"] == 0
            await chat.approve()
            await chat.say("What is the value now?")
    assert [result["content"] for result in chat.results] == ["The value is now 5.0.", "5.0"]


async def test_the_workspace_policy_confines_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/link").symlink_to(tmp_path)
    blocks = python_in(ROOT / "docs/approvals.md")
    page = {}
    exec(blocks[blocks.index("from pathlib") : blocks.index("from agui_hitl import Caller")], page)

    def action(path):
        proposal = page["policy"].Proposal("write_file", {"path": path}, None, "thread", {})
        return page["inside_workspace"](proposal).action

    assert action("notes/a.txt") == "allow"
    assert {action(path) for path in ("../a", "/etc/a", "link/a", "../workspace2/a")} == {"deny"}
