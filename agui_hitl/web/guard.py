"""What a request passes before a route sees it: origin, identity, rate and size."""

import ipaddress
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from agui_hitl.api.settings import Settings
from agui_hitl.core import jsontext
from agui_hitl.core.access import LOCAL
from agui_hitl.core.errors import (
    Forbidden,
    InvalidInput,
    RateLimited,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from agui_hitl.core.values import Caller, explain

M = TypeVar("M", bound=BaseModel)

_TRACKED_CALLERS = 10_000


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.open_streams = 0
        self._settings = settings
        self._limits = settings.limits
        self._allowances: OrderedDict[str, tuple[float, float]] = OrderedDict()

        async def local(request: Request) -> Caller:
            self._check_origin(request)
            return self._counted(LOCAL)

        async def signed_in(
            request: Request, who: Annotated[Any, Depends(settings.auth)]
        ) -> Caller:
            self._check_forgery(request)
            return self._counted(_as_caller(who))

        self.caller: Any = Depends(signed_in if settings.auth else local)
        """The default for a route's `caller` parameter."""

    async def json(self, request: Request) -> Any:
        """Read after the caller is known, and never past the limit, whatever the headers say."""
        limit, body = self._limits.body_bytes, bytearray()
        declared = request.headers.get("content-length", "")
        too_large = declared.isdecimal() and (len(declared) > 18 or int(declared) > limit)
        if not too_large:
            async for chunk in request.stream():
                body += chunk
                if too_large := len(body) > limit:
                    break
        if too_large:
            raise TooLarge(f"The body is above the limit of {limit} bytes.", code="body_too_large")
        return jsontext.loads(body or b"{}", "The body", self._limits.depth)

    async def body(self, request: Request, schema: type[M]) -> M:
        try:
            return schema.model_validate(await self.json(request))
        except ValidationError as error:
            raise InvalidInput(explain(error.errors())) from None

    def check_streams(self) -> None:
        if self.open_streams >= self._limits.streams:
            message = f"This worker is at its limit of {self._limits.streams} open streams."
            raise Unavailable(message, code="too_many_streams")

    def _counted(self, caller: Caller) -> Caller:
        """A token bucket that holds one minute's requests."""
        most, now = self._limits.requests_per_minute, time.monotonic()
        left, then = self._allowances.pop(caller.id, (most, now))
        left = min(most, left + (now - then) * most / 60)
        self._allowances[caller.id] = (left - 1 if left >= 1 else left), now
        if len(self._allowances) > _TRACKED_CALLERS:
            self._allowances.popitem(last=False)
        if left < 1:
            raise RateLimited(f"The limit is {most} requests a minute for each caller.")
        return caller

    def _check_origin(self, request: Request) -> None:
        """Without auth, being able to send a request is all the right there is."""
        origin = request.headers.get("origin")
        if origin is None or self._listed(origin):
            return
        # A name that someone else controls can be pointed at this machine, so it is not enough.
        host = request.headers.get("host", "")
        if origin.partition("://")[2] != host or not is_loopback(host):
            raise Forbidden(
                "This service has no auth, so it serves pages only from its own loopback address. "
                "List the page's origin in Service(cors=[...]).",
                code="origin_not_allowed",
            )

    def _check_forgery(self, request: Request) -> None:
        """A cookie rides along with a forged form post. A JSON post needs a preflight first."""
        headers = request.headers
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_json = headers.get("content-type", "").startswith("application/json")
        simple = request.method == "POST" and not is_json and "authorization" not in headers
        if foreign and simple and not self._listed(headers.get("origin", "")):
            raise Forbidden("A post from another site must be JSON.", code="origin_not_allowed")

    def _listed(self, origin: str) -> bool:
        return origin in self._settings.cors or "*" in self._settings.cors


def is_loopback(host: str) -> bool:
    """For a Host header, with or without a port."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def documented(schema: type[BaseModel], required: bool = True) -> dict[str, Any]:
    """`openapi_extra` for a body that the route reads through the guard."""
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
        who = Caller(who["id"], who.get("roles", ()))
    if not isinstance(who, Caller):
        raise TypeError(f"The auth dependency must return a Caller, not {type(who).__name__}.")
    if who.id == LOCAL.id:
        raise Forbidden(f"The caller id {LOCAL.id!r} is reserved for a service without auth.")
    return who
