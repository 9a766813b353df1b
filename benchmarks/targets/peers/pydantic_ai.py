"""Pydantic AI with no conversation store: the client's history is all it has."""

from fastapi import FastAPI, Request
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter

from benchmarks.targets import shop

client = AsyncOpenAI(http_client=DefaultAioHttpClient())
agent = Agent(
    OpenAIChatModel(shop.MODEL, provider=OpenAIProvider(openai_client=client)),
    instructions=shop.INSTRUCTIONS,
    output_type=[str, DeferredToolRequests],
    tools=[Tool(shop.refund, requires_approval=True)],
)
app = FastAPI()


@app.post("/")
async def run(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)
