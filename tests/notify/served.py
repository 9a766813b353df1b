"""The target of `agui-hitl serve` in the crash test."""

import os

from agui_hitl import Webhook
from tests.notify.parts import SECRET, service_on

service = service_on(os.environ["STORE"], webhook=Webhook(os.environ["RECEIVER"], SECRET), lease=2)
