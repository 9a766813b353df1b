"""The Python and the TypeScript MCP clients behind one interface, which gives results as JSON."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

HERE = Path(__file__).parent
TYPESCRIPT = {
    "sdk-1": {"library": "sdk"},
    "client-2": {"library": "client"},
    "client-2-modern": {"library": "client", "negotiates": True},
}
PYTHON = {"python": "auto", "python-legacy": "legacy"}


class Connected:
    def __init__(self, send):
        self._send = send

    async def tools(self):
        [listed] = await self._send([None])
        return {tool["name"]: tool for tool in listed["tools"]}

    async def call(self, name, /, **arguments):
        [reply] = await self.at_once(1, name, **arguments)
        return reply

    async def at_once(self, times, name, /, **arguments):
        return [*map(Reply, await self._send([{"name": name, "arguments": arguments}] * times))]


class Reply:
    def __init__(self, result):
        self.content, self.structured = result["content"], result.get("structuredContent")
        self.is_error = result.get("isError", False)
        self.text = "\n".join(block["text"] for block in self.content if block["type"] == "text")
        facts = result["_meta"]["agui-hitl/call"]
        self.status, self.approval_id, self.link = map(facts.get, ("status", "approvalId", "link"))


def connect(kind="python", **server):
    """`server` is a `url` with any `headers`, or a `command` with its `env`."""
    return _python(PYTHON[kind], **server) if kind in PYTHON else _node(TYPESCRIPT[kind] | server)


@asynccontextmanager
async def _python(mode, url=None, headers=None, command=None, env=None, errlog=None, **options):
    async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
        if url:
            transport = streamable_http_client(url, http_client=http)
        else:
            parameters = StdioServerParameters(command=command[0], args=command[1:], env=env)
            transport = stdio_client(parameters, errlog or sys.__stderr__)
        async with Client(transport, mode=mode, **options) as client:

            async def send(requests):
                sent = [client.call_tool(**r) if r else client.list_tools() for r in requests]
                results = await asyncio.gather(*sent)
                return [each.model_dump(mode="json", by_alias=True) for each in results]

            yield Connected(send)


@asynccontextmanager
async def _node(settings):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "limit": 2**24}
    command = "node", HERE / "client.mjs", json.dumps(settings)
    node = await asyncio.create_subprocess_exec(*command, **pipes)

    async def send(requests):
        node.stdin.write(json.dumps(requests).encode() + b"\n")
        return json.loads(await node.stdout.readline())

    try:
        yield Connected(send)
    finally:
        node.stdin.close()
        await node.wait()
