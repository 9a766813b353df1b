"""One session with a server, from its handshake to its end. It is never reopened."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp_types.methods import validate_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agui_hitl.callbacks import detached
from agui_hitl.core.jsontext import Json
from agui_hitl.mcp import failures
from agui_hitl.mcp.content import from_mcp
from agui_hitl.mcp.endpoints import Endpoint, Unreachable
from agui_hitl.tools import ToolOutput

ANSWER_SECONDS = 5.0
"""How long a live server may take to show that it is."""
_LIST_SECONDS = 30.0
_MOST_PAGES = 1_000


class Connection:
    """A client of the SDK, in a task of its own.

    The SDK's client must be left by the task that entered it, and may cancel that task.

    Args:
        on_change: Is called when the server says that its tools have changed.
        on_unusable: Is given the name of each listed tool that is left out, and the reason.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        on_change: Callable[[], None],
        on_unusable: Callable[[str, str], None],
    ) -> None:
        self.calls = 0
        """How many calls await their result."""
        self._endpoint = endpoint
        self._on_change = on_change
        self._on_unusable = on_unusable
        self._problem = "the connection was closed"
        self._opened: Client | None = None
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._task = detached(self._own())

    async def list_tools(self) -> list[types.Tool]:
        """Wait for the handshake and read every page of the list, or raise Unreachable."""
        await self._settled.wait()
        with failures.watching() as exchange:
            try:
                async with asyncio.timeout(_LIST_SECONDS):
                    return await self._pages()
            except Exception as error:
                raise Unreachable(failures.explain(error, exchange)) from None

    async def check(self) -> None:
        """Raise Unreachable unless the server answers now."""
        with failures.watching() as exchange:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._ping()
            except Exception as error:
                # A server that refuses pings has answered too.
                if not failures.is_servers_answer(error, exchange):
                    raise Unreachable(failures.explain(error, exchange)) from None

    async def call(self, name: str, arguments: Json, timeout: float | None) -> ToolOutput:
        """Send a call once. Raises Unreachable if it was not sent, or else OutcomeUnknown."""
        client = self._client()
        self.calls += 1
        with failures.watching() as exchange:
            try:
                async with asyncio.timeout(timeout):
                    result = await client.call_tool(name, arguments)
                content = from_mcp(result.content)
            except Exception as error:
                return failures.outcome(error, exchange)
            finally:
                self.calls -= 1
        return ToolOutput(content, structured=result.structured_content, failed=result.is_error)

    async def close(self) -> None:
        self._opened = None
        self._scope.cancel()
        await asyncio.wait([self._task])

    def _client(self) -> Client:
        if self._opened is None:
            raise Unreachable(self._problem)
        return self._opened

    async def _own(self) -> None:
        client = Client(
            self._endpoint.open(failures.note_response),
            message_handler=self._on_message,
            middleware=[self._without_malformed_tools],
            # A result that breaks its own schema is still the result of a tool that has run.
            validate_tool_results=False,
            cache=None,
        )
        with failures.watching() as exchange:
            try:
                with self._scope, anyio.fail_after(self._endpoint.start_seconds) as starting:
                    async with client:
                        starting.deadline = float("inf")
                        self._opened = client
                        await self._listen(client)
                        await anyio.sleep_forever()
            except Exception as error:
                self._problem = failures.explain(error, exchange)
            finally:
                self._opened = None
                self._settled.set()

    async def _listen(self, client: Client) -> None:
        """Follow the list's changes, which older servers announce unasked."""
        tools = client.server_capabilities.tools
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            with suppress(Exception), anyio.move_on_after(ANSWER_SECONDS) as subscribing:
                async with client.listen(tools_list_changed=True) as changes:
                    subscribing.deadline = float("inf")
                    self._settled.set()
                    async for _ in changes:
                        self._on_change()
            self._on_change()  # The server may be gone.
        self._settled.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()

    async def _ping(self) -> None:
        client = self._client()
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            await client.session.send_discover(client.protocol_version)
        else:
            await client.session.send_ping()

    async def _pages(self) -> list[types.Tool]:
        client, cursor = self._client(), None
        tools: list[types.Tool] = []
        if client.server_capabilities.tools is None:
            return tools
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise Unreachable(f"its list of tools has more than {_MOST_PAGES} pages")

    async def _without_malformed_tools(self, message: Any, call_next: Any) -> Any:
        """The SDK would refuse a whole page for one tool."""
        page = await call_next(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        version = self._client().protocol_version
        # All of a page but its tools must be sound, or the server is at fault.
        validate_server_result(message.method, version, page | {"tools": []})
        sound = []
        for tool in page["tools"]:
            try:
                validate_server_result(message.method, version, page | {"tools": [tool]})
                sound.append(tool)
            except ValueError:
                name = tool.get("name") if isinstance(tool, dict) else None
                self._on_unusable(str(name), "Its entry in the list is not valid MCP.")
        return page | {"tools": sound}
