"""The service before the deploy, which uses only what the first release had."""

from agui_hitl import Agent, Service
from agui_hitl.models import OpenAIModel
from tests.faults.chaos.payments import FIRST_TOOLS

service = Service(Agent(OpenAIModel("gpt-4.1", stall_timeout=2), tools=FIRST_TOOLS))
