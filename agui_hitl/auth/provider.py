"""What is said to an OpenID Connect provider, through Authlib. Only this needs the extra."""

import asyncio
import ipaddress
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.integrations.base_client import FrameworkIntegration, OAuthError
from authlib.integrations.base_client.errors import InvalidIDTokenError, InvalidUserInfoError
from authlib.integrations.starlette_client import StarletteOAuth2App

from agui_hitl.core.errors import Error, Unauthenticated, Unavailable
from agui_hitl.telemetry import logger

_TIMEOUT_SECONDS = 10.0
_CLOCK_SKEW_SECONDS = 30
_NEEDED_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_OPTIONAL_ENDPOINTS = ("userinfo_endpoint", "end_session_endpoint")

_DOWN = "The sign-in provider cannot be reached. Try again shortly."
_WRONG = "The sign-in provider gave an answer that cannot be used. The service's log says why."


class Provider:
    """One provider, and our client there.

    Its configuration and keys are read anew for each sign-in. So a new key works at once, and
    nobody is sent to a provider that is down.
    """

    def __init__(
        self, issuer: str, client_id: str, client_secret: str | None, scopes: Sequence[str]
    ) -> None:
        if not _is_private(issuer) or urlsplit(issuer).query:
            raise ValueError("The issuer must be an https URL, or an http URL on loopback.")
        if not client_id or not isinstance(client_id, str):
            raise ValueError("OIDC needs a client id.")
        self.issuer, self.client_id = issuer, client_id
        self._client_secret = client_secret or None
        self._scope = " ".join(dict.fromkeys(["openid", *scopes]))
        # Loading the trust store blocks, so each client must not do it again.
        self._http: dict[str, Any] = {
            "verify": httpx2.create_ssl_context(),
            "timeout": _TIMEOUT_SECONDS,
        }
        self._discovering: asyncio.Task[dict[str, Any]] | None = None

    async def sign_in_url(
        self, callback: str, *, state: str, nonce: str, verifier: str, ask_again: bool
    ) -> str:
        prompt = {"prompt": "login"} if ask_again else {}
        async with self._client() as client:
            made = await client.create_authorization_url(
                callback, state=state, nonce=nonce, code_verifier=verifier, **prompt
            )
            return str(made["url"])

    async def redeem(
        self,
        answer: Mapping[str, str],
        callback: str,
        *,
        nonce: str,
        verifier: str,
        missing: Callable[[dict[str, Any]], list[str]],
    ) -> tuple[str, dict[str, Any]]:
        """Exchange the code in a redirect for a verified ID token, and return it with its claims.

        Args:
            missing: Names the wanted claims that are absent. UserInfo is asked if there are any.
        """
        if "error" in answer:
            raise _refusal(answer["error"], answer.get("error_description"))
        async with self._client() as client:
            self._check_answer(answer, client.server_metadata)
            token = await client.fetch_access_token(
                callback, code=answer["code"], code_verifier=verifier
            )
            verified = await client.parse_id_token(token, nonce, leeway=_CLOCK_SKEW_SECONDS)
            if not verified or not verified.get("sub"):
                raise ValueError("there is no ID token that names a subject")
            claims = dict(verified)
            if missing(claims) and client.server_metadata.get("userinfo_endpoint"):
                # Given the ID token's claims, Authlib checks that both are about one person.
                access = {"access_token": token["access_token"], "userinfo": verified}
                claims = {**await client.userinfo(token=access), **claims}
            return token["id_token"], claims

    async def sign_out_url(self, after: str, id_token: str | None) -> str | None:
        async with self._client() as client:
            if not client.server_metadata.get("end_session_endpoint"):
                return None
            made = await client.create_logout_url(after, id_token, client_id=self.client_id)
            return str(made["url"])

    def _check_answer(self, answer: Mapping[str, str], configuration: dict[str, Any]) -> None:
        names_itself = configuration.get("authorization_response_iss_parameter_supported")
        if (names_itself or "iss" in answer) and answer.get("iss") != self.issuer:
            raise ValueError(f"the redirect names the issuer {answer.get('iss')!r}")
        if not answer.get("code"):
            raise ValueError("the redirect has no code")

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[StarletteOAuth2App]:
        """Give Authlib's client, and turn whatever fails into an error that a person can read."""
        try:
            async with asyncio.timeout(2 * _TIMEOUT_SECONDS):
                # Anyone can begin a sign-in, so all who do so at once share one request.
                if self._discovering is None or self._discovering.done():
                    self._discovering = asyncio.create_task(self._discover())
                yield self._configured(await asyncio.shield(self._discovering))
        except Exception as error:
            raise _failure(error) from None

    async def _discover(self) -> dict[str, Any]:
        async with asyncio.timeout(_TIMEOUT_SECONDS), httpx2.AsyncClient(**self._http) as http:
            response = await http.get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        found: dict[str, Any] = response.raise_for_status().json()
        if found.get("issuer") != self.issuer:
            raise ValueError(f"it calls itself {found.get('issuer')!r}, not {self.issuer!r}")
        for name in (*_NEEDED_ENDPOINTS, *filter(found.get, _OPTIONAL_ENDPOINTS)):
            if not _is_private(found.get(name)):
                raise ValueError(f"its {name} is {found.get(name)!r}, which is not an https URL")
        if "S256" not in (found.get("code_challenge_methods_supported") or ["S256"]):
            raise ValueError("it does not offer PKCE with S256")
        return found

    def _configured(self, configuration: dict[str, Any]) -> StarletteOAuth2App:
        options = {**self._http, "scope": self._scope, "code_challenge_method": "S256"}
        methods = configuration.get("token_endpoint_auth_methods_supported") or []
        only_posts = "client_secret_post" in methods and "client_secret_basic" not in methods
        if self._client_secret and only_posts:
            options["token_endpoint_auth_method"] = "client_secret_post"
        client = StarletteOAuth2App(
            FrameworkIntegration("oidc"),
            client_id=self.client_id,
            client_secret=self._client_secret,
            client_kwargs=options,
        )
        client.server_metadata.update(configuration)
        return client


def _failure(error: Exception) -> Error:
    logger.warning("Single sign-on failed: %s: %.500r", type(error).__name__, str(error))
    is_broken = isinstance(error, httpx2.HTTPStatusError) and error.response.is_server_error
    if is_broken or isinstance(error, httpx2.TransportError | TimeoutError):
        return Unavailable(_DOWN, code="auth_unavailable")
    is_invalid = isinstance(error, InvalidIDTokenError | InvalidUserInfoError)
    if isinstance(error, OAuthError) and not is_invalid:
        return _refused(error.error)
    return Unavailable(_WRONG, code="auth_unavailable")


def _refusal(code: str, description: str | None) -> Error:
    logger.warning("The provider refused a sign-in: %.100r: %.500r", code, description)
    if code == "access_denied":
        return Unauthenticated("The sign-in was cancelled, or the provider did not allow it.")
    return _refused(code)


def _refused(code: object) -> Error:
    # Free text from outside would look like our own words on the page.
    named = f" ({code})" if re.fullmatch(r"[a-z_]{1,40}", str(code)) else ""
    return Unauthenticated(f"The sign-in provider refused the request{named}.")


def _is_private(url: object) -> bool:
    """Whether nobody on the network can read or change what is sent to this address."""
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        host = parts.hostname or ""
        if parts.scheme == "http":
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        return parts.scheme == "https" and bool(host)
    except ValueError:
        return False
