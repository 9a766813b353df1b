"""What an answer in the chat does, in each dialect."""

import json

import pytest
from pydantic import BaseModel

from agui_hitl import Approval, ToolContext, tool
from agui_hitl.testing import call
from tests.support.chat import Chat, calls_in, tool_message

ADD_5 = call("apply_delta", delta=5)
YES, NO = {"approved": True}, {"approved": False}


def told(chat):
    """What the model read of each call in its last request."""
    turns = [entry for entry in chat.model.requests[-1].history if hasattr(entry, "calls")]
    return [each.told for turn in turns for each in turn.calls]


@pytest.mark.parametrize("payload", [YES, {"accepted": True}, True, "approved", " Yes "])
async def test_a_clear_yes_runs_the_tool(chat_with, counter, payload):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    await chat.answer(payload)
    assert counter.ran == [5]
    approval = chat.results[0]["metadata"]["approval"]
    assert (approval["status"], approval["decidedBy"]) == ("approved", "local")


async def test_anything_else_is_a_no(chat_with, counter):
    payloads = [
        *(NO, {}, False, None, 1, [], "", "not approved", "yes, but later", "{broken"),
        {"approved": "true"},
        {"approved": 1},
        {"approved": True, "accepted": False},
        {"editedArgs": {"delta": 1}},
    ]
    chat = await chat_with(*[ADD_5, "Understood."] * len(payloads))
    for payload in payloads:
        await chat.say("Add 5.")
        await chat.answer(payload)
    assert counter.ran == []
    assert chat.statuses == ["rejected"] * len(payloads)


@pytest.mark.parametrize("steps", [[{"description": "Run", "status": "disabled"}], []])
async def test_a_step_that_was_switched_off_is_not_run(chat_with, counter, steps):
    chat = await chat_with(ADD_5, "Understood.")
    await chat.say("Add 5.")
    await chat.answer({"accepted": True, "steps": steps})
    assert counter.ran == []
    assert "switched off" in chat.results[0]["content"]


async def test_a_rejection_is_the_stored_result_and_says_why(chat_with, counter):
    chat = await chat_with(ADD_5, "Understood.", "Anything else?")
    await chat.say("Add 5.")
    await chat.answer({"approved": False, "reason": "Too much."})
    await chat.say("Thanks.")
    assert told(chat) == ["Not run: a person declined this call. Reason: Too much."]
    assert counter.ran == []


async def test_a_declined_call_gets_no_new_card_until_the_user_speaks(chat_with):
    chat = await chat_with(ADD_5, call("apply_delta", delta=5.0), "I will stop.", ADD_5)
    await chat.say("Add 5.")
    assert (await chat.answer(NO)).text == "I will stop."
    assert (chat.cards, chat.statuses) == ([], ["rejected", "rejected"])
    await chat.say("Do it after all.")
    assert len(chat.cards) == 1


@pytest.mark.parametrize("key", ["editedArgs", "edited_args"])
async def test_an_edit_is_what_runs_and_the_model_is_told(chat_with, counter, key):
    chat = await chat_with(ADD_5, "Done.", "Hello.")
    await chat.say("Add 5.")
    await chat.answer({"approved": True, key: {"delta": "7"}})
    assert counter.ran == [7]
    assert json.loads(calls_in(chat.messages)[0]["function"]["arguments"]) == {"delta": 7}
    [original] = told(chat)
    assert "A person changed" in original

    chat.thread_id = "a replay"
    await chat.say("Hi.")
    assert told(chat) == [original]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"delta": "lots"}, "delta: Input should be a valid number"),
        ({}, "delta: Field required"),
        ({"delta": 1, "to": "me"}, "to: Extra inputs"),
        ({"delta": "NaN"}, "finite"),
        ("7", "should be an object"),
    ],
)
async def test_a_bad_edit_leaves_the_call_waiting(chat_with, counter, dialect, edit, cause):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    [first] = chat.cards
    await chat.answer({"approved": True, "editedArgs": edit})
    [again] = chat.cards
    assert cause in again["problem"]
    assert (again["to"] != first["to"]) is (dialect == "confirm_changes")
    assert counter.ran == []
    await chat.approve()
    assert counter.ran == [5]


async def test_only_the_allowed_decisions_are_taken(chat_with):
    @tool(approval=Approval(decisions=["approve", "reject"]))
    def pay(amount: int) -> int:
        return amount

    chat = await chat_with(call("pay", amount=5), "Done.", tools=[pay])
    await chat.say("Pay.")
    await chat.answer({"approved": True, "editedArgs": {"amount": 500}})
    assert "not edit" in chat.cards[0]["problem"]
    await chat.answer({"approved": True, "remember": True})
    assert "each time" in chat.cards[0]["problem"]
    await chat.answer({"approved": True, "editedArgs": {"amount": 5}})
    assert chat.results[0]["content"] == "5"


@pytest.mark.parametrize(("first", "second", "ran"), [(YES, NO, [5]), (NO, YES, [])])
async def test_the_first_of_two_tabs_stands(chat_with, counter, first, second, ran):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    tab = chat.tab()
    await chat.answer(first)
    late = await tab.answer(second)
    assert counter.ran == ran
    assert late.types[-1] == "RUN_FINISHED"
    assert (tab.messages, tab.cards) == (chat.messages, [])


@pytest.mark.parametrize(
    ("rounds", "ran", "statuses"),
    [
        ([(YES, YES)], [1, 2], ["done", "done"]),
        ([(YES, NO)], [1], ["done", "rejected"]),
        ([(NO, YES)], [2], ["rejected", "done"]),
        ([(..., YES), (YES,)], [1, 2], ["done", "done"]),
        ([(..., NO), (YES,)], [1], ["done", "rejected"]),
        ([(YES, ...), (NO,)], [1], ["done", "rejected"]),
    ],
)
async def test_parallel_calls_each_get_their_own_outcome(chat_with, counter, rounds, ran, statuses):
    chat = await chat_with([call("apply_delta", delta=1), call("apply_delta", delta=2)], "Done.")
    await chat.say("Add 1 and 2.")
    for payloads in rounds:
        assert len(chat.model.requests) == 1
        await chat.answer(*payloads)
    assert (counter.ran, chat.statuses) == (ran, statuses)
    assert chat.messages[-1]["content"] == "Done."


@pytest.mark.parametrize(("payload", "value"), [(YES, "value is 5"), (NO, "value is 0")])
async def test_calls_take_effect_in_the_models_order(chat_with, counter, payload, value):
    chat = await chat_with([call("get_value"), ADD_5, call("get_value")], "Done.")
    await chat.say("Look, add, look.")
    assert counter.ran == ["get"]
    await chat.answer(payload)
    assert (chat.results[0]["content"], chat.results[2]["content"]) == ("value is 0", value)


async def test_a_second_pause_can_follow_in_the_resumed_run(chat_with, counter):
    chat = await chat_with(ADD_5, ["And now:", call("apply_delta", delta=6)], "Done.")
    await chat.say("Add 5, then 6.")
    await chat.approve()
    assert [card["args"] for card in chat.cards] == [{"delta": 6}]
    await chat.approve()
    assert counter.ran == [5, 6]


async def test_the_context_of_a_decision_reaches_the_tool_alone(chat_with):
    seen = []

    @tool(approval=True)
    def pay(ctx: ToolContext) -> str:
        seen.append((ctx.approval_context, ctx.approved_by))
        return "paid"

    chat = await chat_with(call("pay"), "Done.", tools=[pay])
    await chat.say("Pay.")
    run = await chat.answer({"approved": True, "context": {"otp": "s3cret"}})
    assert seen == [({"otp": "s3cret"}, "local")]
    audit = (await chat.http.get("/audit/export")).text
    assert "s3cret" not in json.dumps([run.events, told(chat), audit])


async def test_a_cancelled_interrupt_closes_the_call(serve, agent_with, counter):
    chat = Chat(await serve(agent_with(ADD_5, "Understood.")), "interrupt")
    await chat.say("Add 5.")
    await chat.send(chat.body(resume=[{"interruptId": chat.cards[0]["to"], "status": "cancelled"}]))
    assert (counter.ran, chat.statuses) == ([], ["cancelled"])


async def test_an_aborted_card_closes_the_call(serve, agent_with, counter):
    chat = Chat(await serve(agent_with(ADD_5, "Hello.")))
    await chat.say("Add 5.")
    chat.messages.append(tool_message(chat.cards[0]["to"], "yes", error="aborted"))
    await chat.say("Hi.")
    assert (counter.ran, chat.statuses) == ([], ["cancelled"])


@pytest.mark.parametrize(
    "edit", [{"args": {"delta": 1}}, {"editedArguments": '{"delta": 1}'}, {"delta": 1}]
)
async def test_a_misspelt_edit_does_not_approve_the_original(chat_with, counter, edit):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    await chat.answer({"approved": True, **edit})
    assert "editedArgs" in chat.cards[0]["problem"]
    assert counter.ran == []
    await chat.answer({"approved": True, "args": {"delta": 5}, "comment": "Fine."})
    assert counter.ran == [5]


async def test_a_misspelt_nested_key_does_not_fall_back_to_a_default(chat_with):
    class Payee(BaseModel):
        iban: str = "the default"

    @tool(approval=True)
    def pay(to: list[Payee]) -> None:
        raise AssertionError

    chat = await chat_with(call("pay", to=[{"iban": "DE1"}]), tools=[pay])
    await chat.say("Pay.")
    await chat.answer({"approved": True, "editedArgs": {"to": [{"IBAN": "DE2"}]}})
    assert chat.cards[0]["problem"] == "editedArgs: to.0.IBAN: no such field"


async def test_an_unclear_answer_says_what_a_yes_looks_like(chat_with):
    chat = await chat_with(ADD_5, "Understood.")
    await chat.say("Add 5.")
    await chat.answer({"approved": "true"})
    assert "not a clear yes" in chat.results[0]["content"]


async def test_an_answer_needs_no_message_id(serve, agent_with, counter):
    chat = Chat(await serve(agent_with(ADD_5, "Done.")))
    await chat.say("Add 5.")
    body = chat.answering({"accepted": True})
    del body["messages"][-1]["id"]
    assert '"applied 5"' in (await chat.post(body)).text
    assert counter.ran == [5]
