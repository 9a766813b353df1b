"""Requests to one service, and its event streams.

All of the client is written as coroutines, over the few methods of `Connection` that do I/O.
`AsyncConnection` awaits that I/O. `BlockingConnection` blocks in it, and so needs no event loop.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import ValidationError

from agui_hitl.client import wire
from agui_hitl.client.sse import Frame, FrameSplitter
from agui_hitl.core.errors import Error, InvalidInput, NotFound, RateLimited, Unavailable
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Duration, seconds
from agui_hitl.operations.schemas import Problem
from agui_hitl.web.guard import is_loopback

T = TypeVar("T")

DEFAULT_TIMEOUT = 60.0
PASSING = (Unavailable, RateLimited)
"""The errors after which the same request may succeed."""
RETRY_SECONDS = 1.0

_CONNECT_SECONDS = 10.0
# Streams send a heartbeat every 10 seconds, so a minute of silence is a dead connection.
_SILENCE_SECONDS = 60.0
# Each waiting call holds a connection, and must not keep the decision that it waits for from one.
# An idle one is dropped before Uvicorn closes it, at 5 seconds, perhaps under a request.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=3)

logger = logging.getLogger("agui_hitl.client")


class Connection(ABC):
    """The way to one service. It raises each failure as an error of `agui_hitl.errors`."""

    def __init__(self, url: str, token: str | None, timeout: Duration) -> None:
        base, self._token = wire.base_url(url), (token or "").strip()
        if not wire.is_token(self._token):
            raise ValueError("The token holds a character that no token has.")
        if not seconds(timeout) > 0:
            raise ValueError(f"timeout must be above 0 seconds, not {timeout!r}.")
        self.url = str(base.copy_with(username=None, password=None)).rstrip("/")
        self.timeout: float | None = seconds(timeout)
        self._requests = self._open(
            base_url=base,
            headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
            limits=_POOL,
            # Bypass any proxy for a loopback address, which would mean the proxy's own machine.
            trust_env=not is_loopback(base.netloc.decode()),
        )

    @abstractmethod
    def _open(self, **settings: Any) -> httpx2.Client | httpx2.AsyncClient: ...

    @abstractmethod
    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request, and return once the response's headers have come."""

    @abstractmethod
    def _text(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        """Yield a response's body as it comes."""

    @abstractmethod
    async def _release(self, response: httpx2.Response) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def fetch(
        self, method: str, path: str, returns: type[T], body: Json | None = None, **query: Any
    ) -> T:
        """Make one request, and parse its JSON response as the type `returns`."""
        patience = self.timeout and self.timeout + query.get("wait", 0)
        with self._reaching():
            headers = {"Accept": "application/json"}
            response = await self._respond(method, path, body, query, headers, patience)
            return self.parse(returns, await self._read(response) or "{}")

    async def frames(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        after: str | None = None,
        **query: Any,
    ) -> AsyncGenerator[Frame, None]:
        """Yield the frames of an event stream, starting after the event with the id `after`."""
        headers, splitter = {"Accept": "text/event-stream"}, FrameSplitter()
        if after:
            headers["Last-Event-ID"] = quote(after, safe=":", errors="replace")
        with self._reaching():
            response = await self._respond(method, path, body, query, headers, _SILENCE_SECONDS)
            try:
                if "text/event-stream" not in response.headers.get("content-type", ""):
                    raise self.not_a_service()
                async with aclosing(self._text(response)) as chunks:
                    async for chunk in chunks:
                        for frame in splitter.feed(chunk):
                            yield frame
            finally:
                await self._release(response)

    async def follow(
        self, path: str, kind: type[T], after: str | None, **query: Any
    ) -> AsyncGenerator[T, None]:
        """Yield the events of a stream without end, resuming after the last one if it disconnects.

        An unreachable service is an error only if it has never answered.
        """
        was_up = False
        while True:
            is_up = False
            try:
                async with aclosing(self.frames("GET", path, after=after, **query)) as frames:
                    async for frame in frames:
                        if not is_up:
                            self._on_following()
                        was_up = is_up = True
                        after = frame.id or after
                        if frame.event == "error":
                            self._on_stream_error(self.parse(Problem, frame.data))
                        elif frame.data:
                            yield self.parse(kind, frame.data)
                was_up = True
            except PASSING:
                if not was_up:
                    raise
            if is_up:
                self._on_stream_lost()
            await self.sleep(RETRY_SECONDS)

    def parse(self, kind: type[T], data: bytes | str) -> T:
        try:
            value: T = wire.reader(kind).validate_json(data)
        except ValidationError:
            raise self.not_a_service() from None
        return value

    def not_a_service(self) -> Error:
        message = f"{self.url} does not answer as an agui-hitl service does."
        return Error(message, code=wire.UNEXPECTED_RESPONSE)

    def _on_following(self) -> None:
        logger.debug("Watching %s.", self.url)

    def _on_stream_lost(self) -> None:
        logger.debug("The stream from %s ended. Reconnecting.", self.url)

    def _on_stream_error(self, problem: Problem) -> None:
        """Give up if what was followed has gone. Any other lasting cause refuses the next try."""
        if problem.code == NotFound.code:
            raise NotFound(problem.detail)

    async def _respond(
        self,
        method: str,
        path: str,
        body: Json | None,
        query: Json,
        headers: dict[str, str],
        patience: float | None,
    ) -> httpx2.Response:
        """Return a successful response, whose body is still to be read."""
        request = self._requests.build_request(
            method,
            path,
            content=None if body is None else wire.body_text(body),
            params=wire.query_of(query),
            headers={"Content-Type": "application/json", **headers},
            timeout=httpx2.Timeout(
                patience, connect=min(self.timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
            ),
        )
        response = await self._send(request)
        if not response.is_success:
            raise self._refusal(response, await self._read(response))
        return response

    async def _read(self, response: httpx2.Response) -> str:
        try:
            return "".join([chunk async for chunk in self._text(response)])
        finally:
            await self._release(response)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.RequestError as error:
            cause = self._without_token(str(error) or type(error).__name__)
            message = f"The connection to {self.url} broke: {cause}"
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                message = f"Cannot reach {self.url}: {cause}. Is it running?"
            raise Unavailable(message, code=wire.UNREACHABLE) from None
        except httpx2.InvalidURL as error:
            raise InvalidInput(str(error), code=wire.URL_TOO_LONG) from None

    def _refusal(self, response: httpx2.Response, body: str) -> Error:
        status = response.status_code
        try:
            error = wire.refusal(status, Problem.model_validate_json(body))
        except ValidationError:
            answer = f"{status} {response.reason_phrase}."
            if response.has_redirect_location:
                answer += f" It points to {response.headers['location']}."
            elif status in (404, 405):
                answer += " Is that the service's URL, with its prefix?"
            message = f"{self.url} answered {self._without_token(answer)}"
            error = wire.foreign_refusal(status, message)
        if (delay := response.headers.get("retry-after", "")).isdecimal():
            error.retry_after = int(delay[:9])
        return error

    def _without_token(self, text: str) -> str:
        """Clean text that came from something other than the service, and may echo the request."""
        if not self._token:
            return text
        return text.replace(self._token, "[token]").replace(quote(self._token, ""), "[token]")


class AsyncConnection(Connection):
    """A connection for asyncio.

    A socket works only on the loop that opened it, so each loop has a pool of its own. A client
    that is made at import can then serve one `asyncio.run` after another.
    """

    def _open(self, **settings: Any) -> httpx2.AsyncClient:
        self._settings = settings
        self._pools: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}
        self._unused = [httpx2.AsyncClient(**settings)]
        return self._unused[0]

    @property
    def _http(self) -> httpx2.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            for ended in [each for each in list(self._pools) if each.is_closed()]:
                self._pools.pop(ended, None)
            pool = self._unused.pop() if self._unused else httpx2.AsyncClient(**self._settings)
            self._pools[loop] = pool
        return self._pools[loop]

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        return await self._http.send(request, stream=True)

    async def _text(self, response: httpx2.Response) -> AsyncGenerator[str, None]:
        async for chunk in response.aiter_text():
            yield chunk

    async def _release(self, response: httpx2.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()
