"""Choosing an agent for a new message."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from agui_hitl.agent import Agent, as_model
from agui_hitl.agui import snapshot
from agui_hitl.callbacks import invoke_callback
from agui_hitl.core import jsontext
from agui_hitl.core.calls import text_of
from agui_hitl.core.entries import Entry, Message
from agui_hitl.models.base import Model, ModelRequest, TextDelta
from agui_hitl.telemetry import logger

Router = Callable[[list[dict[str, Any]], Sequence[Agent]], str | Awaitable[str | None] | None]
"""From the thread's AG-UI messages and the agents, to a name. None means the first agent."""


class ModelRouter:
    """Asks a model which agent's description fits the latest messages."""

    def __init__(self, model: str | Model, *, recent: int = 6, timeout: float = 10.0) -> None:
        self.model = as_model(model)
        self._recent = recent
        self._timeout = timeout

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
    first = next(iter(agents))
    if router is None or len(agents) == 1:
        return first
    try:
        name = await invoke_callback(router, snapshot.messages(transcript), list(agents.values()))
    except Exception as error:
        logger.warning("The router raised %s, so %s answers.", type(error).__name__, first)
        return first
    if name is not None and not (isinstance(name, str) and name in agents):
        logger.warning("The router named no agent of this service, so %s answers.", first)
        return first
    return name or first
