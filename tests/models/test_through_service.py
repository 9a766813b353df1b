"""What a provider wants back survives a pause, a restart and a replay on a new thread."""

import json

import httpx
import pytest
from fastapi import FastAPI

from agui_hitl import Agent, Service, tool
from agui_hitl.models import OpenAIModel
from tests.models.canned import delta, event, finish, fragment

SIGNED = {"google": {"thought_signature": "the signature"}}
OUTPUT = [
    {"type": "reasoning", "id": "rs_1", "encrypted_content": "the sealed reasoning"},
    {"type": "function_call", "id": "fc_1", "call_id": "theirs", "name": "pay", "arguments": ""},
]
# For each API: the reply with the call, any later reply, and what must be sent back.
PLAYS = {
    "chat": (
        [
            delta(reasoning_content="the reasoning"),
            fragment(0, "theirs", "pay", "", extra_content=SIGNED),
            finish(),
        ],
        [delta(content="Done"), finish()],
        ["the reasoning", "the signature", "theirs"],
    ),
    "responses": (
        [event("completed", response={"output": OUTPUT})],
        [event("output_text.delta", delta="Done"), event("completed")],
        ["the sealed reasoning", "rs_1", "fc_1", "theirs"],
    ),
}


@tool(approval=True)
async def pay() -> str:
    """Pay the bill."""
    return "Paid."


@pytest.fixture
def run_on_new_service(tmp_path, api):
    async def run(**body):
        agent = Agent(OpenAIModel("m", api=api), tools=[pay])
        app = FastAPI()
        app.include_router(
            Service(agent, store=f"sqlite:///{tmp_path}/a.db", pause="interrupt").router
        )
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), client:
            response = await client.post("/", json=body)
        events = [json.loads(line[5:]) for line in response.iter_lines() if line[:5] == "data:"]
        assert events[-1]["type"] == "RUN_FINISHED"
        return events

    return run


async def test_the_provider_gets_back_what_it_left(canned, api, run_on_new_service):
    calling, answering, wanted = PLAYS[api]
    for reply in [calling, answering, answering]:
        canned.streams(*reply)

    first = {"id": "m1", "role": "user", "content": "Pay."}
    events = await run_on_new_service(threadId="a", runId="1", messages=[first])
    [interrupt] = events[-1]["outcome"]["interrupts"]
    yes = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
    events = await run_on_new_service(threadId="a", runId="2", messages=[], resume=[yes])
    snapshot = [e["messages"] for e in events if e["type"] == "MESSAGES_SNAPSHOT"][-1]
    more = {"id": "m2", "role": "user", "content": "Thanks."}
    await run_on_new_service(threadId="b", runId="3", messages=[*snapshot, more])

    _, resumed, replayed = map(json.dumps, canned.bodies)
    for text in [*wanted, "Paid."]:
        assert f'"{text}"' in resumed
        assert f'"{text}"' in replayed
