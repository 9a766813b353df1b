"""Reading the proxy's two files: the servers, as MCP clients list them, and the rules."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import dotenv
import msgspec
from msgspec import Struct

from agui_hitl.cli.proxy.rules import Rules
from agui_hitl.cli.terminal import Unreadable, note

T = TypeVar("T")

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")
_PROXY_COMMAND = re.compile(r"agui[-_]hitl\S* (.* )?proxy\b")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[]}}])")

_Word = str | bool | int | float
_Transport = Literal[
    "stdio", "local", "sse", "http", "streamable-http", "streamable_http", "streamableHttp"
]


class _Entry(Struct, rename="camel"):
    """One server. Clients add fields of their own, such as `autoApprove`, which lift no gate."""

    command: str | None = None
    args: list[_Word] = []
    env: dict[str, _Word | None] = {}
    env_file: str | None = None
    cwd: str | None = None
    url: str | None = None
    server_url: str | None = None
    http_url: str | None = None
    headers: dict[str, str] = {}
    type: _Transport | None = None
    transport: _Transport | None = None
    transport_type: _Transport | None = None
    disabled: bool = False
    enabled: bool = True
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    disabled_tools: list[str] = []


class _Section(Struct):
    servers: dict[str, Any] = {}


class _ServersFile(_Section, rename="camel"):
    mcp_servers: dict[str, Any] = {}
    mcp: _Section = msgspec.field(default_factory=_Section)
    """Where VS Code's settings have them."""


@dataclass(frozen=True, slots=True)
class Upstream:
    """A server behind the proxy."""

    name: str
    connection: Mapping[str, Any]
    """The arguments with which `MCPTools` reaches it."""
    only: Collection[str] | None
    """The tools to offer, if the file names them."""
    switched_off: Collection[str]


def read_servers(path: Path) -> list[Upstream]:
    listed = _read(path, _ServersFile)
    found = []
    for name, fields in (listed.mcp.servers | listed.servers | listed.mcp_servers).items():
        try:
            entry = msgspec.convert(fields, _Entry)
            if _PROXY_COMMAND.search(" ".join(map(str, [entry.command, *entry.args]))):
                note(f"Leaving out {name}, which would start this proxy again.")
            elif entry.enabled and not entry.disabled:
                switched_off = entry.exclude_tools + entry.disabled_tools
                found.append(Upstream(name, _connection(entry), entry.include_tools, switched_off))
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
        data = path.read_bytes()
        text = _plain_json(data.decode(json.detect_encoding(data)))
        return msgspec.convert(json.loads(text, object_pairs_hook=_once_each), kind)
    except OSError as error:
        raise Unreadable(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise Unreadable(f"{path} is not valid JSON: {error}.") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path}: {error}") from None


def _plain_json(text: str) -> str:
    """Blank the comments and trailing commas that editors allow. An error keeps its position."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)
    return text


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
        env = {name: _filled(value) for name, value in entry.env.items() if value is not None}
        return {
            "command": [_filled(part) for part in (entry.command, *entry.args)],
            "env": _env_file(_filled(entry.env_file)) | env if entry.env_file else env,
            # A relative path means another file in each folder. With the folder in the toolset's
            # name, a proxy that was started elsewhere cannot run this one's calls.
            "cwd": Path(_filled(entry.cwd or "")).absolute(),
        }
    if url and not entry.command:
        url = _filled(url)
        headers = {name: _filled(value) for name, value in entry.headers.items()}
        return {"url": url, "headers": headers, "transport": _transport(entry, url)}
    raise ValueError("give it either a command or a url.")


def _transport(entry: _Entry, url: str) -> str:
    stated = entry.type or entry.transport or entry.transport_type or (entry.http_url and "http")
    is_sse = stated == "sse" if stated else urlsplit(url).path.rstrip("/").endswith("/sse")
    return "sse" if is_sse else "http"


def _env_file(path: str) -> dict[str, str]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            values = dotenv.dotenv_values(stream=file, interpolate=False)
    except OSError as error:
        raise ValueError(f"cannot read its envFile {path}: {error.strerror}.") from None
    return {name: value for name, value in values.items() if value is not None}


def _filled(value: _Word) -> str:
    """Put in the environment's values for `${NAME}`, `${env:NAME}` and `${NAME:-default}`."""

    def variable(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name == "userHome":
            return str(Path.home())
        if default is None and name not in os.environ:
            raise ValueError(
                f"it uses ${{{name}}}, which is not in the environment. Write the value there, or "
                'use a ${VARIABLE} that the client sets in the proxy\'s own "env".'
            )
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(variable, value) if isinstance(value, str) else json.dumps(value)
