"""The gate as an MCP server: it lists an agent's tools, and holds each call for its approval."""

import asyncio
import math
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from agui_hitl import telemetry
from agui_hitl.core.errors import Error, InvalidInput
from agui_hitl.core.values import Caller, seconds
from agui_hitl.mcp import server_replies as replies
from agui_hitl.operations import calls
from agui_hitl.operations.agents import agent_named
from agui_hitl.operations.unkeyed import Listed, Unkeyed
from agui_hitl.runner.worker import Worker

_VERSION = version("agui-hitl")
_INSTRUCTIONS = (
    "Some of these tools need a person's approval. Such a call answers that it is pending, with a "
    "link for that person. Tell the user, and later make the same call again to get its result."
)
_REPEAT = {
    "type": "string",
    "description": "Leave this out, unless an earlier result gave you a value for it, and you "
    "mean to run the same call once more.",
}


class Gate:
    """Answers one caller's MCP requests.

    Args:
        public_url: What the links to the inbox begin with.
        agent: Whose tools to serve. None names the first.
    """

    def __init__(
        self, worker: Worker, caller: Caller, public_url: str, agent: str | None = None
    ) -> None:
        self._worker, self._public_url = worker, public_url
        self._calls = Unkeyed(worker, agent_named(worker.agents, agent), caller)

    def server(self) -> Server[Any]:
        return Server(
            "agui-hitl",
            version=_VERSION,
            instructions=_INSTRUCTIONS,
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            # Or else the SDK would list every toolset for each call, to check headers that we
            # never read.
            get_tool_input_schema=lambda name: None,
        )

    async def tools(self) -> list[types.Tool]:
        return list(map(_described, await self._calls.tools()))

    async def list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        try:
            # The SDK cancels by anyio's rules, which would also break each clean-up on the way out.
            return types.ListToolsResult(tools=await asyncio.shield(self.tools()))
        except Error as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            # A client's timeout looks like a cancellation, so that must not take the call back.
            return await asyncio.shield(self._call(params.name, dict(params.arguments or {})))
        except Error as error:
            return replies.refusal(error)
        except Exception as error:
            telemetry.logger.error("An MCP call failed: %s", telemetry.describe(error))
            return replies.refusal(Error("The server failed. See its log."))

    async def _call(self, name: str, args: dict[str, Any]) -> types.CallToolResult:
        deadline = time.monotonic() + seconds(self._worker.limits.mcp_hold)
        repeat_name = _repeat_name(await self._calls.parameters_of(name))
        repeat_of = args.pop(repeat_name, None)
        if not isinstance(repeat_of, str | None):
            raise InvalidInput(f"{repeat_name}: give the value from an earlier result, as text.")
        joined = await self._calls.join(name, args, repeat_of)
        # A call that no retry could find again is held until it ends, as on any MCP server.
        patience = deadline - time.monotonic() if joined.can_rejoin else math.inf
        thread = await calls.settled(self._worker, joined.thread, patience, joined.call_id)
        call = thread.find_call(joined.call_id)
        assert call is not None
        return replies.of(call, joined, repeat_name, self._public_url)


def _described(listed: Listed) -> types.Tool:
    """It has no output schema, because a pending answer would not meet one."""
    spec, schema = listed.spec, listed.spec.parameters
    if listed.may_ask:
        properties = schema.get("properties", {}) | {_repeat_name(schema): _REPEAT}
        schema = schema | {"properties": properties}
    return types.Tool(name=spec.name, description=spec.description or None, input_schema=schema)


def _repeat_name(schema: Mapping[str, Any]) -> str:
    """A tool may have a parameter of that name itself, as one behind another gate does."""
    name = "repeat_of"
    while name in schema.get("properties", ()):
        name += "_"
    return name
