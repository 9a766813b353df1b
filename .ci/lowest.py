"""Writes pip's input for an environment with the lowest direct versions that we allow.

Usage: python .ci/lowest.py FOLDER
"""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXTRAS = ("apprise", "mcp", "oidc", "postgres", "slack")
# The quick tests import none of these, and they are slow to install.
UNUSED = {"agui-hitl", "build", "import-linter", "mypy", "py-spy", "ruff", "types-jsonschema"}
UNUSED.add("opentelemetry-exporter-prometheus")  # It would also raise the version of the SDK.


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def at_lower_bound(requirement: str) -> str:
    specifiers, semicolon, marker = requirement.partition(";")
    if ">=" not in specifiers:
        raise SystemExit(f"Give {requirement!r} a lower bound (>=) in pyproject.toml.")
    return specifiers.replace(">=", "==") + semicolon + marker


def main(folder: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    optional = [line for name in EXTRAS for line in extras[name]]
    direct = [at_lower_bound(line) for line in (*project["dependencies"], *optional)]
    tools = [line for line in extras["dev"] if name_of(line) not in UNUSED]
    # Indirect dependencies are left to pip, since an old release may refuse their pins.
    # OpenTelemetry's SDK must have the version of its API.
    pinned = set(map(name_of, tools)) - {"opentelemetry-sdk"}
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    kept = [pin for pin in pins if name_of(pin) in pinned]
    (folder / "requirements.txt").write_text("\n".join([*direct, *tools, ""]))
    (folder / "constraints.txt").write_text("\n".join([*kept, ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
