"""Sends requests through the openai SDK.

Importing the SDK is slow, so this module is not imported until the first request.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, Self, cast
from urllib.parse import quote

import aiohttp
import httpx2
import openai

from agui_hitl.core.errors import ModelError
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.shortcut import ShortcutClient

_MAX_CONNECTIONS = 10_000
_DRAIN_SECONDS = 1.0
_STREAM_HEADERS = {"Accept": "text/event-stream", "Accept-Encoding": "identity"}
_MIN_SECRET = 8


class ProviderConnection:
    """Sends encoded request bodies to a provider, and returns its raw responses.

    The SDK adds the URL, the credentials and retries. It does not parse the stream.
    """

    def __init__(self, client: openai.AsyncOpenAI | None, stall_timeout: float) -> None:
        self._shortcut: ShortcutClient | None = None
        """The HTTP client, unless the SDK's client is the user's own."""
        if client is None:
            client, self._shortcut = _client_from_environment()
        self._client = client
        self.is_openai = f".{client.base_url.host}".endswith(".api.openai.com")
        """Whether the provider is OpenAI itself."""
        limits = httpx2.Timeout(cast(Any, self._client.timeout))
        self._longest_wait = stall_timeout
        self.stall_timeout = min(stall_timeout, limits.read or stall_timeout)
        self._timeout = httpx2.Timeout(**{**limits.as_dict(), "read": self.stall_timeout})

    @property
    def secrets(self) -> list[str]:
        """The client's credentials, which must be removed from any error that quotes them."""
        client = self._client
        values = [client.api_key, client.base_url.password, *client.default_query.values()]
        values += [v for k, v in client.default_headers.items() if _is_credential(k.lower())]
        return [value for value in values if isinstance(value, str) and len(value) >= _MIN_SECRET]

    async def post(self, path: str, model: str, body: bytes) -> "ProviderResponse":
        """Send a body, and return the response once its headers have come.

        An error status raises ProviderError, and any other failure raises ModelError.
        """
        send = partial(self._post_through_sdk, path, model, body)
        # The SDK tries again after a timeout, so its tries share one deadline.
        deadline = asyncio.timeout(self._longest_wait)
        try:
            async with deadline:
                shortcut = self._shortcut
                response = await (shortcut.post_body(path, body, send) if shortcut else send())
        except openai.APIStatusError as error:
            raise ProviderError(error.body, error.status_code) from None
        except Exception as error:
            if deadline.expired():
                raise _stalled(self._longest_wait) from None
            raise self._request_error(error) from None
        return ProviderResponse(response, self.stall_timeout)

    async def aclose(self) -> None:
        """Close the SDK's client, unless it is the user's own."""
        if self._shortcut:
            await self._client.close()

    async def _post_through_sdk(self, path: str, model: str, body: bytes) -> httpx2.Response:
        client = self._client
        # The SDK finds Azure's deployment in the body, but cannot read one that is already encoded.
        azure = isinstance(client, openai.AsyncAzureOpenAI) and path == "/chat/completions"
        if azure and "/deployments" not in client.base_url.path:
            path = f"/deployments/{quote(model, safe='')}{path}"
        return await client.post(
            path,
            cast_to=httpx2.Response,
            content=body,
            stream=True,
            options={
                "headers": _STREAM_HEADERS,
                "timeout": self._timeout,
                "security": {"bearer_auth": True},
            },
        )

    def _request_error(self, error: Exception) -> ModelError:
        """Explain why a request got no response."""
        # Look at the cause, since most broken connections are also reported as APITimeoutError.
        if _is_named(error.__cause__, "ReadTimeout"):
            return _stalled(self.stall_timeout)
        # Name only the error's class, since its message can hold a URL or a header.
        cause = type(_root_cause(error)).__name__
        if isinstance(error, openai.APIConnectionError) or _is_network(error):
            return ModelError(
                f"The provider cannot be reached ({cause}). "
                "Check OPENAI_BASE_URL, or the client's base URL, and the network.",
                code="model_unreachable",
            )
        return ModelError(
            f"The client could not make the request ({cause}). Check its key or token provider.",
            code="model_auth",
        )


class ProviderResponse:
    """A streaming response, whose body is read from `chunks` inside `async with`.

    Leaving the block frees the connection. A network error inside the block is suppressed, and is
    kept for `failure` to explain.
    """

    def __init__(self, response: httpx2.Response, stall_timeout: float) -> None:
        self._response = response
        self._stall_timeout = stall_timeout
        self._error: BaseException | None = None
        self.chunks: AsyncIterator[bytes]
        if response.is_stream_consumed or "content-encoding" in response.headers:
            self.chunks = response.aiter_bytes()
        else:
            # Read from the transport, since httpx's iterators would add two layers to each token.
            self.chunks = aiter(cast(httpx2.AsyncByteStream, response.stream))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        with suppress(Exception):
            await self._response.aclose()
            if isinstance(self.chunks, AsyncGenerator):
                await self.chunks.aclose()
        self._error = error
        return _is_network(error)

    async def drain(self) -> None:
        """Read the rest of the body, since the connection cannot be reused otherwise."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for _ in self.chunks:
                    pass

    def failure(self) -> ModelError:
        """Explain why the stream ended before the reply was complete."""
        if isinstance(self._error, TimeoutError) or _is_named(self._error, "ReadTimeout"):
            return _stalled(self._stall_timeout)
        if "event-stream" not in self._response.headers.get("content-type", ""):
            return ModelError(
                "The provider's answer is not an event stream. "
                "Check the base URL, which usually ends in /v1.",
                code="model_bad_response",
            )
        return ModelError(
            "The provider's stream ended before the reply was complete. Try again.",
            code="model_incomplete",
        )


def _client_from_environment() -> tuple[openai.AsyncOpenAI, ShortcutClient]:
    if not os.environ.get("OPENAI_API_KEY"):
        raise ModelError(
            "OPENAI_API_KEY is not set. Set it (to anything, for a provider that needs no key), "
            "or pass a client to OpenAIModel.",
            code="model_auth",
        )
    limits = httpx2.Limits(max_connections=_MAX_CONNECTIONS, keepalive_expiry=30)
    try:
        http_client = ShortcutClient(limits)
        return openai.AsyncOpenAI(http_client=http_client), http_client
    except (httpx2.InvalidURL, ValueError):
        raise ModelError(
            "OPENAI_BASE_URL or a proxy variable is not a valid URL.", code="model_unreachable"
        ) from None


def _is_credential(header: str) -> bool:
    return any(word in header for word in ("auth", "key", "token", "secret"))


def _stalled(seconds: float) -> ModelError:
    return ModelError(
        f"The provider sent nothing for {seconds:g} s. "
        "Try again, or raise stall_timeout for a model that thinks for longer.",
        code="model_timeout",
    )


def _root_cause(error: BaseException) -> BaseException:
    return _root_cause(error.__cause__) if error.__cause__ else error


def _is_network(error: BaseException | None) -> bool:
    failures = (OSError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)
    return isinstance(error, failures) or _is_named(error, "RequestError")


def _is_named(error: BaseException | None, name: str) -> bool:
    """Check an error's class by name, since a user's client may use httpx and not httpx2."""
    return any(kind.__name__ == name for kind in type(error).__mro__)
