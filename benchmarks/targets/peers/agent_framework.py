"""agent-framework-ag-ui with no snapshot store and no keep-alive task."""

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework_ag_ui import AgentFrameworkAgent, add_agent_framework_fastapi_endpoint
from fastapi import FastAPI
from openai import AsyncOpenAI, DefaultAioHttpClient

from benchmarks.targets import shop

client = AsyncOpenAI(http_client=DefaultAioHttpClient())
agent = Agent(
    client=OpenAIChatCompletionClient(model=shop.MODEL, async_client=client),
    instructions=shop.INSTRUCTIONS,
    tools=[tool(shop.refund, approval_mode="always_require")],
)

app = FastAPI()
add_agent_framework_fastapi_endpoint(
    app,
    AgentFrameworkAgent(agent, require_confirmation=False),
    "/",
    keepalive_seconds=None,
    single_user=True,
)
