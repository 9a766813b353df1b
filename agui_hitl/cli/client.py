"""The client as the commands use it: with exit codes, with every route, and with runs."""

import os
import shlex
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

import click
from ag_ui.core import PROTOCOL_VERSION

from agui_hitl.cli.terminal import Failed, Unreachable, note
from agui_hitl.client import Client, wire
from agui_hitl.client.blocking import BlockingConnection
from agui_hitl.client.connection import PASSING
from agui_hitl.client.sse import Frame
from agui_hitl.core.errors import ArgumentsChanged, Error, NotFound, Unauthenticated
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import new_id
from agui_hitl.operations.schemas import Problem
from agui_hitl.types import Page, ThreadRecord

T = TypeVar("T")

PAGE_SIZE = 200


class Outdated(Failed):
    """The service refused a yes, because the call has been edited since the person saw it."""


class _TerminalConnection(BlockingConnection):
    """Raises each error as a failure with an exit code, and says how a stream is doing."""

    def finish(self, operation: Awaitable[T]) -> T:
        try:
            return super().finish(operation)
        except Error as error:
            raise _failure(error) from None

    def _on_following(self) -> None:
        note(f"Watching {self.url}. Ctrl-C ends it.")

    def _on_stream_lost(self) -> None:
        note("The connection was lost. Reconnecting.")

    def _on_stream_error(self, problem: Problem) -> None:
        if problem.code == NotFound.code:
            raise Failed(problem.detail)


class ServiceClient(Client):
    """A `Client` for a command. It also reaches the routes that `Client` has no method for."""

    _connection_type = _TerminalConnection

    @classmethod
    def from_environment(cls, url: str) -> Self:
        """Make a client with the token in AGUI_HITL_TOKEN. It is closed when the command ends."""
        token = os.environ.get("AGUI_HITL_TOKEN", "").strip()
        if not wire.is_token(token):
            raise click.UsageError("AGUI_HITL_TOKEN holds a character that no token has.")
        try:
            client = cls(url, token=token)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        click.get_current_context().call_on_close(client.close)
        return client

    @property
    def url(self) -> str:
        return self._connection.url

    def wait_without_limit(self) -> None:
        """Let the service take its time, for a request whose work grows with the store."""
        self._connection.timeout = None

    def fetch(
        self, method: str, path: str, returns: type[T], body: Json | None = None, **query: Any
    ) -> T:
        """Make one request, and parse its JSON response as the type `returns`."""
        return self._connection.finish(self._connection.fetch(method, path, returns, body, **query))

    def items(self, path: str, kind: type[T], **query: Any) -> Iterator[T]:
        """Yield the items of every page of a listing. Each page is fetched when it is needed."""
        page_kind: Any = Page.__class_getitem__(kind)
        cursor = query.pop("cursor", None)
        while True:
            page = self.fetch("GET", path, page_kind, cursor=cursor, limit=PAGE_SIZE, **query)
            yield from page.items
            if (cursor := page.next) is None:
                return

    def frames(self, method: str, path: str, body: Json) -> Iterator[Frame]:
        """Yield the frames of an event stream."""
        return self._connection.iterate(self._connection.frames(method, path, body))

    def follow(self, path: str, kind: type[T], after: str | None, **query: Any) -> Iterator[T]:
        """Yield the events of a stream without end, over any lost connection."""
        return self._connection.iterate(self._connection.follow(path, kind, after, **query))

    def event_in(self, frame: Frame) -> Json:
        try:
            return self._connection.parse(dict, frame.data or "{}")
        except Error as error:
            raise _failure(error) from None


def checked_id(id: str) -> str:
    if not id:
        raise click.UsageError("An id cannot be empty.")
    return id


def segment(id: str) -> str:
    """Escape an id from the command line for use in a path."""
    return wire.segment(checked_id(id))


def _failure(error: Error) -> click.ClickException:
    if error.code == wire.URL_TOO_LONG:
        return click.UsageError(str(error))
    is_from_the_service = error.code not in (wire.UNREACHABLE, wire.UNEXPECTED_RESPONSE)
    message = f"{error} ({error.code})" if is_from_the_service else str(error)
    if isinstance(error, ArgumentsChanged):
        return Outdated(message)
    if isinstance(error, Unauthenticated):
        message += " The token comes from AGUI_HITL_TOKEN."
    return (Unreachable if isinstance(error, PASSING) else Failed)(message)


class RemoteThread:
    """One thread of a service, as an AG-UI client sees it. Run events go to `on_event`."""

    def __init__(
        self,
        client: ServiceClient,
        on_event: Callable[[Json], None],
        thread_id: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.thread_id = thread_id or new_id()
        self.messages: list[Json] = []
        """The messages of the latest snapshot."""
        self._client = client
        self._on_event = on_event
        self._agent_path = f"/agent/{segment(agent)}" if agent else None

    @property
    def command(self) -> str:
        """The command line that continues this thread."""
        return shlex.join(["agui-hitl", "chat", self._client.url, "--thread", self.thread_id])

    def thread(self) -> ThreadRecord:
        """Fetch the thread's current record."""
        return self._client.fetch("GET", f"/threads/{segment(self.thread_id)}", ThreadRecord)

    def run(self, messages: list[Json], **fields: Any) -> None:
        """Start a run, and read its events to the end.

        With no messages it starts nothing: it reads the thread, and follows any run in progress.
        """
        ids = {"threadId": self.thread_id, "runId": new_id(), "protocolVersion": PROTOCOL_VERSION}
        body = {**ids, "messages": messages, "tools": [], "context": [], "state": {}, **fields}
        path = f"{self._agent_path}/run" if self._agent_path else "/"
        event: Json = {}
        try:
            for frame in self._client.frames("POST", path, body):
                event = self._client.event_in(frame)
                if event.get("type") == "MESSAGES_SNAPSHOT":
                    self.messages = event["messages"]
                self._on_event(event)
        except KeyboardInterrupt:
            # Disconnecting stops a run on the plain endpoint. An agent's endpoint must be told.
            if self._agent_path and messages:
                with suppress(Failed):
                    stop = f"{self._agent_path}/stop/{segment(self.thread_id)}"
                    self._client.fetch("POST", stop, dict)
            raise
        if event.get("type") == "RUN_ERROR":
            raise Failed(f"{event.get('message')} ({event.get('code')})")
        if event.get("type") != "RUN_FINISHED":
            raise Unreachable("The stream ended before the run did.")


def user_message(text: str) -> Json:
    return {"id": new_id(), "role": "user", "content": text}
