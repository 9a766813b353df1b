"""The reference agent on Pydantic AI, with a conversation store that workers share."""

import pickle

from fastapi import FastAPI, Request
from pydantic_ai import Agent, DeferredToolRequests, Tool, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.conversation_store import ConversationConflict, ConversationStore
from pydantic_ai.ui.ag_ui import AGUIAdapter

from .. import reference
from .database import connect


class SqliteConversations(ConversationStore):
    """The package ships only an in-memory store. These are the five primitives of a backend."""

    def __init__(self):
        self.db = connect(
            "records (id PRIMARY KEY, revision, body)", "entries (id PRIMARY KEY, body)"
        )

    async def read_record(self, conversation_id):
        row = self.db.execute(
            "SELECT body FROM records WHERE id = ?", (conversation_id,)
        ).fetchone()
        return row and pickle.loads(row[0])

    async def read_records(self, *, scope=None, limit=None):
        records = [pickle.loads(body) for (body,) in self.db.execute("SELECT body FROM records")]
        records.sort(key=lambda record: record.updated_at, reverse=True)
        return [record for record in records if scope in (None, record.scope)][:limit]

    async def read_entry(self, entry_id):
        row = self.db.execute("SELECT body FROM entries WHERE id = ?", (entry_id,)).fetchone()
        if row is None:
            raise KeyError(entry_id)
        return pickle.loads(row[0])

    async def write_record(self, record, *, new_entries=(), expected_revision):
        with self.db:
            self._begin(record.conversation_id, expected_revision)
            entries = [(entry.id, pickle.dumps(entry)) for entry in new_entries]
            self.db.executemany("INSERT INTO entries VALUES (?, ?)", entries)
            row = (record.conversation_id, record.revision, pickle.dumps(record))
            self.db.execute("REPLACE INTO records VALUES (?, ?, ?)", row)

    async def delete_record(self, conversation_id, *, expected_revision):
        with self.db:
            self._begin(conversation_id, expected_revision)
            self.db.execute("DELETE FROM records WHERE id = ?", (conversation_id,))

    def _begin(self, conversation_id, expected_revision):
        self.db.execute("BEGIN IMMEDIATE")
        query = "SELECT revision FROM records WHERE id = ?"
        row = self.db.execute(query, (conversation_id,)).fetchone()
        if (row and row[0]) != expected_revision:
            raise ConversationConflict(conversation_id)


class ReportToolErrors(AbstractCapability):
    """By default an exception in a tool fails the run."""

    async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
        raise ToolFailed(f"Failed: {type(error).__name__}")


agent = Agent(
    f"openai-chat:{reference.MODEL}",
    instructions=reference.INSTRUCTIONS,
    output_type=[str, DeferredToolRequests],
    capabilities=[ReportToolErrors()],
    tools=[
        reference.ping,
        reference.get_value,
        Tool(reference.apply_delta, requires_approval=True),
        Tool(reference.rebuild, requires_approval=True, timeout=reference.REBUILD_SECONDS),
        Tool(reference.pay, requires_approval=True),
        Tool(reference.export, requires_approval=True),
    ],
)
store = SqliteConversations()
app = FastAPI()


@app.post("/")
async def run(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent, conversation_store=store)
