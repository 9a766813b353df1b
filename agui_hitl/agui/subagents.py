"""Which sub-agents one client has been told of.

Clients throw on a sub-agent that starts twice in a run, whose parent has not started, or that is
still open when the run ends.
"""

from collections.abc import Iterable

from agui_hitl.agui.request import RunRequest
from agui_hitl.core import events, subagents
from agui_hitl.core.events import Event
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread

SubagentEvent = events.SubagentStarted | events.SubagentFinished | events.SubagentError


class OpenSubagents:
    def __init__(self, request: RunRequest) -> None:
        self._knows_events = request.declares_version
        # CopilotKit would show a sub-agent's messages as the agent's own. It gets the activity.
        self._takes_messages = not request.from_copilotkit
        self._open: dict[str, None] = {}
        self._started: set[str] = set()

    def admits(self, subagent: str) -> bool:
        """Whether the client is to get this sub-agent's text, calls and results."""
        return self._takes_messages and subagent in self._open

    def take(self, event: SubagentEvent) -> list[Event]:
        subagent = event.subagent_run_id
        if isinstance(event, events.SubagentStarted):
            has_parent = event.parent_subagent_run_id in (None, *self._open)
            if not self._knows_events or subagent in self._started or not has_parent:
                return []
            self._started.add(subagent)
            self._open[subagent] = None
            return [event]
        # `suspend` sends that, since it knows the interrupts.
        if subagent not in self._open or event == events.suspended(subagent):
            return []
        del self._open[subagent]
        return [event]

    def suspend(self, thread: Thread | None, interrupts: Iterable[Json] = ()) -> list[Event]:
        """End the run for each sub-agent, and name those that a client has not met before."""
        at_work = subagents.at_work(thread) if thread else []
        found = [each for call in at_work for each in self.take(subagents.started_event(call))]
        for subagent in reversed(self._open):
            own = [each["id"] for each in interrupts if each.get("subagentRunId") == subagent]
            found.append(events.suspended(subagent, own))
        self._open = {}
        return found
