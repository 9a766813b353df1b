"""The subscribers that are told of approval events: a function, or a webhook."""

import base64
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlsplit

import standardwebhooks

from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.callbacks import invoke
from agui_hitl.telemetry import describe

Hook = Callable[[ApprovalEvent], object]
"""A function, sync or async, that is told of an event. If it raises, it is told again later."""

_POST_SECONDS = 10.0
_SECRET_BYTES = 24


@dataclass(frozen=True, repr=False)
class Webhook:
    """An address that each `ApprovalEvent` is posted to, signed as Standard Webhooks describes.

    Args:
        url: An http or https URL. Any reply but a 2xx makes the service try again later.
        secret: The signing key: `whsec_` and then at least 24 random bytes in base64.
    """

    url: str
    secret: str

    def __post_init__(self) -> None:
        if not is_http(self.url):
            raise ValueError("A webhook's url must be an http or https URL.")
        if len(_key_of(self.secret)) < _SECRET_BYTES:
            raise ValueError(
                f"A webhook's secret is whsec_ and then at least {_SECRET_BYTES} bytes in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )


@dataclass(frozen=True)
class Subscriber:
    """Something that is told of events."""

    name: str
    """Names it in the log and in the health check. It holds no secret."""
    key: str
    """Names its progress in the store."""
    deliver: Callable[[ApprovalEvent], Awaitable[object]]
    """Makes one attempt, and raises unless the event was taken."""
    tidy: Callable[[], Awaitable[None]] | None = None
    """Catches up with what no event tells, such as an erasure. It is called now and then."""
    overlaps: bool = False
    """Whether other events may pass a slow one. A user's own code is promised one at a time."""


class NotDelivered(Exception):
    """A receiver did not take an event. The message is safe to log.

    Args:
        retry_after: The seconds for which the receiver has asked to be left alone. Failures that
            have it, and the same message, are retried one after another.
    """

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def hook_subscriber(hook: Hook) -> Subscriber:
    return Subscriber("notify", "on_approval", lambda event: invoke(hook, event))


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
            raise NotDelivered(type(error).__name__) from None
        if not 200 <= status < 300:
            raise NotDelivered(f"status {status}")

    name = f"webhook-{hashlib.sha256(webhook.url.encode()).hexdigest()[:12]}"
    return Subscriber(name, name, post)


def cause(error: BaseException) -> str:
    """Say for the log why an attempt failed."""
    return str(error) if isinstance(error, NotDelivered) else describe(error)


def is_http(url: str) -> bool:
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
