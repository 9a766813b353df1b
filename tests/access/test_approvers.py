"""Who decides. The chat is on one worker, and the approver on another."""

import pytest

from tests.support.chat import DIALECTS
from tests.support.serving import eventually


@pytest.mark.parametrize(
    ("tool", "decider", "refused"),
    [
        ("note", "requester", {"approver": 404, "operator": 403}),
        ("refund", "approver", {"requester": 403, "counsel": 404, "operator": 403}),
        ("discount", "second-approver", {"requester": 403, "stranger": 404}),
        ("sign", "counsel", {"requester": 403, "approver": 404}),
    ],
)
async def test_only_an_approver_decides(here, there, office, tool, decider, refused):
    approval = await here("requester").ask(f"{tool} it")
    for who, status in {**refused, "finance": 404}.items():
        assert (await there(who).decide(approval)).status_code == status, who
        if status == 403:
            assert not (await there(who).get(f"/approvals/{approval}"))["canDecide"]
    assert (await there(decider).get(f"/approvals/{approval}"))["canDecide"]
    assert office.ran == []

    record = (await there(decider).decide(approval)).json()
    assert (record["requestedBy"], record["decidedBy"]) == ("requester", decider)
    await eventually(lambda: office.ran == [f"{tool} it"])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("who", "tool", "problem"),
    [("approver", "refund", "someone else"), ("requester", "discount", "role finance")],
)
async def test_a_yes_in_the_chat_does_not_count(here, there, office, dialect, who, tool, problem):
    chat = here(who).chat(dialect)
    await chat.say(f"{tool} it")
    for answer in ({"approved": True}, {"accepted": True, "editedArgs": {"text": "more"}}):
        await chat.answer(answer)
        [card] = chat.cards
        assert problem in card["problem"]
    refused = await there(who).decide(card["id"])
    assert (refused.status_code, refused.json()["code"]) == (403, "not_an_approver")
    assert office.ran == []

    await there("second-approver").decide(card["id"])
    await eventually(lambda: office.ran == [f"{tool} it"])
    trail = [(entry["type"], entry["actor"]) for entry in await here(who).items("/audit")]
    assert trail.count(("refusal", who)) == 3
    assert ("approval_decision", "second-approver") in trail


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_self_approval_is_allowed_unless_the_tool_forbids_it(here, office, dialect):
    chat = here("approver").chat(dialect)
    await chat.say("discount it")
    await chat.approve()
    assert office.ran == ["discount it"]


@pytest.mark.parametrize("way", [*DIALECTS, "rest"])
async def test_a_requester_may_withdraw(here, there, office, way):
    chat = here("requester").chat("interrupt" if way == "rest" else way)
    await chat.say("refund it")
    approval = chat.cards[0]["id"]
    if way == "rest":
        await there("requester").decide(approval, False)
    else:
        await chat.answer({"approved": False})

    record = await there("approver").get(f"/approvals/{approval}")
    assert (record["status"], record["decidedBy"]) == ("cancelled", "requester")
    assert (await there("approver").decide(approval)).status_code == 409
    assert office.ran == []


async def test_a_grant_holds_for_its_own_thread_alone(here, there, office):
    requester, chat = here("requester"), here("requester").chat()
    await chat.say("refund first")
    approval = chat.cards[0]["id"]
    await there("approver").decide(approval, remember=True)
    await eventually(lambda: is_idle(requester, chat.thread_id))
    await chat.connect()
    await chat.say("refund second")

    fork = await requester.request("POST", f"/threads/{chat.thread_id}/fork")
    forked = requester.chat(thread_id=fork.json()["threadId"])
    await forked.connect()
    await forked.say("refund third")
    assert len(forked.cards) == 1

    await there("approver").request("DELETE", f"/approvals/{approval}/grant")
    await chat.say("refund fourth")
    assert len(chat.cards) == 1
    assert office.ran == ["refund first", "refund second"]


async def test_an_approver_reads_only_the_words_that_led_to_the_call(here, there):
    chat = here("requester").chat("confirm_changes")
    await chat.say("look_up the order")
    await chat.say("refund it")
    path = f"/approvals/{chat.cards[0]['id']}/conversation"
    await chat.say("look_up something later")

    messages = (await there("approver").get(path))["messages"]
    assert [(message["role"], message["content"]) for message in messages] == [
        ("user", "look_up the order"),
        ("assistant", "On it."),
        ("assistant", "Finished."),
        ("user", "refund it"),
        ("assistant", "On it."),
    ]
    assert {field for message in messages for field in message} == {"id", "role", "content"}


async def is_idle(client, thread_id):
    return (await client.get(f"/threads/{thread_id}"))["status"] == "idle"
