"""The service that the chaos run serves: the real adapter, at OPENAI_BASE_URL."""

from agui_hitl import Agent, Service
from agui_hitl.models import OpenAIModel
from tests.faults.tools import TOOLS

model = OpenAIModel("gpt-4.1", stall_timeout=2)
billing = Agent(model, name="billing", tools=TOOLS)
service = Service(Agent(model, tools=[*TOOLS, billing.as_tool()]))
