"""The target of `agui-hitl serve` in the tests of Slack."""

import asyncio
import os

from tests.notify.payments import payments
from tests.notify.slack_app import PEOPLE, slack_at


async def caller(user, team):
    if user == "U0SLOW":
        await asyncio.Event().wait()
    return PEOPLE.get((user, team))


service = payments(os.environ["STORE"], slack_at(os.environ["SLACK"], caller=caller), lease=2)
