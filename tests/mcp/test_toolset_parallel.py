"""Only `MCPTools(parallel=...)` lets a server's calls overlap."""

from agui_hitl import Agent, Service
from agui_hitl.testing import ScriptedModel, call
from tests.mcp.toolset_support import Unruly


async def test_the_named_tools_overlap_whatever_the_server_claims(tmp_path, caplog):
    tools = Unruly(tmp_path).tools(approval=False, parallel=["ech*", "misspelt"])
    # The server calls `pay` read-only and idempotent.
    calls = [call("echo"), call("echo"), call("pay", amount=1), call("pay", amount=2)]
    agent = Agent(ScriptedModel(calls, "Done."), tools=[tools])
    async with Service(agent, store="memory://") as service:
        async for _ in service.run("Go."):
            pass
        trail = [each.type for each in (await service.audit.list()).items]
    starts_and_ends = [kind == "execution" for kind in trail if kind in ("execution", "outcome")]
    assert starts_and_ends == [True, True, False, False, True, False, True, False]
    assert "no tool like 'misspelt'" in caplog.text
