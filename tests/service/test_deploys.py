"""Workers whose agents and tools differ, as they do during and after a deploy."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from agui_hitl import Approval, tool
from agui_hitl.errors import Unavailable
from agui_hitl.testing import call
from tests.support.chat import Chat

ADD_5 = call("apply_delta", delta=5)
YES, NO = {"approved": True}, {"approved": False}


def version(ran, kind=float, **options):
    @tool(name="apply_delta", approval=Approval(**options))
    def apply_delta(delta: kind) -> str:
        ran.append(delta)
        return "ran"

    return apply_delta


def with_memo(ran, **options):
    @tool(name="apply_delta", approval=Approval(**options))
    def apply_delta(delta: float, memo: str = "none") -> str:
        """Other words."""
        ran.append((delta, memo))
        return "ran"

    return apply_delta


@tool(name="apply_delta", approval=True)
def with_a_required_memo(delta: float, memo: str) -> str:
    raise AssertionError


CANNOT_RUN = {
    "no tool": {"tools": []},
    "no agent": {"name": "renamed"},
    "another type": {"tools": [version(None, int)]},
    "a new required parameter": {"tools": [with_a_required_memo]},
    "another value": {
        "tools": [version(None, Annotated[float, AfterValidator(lambda v: min(v, 1))])]
    },
}


@pytest.fixture(params=CANNOT_RUN)
def deployed(request):
    return CANNOT_RUN[request.param]


async def test_a_worker_that_cannot_run_a_call_takes_no_yes(serve, agent_with, counter, deployed):
    chat = Chat(await serve(agent_with(ADD_5, "Done.")), "interrupt")
    await chat.say("Add 5.")
    other, path = await serve(agent_with(**deployed)), f"/approvals/{chat.cards[0]['id']}"
    refusals = [
        await other.post(f"{path}/decision", json=YES),
        await other.post("/", json=chat.answering(YES)),
    ]
    for refused in refusals:
        assert (refused.status_code, refused.json()["code"]) == (503, "tool_unavailable")
        assert "retry-after" in refused.headers
    untouched = (await chat.http.get(path)).json()
    assert (untouched["status"], untouched["problem"]) == ("pending", None)
    await chat.approve()
    assert counter.ran == [5]


@pytest.mark.parametrize("name", ["no tool", "no agent", "another type"])
async def test_a_call_whose_tool_is_gone_says_so_and_can_be_rejected(
    chat_with, serve, agent_with, name
):
    chat = await chat_with(ADD_5, tools=[version(None, decisions=["approve"])])
    await chat.say("Add 5.")
    agent = agent_with("After.", **CANNOT_RUN[name])
    chat.http = await serve(agent, lease=0.3)
    await chat.connect(agent.name)
    [listed] = (await chat.http.service.approvals.list()).items
    assert "cannot run" in chat.cards[0]["problem"]
    assert listed.problem == chat.cards[0]["problem"]
    await chat.answer(NO)
    assert chat.statuses == ["rejected"]


async def test_a_refused_yes_brings_its_card_back_and_keeps_the_message_beside_it(
    serve, agent_with, counter
):
    chat = Chat(await serve(agent_with(ADD_5, "Done.")))
    await chat.say("Add 5.")
    able, chat.http = chat.http, await serve(agent_with(tools=[]))
    chat.messages = chat.answering(YES)["messages"]
    await chat.say("Thanks.")
    assert "cannot run" in chat.cards[0]["problem"]
    chat.http = able
    await chat.approve()
    assert counter.ran == [5]
    assert "Thanks." in [message.get("content") for message in chat.messages]


async def test_an_edit_is_never_dropped_by_a_worker_of_the_other_release(serve, agent_with):
    ran = []
    chat = Chat(await serve(agent_with(ADD_5, "Done.", tools=[with_memo(ran)])), "interrupt")
    await chat.say("Add 5.")
    old = (await serve(agent_with(tools=[version(ran)]))).service
    for edit in ({"delta": 1, "memo": "none"}, {"delta": 1}):
        with pytest.raises(Unavailable, match="memo"):
            await old.approvals.decide(chat.cards[0]["id"], approved=True, edited_args=edit)
    await chat.answer(YES | {"editedArgs": {"delta": 1}})
    assert ran == [(1, "none")]


@pytest.mark.parametrize("answer", [YES, YES | {"editedArgs": {"delta": 5}}])
async def test_a_new_optional_parameter_does_not_void_a_yes(chat_with, serve, agent_with, answer):
    ran, rules = [], {"decisions": ["approve"]}
    chat = await chat_with(ADD_5, tools=[version(ran, **rules)])
    await chat.say("Add 5.")
    chat.http = await serve(agent_with("After.", tools=[with_memo(ran, **rules)]))
    assert (await chat.answer(answer)).text == "After."
    assert (chat.statuses, ran) == (["done"], [(5, "none")])


async def test_nor_does_a_new_optional_field_of_a_model(chat_with, serve, agent_with):
    class Old(BaseModel):
        tags: set[str]

    class New(Old):
        urgent: bool = False

    ran = []
    proposed = call("apply_delta", delta={"tags": list("abcdef")})
    chat = await chat_with(proposed, tools=[version(ran, Old)])
    await chat.say("Go.")
    chat.http = await serve(agent_with("After.", tools=[version(ran, New)]))
    await chat.approve()
    assert ran == [New(tags=set("abcdef"))]


async def test_an_edit_needs_the_approvers_of_the_new_deploy(chat_with, serve, agent_with):
    ran = []
    chat = await chat_with(ADD_5, tools=[version(ran)])
    await chat.say("Add 5.")
    tightened = version(ran, roles=["finance"], self_approval=False)
    chat.http = await serve(agent_with("After.", tools=[tightened]))
    await chat.answer(YES | {"editedArgs": {"delta": 5000}})
    [card] = chat.cards
    assert (card["approverRoles"], card["canDecide"], ran) == (["finance"], False, [])


@pytest.fixture
async def approved_behind_a_card(serve, agent_with, store_url):
    """A chat whose second call has its yes, on a worker that has since been stopped."""
    both = [call("ask", text="Sure?"), ADD_5]
    gate = tool(name="ask", approval=True)(lambda text: text)
    agent = agent_with(both, tools=[gate, version(None)])
    chat = Chat(await serve(agent, store=store_url), "interrupt")
    await chat.say("Go.")
    await chat.answer(..., YES)
    await chat.http.service.__aexit__()
    return chat


async def test_an_approved_call_is_left_to_a_worker_that_has_its_tool(
    approved_behind_a_card, serve, agent_with, store_url, counter
):
    chat = approved_behind_a_card
    lacking = await serve(agent_with(tools=[]), store=store_url, lease=60)
    await lacking.service.approvals.decide(chat.cards[0]["id"], approved=False)
    assert (await lacking.service.threads.get(chat.thread_id)).status == "running"
    chat.http = await serve(agent_with("Done."), store=store_url)
    await chat.connect()
    assert (chat.statuses, counter.ran) == (["rejected", "done"], [5])


@pytest.mark.parametrize("ending", ["time", "stop"])
async def test_it_is_cancelled_if_no_worker_has_it(
    approved_behind_a_card, serve, agent_with, store_url, ending
):
    chat, lease = approved_behind_a_card, 0.3 if ending == "time" else 60
    chat.http = await serve(agent_with("Sorry.", tools=[]), store=store_url, lease=lease)
    await chat.http.service.approvals.decide(chat.cards[0]["id"], approved=False)
    if ending == "stop":
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
    await chat.connect()
    assert chat.statuses == ["rejected", "cancelled"]
    assert ("parameters changed" if ending == "time" else "stopped") in chat.results[1]["content"]
