"""Finding an agent's tools: those to offer the model, and the one that runs a stored call."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agui_hitl import telemetry
from agui_hitl.agent import Agent, SubagentTool
from agui_hitl.approvals import view
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import InvalidInput, ToolsetUnreachable, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ToolSpec
from agui_hitl.runner.scope import Scope
from agui_hitl.tools import Tool
from agui_hitl.tools.parameters import Arguments

AnyTool = Tool[..., Any]

_LISTING_SECONDS = 10.0
_ADVICE = "Try again shortly, in case a deploy is under way, or reject the call."


@dataclass(slots=True)
class Offer:
    """The tools that the model may call in one turn, by name."""

    tools: dict[str, AnyTool] = field(default_factory=dict)
    toolsets: dict[str, str] = field(default_factory=dict)
    """For each tool that came from a toolset, the name of that toolset."""
    client_tools: dict[str, ToolSpec] = field(default_factory=dict)
    is_complete: bool = True
    """False if a toolset could not be listed."""

    @property
    def specs(self) -> list[ToolSpec]:
        return [*(tool.spec for tool in self.tools.values()), *self.client_tools.values()]


async def offer(scope: Scope, agent: Agent) -> Offer:
    """List the tools for the next turn. Of two with one name, the agent's own comes first."""
    found = Offer(dict(agent.tools))
    if agent.toolsets:
        for name, tools in zip(agent.toolsets, await _all_listed(scope, agent), strict=True):
            found.is_complete &= tools is not None
            for tool in tools or ():
                if tool.name not in found.tools:
                    found.tools[tool.name], found.toolsets[tool.name] = tool, name
    setup = scope.thread.setup
    # What the client has sent is for the agent that it talks to, and not for a sub-agent.
    if len(scope.agents) == 1:
        found.client_tools = {s.name: s for s in setup.client_tools if s.name not in found.tools}
        if setup.options and (allowed := setup.options.tools) is not None:
            found.tools = {name: tool for name, tool in found.tools.items() if name in allowed}
    for name, tool in list(found.tools.items()):
        if tool.enabled is not True and not await is_enabled(scope, tool):
            del found.tools[name]
    return found


async def offered(scope: Scope, agent: Agent, name: str) -> tuple[AnyTool, str | None]:
    """Find the tool that `offer` would give under a name, and the toolset that it comes from."""
    tool, toolset, is_complete = agent.tools.get(name), None, True
    others = iter(agent.toolsets)
    while tool is None and (toolset := next(others, None)):
        tools = await _listed(scope, agent, toolset)
        is_complete &= tools is not None
        tool = next((each for each in tools or () if each.name == name), None)
    if tool and await is_enabled(scope, tool):
        if isinstance(tool, SubagentTool):
            message = f"tool: {name} is a sub-agent, which works only within a chat."
            raise InvalidInput(message, code="unknown_tool")
        return tool, toolset
    if tool or is_complete:
        raise InvalidInput(f"tool: there is no tool named {name[:200]!r}.", code="unknown_tool")
    raise ToolsetUnreachable(f"{name[:200]!r} may be among the tools that cannot be reached now.")


async def is_enabled(scope: Scope, tool: AnyTool) -> bool:
    """Whether the tool exists for this run. If its function fails to say, it does not."""
    if isinstance(tool.enabled, bool):
        return tool.enabled
    context = await scope.context()
    try:
        return bool(await invoke(tool.enabled, context))
    except Exception as error:
        telemetry.log_exception(scope.thread, f"The enabled function of {tool.name}", error)
        return False


async def find_tool(scope: Scope, call: Call) -> AnyTool:
    """Find the tool that a stored call was made to, or raise ToolUnavailable."""
    agent = scope.agent
    if agent is None or call.toolset not in agent.toolsets:
        return own_tool(agent, call)
    tools = await _listed(scope, agent, call.toolset)
    if tools is None:
        raise ToolsetUnreachable(f"This call cannot run now: {call.name} is unreachable. {_ADVICE}")
    for tool in tools:
        if (tool.name, tool.kind) == (call.name, call.kind):
            return tool
    raise _missing(call.name)


def own_tool(agent: Agent | None, call: Call) -> AnyTool:
    """The same for a call that needs no toolset to be listed."""
    tool = agent.tools.get(call.name) if agent and not call.toolset else None
    if tool is None or tool.kind != call.kind:
        raise _missing(call.name)
    return tool


def restore_arguments(tool: AnyTool, stored: str) -> Arguments:
    """Read a call's stored arguments, or raise ToolUnavailable if they have lost their meaning."""
    try:
        return tool.parameters.restore(stored)
    except InvalidInput as error:
        raise ToolUnavailable(
            f"This call cannot run: the server's {tool.name} does not take its arguments "
            f"({str(error)[:300]}). {_ADVICE}"
        ) from None


def pending_record(thread: Thread, call: Call, agents: Mapping[str, Agent]) -> ApprovalRecord:
    """Describe a waiting call of a loaded thread, with any reason why it cannot run here."""
    return with_problem(view.record(thread, call), agents, thread.agents_of(call)[-1])


def with_problem(
    approval: ApprovalRecord, agents: Mapping[str, Agent], agent_name: str | None
) -> ApprovalRecord:
    """If this worker can tell that it cannot run a pending call, say so, and offer to reject it.

    Args:
        agent_name: The agent that asked. None, from format 1, stands for any.
    """
    if approval.status == "pending" and approval.kind == "approval":
        candidates = [agent for agent in agents.values() if agent_name in (None, agent.name)]
        problems = [_problem(agent, approval) for agent in candidates]
        if all(problems):
            approval.problem = problems[0] if problems else str(_missing(approval.tool_name))
            if "reject" not in approval.decisions:
                approval.decisions.append("reject")
    return approval


def _problem(agent: Agent, approval: ApprovalRecord) -> str | None:
    tool = agent.tools.get(approval.tool_name)
    if tool is None:
        return None if agent.toolsets else str(_missing(approval.tool_name))
    try:
        if tool.spec.parameters != approval.parameters:
            restore_arguments(tool, jsontext.dumps(approval.args))
    except ToolUnavailable as error:
        return str(error)
    return None


def _missing(name: str) -> ToolUnavailable:
    return ToolUnavailable(f"This call cannot run: the server has no tool {name}. {_ADVICE}")


async def _all_listed(scope: Scope, agent: Agent) -> list[list[AnyTool] | None]:
    if await scope.deps() is None:
        return await asyncio.gather(*(_listed(scope, agent, name) for name in agent.toolsets))
    # One after another, since a database session serves one task at a time.
    return [await _listed(scope, agent, name) for name in agent.toolsets]


async def _listed(scope: Scope, agent: Agent, name: str) -> list[AnyTool] | None:
    """List one toolset. None means that it is unreachable."""
    list_tools, context = agent.toolsets[name].list_tools, await scope.context()
    try:
        tools = list(await invoke(list_tools, context, timeout=_LISTING_SECONDS))
        if not all(isinstance(tool, Tool) for tool in tools):
            raise TypeError("list_tools must return Tools, from @tool or Tool.from_schema.")
    except Exception as error:
        # A toolset that knows of its outage has logged why, once and not for each listing.
        level = logging.DEBUG if isinstance(error, ToolsetUnreachable) else logging.WARNING
        cause = telemetry.describe(error)
        telemetry.log(level, scope.thread, "Toolset %s is unreachable: %s", name, cause)
        return None
    return tools
