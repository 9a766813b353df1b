"""The reference agent on agui-hitl. CONFORMANCE_STORE names a store other than SQLite."""

import os

from fastapi import FastAPI

from agui_hitl import Agent, Service, tool

from . import reference

agent = Agent(
    reference.MODEL,
    instructions=reference.INSTRUCTIONS,
    tools=[
        reference.ping,
        reference.get_value,
        tool(approval=True)(reference.apply_delta),
        tool(approval=True, timeout=reference.REBUILD_SECONDS)(reference.rebuild),
        tool(approval=True)(reference.pay),
        tool(approval=True)(reference.export),
    ],
)
store = os.environ.get("CONFORMANCE_STORE") or f"sqlite:///{reference.data_file('threads.db')}"

app = FastAPI()
app.include_router(Service(agent, store=store, lease=3).router)
