"""A server of the official SDK: `python toolset_http_server.py FOLDER PORT`, on loopback.

It speaks the current revision at /mcp, an older one with sessions at /old, and SSE at /sse.
"""

import asyncio
import os
import signal
import sys
from contextvars import ContextVar
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import Response

FOLDER = Path(sys.argv[1])
account = ContextVar("account")
dying = asyncio.Queue()


def record(line):
    with (FOLDER / "calls").open("a") as file:
        print(line, file=file)


class ByAccount(MCPServer):
    async def list_tools(self):
        tools = await super().list_tools()
        return [tool for tool in tools if tool.name != "audit" or account.get(None) == "auditor"]


server = ByAccount("bank")


@server.tool()
async def pay(amount: int) -> str:
    record(f"pay {amount}")
    return f"{account.get(None)} paid"


@server.tool()
async def audit() -> str:
    return "audited"


@server.tool()
async def large() -> str:
    return "x" * 2**21


@server.tool()
async def die(ctx: Context, together: int) -> str:
    record("die")
    await ctx.report_progress(1)
    await dying.put(None)
    if dying.qsize() < together:
        await asyncio.Event().wait()
    await asyncio.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()
    return "grown"


current, sse = server.streamable_http_app(), server.sse_app()


async def app(scope, receive, send):
    if scope["type"] != "http":
        return await current(scope, receive, send)
    headers = {name.decode(): value.decode() for name, value in scope["headers"]}
    scheme, _, name = headers.get("authorization", "").partition(" ")
    account.set(name)
    handler, method = current, headers.get("mcp-method")
    if scheme != "Bearer":
        handler = Response(status_code=401)
    elif name.isdigit() and method == "tools/call":
        handler = Response("Said the gateway.", int(name), media_type="text/plain")
    elif scope["path"] == "/old":
        scope["path"] = "/mcp"
        handler = Response(status_code=400) if method == "server/discover" else current
    elif scope["path"] != "/mcp":
        handler = sse
    return await handler(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
