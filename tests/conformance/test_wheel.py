"""The suite as another project gets it: from a wheel, with no checkout and no agui-hitl."""

import json
import os
import shlex
import subprocess
import sys
import zipfile

import pytest

from conformance.environments import PACKAGE, ROOT


@pytest.mark.programs
@pytest.mark.timeout(900)
def test_the_installed_command_judges_a_server(tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, status=0):
        ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran

    pip, venv = [sys.executable, "-m", "pip"], tmp_path / "venv"
    run(*pip, "wheel", "--no-deps", PACKAGE)
    [wheel] = tmp_path.glob("*.whl")
    packed = zipfile.ZipFile(wheel).namelist()
    assert "agui_conformance/targets/peers/langgraph.txt" in packed
    assert [name for name in packed if name.endswith((".toml", ".mjs", ".json"))] == []

    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install = ["install", "--no-compile", "-c", ROOT / "constraints.txt", wheel]
    run(*pip, "--python", venv / "bin/python", *install)
    installed = files_in(venv)

    command = venv / "bin/agui-conformance"
    server = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.conformance.flawed_server"]
    options = ["--start", shlex.join(server), "--path", "/ignores-edits", "--dialect", "interrupt"]
    options += ["--only", "approve", "--only", "edit", "--only", "restart-while-paused"]
    done = run(command, *options, "--json", "report.json", status=1)
    assert done.stdout.endswith("2 passed, 1 failed, 0 not applicable\n")
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [row["scenario"] for row in results if row["verdict"] == "fail"] == ["edit"]

    assert "needs that package" in run(command, "--target", "agui-hitl", status=2).stderr
    assert files_in(venv) == installed


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}
