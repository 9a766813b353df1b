"""A browser's session, from the attempt to sign in to the sign-out.

An *attempt* lasts while the person is at the provider. Each has a cookie of its own, named by its
`state`, so that several tabs can sign in at once, and any worker can finish what another began.
"""

import re
import secrets
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import msgspec
from fastapi import Request, Response

from agui_hitl.approvals.access import LOCAL, LOCAL_PROGRAM
from agui_hitl.auth.claims import ClaimMapping
from agui_hitl.auth.cookies import COOKIE_CHARS, MOST_CHARS, Cookies, Site
from agui_hitl.core.errors import Error, Forbidden, Unauthenticated
from agui_hitl.core.values import Caller
from agui_hitl.operations.sign_on import SESSION_ENDS

if TYPE_CHECKING:
    from agui_hitl.auth.provider import Provider


_SESSION = "session"
_SIGNED_OUT = "signed-out"
_SIGNED_OUT_SECONDS = 30 * 24 * 3600
_ATTEMPT = re.compile(r"try-[0-9a-f]{32}")
_ATTEMPT_SECONDS = 15 * 60
_MOST_ATTEMPTS = 5


@dataclass(frozen=True, kw_only=True)
class SessionSettings:
    """The arguments of `OIDC`, which has their meanings."""

    provider: "Provider"
    secret: bytes = field(repr=False)
    lifetime: float
    mapping: ClaimMapping
    only_roles: Collection[str] | None


class _Attempt(msgspec.Struct, array_like=True):
    began: float
    nonce: str
    verifier: str


class _Session(msgspec.Struct, array_like=True):
    began: float
    id: str
    roles: list[str]
    tenant: str | None
    claims: dict[str, Any]
    id_token: str | None = None
    """Some providers want it back at sign-out."""


class Sessions:
    """Begins, reads and ends the sessions of one service."""

    def __init__(self, settings: SessionSettings, public_url: str, cors: Sequence[str]) -> None:
        self.site = Site.at(public_url)
        self._settings = settings
        self._provider = provider = settings.provider
        self._cors = cors
        kept = None if settings.only_roles is None else sorted(settings.only_roles)
        context = provider.issuer, provider.client_id, settings.mapping, kept
        self._cookies = Cookies(self.site, settings.secret, context)

    def caller(self, request: Request) -> Caller | None:
        """The person whose session a request has. Raises Forbidden if the request is forged."""
        session = self._live_session(request)
        if session is None:
            return None
        if request.method not in ("GET", "HEAD", "OPTIONS"):
            self._check_origin(request, self._cors)
        request.scope[SESSION_ENDS] = session.began + self._settings.lifetime
        return Caller(session.id, session.roles, session.tenant, session.claims)

    async def begin(self, request: Request, response: Response) -> str:
        """Begin an attempt, and return the provider's address to send the browser to."""
        self._check_origin(request)
        state = secrets.token_hex(16)
        attempt = _Attempt(time.time(), secrets.token_urlsafe(16), secrets.token_urlsafe(32))
        url = await self._provider.sign_in_url(
            self.site.callback,
            state=state,
            nonce=attempt.nonce,
            verifier=attempt.verifier,
            # The provider's session may have outlived ours, and would let the next person in.
            ask_again=_SIGNED_OUT in self._cookies.names(request),
        )
        for abandoned in self._attempts(request)[_MOST_ATTEMPTS - 1 :]:
            self._cookies.remove(response, abandoned)
        name = f"try-{state}"
        self._cookies.write(response, name, self._cookies.seal(name, attempt), _ATTEMPT_SECONDS)
        return url

    async def finish(self, request: Request, response: Response) -> None:
        """Turn the provider's answer to an attempt into a session."""
        name = f"try-{request.query_params.get('state')}"
        attempt = self._cookies.read(request, name, _Attempt)
        if attempt is None or time.time() > attempt.began + _ATTEMPT_SECONDS:
            if self._live_session(request):
                return  # The Back button has led here again.
            raise Unauthenticated(
                "This sign-in took too long, or was not begun in this browser. "
                "It also needs cookies to be allowed."
            )
        self._cookies.remove(response, name)
        id_token, claims = await self._provider.redeem(
            request.query_params,
            self.site.callback,
            nonce=attempt.nonce,
            verifier=attempt.verifier,
            missing=self._settings.mapping.missing,
        )
        sealed = self._seal_session(self._caller_from(claims), id_token)
        self._cookies.write(response, _SESSION, sealed, self._settings.lifetime)
        self._cookies.remove(response, _SIGNED_OUT)

    async def end(self, request: Request, response: Response) -> str | None:
        """End the session, and return the address that ends the provider's too, if it has one."""
        self._check_origin(request)
        for name in (_SESSION, *self._attempts(request)):
            self._cookies.remove(response, name)
        self._cookies.write(response, _SIGNED_OUT, "1", _SIGNED_OUT_SECONDS)
        session = self._cookies.read(request, _SESSION, _Session)
        if session is not None:
            # The provider has logged why. Its failure must not keep anyone signed in here.
            with suppress(Error):
                return await self._provider.sign_out_url(self.site.inbox, session.id_token)
        return None

    def _live_session(self, request: Request) -> _Session | None:
        session = self._cookies.read(request, _SESSION, _Session)
        is_live = session is not None and time.time() < session.began + self._settings.lifetime
        return session if is_live else None

    def _attempts(self, request: Request) -> list[str]:
        """The names of the browser's attempts, newest first."""

        def began(name: str) -> float:
            attempt = self._cookies.read(request, name, _Attempt)
            return attempt.began if attempt else 0

        names = filter(_ATTEMPT.fullmatch, self._cookies.names(request))
        return sorted(names, key=began, reverse=True)

    def _check_origin(self, request: Request, others: Sequence[str] = ()) -> None:
        # SameSite would let in other ports and sibling domains. Browsers name the origin of every
        # request that may change something.
        origin = request.headers.get("origin")
        if origin != self.site.origin and (origin == "*" or origin not in others):
            message = f"Single sign-on works only from the inbox at {self.site.inbox}."
            raise Forbidden(message, code="origin_not_allowed")

    def _caller_from(self, claims: dict[str, Any]) -> Caller:
        mapping, kept = self._settings.mapping, self._settings.only_roles
        elsewhere = claims.get("_claim_names")
        if isinstance(elsewhere, dict) and mapping.roles in elsewhere.keys() - claims.keys():
            raise Unauthenticated(
                f"The sign-in provider left out your {mapping.roles}, as it does if there are too "
                "many. An administrator can have it send only those that this service needs."
            )
        caller = mapping.caller(claims)
        if caller.id in (LOCAL.id, LOCAL_PROGRAM):
            raise Forbidden(f"The caller id {caller.id!r} is reserved for a service without auth.")
        return replace(caller, roles=[r for r in caller.roles if kept is None or r in kept])

    def _seal_session(self, caller: Caller, id_token: str) -> str:
        parts = time.time(), caller.id, list(caller.roles), caller.tenant, dict(caller.claims)
        sealed = self._cookies.seal(_SESSION, _Session(*parts, id_token))
        if len(sealed) > COOKIE_CHARS:
            sealed = self._cookies.seal(_SESSION, _Session(*parts))
        if len(sealed) > MOST_CHARS:
            raise Forbidden(
                f"Your {len(caller.roles)} roles and your claims do not fit in a cookie. "
                "An administrator can list the roles that matter in only_roles."
            )
        return sealed
