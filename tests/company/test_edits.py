"""An edit is a new proposal, and a yes counts only for the arguments that were shown."""

import pytest

from agui_hitl import Approval
from agui_hitl.errors import Conflict, Forbidden, NotFound
from tests.company.firm import LARGE, ask, by, chat_of, ended, person, say, standing, trail


async def test_a_requester_who_raises_the_amount_has_only_asked_finance(start, firm, store_url):
    approval = await ask(service := await start(store_url), 5)
    position = await service.approvals.position()
    for _ in range(2):
        edited = await say(service, approval, "requester", amount=LARGE)
        assert (edited.status, edited.revision, standing(edited)) == ("pending", 1, [([], 2)])
    assert (edited.args, edited.original_args) == ({"amount": LARGE}, {"amount": 5})
    assert (edited.edited_by, edited.why) == ("requester", "A large payment.")
    event = await anext(service.approvals.watch(after=position, caller=person("controller")))
    assert (event.type, event.approval.can_decide) == ("approval_required", True)
    with pytest.raises(Forbidden):
        await say(service, approval, "requester")

    await say(service, approval, "controller")
    await say(service, approval, "treasurer", revision=1)
    await ended(service, approval)
    assert firm.paid == [LARGE]
    assert await trail(service, "edit") == [("edit", "requester")]
    assert (await say(service, approval, "controller")).original_args == {"amount": 5}
    thread = await service.threads.get("thread")
    assert 'You proposed {"amount":5}' in thread.messages[2]["metadata"]["note"]


async def test_an_edit_clears_the_votes_and_counts_as_the_editors(start, firm):
    approval = await ask(service := await start(), LARGE)
    await say(service, approval, "controller")
    edited = await say(service, approval, "treasurer", amount=90_000)
    assert (standing(edited), edited.expires_at) == ([(["treasurer"], 1)], approval.expires_at)
    for outdated in ({}, {"amount": 20_000}):
        with pytest.raises(Conflict, match="has edited") as raised:
            await say(service, approval, "controller", revision=0, **outdated)
        assert raised.value.code == "arguments_changed"
    assert firm.paid == []
    await say(service, approval, "controller", revision=1)
    await ended(service, approval)
    assert (firm.paid, firm.contexts[0].approvers) == ([90_000], ("treasurer", "controller"))


async def test_an_edit_that_needs_others_waits_for_them_and_tells_those_who_are_out(start, firm):
    approval = await ask(service := await start(), LARGE)
    position = await service.approvals.position()
    edited = await say(service, approval, "controller", amount=500)
    assert (edited.approver_users, edited.can_decide, edited.votes) == (["requester"], False, [])
    event = await anext(service.approvals.watch(after=position, caller=person("treasurer")))
    assert (event.approval.revision, event.approval.can_decide) == (1, False)
    with pytest.raises(NotFound):
        await say(service, approval, "treasurer")
    await say(service, approval, "requester")
    await ended(service, approval)
    assert firm.paid == [500]


async def test_an_edit_for_which_no_rule_asks_runs(start, firm):
    approval = await ask(service := await start(), LARGE)
    assert (await say(service, approval, "controller", amount=1)).status == "approved"
    await ended(service, approval)
    assert (firm.paid, firm.contexts[0].approvers) == ([1], ("controller",))


async def test_the_services_yes_does_not_follow_an_edit(start, firm):
    approval = await ask(service := await start(), 5)
    await say(service, approval, "requester", amount=LARGE)
    with pytest.raises(Conflict):
        await service.approvals.decide(approval.id, approved=True)
    assert (await service.approvals.get(approval.id)).status == "pending"


async def test_a_yes_to_an_outdated_card_brings_the_new_one(serve, firm, dialect):
    http = await serve(policies=(), rules=Approval(roles=["finance"], quorum=2))
    chat = chat_of(http, dialect, "controller")
    await chat.say("5")
    [old] = chat.cards
    edit = {"approved": True, "editedArgs": {"amount": 9}}
    await http.post(f"/approvals/{old['id']}/decision", json=edit, headers=by("treasurer"))
    await chat.approve()
    [new] = chat.cards
    assert (new["args"], new["editedBy"], firm.paid) == ({"amount": 9}, "treasurer", [])
    assert "has edited" in new["problem"]
    assert new["to"] != old["to"]
    await chat.approve()
    assert (firm.paid, chat.statuses) == ([9], ["done"])


async def test_an_edit_in_the_chat_waits_and_its_retry_changes_nothing(serve, firm, dialect):
    chat = chat_of(http := await serve(), dialect)
    await chat.say("5")
    request = chat.answering({"approved": True, "editedArgs": {"amount": LARGE}})
    for _ in range(2):
        await chat.send(request)
        [card] = chat.cards
        assert (card["revision"], card["canDecide"], "problem" in card) == (1, False, False)
    await chat.answer({"approved": False})
    assert (chat.statuses, firm.paid) == (["cancelled"], [])
    assert 'You proposed {"amount":5}' in chat.results[0]["metadata"]["note"]
    assert await trail(http.service, "refusal") == []


async def test_a_call_that_must_be_edited_can_still_reach_its_quorum(start, firm):
    rules = Approval(roles=["finance"], quorum=2, decisions=["edit", "reject"])
    approval = await ask(service := await start(policies=(), rules=rules), 5)
    await say(service, approval, "controller", amount=6)
    await say(service, approval, "treasurer")
    await ended(service, approval)
    assert firm.paid == [6]
