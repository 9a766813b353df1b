"""Sub-agents and approvals in the background, where they meet each other and older features."""

import json

import pytest

from agui_hitl import Agent, Approval, ToolContext, tool
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat
from tests.support.serving import eventually


def delegates(request):
    last = request.history[-1]
    if isinstance(last, Turn):
        return "Told: " + last.calls[0].told
    return call("billing", task=last.text) if last.text.startswith("[[") else "Hello."


def works(request):
    """Its task is a JSON list of turns, each a list of the names of tools."""
    task, *turns = request.history
    plan = json.loads(task.text)
    return list(map(call, plan[len(turns)])) if plan[len(turns) :] else turns[-1].calls[-1].told


def payment(name, **rules):
    async def pay(ctx: ToolContext) -> str:
        ctx.state["paid"] = name
        return "paid"

    return tool(name=name, approval=Approval(**rules))(pay)


async def look() -> str:
    return "seen"


@pytest.fixture
async def chat(serve, dialect):
    tools = [payment(name, background=True) for name in ("wire", "wire_more")]
    tools += [payment("pay"), payment("pay_more"), look]
    billing = Agent(ScriptedModel(works), name="billing", tools=tools)
    return Chat(await serve(Agent(ScriptedModel(delegates), tools=[billing.as_tool()])), dialect)


async def approve_the_first_elsewhere(chat):
    service = chat.http.service
    first, *_ = (await service.threads.get(chat.thread_id)).approvals
    await service.approvals.decide(first.id, approved=True)

    async def rests():
        return (await service.threads.get(chat.thread_id)).status != "running"

    await eventually(rests)


async def test_a_call_that_needs_no_approval_does_not_join_one_that_is_held_up(chat):
    await chat.say('[["wire", "look"]]')
    await chat.say('[["look"]]')
    assert chat.messages[-1]["content"] == "Told: seen"


async def test_a_stale_page_cannot_undo_the_state_of_a_task_that_still_waits(chat):
    await chat.say('[["wire"], ["wire_more"]]', state={"paid": "nothing"})
    other = chat.tab()
    await approve_the_first_elsewhere(chat)
    await chat.say("hello")
    assert chat.state == {"paid": "wire"}
    await other.say("hello")
    assert other.state == {"paid": "wire"}
    await chat.say("hello", state={"paid": "wire", "note": "mine"})
    assert chat.state == {"paid": "wire", "note": "mine"}


async def test_nor_can_its_answer_to_a_card_from_before_the_change(chat):
    await chat.say('[["pay", "pay_more"]]', state={"paid": "nothing"})
    await approve_the_first_elsewhere(chat)
    await chat.answer(..., {"approved": False})
    assert chat.state == {"paid": "pay"}


async def test_an_answer_to_a_card_from_after_the_change_brings_its_state(chat):
    await chat.say('[["pay"], ["pay_more"]]')
    await chat.approve()
    await chat.answer({"approved": False}, state={"paid": "pay", "note": "mine"})
    assert chat.state == {"paid": "pay", "note": "mine"}
