"""What the release left waiting, running or owed goes on under the rules that it had."""

import pytest

from agui_hitl.testing import ScriptedModel, call
from tests.storage.comparing import losses
from tests.storage.office import (
    MID_RUN,
    PICK_COLOUR,
    approvals_in,
    at_rest,
    audit_of,
    by,
    chat_in,
    decide,
    get,
)
from tests.support.chat import calls_in, tool_message, user
from tests.support.serving import eventually

pytestmark = pytest.mark.usefixtures("saved")


async def replying(serve, *replies, **settings):
    """A service whose model gives these replies, once the recovered runs have had theirs."""
    left = []
    http = await serve(ScriptedModel(lambda request: left.pop(0) if left else "Done."), **settings)
    for thread_id in MID_RUN:
        await at_rest(http, thread_id)
    left += replies
    return http


def refusal(response):
    return response.status_code, response.json().get("code")


async def test_only_finance_approves_the_payment(serve, office):
    http = await serve()
    [approval] = await approvals_in(http, "finance")
    assert refusal(await decide(http, approval, "requester")) == (403, "not_an_approver")
    assert refusal(await decide(http, approval, "requester", "finance")) == (403, "not_an_approver")
    assert refusal(await decide(http, approval, "operator")) == (403, "not_an_approver")
    chat = chat_in(http, "finance")
    await chat.connect()
    await chat.approve()
    assert [card["id"] for card in chat.cards] == [approval["id"]]
    assert office.ran_in("finance") == []

    assert (await decide(http, approval, "accountant")).status_code == 200
    await at_rest(http, "finance")
    assert office.ran_in("finance") == [("pay", 100)]
    context = office.contexts["finance"]
    assert (context.approved_by, context.caller.id) == ("accountant", "requester")


async def test_only_the_named_user_approves_and_cannot_edit(serve, office):
    http = await serve()
    [approval] = await approvals_in(http, "named")
    assert refusal(await decide(http, approval, "requester")) == (403, "not_an_approver")
    edit = await decide(http, approval, "reviewer", approved=True, editedArgs={"page": "other"})
    assert edit.json()["code"] == "decision_not_allowed"
    assert (await decide(http, approval, "reviewer", approved=True, remember=True)).is_client_error
    assert office.ran_in("named") == []

    assert (await decide(http, approval, "reviewer")).status_code == 200
    await at_rest(http, "named")
    assert office.ran_in("named") == [("publish", "news")]


async def test_the_question_takes_one_of_its_choices(serve):
    http = await serve()
    _, question = await approvals_in(http, "question")
    assert (await decide(http, question, answer="medium")).is_client_error
    assert (await decide(http, question, answer="large")).json()["status"] == "answered"
    messages = (await at_rest(http, "question"))["messages"]
    assert [message["content"] for message in messages[-2:]] == ["large", "Done."]


async def test_the_front_end_call_takes_its_result(serve):
    chat = chat_in(await serve(), "front-end", tools=[PICK_COLOUR])
    await chat.connect()
    result = tool_message(calls_in(chat.messages)[-1]["id"], "blue")
    await chat.send(chat.body(messages=[*chat.messages, result]))
    assert [message["content"] for message in chat.messages[-2:]] == ["blue", "Done."]


async def test_the_run_keeps_its_options_context_and_state(serve, office):
    careful = ScriptedModel(call("count", step=2))
    careful.name = "careful"
    http = await serve(careful=careful)
    [approval] = await approvals_in(http, "options")
    await decide(http, approval)
    thread = await at_rest(http, "options")

    [request] = careful.requests
    assert [tool.name for tool in request.tools] == ["note", "count", "pick_colour"]
    offered = request.tools[-1]
    assert {key: getattr(offered, key) for key in PICK_COLOUR} == PICK_COLOUR
    assert request.tool_choice == "count"
    assert "Be formal." in request.instructions
    assert "billing" in request.instructions
    assert (thread["state"], thread["runs"][-1]["code"]) == ({"count": 42}, "turn_limit")
    assert list(office.contexts["options"].caller.roles) == ["staff"]


async def test_a_queued_decision_reaches_the_tool_with_its_edit_and_context(serve, office):
    http = await serve()
    [first] = [each for each in await approvals_in(http, "context") if each["status"] == "pending"]
    await decide(http, first)
    await at_rest(http, "context")
    assert office.ran_in("context") == [("note", "first"), ("note", "edited")]
    context = office.contexts["context"]
    assert (context.approved_by, context.approval_context) == ("requester", {"ticket": 7})


async def test_the_grant_covers_other_arguments_until_it_is_revoked(serve, office):
    http = await replying(serve, call("refund", amount=999), "Done.", call("refund", amount=1))
    grant, _ = await approvals_in(http, "grant")
    chat = chat_in(http, "grant")
    await chat.connect()
    await chat.say("Again.")
    assert office.ran_in("grant") == [("refund", 999)]
    covered = (await approvals_in(http, "grant"))[-1]
    assert (covered["grantId"], covered["decidedBy"]) == (grant["id"], "accountant")

    revoked = await http.delete(f"/approvals/{grant['id']}/grant", headers=by("accountant"))
    assert revoked.json()["remember"] is False
    await chat.say("Once more.")
    assert [card["args"] for card in chat.cards] == [{"amount": 1}]
    assert office.ran_in("grant") == [("refund", 999)]


async def test_what_an_edit_cut_stays_cut_with_its_grant(load, serve, office):
    _, parts = await load("edited")
    [cut] = [part for part in parts if part["type"] == "message" and part.get("cut")]
    http = await replying(serve, call("refund", amount=2))
    chat = chat_in(http, "edited")
    await chat.connect()
    chat.messages.append(user("Thanks.", cut["id"]))  # A stale tab still shows it.
    await chat.say("Again.")
    said = [message.get("content") for message in chat.messages]
    assert said == ["Never mind.", "Done.", "Again.", None]
    assert (len(chat.cards), office.ran_in("edited")) == (1, [])


async def test_a_state_older_than_a_tools_change_is_not_taken(serve):
    chat = chat_in(await serve(), "settled")
    await chat.connect()
    await chat.send(chat.body(messages=[chat.messages[0], user("Hello.")], state={"count": 0}))
    assert (await at_rest(chat.http, "settled"))["state"] == {"count": 1}


async def test_a_call_that_was_running_is_unknown_until_an_operator_says(serve, office):
    http = await serve()
    await at_rest(http, "shipping")
    [approval] = await approvals_in(http, "shipping")
    assert (approval["outcome"]["status"], office.ran_in("shipping")) == ("unknown", [])
    outcome = {"status": "done", "result": "It left."}
    path = f"/approvals/{approval['id']}/outcome"
    resolved = await http.post(path, json=outcome, headers=by("operator"))
    assert losses(outcome | {"resolvedBy": "operator"}, resolved.json()["outcome"]) == []


async def test_an_idempotent_call_is_retried_with_the_same_key(saved, serve, office):
    http = await serve()
    assert (await at_rest(http, "syncing"))["runs"][-1]["status"] == "finished"
    assert office.ran_in("syncing") == [("sync", "reports")]
    assert office.contexts["syncing"].idempotency_key == saved["idempotencyKeys"]["syncing"]
    assert [line["type"] for line in await audit_of(http, "syncing")].count("retry") == 2


async def test_a_run_that_was_told_to_stop_is_not_retried(serve, office):
    http = await serve()
    assert (await at_rest(http, "stopping"))["runs"][-1]["status"] == "stopped"
    [approval] = await approvals_in(http, "stopping")
    assert (approval["outcome"]["status"], office.ran_in("stopping")) == ("unknown", [])


async def test_a_decided_approval_leaves_the_lists_that_the_release_put_it_in(serve):
    http = await serve()
    [approval] = await approvals_in(http, "finance")
    await decide(http, approval, "accountant")
    await at_rest(http, "finance")
    for caller in ("requester", "accountant", "operator"):
        for status, listed in ("pending", False), ("approved", True):
            page = await get(http, f"/approvals?status={status}", caller)
            assert (approval["id"] in [each["id"] for each in page["items"]]) == listed
    paused = await get(http, "/threads?status=paused")
    assert "finance" not in [thread["threadId"] for thread in paused["items"]]


async def test_the_owed_notifications_are_delivered_and_no_others(saved, serve):
    told = []
    http = await replying(serve, call("note", text="new"), on_approval=told.append)
    await chat_in(http, "new").say("Note.")
    # Two were refused, and one was in flight. New events come after any that are repeated.
    owed = {
        line["id"]: line["approvalId"]
        for line in saved["answers"]["operator /audit?limit=200"]["items"]
        if line["type"] == "approval_required"
        and line["threadId"] in ("finance", "options", "named")
    }
    await eventually(lambda: owed.keys() <= {event.id for event in told})
    await eventually(lambda: "new" in [event.approval.thread_id for event in told])
    old = [event for event in told if event.approval.thread_id not in (*MID_RUN, "new")]
    assert len(old) == 3
    assert {event.id: event.approval.id for event in old} == owed
