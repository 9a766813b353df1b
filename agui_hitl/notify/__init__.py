"""Telling of approvals: systems by a function or a webhook, and people by Apprise or Slack."""

import functools
from collections.abc import Callable, Sequence

from agui_hitl.notify.apprise import Apprise
from agui_hitl.notify.channel import Channel
from agui_hitl.notify.delivery import Delivery
from agui_hitl.notify.slack import Slack
from agui_hitl.notify.subscribers import Hook, Webhook, hook_subscriber, webhook_subscriber
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker

__all__ = ["Apprise", "Hook", "Slack", "Webhook"]


def jobs(hook: Hook | None, webhook: Webhook | None) -> list[Callable[[Worker], Job]]:
    """Give each subscriber its own job, so that one which is down does not delay the other."""
    subscribers = []
    if hook is not None:
        if not callable(hook):
            raise TypeError("notify or on_approval takes a function of one ApprovalEvent.")
        subscribers.append(hook_subscriber(hook))
    if webhook is not None:
        if not isinstance(webhook, Webhook):
            raise TypeError("webhook takes Webhook(url, secret).")
        subscribers.append(webhook_subscriber(webhook))
    return [functools.partial(Delivery, subscriber) for subscriber in subscribers]


def channel_jobs(
    channels: Sequence[Channel], public_url: Callable[[], str | None]
) -> list[Callable[[Worker], Job]]:
    """Do the same for each channel. The URL is read again at start, as `serve` may replace it."""
    if not isinstance(channels, Sequence) or not all(isinstance(c, Channel) for c in channels):
        raise TypeError("channels takes a list of Apprise(...) and Slack(...).")
    if not channels:
        return []
    if public_url() is None:
        raise ValueError(
            "channels needs public_url, since each notice links to the inbox: "
            'Service(..., public_url="https://example.com/agent").'
        )
    if len({channel.key for channel in channels}) < len(channels):
        raise ValueError("Give each channel of the same kind its own name=.")
    return [job for channel in channels for job in channel.jobs(lambda: public_url() or "")]
