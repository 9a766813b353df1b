"""`OpenAIModel`, which sends a request by one of the two APIs and streams the reply."""

import json
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from agui_hitl.core.collector import in_bulk
from agui_hitl.core.values import Duration, seconds, well_formed
from agui_hitl.models.base import ModelEvent, ModelRequest
from agui_hitl.models.connections import LoopConnections
from agui_hitl.models.openai.attempts import Attempts
from agui_hitl.models.openai.chat import ChatReader, chat_body
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.hosts import provider_at
from agui_hitl.models.openai.quirks import ProviderQuirks
from agui_hitl.models.openai.reading import ReplyReader
from agui_hitl.models.openai.refusals import may_blame_attachments
from agui_hitl.models.openai.responses import ResponsesReader, responses_body
from agui_hitl.models.sse import EventSplitter
from agui_hitl.models.withholding import ATTACHMENTS, Withholding

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from agui_hitl.models.openai.connection import ProviderConnection


class _Api(NamedTuple):
    """What differs between the two APIs: the path, the request's body and the stream's reader."""

    path: str
    body: Callable[[ModelRequest, ProviderQuirks, dict[str, Any]], dict[str, Any]]
    reader: Callable[[str, bool], ReplyReader]


_APIS = {
    "chat": _Api("/chat/completions", chat_body, ChatReader),
    "responses": _Api("/responses", responses_body, ResponsesReader),
}
_RESERVED_FIELDS = {"model", "messages", "input", "instructions", "tools", "stream", "n"}
_SDK_OPTIONS = {"extra_body", "extra_headers", "extra_query", "timeout"}
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")


class OpenAIModel:
    """A model behind OpenAI's Chat Completions or Responses API, or a copy of either.

    Example:
        model = OpenAIModel("gpt-4.1", settings={"temperature": 0})

    Args:
        name: The name of the model, or of the deployment on Azure.
        client: An `AsyncOpenAI` or `AsyncAzureOpenAI` client of your own, which you must close.
            Without one, OPENAI_API_KEY and OPENAI_BASE_URL are read at the first request.
        api: Which API to call. "auto" means Responses on OpenAI's own servers, and Chat
            Completions anywhere else.
        settings: More fields for the body of each request. A field set to None is left out.
        stall_timeout: The longest wait for the next event of a reply, in seconds or as a
            `timedelta`.

    Attributes:
        name: The name that was given.
    """

    def __init__(
        self,
        name: str,
        *,
        client: "AsyncOpenAI | None" = None,
        api: Literal["auto", "chat", "responses"] = "auto",
        settings: Mapping[str, Any] | None = None,
        stall_timeout: Duration = 300.0,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"A model's name must be a non-empty string, not {name!r}.")
        if api != "auto" and api not in _APIS:
            raise ValueError(f'api must be "auto", "chat" or "responses", not {api!r}.')
        if not seconds(stall_timeout) > 0:
            raise ValueError(f"stall_timeout must be above 0 seconds, not {stall_timeout!r}.")
        if client is not None:
            _check_client(client)
        self.name = name
        self._client = client
        self._api = api
        self._settings = _checked_settings(settings or {})
        self._stall_timeout = seconds(stall_timeout)
        self._quirks = ProviderQuirks.guess(name)
        self._connections = LoopConnections(self._connect)

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r})"

    @property
    def provider(self) -> str:
        """The provider's name in traces and metrics, which follows from the base URL."""
        if self._client is None:
            return provider_at(os.environ.get("OPENAI_BASE_URL", ""))
        from openai import AsyncAzureOpenAI

        is_azure = isinstance(self._client, AsyncAzureOpenAI)
        return "azure.ai.openai" if is_azure else provider_at(str(self._client.base_url))

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        """Stream one reply: its text and reasoning as deltas, and then one `Reply`.

        Args:
            request: The instructions, history and tools to reply to.

        Raises:
            ModelError: The provider returned an error or could not be reached, or its reply
                stalled, broke off or was too large. The error's `code` says which.
        """
        connection = await self._connections.get()
        send, is_refusal = (
            partial(self._send, connection),
            partial(may_blame_attachments, self.name),
        )
        withholding = Withholding(ATTACHMENTS, self.name, send, is_refusal, request)
        try:
            async with aclosing(withholding.stream()) as events:
                async for event in events:
                    yield event
        except ProviderError as error:
            raise error.to_error(self.name, connection.secrets) from None

    async def aclose(self) -> None:
        """Close this event loop's connections. A client that you passed in stays open."""
        await self._connections.aclose()

    async def _send(
        self, connection: "ProviderConnection", request: ModelRequest
    ) -> AsyncGenerator[ModelEvent, None]:
        default = "responses" if connection.is_openai else "chat"
        api = _APIS[default if self._api == "auto" else self._api]
        attempts = Attempts(request, self._quirks, partial(self._encode, api))
        while True:
            reader, splitter = api.reader(self.name, request.streams_calls), EventSplitter()
            try:
                async with await connection.post(api.path, self.name, attempts.body) as response:
                    last_event_at = monotonic()
                    async for chunk in response.chunks:
                        if events := splitter.feed(chunk):
                            for data in events:
                                for event in reader.feed(data):
                                    yield event
                            if reader.closed:
                                await response.drain()
                                break
                            last_event_at = monotonic()
                        elif monotonic() - last_event_at > connection.stall_timeout:
                            # The socket never times out while keep-alive comments arrive.
                            raise TimeoutError
                if not reader.finished:
                    raise response.failure()
                ending = reader.end()
                break
            except ProviderError as error:
                # A refusal may also come inside the stream. Text that was shown must not repeat.
                if reader.text.started or not attempts.retry(error):
                    raise
        if lessons := attempts.lessons:
            self._quirks = replace(self._quirks, **lessons)
        for event in ending:
            yield event

    def _connect(self) -> "ProviderConnection":
        from agui_hitl.models.openai.connection import ProviderConnection

        return ProviderConnection(self._client, self._stall_timeout)

    @in_bulk
    def _encode(self, api: _Api, request: ModelRequest, quirks: ProviderQuirks) -> bytes:
        """Build and encode a request's body, replacing any lone surrogates in it."""
        body = {
            field: value
            for field, value in api.body(request, quirks, self._settings).items()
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
    """Return a copy of `settings`, or raise ValueError if they cannot go into a body."""
    if taken := sorted(_RESERVED_FIELDS & settings.keys()):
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
