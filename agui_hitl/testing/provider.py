"""An OpenAI-compatible server that follows a script, and rejects what OpenAI rejects."""

import asyncio
import json
import socket
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, Self, cast

from aiohttp import web

from agui_hitl.core.errors import ModelError
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Duration, seconds
from agui_hitl.testing import rules
from agui_hitl.testing.script import Script, ScriptedReply, ScriptFunction, ScriptStep
from agui_hitl.testing.wire import ChatWriter, OutputStep, ResponsesWriter

_MAX_BODY_BYTES = 256 * 1024 * 1024
_ERRORS = {
    "model_auth": (401, "invalid_api_key"),
    "model_not_found": (404, "model_not_found"),
    "model_rate_limit": (429, "rate_limit_exceeded"),
    "model_quota": (429, "insufficient_quota"),
    "model_context_length": (400, "context_length_exceeded"),
    "model_content_filter": (400, "content_filter"),
    "model_bad_request": (400, "invalid_request_error"),
    "model_timeout": (408, "timeout"),
}


@dataclass(frozen=True)
class ProviderRequest:
    """A request that a `StrictProvider` received.

    Attributes:
        api: The API that was called.
        messages: The history in the shape of Chat Completions, whichever API was called.
        tools: The names of the tools that the request offers.
        body: The request's JSON body.
        path: The request's path, with its query string.
        headers: The request's HTTP headers.
    """

    api: Literal["chat", "responses"]
    messages: list[dict[str, Any]]
    tools: list[str]
    body: dict[str, Any] = field(repr=False)
    path: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)


class StrictProvider:
    """An OpenAI-compatible server that follows a script, for tests of a real model client.

    It serves Chat Completions and Responses on a free loopback port, inside a `with` block. Like
    OpenAI, it answers an invalid history with 400. It runs on a thread of its own, and calls a
    script function on that thread.

    Example:
        with StrictProvider(call("refund", amount=5), "Done.") as provider:
            client = AsyncOpenAI(base_url=provider.base_url, api_key="any")
            model = OpenAIModel("gpt-4.1", client=client)

    Args:
        *replies: The replies, in order. Each is text, `call(...)`, `think(...)`, an exception
            to send as an error, or a list of those. Or give one function, sync or async, that
            takes the `ProviderRequest` and returns a reply.
        delay: How long to wait before each event, in seconds or as a `timedelta`.
        keep: How many of the latest requests to keep in `requests`.

    Attributes:
        requests: The latest requests, oldest first, including the invalid ones.
        refusals: For each invalid request, the reason why it was answered with 400.
    """

    def __init__(
        self,
        *replies: ScriptedReply | ScriptFunction[ProviderRequest],
        delay: Duration = 0.0,
        keep: int = 1000,
    ) -> None:
        self.requests: list[ProviderRequest] = []
        self.refusals: list[str] = []
        self._script = Script(replies)
        self._delay = seconds(delay)
        self._keep = keep
        self._port: int | None = None

    @property
    def base_url(self) -> str:
        """The URL to give to a client. Reading it before the `with` block raises RuntimeError."""
        if self._port is None:
            raise RuntimeError("A StrictProvider has no address until its `with` block begins.")
        return f"http://127.0.0.1:{self._port}/v1"

    def __enter__(self) -> Self:
        """Start the server."""
        # Once the socket listens, a client can connect without waiting for the thread.
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self._port = listener.getsockname()[1]
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(listener)], name="StrictProvider", daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Stop the server, and wait for its thread to end."""
        self._stop.set_result(None)
        self._thread.join()

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.router.add_post("/{prefix:.*}{api:chat/completions|responses}", self._handle)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=2048).start()
            await asyncio.wrap_future(self._stop)
        finally:
            await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        try:
            request = await _read(http)
            self.requests.append(request)
            del self.requests[: max(0, len(self.requests) - self._keep)]
            reason = " ".join(rules.faults(request.api, request.body))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"The body does not have the shape of this API: {error!r}"
        if reason:
            self.refusals.append(reason)
            return _failure(ModelError(reason, code="model_bad_request"))
        try:
            steps = await self._script.next(request)
        except Exception as error:
            steps = [error]
        return await self._respond(http, request, steps)

    async def _respond(
        self, http: web.Request, request: ProviderRequest, steps: list[ScriptStep]
    ) -> web.StreamResponse:
        """Send a scripted reply. An exception after some output is sent inside the stream."""
        output = cast(
            list[OutputStep],
            list(takewhile(lambda step: not isinstance(step, BaseException), steps)),
        )
        error = next((step for step in steps if isinstance(step, BaseException)), None)
        streaming = request.body.get("stream")
        if error and not (output and streaming):
            return _failure(error)
        kind = ChatWriter if request.api == "chat" else ResponsesWriter
        writer = kind(request.body, output, len(request.messages))
        if not streaming:
            return web.json_response(writer.whole())
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(http)
            for event in writer.events():
                await asyncio.sleep(self._delay)
                await response.write(_frame(event))
            ending = [_error_body(error)] if error else writer.ending()
            await response.write_eof(b"".join(map(_frame, ending)))
        return response


async def _read(http: web.Request) -> ProviderRequest:
    api: Literal["chat", "responses"] = "responses" if http.path.endswith("responses") else "chat"
    body = json.loads(await http.read())
    messages, tools = rules.chat_messages(api, body), rules.tool_names(body)
    return ProviderRequest(api, messages, tools, body, http.raw_path, http.headers)


def _frame(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _status_and_code(error: BaseException) -> tuple[int, str]:
    return _ERRORS.get(error.code if isinstance(error, ModelError) else "", (500, "server_error"))


def _error_body(error: BaseException) -> Json:
    status, code = _status_and_code(error)
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": str(error) or repr(error), "type": kind, "code": code}}


def _failure(error: BaseException) -> web.Response:
    # Forbid retries: one would take the script's next reply, and hide this failure.
    headers = {"x-should-retry": "false"}
    return web.json_response(_error_body(error), status=_status_and_code(error)[0], headers=headers)
