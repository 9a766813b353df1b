"""Requests as Slack messages, which people decide with a click."""

import functools
from collections.abc import Callable

from agui_hitl.notify.channel import Channel
from agui_hitl.notify.slack.api import SLACK_API, Api
from agui_hitl.notify.slack.clicks import Clicks, Identify
from agui_hitl.notify.slack.messages import ChooseChannel, Messages
from agui_hitl.notify.subscribers import Subscriber, is_http
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import Storage

__all__ = ["Slack"]


class Slack(Channel):
    """Posts each request with Approve and Reject. Pass it in `Service(channels=[...])`.

    The Slack app must send its interactions to `/slack/actions` under the service's `public_url`.

    Args:
        token: The app's bot token.
        signing_secret: The app's signing secret, which proves that a click comes from Slack.
        channel: The id of the channel for requests without a tenant. Or a function, sync or async,
            that is given any request's `ApprovalRecord` and returns an id, or None to post nothing.
        caller: A function, sync or async, that is given the Slack ids of a user and of their team.
            It returns their `Caller`, or None if they may decide nothing.
        base_url: The address of Slack's Web API.
        name: Tells this channel from another of its kind. A new name makes a new subscriber.
    """

    def __init__(
        self,
        *,
        token: str,
        signing_secret: str,
        channel: str | ChooseChannel,
        caller: Identify,
        base_url: str = SLACK_API,
        name: str | None = None,
    ) -> None:
        super().__init__("slack", "slack_sdk", name)
        for label, secret in (("token", token), ("signing_secret", signing_secret)):
            if not (isinstance(secret, str) and secret.strip() and secret.strip().isprintable()):
                raise ValueError(f"Slack needs the app's {label}, as one line of text.")
        if not (callable(channel) or (isinstance(channel, str) and channel)):
            raise TypeError("channel takes a channel's id, or a function of an ApprovalRecord.")
        if not callable(caller):
            raise TypeError("caller takes a function of a Slack user's id and their team's id.")
        if not (isinstance(base_url, str) and is_http(base_url)):
            raise ValueError("base_url must be an http or https URL.")
        self._api = Api(token.strip(), signing_secret.strip(), base_url)
        self._channel = channel
        self._caller = caller

    def jobs(self, public_url: Callable[[], str]) -> list[Callable[[Worker], Job]]:
        clicks = functools.partial(Clicks, self.key, self._api, self._caller)
        return [*super().jobs(public_url), clicks]

    def _subscriber(self, storage: Storage, public_url: str) -> Subscriber:
        messages = Messages(self.key, self._api, self._channel, storage, public_url)
        return Subscriber(self.key, self.key, messages.deliver, messages.tidy, overlaps=True)
