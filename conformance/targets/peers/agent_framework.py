"""The reference agent on agent-framework-ag-ui, with a snapshot store that workers share."""

import pickle

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework_ag_ui import AgentFrameworkAgent, add_agent_framework_fastapi_endpoint
from fastapi import FastAPI

from .. import reference
from .database import connect


class SqliteSnapshots:
    """The package ships only an in-memory store, and asks applications to bring a durable one."""

    def __init__(self):
        self.db = connect("snapshots (scope, thread, snapshot, PRIMARY KEY (scope, thread))")

    async def save(self, *, scope, thread_id, snapshot):
        row = (scope, thread_id, pickle.dumps(snapshot))
        self.db.execute("REPLACE INTO snapshots VALUES (?, ?, ?)", row)

    async def get(self, *, scope, thread_id):
        query = "SELECT snapshot FROM snapshots WHERE scope = ? AND thread = ?"
        row = self.db.execute(query, (scope, thread_id)).fetchone()
        return row and pickle.loads(row[0])

    async def delete(self, *, scope, thread_id):
        query = "DELETE FROM snapshots WHERE scope = ? AND thread = ?"
        return self.db.execute(query, (scope, thread_id)).rowcount > 0

    async def clear(self, *, scope=None):
        self.db.execute("DELETE FROM snapshots WHERE scope = coalesce(?, scope)", (scope,))


agent = Agent(
    client=OpenAIChatCompletionClient(model=reference.MODEL),
    instructions=reference.INSTRUCTIONS,
    tools=[
        tool(reference.ping),
        tool(reference.get_value),
        tool(reference.apply_delta, approval_mode="always_require"),
        tool(reference.rebuild_in_time, name="rebuild", approval_mode="always_require"),
        tool(reference.pay, approval_mode="always_require"),
        tool(reference.export, approval_mode="always_require"),
    ],
)

app = FastAPI()
add_agent_framework_fastapi_endpoint(
    app,
    # By default a pause also has a confirm_changes call, which the server takes no answer to.
    AgentFrameworkAgent(agent, require_confirmation=False),
    "/",
    snapshot_store=SqliteSnapshots(),
    # The scope of single_user=True would change with each restart.
    authorization_scope_resolver=lambda: "conformance",
    detached_runs=True,
)
