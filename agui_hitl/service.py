"""The service: agents, a store, and the ways to reach them."""

import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import cached_property
from typing import Any, Self

from ag_ui.core import Event
from fastapi import APIRouter

from agui_hitl import notify as notifications
from agui_hitl.agent import Agent
from agui_hitl.agui.request import Pause
from agui_hitl.approvals.access import LOCAL
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import Caller, Duration, seconds
from agui_hitl.notify import Apprise, Hook, Slack, Webhook
from agui_hitl.operations import calls, direct
from agui_hitl.operations.agents import Router
from agui_hitl.operations.backend import Backend, Settings
from agui_hitl.operations.direct import AnswerCallback
from agui_hitl.operations.schemas import Erasure, KeyedCall
from agui_hitl.runner.deps import DepsFactory, check_factory
from agui_hitl.storage import Store
from agui_hitl.web import build_router


class Service:
    """Serves agents as an AG-UI endpoint, with human approval in front of their tools.

    Include its `router` in a FastAPI app, or use `async with service` and call it in process.

    Example:
        service = Service(agent, store="redis://localhost:6379/0")
        app = FastAPI()
        app.include_router(service.router)

    Args:
        agents: The agents to serve. The first is the default.
        store: Where threads are kept: a database's URL, `memory://`, or a `Store`. If it is
            left out, the variable `AGUI_HITL_STORE` is read, and then the file `agui-hitl.db` used.
        pause: The dialect of a pause. `auto` goes by what each request shows of its client.
        auth: A FastAPI dependency that returns a `Caller`. Without it, there is one user.
        cors: The origins whose pages may call the service.
        notify: A function, sync or async, that is told of each `ApprovalEvent`. It decides nothing.
        on_approval: The earlier name of `notify`.
        webhook: An address that each `ApprovalEvent` is posted to.
        route: A function, or a `ModelRouter`, that chooses an agent on the plain endpoint.
        limits: The sizes and rates past which requests are refused.
        lease: How long a worker may be silent before its runs are taken over, in seconds or as a
            `timedelta`.
        retention: How long after its last change a thread is removed, in seconds or as a
            `timedelta`. None keeps threads for ever.
        audit_retention: How long an entry of the audit trail is kept. None keeps it for ever.
        operator_role: The role that may read every approval and the audit trail of its tenant,
            reassign or cancel waiting calls, and record the outcome of `unknown` calls.
        deps: A function of the requester that builds `ctx.deps`, such as a database session. It is
            sync or async, and may be a context manager. It is called for each step that needs it.
        public_url: The address at which people reach the routes, such as
            `https://example.com/agent`. Links to the inbox begin with it.
        mcp: Whether to serve the first agent's tools as an MCP server at `/mcp`. It needs the
            extra `mcp`.
        channels: The `Apprise` and `Slack` channels of `agui_hitl.notify`, which tell people of
            the requests that wait for them. They need `public_url`.

    Attributes:
        approvals: Lists, decides and watches approvals.
        calls: Reads and withdraws keyed calls.
        threads: Lists, reads, moves and removes threads.
        audit: Reads the audit trail.
    """

    def __init__(
        self,
        *agents: Agent,
        store: str | Store | None = None,
        pause: Pause = "auto",
        auth: Callable[..., Any] | None = None,
        cors: Sequence[str] = (),
        notify: Hook | None = None,
        on_approval: Hook | None = None,
        webhook: Webhook | None = None,
        route: Router | None = None,
        limits: Limits | None = None,
        lease: Duration = 10.0,
        retention: Duration | None = None,
        operator_role: str = "operator",
        deps: DepsFactory | None = None,
        audit_retention: Duration | None = None,
        public_url: str | None = None,
        mcp: bool = False,
        channels: Sequence[Apprise | Slack] = (),
    ) -> None:
        if not agents or not all(isinstance(agent, Agent) for agent in agents):
            raise TypeError("Service takes one or more agents, each as its own argument.")
        by_name = {agent.name: agent for agent in agents}
        if len(by_name) < len(agents):
            raise ValueError("Give each agent its own name: Agent(..., name=...).")
        if notify is not None and on_approval is not None:
            raise TypeError("on_approval is the earlier name of notify. Pass only notify.")
        if deps is not None:
            check_factory(deps)
        self._backend = Backend(
            Settings(
                agents=by_name,
                store=(os.environ.get("AGUI_HITL_STORE") or None) if store is None else store,
                pause=pause,
                auth=auth,
                cors=cors,
                route=route,
                limits=limits or Limits(),
                lease=seconds(lease),
                retention=None if retention is None else seconds(retention),
                audit_retention=None if audit_retention is None else seconds(audit_retention),
                operator_role=operator_role,
                deps=deps,
                public_url=public_url,
                mcp=mcp,
                jobs=notifications.jobs(on_approval if notify is None else notify, webhook),
            )
        )
        settings = self._backend.settings
        settings.jobs = [
            *settings.jobs,
            *notifications.channel_jobs(channels, lambda: settings.public_url),
        ]
        settings.has_slack = any(isinstance(channel, Slack) for channel in channels)
        self.approvals = self._backend.approvals
        self.calls = self._backend.calls
        self.threads = self._backend.threads
        self.audit = self._backend.audit

    @cached_property
    def router(self) -> APIRouter:
        """The service's routes. They start and stop the service together with the app."""
        return build_router(self._backend)

    async def __aenter__(self) -> Self:
        await self._backend.ready()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._backend.stop()

    async def run(
        self,
        input: str | Mapping[str, Any] | None = None,
        *,
        thread_id: str | None = None,
        agent: str | None = None,
        caller: Caller = LOCAL,
        on_approval: AnswerCallback | None = None,
        on_question: AnswerCallback | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Run an agent in process, and yield the events that the endpoint would send.

        Closing the generator stops the run.

        Args:
            input: A user message, a RunAgentInput as JSON data, or None to pick up a pause.
            thread_id: The thread to run on. By default it is the input's, or else a new one.
            agent: The name of the agent to answer. By default `route` chooses.
            caller: Who is asking. They own the thread if it is new.
            on_approval: Decides each waiting approval, by returning a bool or the fields of a
                decision. None leaves it waiting.
            on_question: Answers each waiting question with text. None leaves it waiting.
        """
        runs, settings = await self._backend.runs(), self._backend.settings
        body = direct.first_body(input, thread_id)
        callbacks = {"approval": on_approval, "question": on_question}
        conversation = direct.converse(runs, settings, body, agent, caller, callbacks)
        async with aclosing(conversation) as events:
            async for event in events:
                yield event

    async def call(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        key: str,
        wait: Duration = 0,
        note: str | None = None,
        agent: str | None = None,
        caller: Caller = LOCAL,
    ) -> KeyedCall:
        """Call one tool through the gate, without a chat or a model, and return the call.

        Calling again with the same key returns the same call, as it stands then.

        Args:
            tool: The name of the tool.
            args: Its arguments.
            key: Names this one call among the caller's, until `retention` removes it.
            wait: How long to wait for the call to end, in seconds or as a `timedelta`. After that
                it is returned still open. Giving up withdraws nothing.
            note: Up to 2,000 characters for the approvers to read.
            agent: The agent that has the tool, if it is not the first.
            caller: The program that asks. It cannot approve the call unless the rule says so
                outright. Where the rule names nobody, the operators decide.

        Raises:
            Conflict: The key names a call of another tool, or with other arguments.
            InvalidInput: There is no such tool, or it does not take these arguments.
            Unavailable: The store or the tool cannot be reached. Try again with the same key.
        """
        worker = await self._backend.ready()
        return await calls.submit(
            worker, tool, args, key=key, wait=wait, note=note, agent=agent, caller=caller
        )

    async def erase(
        self, user_id: str, *, tenant: str | None = None, caller: Caller = LOCAL
    ) -> Erasure:
        """Remove a person's threads, and take their id and their calls' content out of all records.

        That a call was approved, and when, stays. This reads the whole audit trail. If it fails
        half-way, call it again.

        Args:
            user_id: The person's id.
            tenant: The person's tenant. By default it is that of `caller`.
            caller: The operator who asks. Without it, the code is trusted.

        Raises:
            Conflict: One of their threads is running, or a call's outcome is unknown.
        """
        return await self._backend.erase(user_id, tenant, caller)

    async def reindex(self) -> int:
        """Rebuild each thread's entries in the lists, and its due time, from the thread itself.

        Use it after you set or shorten `retention`, which otherwise reaches an older thread only at
        its next change. Other workers may go on serving. Returns the number of threads.
        """
        return await (await self._backend.ready()).storage.reindex()
