"""What is public, and that the package works when it is installed elsewhere."""

import importlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = {
    "agui_hitl": "Agent Approval ApprovalEvent Caller Error Limits Model ModelRouter OpenAIModel "
    "RunContext Service Tool ToolContext Toolset Webhook ask_user tool",
    "agui_hitl.auth": "ApiKeys JWT",
    "agui_hitl.errors": "Conflict Error Forbidden InvalidInput ModelError NotFound OutcomeUnknown "
    "RateLimited StoreError TooLarge Unauthenticated Unavailable",
    "agui_hitl.policy": "Policy Proposal Verdict allow ask ask_for ask_unless deny deny_tools "
    "deny_unless",
    "agui_hitl.testing": "MemoryStore ProviderRequest ScriptedModel StrictProvider call think",
}


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names(module):
    assert sorted(importlib.import_module(module).__all__) == PUBLIC[module].split()


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ran = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.timeout(900)
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    packed = zipfile.ZipFile(wheel).namelist()
    assert "agui_hitl/py.typed" in packed
    assert any(name.endswith(".html") for name in packed)

    # Only the declared dependencies are here, so one that is missing from the list fails.
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv/bin"
    pip = programs / "python", "-m", "pip"
    for source in (wheel, f"git+{ROOT.as_uri()}"):
        run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", source, cwd=tmp_path)
        assert "apply_delta" in run(programs / "agui-hitl", "demo", "--yes", cwd=tmp_path)
        run(*pip, "uninstall", "--yes", "agui-hitl", cwd=tmp_path)
