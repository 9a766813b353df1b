"""Callers who sign in to the inbox at an OpenID Connect provider."""

import math
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from typing import Any

from fastapi import Request, Response

from agui_hitl.auth.claims import ClaimMapping
from agui_hitl.auth.deferred import DeferredDependency
from agui_hitl.auth.sessions import Sessions, SessionSettings
from agui_hitl.core.errors import Unauthenticated
from agui_hitl.core.values import Duration, seconds
from agui_hitl.operations.sign_on import SingleSignOn

_SECRET_BYTES = 32


class OIDC(SingleSignOn):
    """Signs people in to the inbox at an OpenID Connect provider, and keeps them so by cookie.

    It needs the extra `oidc`, and `Service(public_url=...)`. At the provider, register
    `PUBLIC_URL/inbox/oidc/callback` as the redirect URI, and `PUBLIC_URL/inbox` as the address
    after sign-out.

    Example:
        auth = OIDC(
            issuer="https://login.example.com",
            client_id="approvals",
            client_secret=os.environ["CLIENT_SECRET"],
            session_secret=os.environ["SESSION_SECRET"],
            also=ApiKeys({os.environ["BILLING_KEY"]: Caller("billing")}),
        )
        service = Service(agent, auth=auth, public_url="https://example.com/agent")

    Args:
        issuer: The provider's issuer URL, exactly as its tokens name it.
        client_id: The id under which the service is registered at the provider.
        client_secret: That client's secret, or None for a public client.
        session_secret: At least 32 random bytes, the same on every worker, that encrypt the
            cookies. Changing it ends every session.
        also: Another auth dependency, such as `ApiKeys` or `JWT`. It judges each request that has
            a bearer token or an API key, or that has no session.
        scopes: The scopes to ask for. `openid` is always among them.
        session_lifetime: How long a sign-in lasts, in seconds or as a `timedelta`.
        roles_claim: The claim that holds the caller's roles: its name, or a dotted path.
        id_claim: The claim that holds the caller's id. Choose one that users cannot change.
        tenant_claim: The claim that holds the caller's tenant. A person without it is refused.
        claims: The claims to copy into `Caller.claims`, each by its name or a dotted path.
        only_roles: If given, a person's other roles are dropped, which keeps the cookie small.

    Raises:
        ImportError: The extra is not installed.
    """

    def __init__(
        self,
        *,
        issuer: str,
        client_id: str,
        client_secret: str | None = None,
        session_secret: str | bytes,
        also: Callable[..., Any] | None = None,
        scopes: Sequence[str] = ("openid", "profile"),
        session_lifetime: Duration = timedelta(hours=8),
        roles_claim: str = "roles",
        id_claim: str = "sub",
        tenant_claim: str | None = None,
        claims: Sequence[str] = (),
        only_roles: Collection[str] | None = None,
    ) -> None:
        try:
            from agui_hitl.auth.provider import Provider
        except ModuleNotFoundError as error:
            install = "pip install 'agui-hitl[oidc]'"
            raise ImportError(f"OIDC needs {error.name}. Install it with: {install}") from None
        secret = session_secret.encode() if isinstance(session_secret, str) else session_secret
        if not isinstance(secret, bytes) or len(secret) < _SECRET_BYTES:
            raise ValueError(f"The session secret needs at least {_SECRET_BYTES} bytes.")
        lifetime = seconds(session_lifetime)
        if type(lifetime) not in (int, float) or not 0 < lifetime < math.inf:
            raise ValueError(f"session_lifetime takes seconds above zero, not {lifetime!r}.")
        if isinstance(scopes, str) or isinstance(only_roles, str):
            raise TypeError("scopes and only_roles each take a list of names, not one string.")
        if also is not None and (not callable(also) or isinstance(also, OIDC)):
            raise TypeError("also takes one auth dependency of another kind, such as ApiKeys.")
        self._settings = SessionSettings(
            provider=Provider(issuer, client_id, client_secret, scopes),
            secret=secret,
            lifetime=lifetime,
            mapping=ClaimMapping(id_claim, roles_claim, tenant_claim, claims),
            only_roles=None if only_roles is None else frozenset(only_roles),
        )
        self._also = None if also is None else DeferredDependency(also)
        self._sessions: Sessions | None = None

    async def __call__(self, request: Request, response: Response) -> Any:
        """Return the caller of a request's session, or what `also` returns. FastAPI calls this.

        Args:
            request: The request, with its cookies.
            response: Takes the headers that `also` sets.

        Raises:
            Unauthenticated: There is no session, or it has ended.
            Forbidden: A page of another origin tried to change something with the session.
        """
        if self._sessions is None:
            raise RuntimeError("OIDC cannot be wrapped. Give it to Service(auth=...) itself.")
        prefers_also = self._also is not None and _shows_credentials(request)
        if not prefers_also and (caller := self._sessions.caller(request)):
            return caller
        if self._also is None:
            raise Unauthenticated(f"Sign in at {self._sessions.site.inbox}.")
        return await self._also.solve(request, response)


def attach(auth: OIDC, public_url: str | None, cors: Sequence[str]) -> Sessions:
    """Tell `auth` where its service is, and return the sessions that it then has."""
    if public_url is None:
        raise ValueError(
            "OIDC needs the address at which people reach the service. "
            "Set Service(public_url=...), or --public-url."
        )
    sessions = Sessions(auth._settings, public_url, cors)
    if auth._sessions and auth._sessions.site != sessions.site:
        raise ValueError("This OIDC belongs to another service. Make one for each.")
    auth._sessions = sessions
    return sessions


def _shows_credentials(request: Request) -> bool:
    is_bearer = request.headers.get("authorization", "").lower().startswith("bearer ")
    return is_bearer or "x-api-key" in request.headers
