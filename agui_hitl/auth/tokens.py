"""Callers who show a JSON Web Token, and the keys that verify it."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlsplit

import aiohttp
import jwt
from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from agui_hitl.auth.claims import ClaimMapping
from agui_hitl.core.errors import Unauthenticated, Unavailable
from agui_hitl.core.values import Caller
from agui_hitl.telemetry import logger

_TOKEN = HTTPBearer(scheme_name="JWT", bearerFormat="JWT", auto_error=False)

_SECRET_ALGORITHMS = ["HS256", "HS384", "HS512"]
_SECRET_BYTES = 32
_CLOCK_SKEW_SECONDS = 30

_FETCH_TIMEOUT_SECONDS = 5.0
_FETCH_GAP_SECONDS = 5.0
"""The least time between fetches of the keys, since anyone can send an unknown key id."""
_FRESH_SECONDS = 300.0
"""The age at which the keys are fetched again. Known keys keep working during the fetch."""
_TRUSTED_SECONDS = 3600.0
"""The age at which the keys stop working, if no later fetch has succeeded."""

_TOKEN_ERRORS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidAudienceError: "The token is meant for another audience.",
    jwt.InvalidIssuerError: "The token is from another issuer.",
    jwt.InvalidAlgorithmError: "The token's algorithm does not fit the key.",
    jwt.InvalidSignatureError: "The token's signature is wrong.",
}


class JWT:
    """Authenticates callers by a signed token, sent as `Authorization: Bearer TOKEN`.

    By default the token's `sub` claim is the caller's id, and it must also have `iss`, `aud` and
    `exp`. Give either `secret` or `jwks_url`.

    Example:
        auth = JWT(
            issuer="https://login.example.com/",
            audience="shop",
            jwks_url="https://login.example.com/.well-known/jwks.json",
        )

    Args:
        issuer: The value that the `iss` claim must have.
        audience: The value that the `aud` claim must hold. If you give several, one is enough.
        secret: The shared secret of HMAC tokens. It must have at least 32 bytes.
        jwks_url: Where the issuer publishes its public keys, for RSA, EC and Ed25519 tokens.
        roles_claim: The claim that holds the caller's roles: its name, or a dotted path such
            as `realm_access.roles`. The claims `scope` and `scp` are split at spaces.
        id_claim: The claim that holds the caller's id, such as `oid` for Entra: its name, or a
            dotted path. Choose one that users cannot change.
        audience_claim: The claim that must hold the audience if a token has no `aud`, such as
            `client_id` for Cognito's access tokens. A token that has `aud` is judged by that.
        tenant_claim: The claim that holds the caller's tenant, such as `tid` or `org_id`: its name,
            or a dotted path. A token without it is then refused.
        claims: The claims to copy into `Caller.claims`, each by its name or a dotted path.
    """

    def __init__(
        self,
        *,
        issuer: str,
        audience: str | Sequence[str],
        secret: str | bytes | None = None,
        jwks_url: str | None = None,
        roles_claim: str = "roles",
        id_claim: str = "sub",
        audience_claim: str = "aud",
        tenant_claim: str | None = None,
        claims: Sequence[str] = (),
    ) -> None:
        if not issuer or not audience:
            raise ValueError("JWT needs an issuer and an audience.")
        if not audience_claim:
            raise ValueError("audience_claim must name a claim.")
        if (secret is None) == (jwks_url is None):
            raise ValueError("JWT takes either secret or jwks_url.")
        self._keys = _KeySet(jwks_url) if jwks_url is not None else _Secret(secret or b"")
        self._issuer = issuer
        self._audiences = [audience] if isinstance(audience, str) else list(audience)
        self._audience_claim = audience_claim
        self._mapping = ClaimMapping(id_claim, roles_claim, tenant_claim, claims)

    async def __call__(
        self, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_TOKEN)]
    ) -> Caller:
        """Return the caller whose token a request holds. FastAPI calls this as a dependency.

        Args:
            bearer: The request's `Authorization: Bearer` credentials, if any.

        Raises:
            Unauthenticated: The token is missing or not valid.
            Unavailable: The issuer's keys cannot be fetched.
        """
        if bearer is None:
            raise Unauthenticated("Send a token, as `Authorization: Bearer`.")
        try:
            claims = await self._verified(bearer.credentials)
        except jwt.MissingRequiredClaimError as error:
            raise Unauthenticated(f"The token has no {error.claim} claim.") from None
        except jwt.PyJWTError as error:
            raise Unauthenticated(
                _TOKEN_ERRORS.get(type(error), "The token is malformed.")
            ) from None
        return self._mapping.caller(claims)

    async def _verified(self, token: str) -> dict[str, Any]:
        key, algorithms = await self._keys.find(jwt.get_unverified_header(token).get("kid"))
        claims = jwt.decode(
            token,
            key,
            algorithms,
            issuer=self._issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["iss", "exp"], "verify_aud": False},
        )
        self._check_audience(claims)
        return claims

    def _check_audience(self, claims: dict[str, Any]) -> None:
        # `aud` always wins, so that a token which our client got for another API is refused.
        name = "aud" if "aud" in claims else self._audience_claim
        found = claims.get(name)
        if not found:
            raise jwt.MissingRequiredClaimError(name)
        named = found if isinstance(found, list) else [found]
        is_text = all(isinstance(each, str) for each in named)
        if not is_text or not any(audience in named for audience in self._audiences):
            raise jwt.InvalidAudienceError


class _Secret:
    """The shared secret that verifies HMAC tokens."""

    def __init__(self, secret: str | bytes) -> None:
        self._secret = secret.encode() if isinstance(secret, str) else secret
        if len(self._secret) < _SECRET_BYTES:
            raise ValueError(f"A JWT secret needs at least {_SECRET_BYTES} bytes.")
        try:
            jwt.encode({}, self._secret, "HS256")
        except jwt.InvalidKeyError:
            raise ValueError("That secret is a public or private key. Use jwks_url.") from None

    async def find(self, key_id: str | None) -> tuple[Any, list[str]]:
        return self._secret, _SECRET_ALGORITHMS


class _KeySet:
    """An issuer's public keys, fetched from its JWKS URL and cached.

    PyJWT's own client is not used, because it blocks the event loop.
    """

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("jwks_url must be an http or https URL.")
        self._url = url
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None) -> tuple[Any, list[str]]:
        """Return the key with this id and its algorithm. Only an unknown id waits for a fetch."""
        key = self._known(key_id)
        if key is None or time.monotonic() - self._fetched > _FRESH_SECONDS:
            fetching = self._fetch_if_due()
            if key is None and not fetching.done():
                await asyncio.shield(fetching)
                key = self._known(key_id)
        if key is not None:
            return key.key, [key.algorithm_name]
        if self._tried > self._fetched:
            raise Unavailable("The issuer's keys cannot be fetched.", code="auth_unavailable")
        raise Unauthenticated("The token is signed with a key that the issuer does not publish.")

    def _known(self, key_id: str | None) -> jwt.PyJWK | None:
        if time.monotonic() - self._fetched > _TRUSTED_SECONDS:
            return None
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    def _fetch_if_due(self) -> asyncio.Task[None]:
        due = time.monotonic() - self._tried >= _FETCH_GAP_SECONDS
        if self._fetching is None or (self._fetching.done() and due):
            self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        try:
            self._keys = await self._download()
        except Exception as error:
            logger.warning("jwks_url cannot be fetched: %s: %s", type(error).__name__, error)
            self._tried = time.monotonic()
        else:
            self._fetched = self._tried = time.monotonic()

    async def _download(self) -> list[jwt.PyJWK]:
        timeout = aiohttp.ClientTimeout(_FETCH_TIMEOUT_SECONDS)
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.get(self._url, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise ConnectionError(f"status {response.status}")
            published = jwt.PyJWKSet.from_json(await response.text())
        # HMAC keys are dropped, since anyone who reads a published one could sign tokens with it.
        return [k for k in published if k.key_type != "oct" and k.public_key_use in (None, "sig")]
