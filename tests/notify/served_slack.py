"""The target of `agui-hitl serve` in the tests of Slack."""

import os

from tests.notify.payments import payments
from tests.notify.slack_app import slack_at

service = payments(os.environ["STORE"], slack_at(os.environ["SLACK"]), lease=2)
