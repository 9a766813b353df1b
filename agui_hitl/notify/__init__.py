"""Telling other systems of approvals, through a function or a signed webhook."""

import functools
from collections.abc import Callable

from agui_hitl.notify.delivery import Delivery
from agui_hitl.notify.subscribers import Hook, Webhook, hook_subscriber, webhook_subscriber
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker

__all__ = ["Hook", "Webhook", "jobs"]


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
