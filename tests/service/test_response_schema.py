"""The schema of an interrupt's answer."""

from jsonschema import Draft202012Validator
from pydantic import BaseModel

from agui_hitl import tool
from agui_hitl.testing import call
from tests.support.chat import Chat


class Address(BaseModel):
    city: str


@tool(approval=True)
async def ship(to: list[Address]) -> str:
    return "shipped"


async def test_references_resolve_and_the_root_stays_plain(serve, agent_with):
    agent = agent_with(call("ship", to=[{"city": "Oslo"}]), tools=[ship])
    chat = Chat(await serve(agent), "interrupt")
    await chat.say("Ship.")
    schema = chat.interrupts[0]["responseSchema"]
    assert set(schema) == {"type", "properties", "required"}
    fits = Draft202012Validator(schema).is_valid
    assert fits({"approved": True, "editedArgs": {"to": [{"city": "Bergen"}]}})
    assert not fits({"approved": True, "editedArgs": {"to": [{"city": 1}]}})
