"""Calls from a program that sends no key, as an MCP client does.

A call that needs approval is named by its caller, its tool and its arguments, so that a retry joins
it. A deliberate repeat names the approval that it follows, and becomes the next turn of the same
thread. Any other call gets a thread of its own, and so runs each time that it is made.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agui_hitl import policy
from agui_hitl.agent import Agent, SubagentTool
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import Conflict
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, ToolSpec, new_id
from agui_hitl.operations import call_names, calls
from agui_hitl.runner import keyed, toolbox
from agui_hitl.runner.gate import Judgement
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.worker import Worker


@dataclass(frozen=True, slots=True)
class Listed:
    spec: ToolSpec
    may_ask: bool


@dataclass(frozen=True, slots=True)
class Joined:
    """The call that a request has made or found."""

    thread: Thread
    call_id: str
    is_old: bool = False
    """It had ended before the request came."""
    can_rejoin: bool = True
    """The same request would find it again."""


class _NeedsNobody(Exception):
    def __init__(self, call: Call, judged: Judgement) -> None:
        self.call, self.judged = call, judged


class Unkeyed:
    """One caller's way to one agent's tools."""

    def __init__(self, worker: Worker, agent: Agent, caller: Caller) -> None:
        self._worker, self._agent, self._owner = worker, agent, calls.program(caller)

    async def tools(self) -> list[Listed]:
        """The tools that exist for the caller, except those that are denied by their name."""
        async with self._scope() as scope:
            offer = await toolbox.offer(scope, self._agent)
        return [
            Listed(tool.spec, self._may_ask(tool))
            for name, tool in offer.tools.items()
            if "deny" not in policy.actions_by_name(self._agent.policies, name)
            and not isinstance(tool, SubagentTool)
        ]

    async def parameters_of(self, name: str) -> Mapping[str, Any]:
        async with self._scope() as scope:
            tool, _ = await toolbox.offered(scope, self._agent, name)
        return tool.spec.parameters

    async def join(self, name: str, args: Mapping[str, Any], repeat_of: str | None) -> Joined:
        """Find the call with these arguments, or make it.

        Args:
            repeat_of: The approval of an ended call. If that is still the latest with these
                arguments, a new call is made. Otherwise this is a retry like any other.
        """
        worker, agent = self._worker, self._agent.name
        written = calls.written(name, args, worker)
        async with self._scope() as scope:
            submitted = await keyed.validate(scope, name, written)
        naming = call_names.lasting_arguments(written, submitted)
        digest = calls.submission_digest(agent, name, naming)
        is_old = False

        async def change(thread: Thread, now: float) -> bool:
            nonlocal is_old
            is_old = is_repeat = False
            if not thread.is_new:
                latest, is_same = keyed.latest_call(thread), calls.mark_of(thread).digest == digest
                if latest.is_open and not is_same:
                    raise Conflict("A call that differs only in a sensitive argument is open.")
                is_repeat = latest.approval is not None and latest.approval.id == repeat_of
                if latest.is_open or (is_same and latest.approval and not is_repeat):
                    is_old = not latest.is_open
                    return False
                keyed.make_way(thread, now)
            calls.mark(thread, agent, digest, worker)
            async with Scope(thread, worker.config) as scope:
                call, judged = await keyed.judge(scope, submitted, None)
            # Once a tool's gate is lifted, a repeat takes the old outcome's place. Or else that
            # outcome would answer these arguments for ever.
            supersedes = is_repeat and not self._may_ask(submitted.tool)
            if call.approval is None and not supersedes:
                raise _NeedsNobody(call, judged)
            keyed.add(thread, call, judged, worker.limits, now)
            return call.status == "ready"

        named = calls.submission_digest(
            agent, name, call_names.without_sensitive(naming, submitted)
        )
        address = calls.address_for(self._owner, "arguments", submitted.toolset or "", named)
        try:
            thread = (await worker.enter(address, change, sender=self._owner)).thread
        except _NeedsNobody as found:
            return await self._store_apart(found.call, found.judged, digest)
        call = keyed.latest_call(thread)
        return Joined(thread, call.id, is_old, can_rejoin=call.approval is not None)

    def _may_ask(self, tool: toolbox.AnyTool) -> bool:
        actions = policy.actions_by_name(self._agent.policies, tool.name)
        return bool(tool.approval.when or actions - {"allow"})

    async def _store_apart(self, call: Call, judged: Judgement, digest: str) -> Joined:
        async def change(thread: Thread, now: float) -> bool:
            if not thread.is_new:
                return False
            calls.mark(thread, self._agent.name, digest, self._worker)
            keyed.add(thread, call, judged, self._worker.limits, now)
            return call.status == "ready"

        address = calls.address_for(self._owner, "once", new_id())
        entered = await self._worker.enter(address, change, sender=self._owner)
        return Joined(entered.thread, call.id, can_rejoin=False)

    def _scope(self) -> Scope:
        """A scope for what precedes the call's thread, which has no id yet."""
        blank = Thread.new("", self._owner, self._agent.name, time.time())
        return Scope(blank, self._worker.config)
