"""agui-hitl with its default settings."""

import os

from fastapi import FastAPI

from agui_hitl import Agent, Service, tool
from benchmarks.targets import shop

agent = Agent(shop.MODEL, instructions=shop.INSTRUCTIONS, tools=[tool(approval=True)(shop.refund)])

app = FastAPI()
app.include_router(Service(agent, store=os.environ["BENCHMARK_STORE"]).router)
