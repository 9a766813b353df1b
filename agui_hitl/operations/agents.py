"""A service's agents: choosing one for a new message, and describing each to clients."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from agui_hitl.agent import Agent, SubagentTool, as_model
from agui_hitl.agui import snapshot
from agui_hitl.agui.request import Pause
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext
from agui_hitl.core.calls import text_of
from agui_hitl.core.entries import Entry, Message
from agui_hitl.core.errors import NotFound
from agui_hitl.core.values import Duration, seconds
from agui_hitl.models.base import Model, ModelRequest, TextDelta
from agui_hitl.operations.schemas import AgentRecord
from agui_hitl.telemetry import logger

Router = Callable[[list[dict[str, Any]], Sequence[Agent]], str | Awaitable[str | None] | None]
"""A function of the thread's AG-UI messages and the agents that names one. None is the first."""

_ASKS = {True: "always", False: "by policy"}


class ModelRouter:
    """Chooses an agent by asking a model whose description fits. Pass it as `Service(route=)`.

    Args:
        model: The model to ask, by name or as a `Model`. A small one is enough.
        recent: How many of the latest messages it is shown.
        timeout: How long it may take, in seconds or as a `timedelta`. Then the first agent answers.
    """

    def __init__(self, model: str | Model, *, recent: int = 6, timeout: Duration = 10.0) -> None:
        self.model = as_model(model)
        self._recent = recent
        self._timeout = seconds(timeout)

    async def __call__(self, messages: list[dict[str, Any]], agents: Sequence[Agent]) -> str:
        spoken = [m for m in messages if m["role"] in ("user", "assistant") and m.get("content")]
        question = {
            "agents": {agent.name: agent.description for agent in agents},
            "conversation": [
                {m["role"]: text_of(m["content"])[:1_000]} for m in spoken[-self._recent :]
            ],
        }
        request = ModelRequest(
            "Choose the agent that should answer the last message. Reply with its name alone.",
            [Message("route", jsontext.dumps(question))],
        )
        async with asyncio.timeout(self._timeout), aclosing(self.model.stream(request)) as stream:
            reply = "".join([item.text async for item in stream if isinstance(item, TextDelta)])
        said = reply.strip(" \n.`'\"*")
        return next((agent.name for agent in agents if agent.name.lower() == said.lower()), said)


async def route(
    router: Router | None, agents: Mapping[str, Agent], transcript: Sequence[Entry]
) -> str:
    agents = {name: agent for name, agent in agents.items() if agent.model is not None} or agents
    first = next(iter(agents))
    if router is None or len(agents) == 1:
        return first
    try:
        name = await invoke(router, snapshot.messages(transcript), list(agents.values()))
    except Exception as error:
        logger.warning("The router raised %s, so %s answers.", type(error).__name__, first)
        return first
    if name is not None and not (isinstance(name, str) and name in agents):
        logger.warning("The router named no agent of this service, so %s answers.", first)
        return first
    return name or first


def agent_named(agents: Mapping[str, Agent], name: str | None) -> Agent:
    """Find an agent. None names the first."""
    if name is not None and name not in agents:
        known = ", ".join(agents)
        raise NotFound(f"There is no agent {name[:64]!r}. This service has: {known}.")
    return agents[name or next(iter(agents))]


def describe(agent: Agent, pause: Pause) -> AgentRecord:
    """Say what an agent can do, in AG-UI's terms. A toolset's tools depend on the run."""
    tools = [
        {
            "name": tool.name,
            "description": tool.spec.description,
            "parameters": tool.spec.parameters,
            "metadata": {
                "approval": "sometimes" if callable(when := tool.approval.when) else _ASKS[when],
                "idempotent": tool.idempotent,
                **({"parallel": True} if tool.parallel else {}),
                **({"enabled": "sometimes"} if callable(tool.enabled) else {}),
            },
        }
        for tool in agent.tools.values()
        if tool.enabled
    ]
    chats = agent.model is not None
    capabilities = {
        "identity": {"name": agent.name, "description": agent.description, "type": "agui-hitl"},
        "transport": {"streaming": True},
        "tools": {
            "supported": True,
            "items": tools,
            "parallelCalls": chats,
            "clientProvided": chats,
        },
        "state": {"snapshots": True, "deltas": True, "persistentState": True},
        "reasoning": {"supported": chats, "streaming": chats, "encrypted": chats},
        "multimodal": {"input": {"image": chats, "audio": chats, "pdf": chats, "video": False}},
        "execution": {"maxIterations": agent.max_turns},
        "humanInTheLoop": {
            "supported": True,
            "approvals": True,
            "approveWithEdits": True,
            "feedback": any(tool.kind == "question" for tool in agent.tools.values()),
            "interrupts": pause != "confirm_changes",
        },
        "custom": {"models": list(agent.models), "extraInstructions": agent.extra_instructions},
    }
    if subagents := [each.agent for each in agent.tools.values() if isinstance(each, SubagentTool)]:
        named = [{"name": each.name, "description": each.description} for each in subagents]
        capabilities["multiAgent"] = {"supported": True, "delegation": True, "subagents": named}
    return AgentRecord(
        name=agent.name, description=agent.description, tools=tools, capabilities=capabilities
    )
