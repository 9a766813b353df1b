"""Talking to Slack, within its rate limits. Its SDK is imported only once it is needed."""

import logging
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from agui_hitl.core.jsontext import Json
from agui_hitl.notify.subscribers import NotDelivered

SLACK_API = "https://slack.com/api/"

_RESPONSE_ORIGIN = "https://hooks.slack.com/"
_CALL_SECONDS = 10
_USUAL_WAIT_SECONDS = 30.0
_MAY_HAVE_WORKED = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}

_unheard = logging.Logger("unheard", logging.CRITICAL)
"""The SDK would log each message whole."""


class Refused(NotDelivered):
    """Slack is known not to have done what was asked.

    Args:
        code: Slack's name for the error.
    """

    def __init__(self, method: str, code: str, retry_after: float = 0) -> None:
        super().__init__(f"{method} failed with {code[:64]!r}", retry_after)
        self.code = code


class Api:
    """One Slack app. Whatever fails is raised as `NotDelivered`, with no secret in it."""

    def __init__(self, token: str, signing_secret: str, base_url: str) -> None:
        self._token = token
        self._signing_secret = signing_secret
        self._base_url = base_url
        self._limited_until: dict[str, float] = {}

    def has_signed(self, body: bytes, headers: Mapping[str, str]) -> bool:
        """Whether Slack sent this body to this app within the last five minutes."""
        from slack_sdk.signature import SignatureVerifier

        at, signature = headers.get("x-slack-request-timestamp"), headers.get("x-slack-signature")
        if not (at and signature) or len(at) > 20:
            return False
        return SignatureVerifier(self._signing_secret).is_valid(body, at, signature)

    async def call(self, method: str, **arguments: Any) -> Json:
        import aiohttp
        from slack_sdk.errors import SlackApiError
        from slack_sdk.web.async_client import AsyncWebClient

        if (wait := self._limited_until.get(method, 0) - time.monotonic()) > 0:
            raise Refused(method, "ratelimited", wait)
        # Without retries of its own, which would post a message twice after a lost reply.
        client = AsyncWebClient(
            self._token, self._base_url, _CALL_SECONDS, logger=_unheard, retry_handlers=[]
        )
        try:
            response = await getattr(client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            raise self._failure(method, error.response) from None
        except aiohttp.ClientConnectorError as error:
            raise Refused(method, type(error).__name__) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NotDelivered(f"{method} failed with {type(error).__name__}") from None
        return dict(response.data)

    def may_respond_at(self, url: str) -> bool:
        base = urlsplit(self._base_url)
        return url.startswith((_RESPONSE_ORIGIN, f"{base.scheme}://{base.netloc}/"))

    async def respond(self, url: str, message: Json) -> None:
        """Post to a click's `response_url`. The SDK's client for that would follow redirects."""
        import aiohttp

        timeout = aiohttp.ClientTimeout(_CALL_SECONDS)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
                session.post(url, json=message, allow_redirects=False) as response,
            ):
                if response.status != 200:
                    raise NotDelivered(f"response_url answered {response.status}")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NotDelivered(f"response_url failed with {type(error).__name__}") from None

    def _failure(self, method: str, response: Any) -> NotDelivered:
        # After a reply that is not JSON, this is aiohttp's response and not the SDK's.
        status = getattr(response, "status_code", None) or getattr(response, "status", None)
        if status == 429:
            asked = response.headers.get("Retry-After", "")
            wait = max(1.0, float(asked[:6])) if asked.isdecimal() else _USUAL_WAIT_SECONDS
            self._limited_until[method] = time.monotonic() + wait
            return Refused(method, "ratelimited", wait)
        data = getattr(response, "data", None)
        code = data.get("error") if isinstance(data, dict) else None
        if status == 200 and isinstance(code, str) and code not in _MAY_HAVE_WORKED:
            return Refused(method, code)
        return NotDelivered(f"{method} failed with status {status}")
