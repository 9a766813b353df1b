"""The Model for OpenAI and the providers that copy its APIs."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Mapping
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from agui_hitl.core.values import well_formed
from agui_hitl.models.base import ModelEvent, ModelRequest
from agui_hitl.models.chat_request import chat_body
from agui_hitl.models.chat_stream import ChatReader
from agui_hitl.models.failures import Refusal
from agui_hitl.models.reading import Reader
from agui_hitl.models.replay import Replay
from agui_hitl.models.responses_request import responses_body
from agui_hitl.models.responses_stream import ResponsesReader
from agui_hitl.models.sse import EventSplitter

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from agui_hitl.models.connection import Connection, EventStream


class _Api(NamedTuple):
    path: str
    body: Callable[[ModelRequest, Replay, dict[str, Any]], dict[str, Any]]
    reader: Callable[[str], Reader]


_APIS = {
    "chat": _Api("/chat/completions", chat_body, ChatReader),
    "responses": _Api("/responses", responses_body, ResponsesReader),
}
_OURS = {"model", "messages", "input", "instructions", "tools", "stream", "n"}
_SDK_OPTIONS = {"extra_body", "extra_headers", "extra_query", "timeout"}
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
_MAX_FORMS = 4
"""A history is tried as it is, without echoes, and with fewer and then no attachments."""

logger = logging.getLogger(__name__)


class OpenAIModel:
    """A model behind the Chat Completions or the Responses API.

    Args:
        name: The model, or the deployment on Azure.
        client: Your own client, which you close. Without one, OPENAI_API_KEY and OPENAI_BASE_URL
            are read at the first request.
        api: "auto" means Responses on OpenAI's own API and Chat Completions anywhere else.
        settings: More fields for each request's body. None as a value leaves a field out.
        stall_timeout: The most seconds to wait for the next event of a reply.
    """

    def __init__(
        self,
        name: str,
        *,
        client: "AsyncOpenAI | None" = None,
        api: Literal["auto", "chat", "responses"] = "auto",
        settings: Mapping[str, Any] | None = None,
        stall_timeout: float = 300.0,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"A model's name must be a non-empty string, not {name!r}.")
        if api != "auto" and api not in _APIS:
            raise ValueError(f'api must be "auto", "chat" or "responses", not {api!r}.')
        if not stall_timeout > 0:
            raise ValueError(f"stall_timeout must be above 0 seconds, not {stall_timeout!r}.")
        if client is not None:
            _check_client(client)
        self.name = name
        self._client = client
        self._api = api
        self._settings = _checked_settings(settings or {})
        self._stall_timeout = stall_timeout
        self._replay = Replay.guess(name)
        # A pool's sockets belong to one event loop.
        self._connections: dict[asyncio.AbstractEventLoop, Connection] = {}
        self._connecting = threading.Lock()

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r})"

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        loop = asyncio.get_running_loop()
        connection = self._connections.get(loop) or await asyncio.to_thread(self._connect, loop)
        default = "responses" if connection.is_openai else "chat"
        api = _APIS[default if self._api == "auto" else self._api]
        reader, splitter = api.reader(self.name), EventSplitter()
        try:
            async with await self._send(connection, api, request) as answer:
                heard = monotonic()
                async for chunk in answer.chunks:
                    if events := splitter.feed(chunk):
                        for data in events:
                            for event in reader.feed(data):
                                yield event
                        if reader.closed:
                            await answer.drain()
                            break
                        heard = monotonic()
                    elif monotonic() - heard > connection.stall_timeout:
                        raise TimeoutError  # Keep-alive comments hold off the socket's timeout.
            if not reader.finished:
                raise answer.failure()
        except Refusal as refusal:
            raise refusal.to_error(self.name, connection.secrets) from None
        for event in reader.end():
            yield event

    async def aclose(self) -> None:
        if connection := self._connections.pop(asyncio.get_running_loop(), None):
            await connection.aclose()

    def _connect(self, loop: asyncio.AbstractEventLoop) -> "Connection":
        """Runs on a thread, since loading the SDK and its certificates takes a while."""
        with self._connecting:
            from agui_hitl.models.connection import Connection

            for old in [old for old in list(self._connections) if old.is_closed()]:
                del self._connections[old]
            if loop not in self._connections:
                self._connections[loop] = Connection(self._client, self._stall_timeout)
            return self._connections[loop]

    async def _send(
        self, connection: "Connection", api: _Api, request: ModelRequest
    ) -> "EventStream":
        replay, refused = self._replay, b""
        for _ in range(_MAX_FORMS):
            body = self._encode(api, request, replay)
            if body != refused:
                if refused:
                    logger.warning("The provider refused a history. Trying again with %s.", replay)
                try:
                    return await connection.post(api.path, self.name, body)
                except Refusal as error:
                    if error.code != "model_bad_request":
                        raise
                    refusal, refused = error, body
            replay = replay.after(refusal.said)
        raise refusal

    def _encode(self, api: _Api, request: ModelRequest, replay: Replay) -> bytes:
        body = {
            field: value
            for field, value in api.body(request, replay, self._settings).items()
            if value is not None and (request.tools or field not in _ONLY_WITH_TOOLS)
        }
        try:
            return msgspec.json.encode(body)
        except UnicodeEncodeError:
            return well_formed(json.dumps(msgspec.to_builtins(body), ensure_ascii=False)).encode()


def _check_client(client: object) -> None:
    from openai import AsyncOpenAI

    if not isinstance(client, AsyncOpenAI):
        raise TypeError(
            f"client must be an AsyncOpenAI or an AsyncAzureOpenAI, not {type(client).__name__}."
        )


def _checked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    if taken := sorted(_OURS & settings.keys()):
        raise ValueError(f"settings cannot hold {', '.join(taken)}: each request sets that.")
    if options := sorted(_SDK_OPTIONS & settings.keys()):
        raise ValueError(
            f"settings cannot hold {', '.join(options)}. Put any field of the body in settings "
            "itself, and give headers, query and timeouts to a client of your own."
        )
    try:
        copy: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(dict(settings)))
    except TypeError as error:
        raise ValueError(f"settings must be JSON. {error}") from None
    return copy
