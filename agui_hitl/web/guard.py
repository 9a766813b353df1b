"""What a request passes before a route sees it: its origin, identity, rate and size."""

import ipaddress
import math
import time
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from agui_hitl.approvals.access import LOCAL, LOCAL_PROGRAM
from agui_hitl.core import jsontext
from agui_hitl.core.errors import (
    Forbidden,
    InvalidInput,
    RateLimited,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from agui_hitl.core.values import Caller, explain
from agui_hitl.operations.backend import Settings

M = TypeVar("M", bound=BaseModel)

_TRACKED_CALLERS = 10_000
_SMALL_BODY = 64 * 1024
_LARGEST_BODIES = 8


class Guard:
    """Identifies a request's caller, and holds the request to the worker's limits."""

    def __init__(self, settings: Settings) -> None:
        self.open_streams = 0
        self._buffered = 0
        self._limits = settings.limits
        self._allowances: OrderedDict[tuple[str | None, str], tuple[float, float]] = OrderedDict()

        async def local(request: Request) -> Caller:
            _check_without_auth(request, settings.cors)
            return self._counted(LOCAL)

        async def signed_in(
            request: Request, who: Annotated[Any, Depends(settings.auth)]
        ) -> Caller:
            _check_forgery(request, settings.cors)
            return self._counted(_as_caller(who))

        self.caller: Any = Depends(signed_in if settings.auth else local)
        """The default for a route's `caller` parameter."""

    async def json(self, request: Request, exact_fields: Collection[str] = ()) -> Any:
        """Read a JSON body, and never past the limit, whatever the headers say.

        Args:
            exact_fields: The fields whose numbers keep their digits.
        """
        declared, body = request.headers.get("content-length", ""), bytearray()
        if declared.isdecimal():
            self._check_length(int(declared[:18]))
        try:
            async for chunk in request.stream():
                body += chunk
                self._buffered += len(chunk)
                self._check_length(len(body))
                self._check_buffers(len(body))
        finally:
            self._buffered -= len(body)
        return jsontext.loads_request(
            body or b"{}", self._limits.depth, self._limits.values, exact_fields
        )

    async def body(
        self, request: Request, schema: type[M], exact_fields: Collection[str] = ()
    ) -> M:
        try:
            return schema.model_validate(await self.json(request, exact_fields))
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None

    @contextmanager
    def opening_stream(self) -> Iterator[None]:
        """Hold a place while a stream is prepared. Its response then counts itself."""
        if self.open_streams >= self._limits.streams:
            message = f"This worker is at its limit of {self._limits.streams} open streams."
            raise Unavailable(message, code="too_many_streams")
        self.open_streams += 1
        try:
            yield
        finally:
            self.open_streams -= 1

    def _check_length(self, length: int) -> None:
        if length > self._limits.body_bytes:
            message = f"The body is above the limit of {self._limits.body_bytes} bytes."
            raise TooLarge(message, code="body_too_large")

    def _check_buffers(self, length: int) -> None:
        # Small bodies always pass, so that a few stalled uploads cannot lock everyone out.
        if length > _SMALL_BODY and self._buffered > _LARGEST_BODIES * self._limits.body_bytes:
            message = "This worker is reading too many large bodies. Try again shortly."
            raise Unavailable(message, code="too_many_uploads")

    def _counted(self, caller: Caller) -> Caller:
        """Count a request against the caller's rate, in a token bucket of one minute's requests."""
        most, now = self._limits.requests_per_minute, time.monotonic()
        key = caller.tenant, caller.id
        left, then = self._allowances.pop(key, (most, now))
        left = min(most, left + (now - then) * most / 60)
        self._allowances[key] = (left - 1 if left >= 1 else left), now
        if len(self._allowances) > _TRACKED_CALLERS:
            self._allowances.popitem(last=False)
        if left < 1:
            error = RateLimited(f"The limit is {most} requests a minute for each caller.")
            error.retry_after = math.ceil((1 - left) * 60 / most)
            raise error
        return caller


@cache
def documented(schema: type[BaseModel], required: bool = True) -> dict[str, Any]:
    """Make the `openapi_extra` that describes a body which the route reads through the guard."""
    root = schema.model_json_schema()
    definitions = root.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items() if key != "discriminator"}

    content = {"application/json": {"schema": inlined(root)}}
    return {"requestBody": {"required": required, "content": content}}


def _as_caller(who: Any) -> Caller:
    if not who:
        raise Unauthenticated("Sign in first.")
    if isinstance(who, Mapping):
        who = Caller(who["id"], who.get("roles", ()), who.get("tenant"), who.get("claims", {}))
    if not isinstance(who, Caller):
        raise TypeError(f"The auth dependency must return a Caller, not {type(who).__name__}.")
    if who.id in (LOCAL.id, LOCAL_PROGRAM):
        raise Forbidden(f"The caller id {who.id!r} is reserved for a service without auth.")
    return who


def _check_without_auth(request: Request, cors: Sequence[str]) -> None:
    """Refuse other sites' pages. Without auth, whoever can send a request may do anything."""
    headers = request.headers
    origin, host = headers.get("origin"), headers.get("host", "")
    if origin is None and not headers.get("user-agent", "").startswith("Mozilla/"):
        return
    # A browser names no origin when a page reads from its own.
    origins = [origin] if origin else [f"http://{host}", f"https://{host}"]
    if "*" in cors or any(each in cors for each in origins):
        return
    # A name that someone else controls can be pointed at this machine, so it is not enough.
    if origins[0].partition("://")[2] != host or not is_loopback(host):
        raise Forbidden(
            "This service has no auth, so it serves pages only from its own loopback address. "
            "List the page's origin in Service(cors=[...]).",
            code="origin_not_allowed",
        )


def _check_forgery(request: Request, cors: Sequence[str]) -> None:
    """Refuse a cross-site post without a preflight, since cookies and logins ride along with it.

    Every other unsafe method has a preflight, which only the origins that may use cookies pass.
    """
    headers = request.headers
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if request.method != "POST" or origin in cors:
        return
    # Over plain HTTP, browsers send no Sec-Fetch-Site.
    foreign = (
        site in ("cross-site", "same-site")
        if site
        else origin is not None and origin.partition("://")[2] != headers.get("host")
    )
    preflighted = (
        headers.get("content-type", "").startswith("application/json")
        or headers.get("authorization", "").lower().startswith("bearer ")
        or "x-api-key" in headers
    )
    if foreign and not preflighted:
        raise Forbidden("A post from another site must be JSON.", code="origin_not_allowed")


def is_loopback(host: str) -> bool:
    """Whether a Host header, with or without a port, names this machine."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
