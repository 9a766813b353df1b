"""The shapes in which CopilotKit describes a runtime, lists threads and wraps its requests."""

from datetime import datetime
from importlib.metadata import version
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from agui_hitl.agui.request import EXACT_FIELDS
from agui_hitl.approvals.schemas import Schema
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import explain
from agui_hitl.operations import agents
from agui_hitl.operations.backend import Settings
from agui_hitl.operations.schemas import Page
from agui_hitl.storage.summaries import ThreadSummary


class CopilotKitThread(Schema):
    """A thread as CopilotKit's `useThreads` reads it."""

    id: str
    """The thread's id."""
    agent_id: str
    """The agent that answered last."""
    name: str | None
    """The name that its owner gave it, or else the first words of its first user message."""
    archived: bool
    """Whether its owner has put it away."""
    created_at: datetime
    """When it was started."""
    updated_at: datetime
    """When it last changed."""
    last_run_at: datetime | None = Field(None, exclude_if=lambda at: at is None)
    """When its last run started. Absent if that is not known."""


class ThreadPage(Page[ThreadSummary]):
    """One page of threads, which is also given under the names that CopilotKit reads."""

    threads: list[CopilotKitThread]
    """The same threads as `items`."""
    next_cursor: str | None
    """The same as `next`."""

    @classmethod
    def of(cls, page: Page[ThreadSummary]) -> Self:
        threads = [
            CopilotKitThread(id=each.thread_id, agent_id=each.agent, **dict(each))
            for each in page.items
        ]
        return cls(items=page.items, next=page.next, threads=threads, next_cursor=page.next)


class Envelope(Schema):
    """A request of `useSingleEndpoint`, which names in its body the route that it is meant for."""

    method: Literal["info", "agent/run", "agent/connect", "agent/stop"]
    params: Json = Field({})
    body: Any = None
    """It must have been parsed with the digits of its numbers kept."""

    @classmethod
    def around(cls, body: Any) -> Self | None:
        """Read a request's body, or return None if it is not an envelope."""
        if not isinstance(body, dict) or "method" not in body or "messages" in body:
            return None
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None

    def param(self, name: str) -> str:
        value = self.params.get(name)
        if not isinstance(value, str):
            raise InvalidInput(f"params.{name}: {self.method} needs this, as a string.")
        return value

    def run_input(self, limits: Limits) -> Any:
        """The body as its own route would parse it, with exact numbers only in an edit."""
        data = jsontext.dumps(self.body).encode()
        return jsontext.loads_request(data, limits.depth, limits.values, EXACT_FIELDS)


def runtime_info(settings: Settings) -> Json:
    """Describe the service. CopilotKit takes most features that are not named to be missing.

    Without `singleRoute`, it asks for threads at their own routes under either transport.
    """
    described = (agents.describe(agent, settings.pause) for agent in settings.agents.values())
    return {
        "version": version("agui-hitl"),
        "mode": "sse",
        "agents": {each.name: each.model_dump(exclude={"tools"}) for each in described},
        "threadEndpoints": {
            "list": True,
            "mutations": True,
            "inspect": False,
            "realtimeMetadata": False,
        },
        "audioFileTranscriptionEnabled": False,
        "telemetryDisabled": True,
    }
