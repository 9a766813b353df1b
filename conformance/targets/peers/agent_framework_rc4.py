"""The reference agent on agent-framework-ag-ui 1.0.0rc4, which has no store to turn on."""

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework_ag_ui import add_agent_framework_fastapi_endpoint
from fastapi import FastAPI

from .. import reference

agent = Agent(
    client=OpenAIChatCompletionClient(model=reference.MODEL),
    instructions=reference.INSTRUCTIONS,
    tools=[
        tool(reference.ping),
        tool(reference.get_value),
        tool(reference.apply_delta, approval_mode="always_require"),
        tool(reference.rebuild_in_time, name="rebuild", approval_mode="always_require"),
    ],
)

app = FastAPI()
add_agent_framework_fastapi_endpoint(app, agent, "/")
