"""Reading the proxy's two files: the servers, as MCP clients list them, and the rules."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from agui_hitl.cli.terminal import Unreadable, note

T = TypeVar("T")

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")
_PROXY_COMMAND = re.compile(r"agui[-_]hitl\S* (.* )?proxy\b")


class _Entry(Struct, rename="camel"):
    """One server. Clients add fields of their own, such as `autoApprove`, which lift no gate."""

    command: str | None = None
    args: list[str | int] = []
    env: dict[str, str | int] = {}
    cwd: str | None = None
    url: str | None = None
    server_url: str | None = None
    http_url: str | None = None
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    disabled: bool = False


class _ServersFile(Struct, rename="camel"):
    mcp_servers: dict[str, Any] = {}
    servers: dict[str, Any] = {}


class Rules(Struct, forbid_unknown_fields=True):
    """Patterns of tool names. `server/pattern` applies to one server, and `pattern` to all."""

    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []

    def __add__(self, other: "Rules") -> "Rules":
        return Rules(self.allow + other.allow, self.ask + other.ask, self.deny + other.deny)

    def check_servers(self, servers: Collection[str]) -> None:
        """A misspelt server's name would switch a denial off."""
        for pattern in (*self.deny, *self.ask):
            named = pattern.partition("/")[0]
            if "/" in pattern and not any(fnmatchcase(each, named) for each in servers):
                raise ValueError(f"The rule {pattern!r} names none of: {', '.join(servers)}.")

    def of(self, server: str) -> "Rules":
        """The patterns that apply to one server, without its name."""

        def own(patterns: list[str]) -> list[str]:
            split = (each.split("/", 1) if "/" in each else ("*", each) for each in patterns)
            return [tool for named, tool in split if fnmatchcase(server, named)]

        return Rules(own(self.allow), own(self.ask), own(self.deny))


@dataclass(frozen=True, slots=True)
class Upstream:
    """A server behind the proxy."""

    name: str
    connection: Mapping[str, Any]
    """The arguments with which `MCPTools` reaches it."""


def read_servers(path: Path) -> list[Upstream]:
    listed = _read(path, _ServersFile)
    found = []
    for name, fields in (listed.servers | listed.mcp_servers).items():
        try:
            entry = msgspec.convert(fields, _Entry)
            if _PROXY_COMMAND.search(" ".join(map(str, [entry.command, *entry.args]))):
                note(f"Leaving out {name}, which would start this proxy again.")
            elif not entry.disabled:
                found.append(Upstream(name, _connection(entry)))
        except ValueError as error:
            raise Unreadable(f"{path}: server {name!r}: {error}") from None
    if not found:
        shape = '{"mcpServers": {"NAME": {"command": "...", "args": ["..."]}}}'
        raise Unreadable(f"{path} lists no server to put behind the gate. It must hold {shape}.")
    return found


def read_rules(path: Path) -> Rules:
    return _read(path, Rules)


def _read(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(path.read_bytes(), object_pairs_hook=_once_each), kind)
    except OSError as error:
        raise Unreadable(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise Unreadable(f"{path} is not valid JSON: {error}.") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path}: {error}") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `deny` list would silently replace the first."""
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"{name!r} is given twice.")
        members[name] = value
    return members


def _connection(entry: _Entry) -> dict[str, Any]:
    url = entry.url or entry.server_url or entry.http_url
    if entry.command and not url:
        return {
            "command": [_filled(part) for part in (entry.command, *entry.args)],
            "env": {name: _filled(value) for name, value in entry.env.items()},
            "cwd": entry.cwd and _filled(entry.cwd),
        }
    if url and not entry.command:
        headers = {name: _filled(value) for name, value in entry.headers.items()}
        transport = {"transport": "sse"} if entry.type == "sse" else {}
        return {"url": _filled(url), "headers": headers, **transport}
    raise ValueError("give it either a command or a url.")


def _filled(value: str | int) -> str:
    """Put in the environment's values for `${NAME}`, `${env:NAME}` and `${NAME:-default}`."""

    def variable(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in os.environ:
            raise ValueError(f"it uses ${{{name}}}, which is not in the environment.")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(variable, str(value))
