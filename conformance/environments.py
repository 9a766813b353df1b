"""The targets that ship with the suite, and the environments that the peers run in."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from conformance.workers import Launch, StartError

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "conformance" / "targets" / "peers"

TARGETS = {
    "agui-hitl": "conformance.targets.ours",
    "agent-framework": "conformance.targets.peers.agent_framework",
    "agent-framework-rc4": "conformance.targets.peers.agent_framework_rc4",
    "pydantic-ai": "conformance.targets.peers.pydantic_ai",
    "langgraph": "conformance.targets.peers.langgraph",
}


def launch(name: str) -> Launch:
    """The start command and environment of a target. A peer is installed on first use.

    Whoever runs the command adds `workers.reference_env`.
    """
    python = sys.executable if name == "agui-hitl" else str(peer_python(name))
    server = ["-m", "uvicorn", f"{TARGETS[name]}:app", "--app-dir", str(ROOT), "--port", "{port}"]
    options = ["--loop", "uvloop", "--http", "httptools", "--log-level", "warning"]
    quiet = {"OTEL_SDK_DISABLED": "true", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}
    return Launch([python, *server, *options], quiet)


def peer_python(name: str) -> Path:
    """The interpreter of .venvs/<name>, which is built anew whenever its pins have changed."""
    pins, folder = PEERS / f"{name}.txt", ROOT / ".venvs" / name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if installed.exists() and installed.read_text() == pins.read_text():
        return python
    print(f"Installing {name} into {folder}", file=sys.stderr)
    pip = ["uv", "pip", "install", "--python", str(python)]
    if not find_spec("uv"):
        pip = ["pip", "--python", str(python), "install"]
    for step in (["venv", "--clear", "--without-pip", str(folder)], [*pip, "-q", "-r", str(pins)]):
        if subprocess.run([sys.executable, "-m", *step], check=False).returncode:
            raise StartError(f"Could not install {name} from {pins}.")
    installed.write_text(pins.read_text())
    return python
