"""Sends the first try of a request past the SDK, which would only build the same head again.

That work is a tenth of an approval's CPU time. The client that comes from the environment has a
fixed key, so a request that the provider has accepted serves as the pattern for later ones. Any
try that fails is handed to the SDK as its own first, and so it alone decides on retries and errors.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import httpx2
import openai

_OF_ONE_REQUEST = ("content-length", "cookie", "x-stainless-retry-count")

_failed_try = ContextVar[httpx2.Response | Exception | None]("failed_try", default=None)


class _Pattern(NamedTuple):
    url: httpx2.URL
    headers: httpx2.Headers
    extensions: dict[str, Any]


class ShortcutClient(openai.DefaultAioHttpClient):
    """The SDK's usual HTTP client, with a second way to post."""

    def __init__(self, limits: httpx2.Limits) -> None:
        super().__init__(limits=limits)
        self._patterns: dict[str, _Pattern] = {}

    async def post_body(
        self, path: str, body: bytes, through_sdk: Callable[[], Awaitable[httpx2.Response]]
    ) -> httpx2.Response:
        """Return a successful response, whose body is unread, or raise as the SDK does."""
        if path not in self._patterns:
            return self._learn(path, await through_sdk())
        url, headers, extensions = self._patterns[path]
        request = httpx2.Request("POST", url, headers=headers, content=body, extensions=extensions)
        if self.cookies:
            self.cookies.set_cookie_header(request)
        try:
            response = await super().send(request, stream=True)
        except Exception as error:
            _failed_try.set(error)
        else:
            if response.is_success:
                return response
            _failed_try.set(response)
        try:
            return await through_sdk()
        finally:
            _failed_try.set(None)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Make one of the SDK's tries, unless `post_body` has made it already."""
        if (failure := _failed_try.get()) is None:
            return await super().send(request, **options)
        _failed_try.set(None)
        if isinstance(failure, Exception):
            raise failure
        return failure

    def _learn(self, path: str, response: httpx2.Response) -> httpx2.Response:
        request = (*response.history, response)[0].request
        kept = [each for each in request.headers.multi_items() if each[0] not in _OF_ONE_REQUEST]
        self._patterns[path] = _Pattern(request.url, httpx2.Headers(kept), request.extensions)
        return response
