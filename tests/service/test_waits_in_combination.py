"""Sub-agents and approvals in the background, where they meet each other and older features."""

import asyncio
import json

import jsonpatch
import pytest

from agui_hitl import Agent, Approval, Limits, ToolContext, ask_user, tool
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat, reading
from tests.support.serving import eventually


def delegates(request):
    last = request.history[-1]
    if isinstance(last, Turn):
        return "Told: " + last.calls[0].told
    return call("billing", task=last.text) if last.text.startswith("[[") else "Hello."


def works(request):
    """Its task is a JSON list of turns, each a list of the names of tools, or of further tasks."""
    task, *turns = request.history
    plan = json.loads(task.text)
    if not plan[len(turns) :]:
        return turns[-1].calls[-1].told
    return list(map(step, plan[len(turns)]))


def step(name):
    if isinstance(name, list):
        return call("ledger", task=json.dumps(name))
    return call(name, question="Which?") if name == "ask_user" else call(name)


def payment(name, **rules):
    async def pay(ctx: ToolContext) -> str:
        ctx.state["paid"] = name
        return "paid"

    return tool(name=name, approval=Approval(**rules))(pay)


async def look() -> str:
    return "seen"


async def read() -> str:
    return "word " * 400


def support(*more):
    tools = [payment(name, background=True) for name in ("wire", "wire_more")]
    tools += [payment("pay"), payment("pay_more"), look, read, ask_user, *more]
    ledger = Agent(ScriptedModel(works), name="ledger", tools=tools)
    billing = Agent(ScriptedModel(works), name="billing", tools=[*tools, ledger.as_tool()])
    return Agent(ScriptedModel(delegates), tools=[billing.as_tool()])


@pytest.fixture
async def chat(serve, dialect):
    return Chat(await serve(support()), dialect)


async def pending(chat):
    return (await chat.http.service.threads.get(chat.thread_id)).approvals


async def steps_of_tasks(chat):
    messages = (await chat.http.service.threads.get(chat.thread_id)).messages
    tasks = [each["content"]["steps"] for each in messages if each["role"] == "activity"]
    return [[step["status"] for step in steps if step["type"] == "call"] for steps in tasks]


async def approve_elsewhere(chat, which=0):
    service = chat.http.service
    await service.approvals.decide((await pending(chat))[which].id, approved=True)

    async def rests():
        return (await service.threads.get(chat.thread_id)).status != "running"

    await eventually(rests)


async def test_a_call_that_needs_no_approval_does_not_join_one_that_is_held_up(chat):
    await chat.say('[["wire"], ["pay", "look"]]')
    await approve_elsewhere(chat)
    await chat.say('[["look"]]')
    assert chat.messages[-1]["content"] == "Told: seen"


async def test_a_stale_page_cannot_undo_the_state_of_a_task_that_still_waits(chat):
    await chat.say('[["wire"], ["wire_more"]]', state={"paid": "nothing"})
    other = chat.tab()
    await approve_elsewhere(chat)
    await chat.say("hello")
    assert chat.state == {"paid": "wire"}
    await other.say("hello")
    assert other.state == {"paid": "wire"}
    await chat.say("hello", state={"paid": "wire", "note": "mine"})
    assert chat.state == {"paid": "wire", "note": "mine"}


async def test_nor_can_its_answer_to_a_card_from_before_the_change(chat):
    await chat.say('[["pay", "pay_more"]]', state={"paid": "nothing"})
    await approve_elsewhere(chat)
    await chat.answer(..., {"approved": False})
    assert chat.state == {"paid": "pay"}


async def test_an_answer_to_a_card_from_after_the_change_brings_its_state(chat):
    await chat.say('[["pay"], ["pay_more"]]')
    await chat.approve()
    await chat.answer({"approved": False}, state={"paid": "pay", "note": "mine"})
    assert chat.state == {"paid": "pay", "note": "mine"}


async def test_a_tasks_calls_do_not_wait_for_its_approvals_in_the_background(chat):
    await chat.say('[["wire", "wire_more", "look"]]')
    assert await steps_of_tasks(chat) == [["waiting", "waiting", "done"]]
    await approve_elsewhere(chat, 1)
    assert await steps_of_tasks(chat) == [["waiting", "done", "done"]]


async def test_a_task_that_joins_anothers_call_does_not_go_on_without_the_result(chat):
    await chat.say('[["wire"], ["look"]]')
    await chat.say('[["wire"], ["look"], ["look"]]')
    assert "An earlier task was already waiting" in chat.messages[-1]["content"]
    await approve_elsewhere(chat)
    assert await steps_of_tasks(chat) == [["done", "done"], ["cancelled"]]


async def test_nor_do_the_tasks_above_it(chat):
    await chat.say('[[[["wire"]]], ["look"]]')
    await chat.say('[[[["wire"], ["read"]]], ["look"]]')
    await approve_elsewhere(chat)
    assert await steps_of_tasks(chat) == [["done", "done"], ["cancelled"]]


async def test_two_tasks_of_one_sub_agents_turn_join_too(chat):
    await chat.say('[[[["wire"]], [["look", "wire"]]], ["look"]]')
    assert len(await pending(chat)) == 1
    await approve_elsewhere(chat)
    assert await steps_of_tasks(chat) == [["done", "cancelled", "done"]]


async def test_a_stopped_task_does_not_go_on_in_the_background(serve):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def hang() -> str:
        began.set()
        await may_end.wait()
        return "back"

    chat = Chat(await serve(support(hang)))
    async with reading(chat, chat.saying('[["wire", "hang", "look"]]'), "RUN_STARTED") as rest:
        await began.wait()
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
        may_end.set()
        await rest()
    assert (chat.statuses, await pending(chat)) == (["cancelled"], [])
    assert await steps_of_tasks(chat) == [["cancelled", "done", "cancelled"]]


async def test_a_question_does_not_join_one_in_the_background(chat):
    await chat.say('[["wire"], ["ask_user"]]')
    await approve_elsewhere(chat)
    await chat.say('[["ask_user"]]')
    assert [card["toolName"] for card in chat.cards] == ["ask_user"]


async def test_other_tasks_do_not_use_up_the_turns_of_one_that_waits(serve):
    chat = Chat(await serve(support(), limits=Limits(subagent_turns=3)))
    await chat.say('[["wire"], ["look"]]')
    await chat.say('[["look"], ["look"]]')
    await approve_elsewhere(chat)
    await chat.connect()
    assert chat.statuses == ["done", "done"]


async def test_the_list_says_that_a_task_has_moved_to_the_background(chat):
    await chat.say('[["pay", "wire"]]')
    await approve_elsewhere(chat)
    [listed] = (await chat.http.service.approvals.list(status="pending")).items
    assert listed.background


async def test_long_work_is_streamed_as_patches(chat):
    run = await chat.say(json.dumps([["read"] * 10] * 4))
    held = {}
    for event in run.events:
        if event["type"] == "ACTIVITY_SNAPSHOT":
            held = event["content"]
        elif event["type"] == "ACTIVITY_DELTA":
            held = jsonpatch.apply_patch(held, event["patch"])
    [final] = [each["content"] for each in chat.messages if each["role"] == "activity"]
    assert held == final
    sent = run.of("ACTIVITY_SNAPSHOT") + run.of("ACTIVITY_DELTA")
    assert len(json.dumps(sent)) < 3 * len(json.dumps(final))
