"""The client's side of one thread."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ag_ui.core import PROTOCOL_VERSION

from agui_hitl.cli.client import Client, segment
from agui_hitl.cli.exits import Failed, Unreachable
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import new_id
from agui_hitl.types import ThreadRecord


class Conversation:
    def __init__(
        self,
        client: Client,
        on_event: Callable[[Json], None],
        thread_id: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.thread_id = thread_id or new_id()
        self.messages: list[Json] = []
        """The latest snapshot."""
        self._client = client
        self._on_event = on_event
        self._agent_path = f"/agent/{segment(agent)}" if agent else None

    @property
    def command(self) -> str:
        """What picks the thread up again."""
        return shlex.join(["agui-hitl", "chat", self._client.url, "--thread", self.thread_id])

    def thread(self) -> ThreadRecord:
        return self._client.call("GET", f"/threads/{segment(self.thread_id)}", ThreadRecord)

    def run(self, messages: list[Json], **fields: Any) -> None:
        """With no messages, it only reads, and follows a run that is in progress."""
        ids = {"threadId": self.thread_id, "runId": new_id(), "protocolVersion": PROTOCOL_VERSION}
        body = {**ids, "messages": messages, "tools": [], "context": [], "state": {}, **fields}
        path = f"{self._agent_path}/run" if self._agent_path else "/"
        event: Json = {}
        try:
            for frame in self._client.frames("POST", path, body):
                event = self._client.parse(dict, frame.data or "{}")
                if event.get("type") == "MESSAGES_SNAPSHOT":
                    self.messages = event["messages"]
                self._on_event(event)
        except KeyboardInterrupt:
            # On the plain endpoint, to hang up is to stop.
            if self._agent_path and messages:
                with suppress(Failed):
                    stop = f"{self._agent_path}/stop/{segment(self.thread_id)}"
                    self._client.call("POST", stop, dict)
            raise
        if event.get("type") == "RUN_ERROR":
            raise Failed(f"{event.get('message')} ({event.get('code')})")
        if event.get("type") != "RUN_FINISHED":
            raise Unreachable("The stream ended before the run did.")


def user_message(text: str) -> Json:
    return {"id": new_id(), "role": "user", "content": text}
