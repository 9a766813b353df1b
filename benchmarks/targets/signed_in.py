"""agui-hitl for many users, who each see only their own approvals and those of their roles."""

import os

from fastapi import FastAPI

from agui_hitl import Agent, Service, tool
from benchmarks.targets import office, shop

agent = Agent(shop.MODEL, instructions=shop.INSTRUCTIONS, tools=[tool(approval=True)(shop.refund)])
service = Service(
    agent, *office.agents(shop.MODEL), store=os.environ["BENCHMARK_STORE"], auth=office.identify
)

app = FastAPI()
app.include_router(service.router)
