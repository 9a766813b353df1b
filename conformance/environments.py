"""The targets that ship with the suite, and the environments that the peers run in."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from .workers import Launch, StartError

PACKAGE = Path(__file__).resolve().parent
PEERS = PACKAGE / "targets" / "peers"
ROOT = PACKAGE.parent
"""The repository, if the suite runs from a checkout."""

NO_TELEMETRY = {"OTEL_SDK_DISABLED": "true", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}

TARGETS = {
    "agui-hitl": "targets.ours",
    "agent-framework": "targets.peers.agent_framework",
    "agent-framework-rc4": "targets.peers.agent_framework_rc4",
    "pydantic-ai": "targets.peers.pydantic_ai",
    "langgraph": "targets.peers.langgraph",
}


def launch(name: str) -> Launch:
    """The start command and environment of a target. A peer is installed on first use.

    Whoever runs the command adds `workers.reference_env`.
    """
    if name == "agui-hitl" and not find_spec("agui_hitl"):
        raise StartError("The target agui-hitl needs that package in the suite's environment.")
    python = sys.executable if name == "agui-hitl" else str(peer_python(name))
    # The folder above may be site-packages, whose libraries would hide a peer's own.
    app = [f"{TARGETS[name]}:app", "--app-dir", str(PACKAGE), "--port", "{port}"]
    options = ["--loop", "uvloop", "--http", "httptools", "--log-level", "warning"]
    return Launch([python, "-m", "uvicorn", *app, *options], NO_TELEMETRY)


def peer_python(name: str) -> Path:
    """The interpreter of a peer's environment, which is built anew when its pins have changed."""
    pins, folder = PEERS / f"{name}.txt", _environments() / name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if installed.exists() and installed.read_text() == pins.read_text():
        return python
    print(f"Installing {name} into {folder}", file=sys.stderr)
    venv = [sys.executable, "-m", "venv", "--clear", str(folder)]
    # The environment gets a pip of its own, because those of uvx and pipx have none to lend.
    pip = [str(python), "-m", "pip", "install"]
    if find_spec("uv"):
        venv.append("--without-pip")
        pip = [sys.executable, "-m", "uv", "pip", "install", "--python", str(python)]
    for step in venv, [*pip, "-q", "-r", str(pins)]:
        if subprocess.run(step, check=False).returncode:
            raise StartError(f"Could not install {name} from {pins}.")
    installed.write_text(pins.read_text())
    return python


def _environments() -> Path:
    if (PACKAGE / "pyproject.toml").exists():  # The wheel leaves that file out.
        return ROOT / ".venvs"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agui-conformance"
