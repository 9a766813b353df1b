"""Calls a running service over HTTP: single requests, event streams, and runs on a thread."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote

import click
import httpx2
from ag_ui.core import PROTOCOL_VERSION
from pydantic import TypeAdapter, ValidationError

from agui_hitl.cli.sse import Frame, read_frames
from agui_hitl.cli.terminal import Failed, Unreachable, note
from agui_hitl.core import jsontext
from agui_hitl.core.errors import ArgumentsChanged, NotFound
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import new_id
from agui_hitl.models.digits import dumps_exact
from agui_hitl.operations.schemas import Problem
from agui_hitl.types import Page, ThreadRecord
from agui_hitl.web.guard import is_loopback

T = TypeVar("T")

# Streams send a heartbeat every 10 seconds, so a minute of silence is a dead connection.
_TIMEOUT = httpx2.Timeout(60, connect=10)
_PAGE_SIZE = 200
_WORTH_RETRYING = (429, 502, 503, 504)
_RETRY_SECONDS = 1.0


class Outdated(Failed):
    """The service refused a yes, because the call has been edited since the person saw it."""


class ServiceClient:
    """An HTTP client for one service. It raises each failure as an error of `exits`."""

    def __init__(self, url: str, token: str | None = None) -> None:
        base = _base_url(url)
        self.url = str(base.copy_with(username=None, password=None)).rstrip("/")
        if token and not (token.isascii() and token.isprintable()):
            raise click.UsageError("AGUI_HITL_TOKEN holds a character that no token has.")
        self._http = httpx2.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=_TIMEOUT,
            # Bypass any proxy for a loopback address, which would mean the proxy's own machine.
            trust_env=not is_loopback(base.netloc.decode()),
        )

    @classmethod
    def from_environment(cls, url: str) -> Self:
        """Make a client with the token in AGUI_HITL_TOKEN. It is closed when the command ends."""
        client = cls(url, os.environ.get("AGUI_HITL_TOKEN", "").strip())
        click.get_current_context().call_on_close(client.close)
        return client

    def close(self) -> None:
        self._http.close()

    def wait_without_limit(self) -> None:
        """Let the service take its time, for a request whose work grows with the store."""
        self._http.timeout = httpx2.Timeout(None, connect=_TIMEOUT.connect)

    def call(
        self, method: str, path: str, returns: type[T], body: Json | None = None, **query: Any
    ) -> T:
        """Make one request, and parse its JSON response as the type `returns`."""
        with self._request(method, path, body, query, {"Accept": "application/json"}) as response:
            return self.parse(returns, response.read() or "{}")

    def items(self, path: str, kind: type[T], **query: Any) -> Iterator[T]:
        """Yield the items of every page of a listing. Each page is fetched when it is needed."""
        page_kind: Any = Page.__class_getitem__(kind)
        cursor = query.pop("cursor", None)
        while True:
            page = self.call("GET", path, page_kind, cursor=cursor, limit=_PAGE_SIZE, **query)
            yield from page.items
            if (cursor := page.next) is None:
                return

    def frames(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        after: str | None = None,
        **query: Any,
    ) -> Iterator[Frame]:
        """Yield the frames of an event stream, starting after the event with the id `after`."""
        headers = {"Accept": "text/event-stream"}
        if after:
            headers["Last-Event-ID"] = quote(after, safe=":")
        with self._request(method, path, body, query, headers) as response:
            if "text/event-stream" not in response.headers.get("content-type", ""):
                raise self._not_a_service()
            yield from read_frames(_lines(response))

    def parse(self, kind: type[T], data: bytes | str) -> T:
        try:
            return TypeAdapter(kind).validate_json(data)
        except ValidationError:
            raise self._not_a_service() from None

    @contextmanager
    def _request(
        self, method: str, path: str, body: Json | None, query: Json, headers: Mapping[str, str]
    ) -> Iterator[httpx2.Response]:
        try:
            with self._http.stream(
                method,
                path,
                content=None if body is None else _body_text(body),
                params={
                    name: _encoded(value) for name, value in query.items() if value is not None
                },
                headers={"Content-Type": "application/json", **headers},
            ) as response:
                if not response.is_success:
                    raise self._http_error(response)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Unreachable(f"Cannot reach {self.url}: {error}. Is it running?") from None
        except httpx2.RequestError as error:
            raise Unreachable(f"The connection to {self.url} broke: {error}") from None
        except httpx2.InvalidURL as error:
            raise click.UsageError(str(error)) from None

    def _http_error(self, response: httpx2.Response) -> Failed:
        try:
            problem = Problem.model_validate_json(response.read())
            message = f"{problem.detail} ({problem.code})"
            if problem.code == ArgumentsChanged.code:
                return Outdated(message)
        except ValidationError:
            message = f"{self.url} answered {response.status_code} {response.reason_phrase}."
            if response.has_redirect_location:
                message += f" It points to {response.headers['location']}."
            elif response.status_code in (404, 405):
                message += " Is that the service's URL, with its prefix?"
        if response.status_code == 401:
            message += " The token comes from AGUI_HITL_TOKEN."
        return (Unreachable if response.status_code in _WORTH_RETRYING else Failed)(message)

    def _not_a_service(self) -> Failed:
        return Failed(f"{self.url} does not answer as an agui-hitl service does.")


def segment(id: str) -> str:
    """Escape an id for use in a path. Dots are escaped too, or `..` would be resolved."""
    if not id:
        raise click.UsageError("An id cannot be empty.")
    return quote(_encoded(id), safe="").replace(".", "%2E")


def _body_text(body: Json) -> str:
    """Write a request's body, with each number that the user typed as it was typed."""
    try:
        return jsontext.dumps(body)
    except UnicodeEncodeError:
        # Command-line bytes that are not UTF-8 arrive as surrogates, which must be escaped.
        return dumps_exact(body)


def _encoded(value: object) -> str:
    """Make a value safe to send. Command-line bytes that are not UTF-8 arrive as surrogates."""
    return str(value).encode(errors="replace").decode()


def _base_url(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url if "://" in url else f"http://{url}")
        has_address = base.host and 0 < (base.port or 80) < 2**16
        if base.scheme in ("http", "https") and has_address and not base.query:
            return base
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise click.UsageError("The service's URL must look like http://host:port/prefix.")


def _lines(response: httpx2.Response) -> Iterator[str]:
    # `iter_lines` would also split at characters such as U+2028, which JSON does not escape.
    parts: list[str] = []
    for chunk in response.iter_text():
        *ends, rest = chunk.split("\n")
        for end in ends:
            yield "".join([*parts, end]).removesuffix("\r")
            parts = []
        parts.append(rest)


def follow(
    client: ServiceClient, path: str, kind: type[T], after: str | None, **query: Any
) -> Iterator[T]:
    """Yield the events of a stream without end, resuming after the last one if it disconnects.

    An unreachable service is an error only if it has never answered.
    """
    was_up = is_up = False
    while True:
        try:
            for frame in client.frames("GET", path, after=after, **query):
                if not is_up:
                    note(f"Watching {client.url}. Ctrl-C ends it.")
                was_up = is_up = True
                after = frame.id or after
                if frame.event == "error":
                    problem = client.parse(Problem, frame.data)
                    if problem.code == NotFound.code:
                        raise Failed(problem.detail)
                elif frame.data:
                    yield client.parse(kind, frame.data)
            was_up = True
        except Unreachable:
            if not was_up:
                raise
        if is_up:
            note("The connection was lost. Reconnecting.")
        is_up = False
        time.sleep(_RETRY_SECONDS)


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
        return self._client.call("GET", f"/threads/{segment(self.thread_id)}", ThreadRecord)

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
                event = self._client.parse(dict, frame.data or "{}")
                if event.get("type") == "MESSAGES_SNAPSHOT":
                    self.messages = event["messages"]
                self._on_event(event)
        except KeyboardInterrupt:
            # Disconnecting stops a run on the plain endpoint. An agent's endpoint must be told.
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
