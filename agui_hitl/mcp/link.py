"""Keeping one server within reach: its list of tools, new connections, and the pauses between."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import mcp_types as types

from agui_hitl.callbacks import detached
from agui_hitl.core.jsontext import Json
from agui_hitl.mcp.connection import Connection
from agui_hitl.mcp.endpoints import Endpoint, Unreachable
from agui_hitl.tools import Tool, ToolOutput

PATIENCE_SECONDS = 8.0
"""How long turns wait for a server that is starting. The runner gives a toolset ten."""
LIST_SECONDS = 30.0
"""How long a list is used before it is read again, since a change may go unannounced."""
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
BRIEF_SECONDS = 1.0

Declare = Callable[[list[types.Tool], Callable[[str, str], None]], list[Tool[..., Any]]]
"""Makes tools of a server's list, and reports the name of each that it cannot, with the reason."""

logger = logging.getLogger(__name__)


class Link:
    """One server as one set of credentials sees it, through as many connections as it takes.

    Only `_refresh` opens and closes connections. It runs in the background, one at a time.

    Args:
        may_hang: The server seems to hang for other credentials, so it is awaited only briefly.
    """

    def __init__(self, endpoint: Endpoint, label: str, declare: Declare, may_hang: bool) -> None:
        self._may_hang = may_hang
        self._endpoint = endpoint
        self._label = label
        self._declare = declare
        self._connection: Connection | None = None
        self._listed: list[types.Tool] | None = None
        self._tools: list[Tool[..., Any]] = []
        self._listed_at = 0.0
        self._has_changed = False
        self._problem: str | None = "it is still starting"
        """Why the server cannot be used, or None while it can."""
        self._logged_problem: str | None = None
        self._logged_tools: set[tuple[str, str]] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._wait_until = 0.0
        self._retry_at = 0.0
        self._pause = FIRST_PAUSE
        self._was_slow = False
        self._users = 0

    @property
    def is_busy(self) -> bool:
        return self._users > 0

    @property
    def seems_hung(self) -> bool:
        is_overdue = self._refreshing is not None and time.monotonic() >= self._wait_until
        return bool(self._problem) and (self._was_slow or is_overdue)

    async def tools(self) -> list[Tool[..., Any]]:
        """Give the tools, or raise Unreachable. A server known to be slow is not awaited."""
        self._users += 1
        try:
            await self._catch_up()
        finally:
            self._users -= 1
        if self._problem:
            raise Unreachable(self._problem)
        return self._tools

    async def call(self, tool: types.Tool, arguments: Json, timeout: float | None) -> ToolOutput:
        """Send a call once. Unreachable means that it was not sent."""
        self._users += 1
        try:
            connection = await self._answering()
            # A server that was restarted may mean something else by the name.
            wanted = tool.name, tool.input_schema
            if wanted not in ((each.name, each.input_schema) for each in self._listed or ()):
                raise Unreachable("its tools have changed")
            return await connection.call(tool.name, arguments, timeout)
        finally:
            self._users -= 1

    async def close(self) -> None:
        self._problem, self._retry_at = "the connection was closed", float("inf")
        if self._refreshing:
            self._refreshing.cancel()
            await asyncio.wait([self._refreshing])
        if self._connection:
            await self._connection.close()

    async def _answering(self) -> Connection:
        """Find a connection that answers now. A call sent into a dead one would end as unknown."""
        await self.tools()
        connection = self._connection
        assert connection is not None
        try:
            await connection.check()
            return connection
        except Unreachable as error:
            if connection is self._connection and not self._problem:
                self._fail(str(error))
                self._retry_at = 0.0
        await self.tools()
        assert self._connection is not None
        return self._connection

    async def _catch_up(self) -> None:
        now = time.monotonic()
        is_stale = self._has_changed or now - self._listed_at > LIST_SECONDS
        if not self._refreshing and (now >= self._retry_at if self._problem else is_stale):
            self._wait_until = now + self._patience()
            self._refreshing = detached(self._refresh())
        refreshing = self._refreshing
        while refreshing and not refreshing.done() and time.monotonic() < self._wait_until:
            await asyncio.wait([refreshing], timeout=self._wait_until - time.monotonic())

    def _patience(self) -> float:
        if self._was_slow:
            return 0.0
        is_doubtful = self._may_hang and self._listed is None
        return PATIENCE_SECONDS if self._problem and not is_doubtful else BRIEF_SECONDS

    async def _refresh(self) -> None:
        began = time.monotonic()
        try:
            self._accept(await self._list())
        except Unreachable as error:
            self._fail(str(error))
            self._was_slow = time.monotonic() - began > BRIEF_SECONDS
            self._retry_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        finally:
            self._refreshing = None

    async def _list(self) -> list[types.Tool]:
        self._has_changed = False
        if old := self._connection:
            try:
                # Closing would lose the results of its calls, and it may only be busy with them.
                if old.calls or not self._problem:
                    return await old.list_tools()
            except Unreachable as error:
                if old.calls:
                    raise
                self._fail(str(error))
                if time.monotonic() < self._wait_until:  # It died rather than hung.
                    self._wait_until += PATIENCE_SECONDS
            await old.close()
        self._connection = Connection(self._endpoint, self._note_change, self._note_unusable)
        return await self._connection.list_tools()

    def _accept(self, listed: list[types.Tool]) -> None:
        if listed != self._listed:
            self._listed, self._tools = listed, self._declare(listed, self._note_unusable)
        if self._logged_problem:
            logger.info("The MCP server %s is back.", self._label)
        self._problem = self._logged_problem = None
        self._listed_at, self._pause, self._was_slow = time.monotonic(), FIRST_PAUSE, False

    def _fail(self, problem: str) -> None:
        if problem != self._logged_problem:
            logger.warning("The MCP server %s cannot be used: %s.", self._label, problem)
        self._problem = self._logged_problem = problem

    def _note_change(self) -> None:
        self._has_changed = True

    def _note_unusable(self, name: str, reason: str) -> None:
        if (entry := (name[:200], reason[:300])) not in self._logged_tools:
            self._logged_tools.add(entry)
            logger.warning(
                "The MCP server %s has a tool %r that is left out. %s", self._label, *entry
            )
