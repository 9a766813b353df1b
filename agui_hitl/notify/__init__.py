"""Telling other systems of approvals: a function, or a signed webhook."""

import functools

from agui_hitl.notify import courier
from agui_hitl.notify.subscribers import (
    Hook,
    Subscriber,
    Webhook,
    hook_subscriber,
    webhook_subscriber,
)
from agui_hitl.operations.settings import Job

__all__ = ["Hook", "Webhook", "jobs"]


def jobs(hook: Hook | None, webhook: Webhook | None, lease: float) -> list[Job]:
    """A courier for each, so that one which is down does not delay the other."""
    subscribers: list[Subscriber] = []
    if hook is not None:
        if not callable(hook):
            raise TypeError("on_approval takes a function of one ApprovalEvent.")
        subscribers.append(hook_subscriber(hook))
    if webhook is not None:
        if not isinstance(webhook, Webhook):
            raise TypeError("webhook takes Webhook(url, secret).")
        subscribers.append(webhook_subscriber(webhook))
    return [functools.partial(courier.prepare, each, lease) for each in subscribers]
