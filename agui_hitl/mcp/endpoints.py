"""Where a server is, and how its transport is opened. No message here quotes a secret."""

import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from agui_hitl.core.errors import ToolsetUnreachable

StrPath = str | os.PathLike[str]
Transport = Literal["http", "sse"]
OnResponse = Callable[[httpx2.Response], Awaitable[None]]

_GUARDIAN = Path(__file__).with_name("guardian.py")
_EVENT_BYTES = 64 * 2**20
"""The SDK's own limit of 1 MiB would lose a screenshot, after its tool has run."""
_HTTP_TIMEOUT = httpx2.Timeout(10, read=None)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class Unreachable(ToolsetUnreachable):
    """The server cannot be used now. The message says why, and is safe to log."""


@dataclass(frozen=True, repr=False)
class Command:
    """A server that is a child process."""

    words: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    cwd: str | None
    start_seconds: ClassVar[float] = 120.0
    """How long it may take to start, which for npx includes a download."""

    @classmethod
    def of(cls, command: Sequence[StrPath], env: Mapping[str, str], cwd: StrPath | None) -> Self:
        if isinstance(command, str | os.PathLike) or not command:
            raise TypeError('command takes a list of words, such as ["npx", "-y", "a-server"].')
        words = tuple(os.fspath(word) for word in command)
        return cls(words, _pairs("env", env), None if cwd is None else os.fspath(cwd))

    @property
    def label(self) -> str:
        return Path(self.words[0]).name

    @asynccontextmanager
    async def open(self, on_response: OnResponse) -> AsyncIterator[Any]:
        self._check()
        words = list(self.words)
        if sys.platform != "win32":  # There, the SDK's job object does the guardian's work.
            words = [sys.executable, "-I", "-S", str(_GUARDIAN), str(os.getpid()), *words]
        # The SDK adds HOME, LOGNAME, PATH, SHELL, TERM and USER, and nothing else of ours.
        server = StdioServerParameters(
            command=words[0], args=words[1:], env=dict(self.env), cwd=self.cwd
        )
        async with stdio_client(server, errlog=sys.__stderr__ or sys.stderr) as streams:
            yield streams

    def _check(self) -> None:
        if self.cwd is not None and not Path(self.cwd).is_dir():
            raise Unreachable("its working directory does not exist")
        program = self.words[0]
        if os.sep in program:
            program = str(Path(self.cwd or "", program).absolute())
        if not shutil.which(program, path=dict(self.env).get("PATH")):
            raise Unreachable(f"the command {self.label!r} was not found, or is not executable")


@dataclass(frozen=True, repr=False)
class Url:
    """A server that is reached over HTTP, with one set of headers."""

    url: str
    transport: Transport
    headers: tuple[tuple[str, str], ...] = ()
    start_seconds: ClassVar[float] = 30.0

    def __post_init__(self) -> None:
        if self.transport not in ("http", "sse"):
            raise ValueError(f'transport takes "http" or "sse", not {self.transport!r}.')
        try:
            parsed = httpx2.URL(self.url)
        except (httpx2.InvalidURL, TypeError):
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("url takes an address that begins with http:// or https://.")

    @property
    def label(self) -> str:
        """The host alone, since some servers take their key in the path."""
        return httpx2.URL(self.url).netloc.decode()

    def with_headers(self, headers: Mapping[str, str]) -> Self:
        pairs = _pairs("headers", headers)
        for name, value in pairs:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("headers has a name that HTTP does not allow.")
            if not _HEADER_VALUE.fullmatch(value):
                raise ValueError(f"The header {name} has a line break, or is not ASCII.")
        return replace(self, headers=tuple((name, value.strip()) for name, value in pairs))

    @asynccontextmanager
    async def open(self, on_response: OnResponse) -> AsyncIterator[Any]:
        def new_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
            hooks = {"response": [on_response]}
            return httpx2.AsyncClient(
                headers=self.headers, timeout=_HTTP_TIMEOUT, event_hooks=hooks
            )

        if self.transport == "sse":
            async with sse_client(
                self.url, httpx_client_factory=new_client, max_sse_event_size=_EVENT_BYTES
            ) as streams:
                yield streams
            return
        async with (
            new_client() as client,
            streamable_http_client(
                self.url,
                http_client=client,
                max_sse_event_size=_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams


Endpoint = Command | Url


def _pairs(what: str, given: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{what} takes a mapping of strings, not {type(given).__name__}.")
    for name, value in given.items():
        if not (isinstance(name, str) and isinstance(value, str)):
            raise TypeError(f"{what} takes strings, but {name!r} is {type(value).__name__}.")
    return tuple(sorted(given.items()))
