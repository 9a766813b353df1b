"""Carrying the gate's MCP messages: over HTTP, or over standard input and output."""

import asyncio
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.server import NotificationOptions, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope, Send

from agui_hitl.core.errors import Error
from agui_hitl.mcp.server import Gate

_RELIST_SECONDS = 2.0


async def answer_http(gate: Gate, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one request, whose body has been read. It has no session, so any worker will do."""
    unread = [{"type": "http.request", "body": body}]

    async def receive_body() -> Message:
        return unread.pop() if unread else await receive()

    headers = [each for each in scope["headers"] if each[0] != b"content-length"]
    manager = StreamableHTTPSessionManager(
        gate.server(), json_response=True, stateless=True, max_request_body_size=len(body)
    )
    async with manager.run():
        await manager.handle_request({**scope, "headers": headers}, receive_body, send)


class StdioGate(Gate):
    """A gate with one client, which it tells when the tools change, as when a server comes up."""

    _announcing: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        """Serve until the client closes standard input."""
        server = self.server()
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        try:
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, options)
        finally:
            self._stop_announcing()

    async def list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        result = await super().list_tools(context, params)
        # From the revision of 2026 on, a list is valid for no time unless it says otherwise.
        if context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
            self._stop_announcing()
            self._announcing = asyncio.create_task(self._announce(context.session, result.tools))
        return result

    async def _announce(self, session: ServerSession, listed: list[types.Tool]) -> None:
        while True:
            await asyncio.sleep(_RELIST_SECONDS)
            with suppress(Error):
                if await self.tools() != listed:
                    return await session.send_tool_list_changed()

    def _stop_announcing(self) -> None:
        if self._announcing:
            self._announcing.cancel()
