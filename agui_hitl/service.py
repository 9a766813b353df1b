"""The service: agents, a store, and the ways to reach them."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import cached_property
from typing import Any, Self

from ag_ui.core import Event
from fastapi import APIRouter

from agui_hitl import notify
from agui_hitl.agent import Agent
from agui_hitl.agui.request import Pause
from agui_hitl.approvals.access import LOCAL
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import Caller
from agui_hitl.operations import direct
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.routing import Router
from agui_hitl.operations.settings import Settings
from agui_hitl.web import build_router


class Service:
    """Include `router` in a FastAPI app, or use `async with service` and call it in process.

    Args:
        agents: The first is the default.
        store: A Redis or SQLite URL. Left out, the file `agui-hitl.db`.
        pause: The dialect of a pause. `auto` goes by what each request shows of its client.
        auth: A FastAPI dependency that returns a `Caller`. Without it, there is one user.
        cors: Origins whose pages may call the service.
        on_approval: A function, sync or async, that is told of each `ApprovalEvent`.
        webhook: Is posted each `ApprovalEvent`.
        route: Chooses among several agents on the plain endpoint.
        lease: Seconds after which a silent worker's runs are taken over.
        retention: Seconds after its last change at which a thread is removed.
        operator_role: May read every approval and the audit trail, and resolve `unknown` calls.
    """

    def __init__(
        self,
        *agents: Agent,
        store: str | None = None,
        pause: Pause = "auto",
        auth: Callable[..., Any] | None = None,
        cors: Sequence[str] = (),
        on_approval: notify.Hook | None = None,
        webhook: notify.Webhook | None = None,
        route: Router | None = None,
        limits: Limits | None = None,
        lease: float = 10.0,
        retention: float | None = None,
        operator_role: str = "operator",
    ) -> None:
        if not agents or not all(isinstance(agent, Agent) for agent in agents):
            raise TypeError("Service takes one or more agents, each as its own argument.")
        by_name = {agent.name: agent for agent in agents}
        if len(by_name) < len(agents):
            raise ValueError("Give each agent its own name: Agent(..., name=...).")
        self._backend = Backend(
            Settings(
                agents=by_name,
                store=store,
                pause=pause,
                auth=auth,
                cors=cors,
                route=route,
                limits=limits or Limits(),
                lease=lease,
                retention=retention,
                operator_role=operator_role,
                jobs=notify.jobs(on_approval, webhook, lease),
            )
        )
        self.approvals = self._backend.approvals
        self.threads = self._backend.threads
        self.audit = self._backend.audit

    @cached_property
    def router(self) -> APIRouter:
        """The routes. They start and stop the service with the app."""
        return build_router(self._backend)

    async def __aenter__(self) -> Self:
        await self._backend.lifecycle.ready()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._backend.lifecycle.stop()

    async def run(
        self,
        input: str | Mapping[str, Any] | None = None,
        *,
        thread_id: str | None = None,
        agent: str | None = None,
        caller: Caller = LOCAL,
        on_approval: direct.Callback | None = None,
        on_question: direct.Callback | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Yield the events that the endpoint would send. Closing the generator stops the run.

        Args:
            input: A user message, a RunAgentInput as JSON data, or None to pick up a pause.
            on_approval: Answers a waiting approval with a bool or a payload. None leaves it.
            on_question: Answers a waiting question with text. None leaves it.
        """
        runs, settings = await self._backend.runs(), self._backend.settings
        body = direct.first_body(input, thread_id)
        callbacks = {"approval": on_approval, "question": on_question}
        conversation = direct.converse(runs, settings, body, agent, caller, callbacks)
        async with aclosing(conversation) as events:
            async for event in events:
                yield event
