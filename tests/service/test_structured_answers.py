"""Questions whose answer is an object."""

import json
from datetime import date

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from agui_hitl import ask_user
from agui_hitl.errors import Conflict, InvalidInput
from agui_hitl.testing import call


class Room(BaseModel):
    floor: int


class Meeting(BaseModel):
    day: date
    room: Room | None = None
    minutes: int = 30


PICK = ask_user.with_schema(Meeting, name="pick_time")
DAY = {"day": "2027-03-01"}
FILLED = DAY | {"room": None, "minutes": 30}


@pytest.fixture
async def chat(chat_with):
    chat = await chat_with(call("pick_time", question="When?"), "Booked.", tools=[PICK])
    await chat.say("Book a meeting.")
    return chat


@pytest.mark.parametrize(
    "answer", [{"answer": DAY}, {"answer": json.dumps(DAY)}, DAY, {"approved": True} | DAY]
)
async def test_the_model_gets_the_answer_as_json(chat, answer):
    assert chat.cards[0]["answerSchema"]["required"] == ["day"]
    assert "day, room, minutes" in chat.model.requests[0].tools[0].description
    await chat.answer(answer)
    assert chat.statuses == ["done"]
    assert json.loads(chat.model.requests[1].history[-1].calls[0].told) == FILLED


@pytest.mark.parametrize(
    ("answer", "named"),
    [("Monday", "JSON"), ({"day": "soon"}, "day"), (DAY | {"minuets": 5}, "minuets"), ({}, "day")],
)
async def test_an_answer_that_does_not_fit_is_asked_for_again(chat, answer, named):
    await chat.answer({"answer": answer})
    assert named in chat.cards[0]["problem"]
    await chat.answer({"answer": DAY})
    assert chat.statuses == ["done"]


STOPPED = {"status": "stopped", "reason": "stop_requested", "message": "Run stopped by user"}


@pytest.mark.parametrize("answer", [{"approved": False} | DAY, {"cancelled": True}, {}, STOPPED])
async def test_a_refusal_is_still_one(chat, answer):
    await chat.answer(answer)
    assert chat.statuses == ["rejected"]


@pytest.mark.parametrize("dialect", ["interrupt"])
async def test_the_interrupt_describes_the_answer(chat):
    validator = Draft202012Validator(chat.interrupts[0]["responseSchema"])
    assert validator.is_valid({"answer": DAY | {"room": {"floor": 2}}})
    assert not validator.is_valid({"answer": DAY | {"room": {"floor": "top"}}})


async def test_the_api_takes_an_answer_once(chat):
    approvals, id = chat.service.approvals, chat.cards[0]["id"]
    with pytest.raises(InvalidInput, match="answer: day: "):
        await approvals.decide(id, answer={"day": 1})
    posted = await chat.http.post(f"/approvals/{id}/decision", json={"answer": DAY})
    assert posted.json()["status"] == (await approvals.decide(id, answer=DAY)).status == "answered"
    with pytest.raises(Conflict):
        await approvals.decide(id, answer=DAY | {"minutes": 5})


async def test_a_plain_question_takes_an_object_as_its_text(chat_with):
    chat = await chat_with(call("ask_user", question="When?"), "Booked.", tools=[ask_user])
    await chat.say("Book a meeting.")
    assert "answerSchema" not in chat.cards[0]
    await chat.answer({"chosen_time": "10:00"})
    assert (chat.statuses, chat.results[0]["content"]) == (["done"], '{"chosen_time":"10:00"}')


@pytest.mark.parametrize("schema", [{"type": "string"}, {"properties": 5}, Room(floor=1)])
def test_a_schema_that_describes_no_object_is_refused(schema):
    with pytest.raises((TypeError, ValueError), match="schema"):
        ask_user.with_schema(schema)


class Terms(BaseModel):
    name: str = ""
    accepted: bool = False
    reason: str = ""
    status: str = ""
    message: str = ""


@pytest.mark.parametrize(
    "form",
    [
        {"name": "Ada", "accepted": True},
        {"name": "Ada", "accepted": False},
        {"name": "Ada", "status": "error"},
        {"reason": "Too slow."},
    ],
)
async def test_a_forms_fields_may_have_the_names_of_a_decisions(chat_with, form):
    tools = [ask_user.with_schema(Terms)]
    chat = await chat_with(call("ask_user", question="Agreed?"), "Noted.", tools=tools)
    await chat.say("Sign me up.")
    await chat.answer(form)
    assert chat.statuses == ["done"]
    assert json.loads(chat.results[0]["content"]) == Terms(**form).model_dump()


@pytest.mark.parametrize(
    "no", [{"accepted": False, "reason": "No."}, {"status": "cancelled"}, STOPPED]
)
async def test_such_a_form_can_still_be_declined(chat_with, no):
    tools = [ask_user.with_schema(Terms)]
    chat = await chat_with(call("ask_user", question="Agreed?"), "Noted.", tools=tools)
    await chat.say("Sign me up.")
    await chat.answer(no)
    assert chat.statuses == ["rejected"]
