"""What the tests of `MCPTools` share."""

import sys
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import psutil

from agui_hitl import Agent, Caller, RunContext, Service
from agui_hitl.mcp import MCPTools

HERE = Path(__file__).parent
BOT = Caller("bot")
OPERATOR = Caller("operator", ["operator"])


class Records:
    def __init__(self, folder):
        self.folder = Path(folder)

    def lines(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    @property
    def calls(self):
        return self.lines("calls")


class Unruly(Records):
    def tools(self, **options):
        command = [sys.executable, "-S", HERE / "toolset_stdio_server.py", self.folder]
        return MCPTools(command=command, **options)

    @property
    def starts(self):
        return [int(pid) for pid in self.lines("starts")]

    @property
    def alive(self):
        return [pid for pid in [*self.starts, *map(int, self.lines("children"))] if is_alive(pid)]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def names(toolset, caller=BOT):
    listed = await toolset.list_tools(RunContext(thread_id="thread", caller=caller))
    return [tool.name for tool in listed]


class Gate:
    def __init__(self, service):
        self.service = service

    async def call(self, tool, caller=BOT, wait=60, **args):
        return await self.service.call(tool, args, key=uuid4().hex, wait=wait, caller=caller)

    async def propose(self, tool, **args):
        call = await self.call(tool, wait=0, **args)
        assert call.status == "pending"
        return call

    async def approve(self, call, **answer):
        await self.service.approvals.decide(
            call.approval_id, approved=True, caller=OPERATOR, **answer
        )

    async def starts_taken_back(self):
        return sum(each.type == "not_started" for each in (await self.service.audit.list()).items)

    async def outcome(self, call, wait=60):
        return await self.service.calls.get(call.key, wait=wait, caller=BOT)


@asynccontextmanager
async def gate_for(*tools, store="memory://", **options):
    async with Service(Agent(tools=tools, **options), store=store, lease=1) as service:
        yield Gate(service)
