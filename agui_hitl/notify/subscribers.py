"""Who is told, and what one attempt to tell them is."""

import base64
import hashlib
import logging
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

import standardwebhooks

from agui_hitl.callbacks import invoke_callback
from agui_hitl.operations.schemas import ApprovalEvent
from agui_hitl.telemetry import logger

Hook = Callable[[ApprovalEvent], object]

_POST_SECONDS = 10.0
_SECRET_BYTES = 24


@dataclass(frozen=True, repr=False)
class Webhook:
    """Where events are posted, signed as Standard Webhooks describes.

    Args:
        secret: `whsec_` and then at least 24 random bytes in base64.
    """

    url: str
    secret: str

    def __post_init__(self) -> None:
        if not _is_http(self.url):
            raise ValueError("A webhook's url must be an http or https URL.")
        if len(_key_of(self.secret)) < _SECRET_BYTES:
            raise ValueError(
                f"A webhook's secret is whsec_ and then at least {_SECRET_BYTES} bytes in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )


@dataclass(frozen=True)
class Subscriber:
    name: str
    """For the log, and the key of its document in the store. It holds no secret."""
    deliver: Callable[[ApprovalEvent], Awaitable[object]]
    """Raises unless the event was taken."""


class Refused(Exception):
    """Its message is safe to log."""


def hook_subscriber(hook: Hook) -> Subscriber:
    return Subscriber("on_approval", lambda event: invoke_callback(hook, event))


def webhook_subscriber(webhook: Webhook) -> Subscriber:
    import aiohttp  # Slow to load, and most services have no webhook.

    signer = standardwebhooks.Webhook(_key_of(webhook.secret))
    timeout = aiohttp.ClientTimeout(_POST_SECONDS)

    async def post(event: ApprovalEvent) -> None:
        body, now = event.model_dump_json(ensure_ascii=True), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(event.id, now, body),
        }
        try:
            async with (
                aiohttp.ClientSession(headers=headers, timeout=timeout, trust_env=True) as session,
                session.post(webhook.url, data=body, allow_redirects=False) as response,
            ):
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            # Its text may quote the URL, which often holds a token.
            raise Refused(type(error).__name__) from None
        if not 200 <= status < 300:
            raise Refused(f"status {status}")

    return Subscriber(f"webhook-{hashlib.sha256(webhook.url.encode()).hexdigest()[:12]}", post)


def cause(error: BaseException) -> str:
    """For the log. An exception's text may quote the event, so it is given only at DEBUG."""
    if isinstance(error, Refused):
        return str(error)
    text = repr(error) if logger.isEnabledFor(logging.DEBUG) else type(error).__name__
    return f"{text} at\n{''.join(traceback.format_tb(error.__traceback__))}"


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _key_of(secret: str) -> bytes:
    try:
        encoded = secret.removeprefix("whsec_").rstrip("=")
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""
