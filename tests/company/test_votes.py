"""Approvers that a policy chooses, and calls that need more than one yes."""

import asyncio

import pytest

from agui_hitl import Approval, Caller, policy
from agui_hitl.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.company.firm import LARGE, ask, by, chat_of, ended, person, say, standing, tiers, trail


def legal(proposal):
    return policy.ask("A contract.", roles=["legal"])


async def test_a_quorum_counts_distinct_people(start, firm, store_url):
    here, there = await start(store_url), await start(store_url)
    approval = await ask(here, LARGE)
    assert (approval.why, standing(approval)) == ("A large payment.", [([], 2)])
    for service in (here, there):
        voted = await say(service, approval, "controller", context={"code": 1})
        assert (voted.status, standing(voted)) == ("pending", [(["controller"], 1)])
        assert (voted.has_voted, voted.can_decide) == (True, False)
    assert (await there.approvals.get(approval.id, caller=person("treasurer"))).can_decide
    assert firm.paid == []

    decided = await say(there, approval, "treasurer")
    assert (decided.status, decided.decided_by) == ("approved", "treasurer")
    assert (await ended(here, approval)).status == "done"
    [context] = firm.contexts
    assert (context.approvers, context.approval_context) == (
        ("controller", "treasurer"),
        {"code": 1},
    )
    assert await trail(here, "vote", "approval_decision") == [
        ("vote", "controller"),
        ("vote", "treasurer"),
        ("approval_decision", "treasurer"),
    ]
    assert (await say(here, approval, "controller", context={"code": 1})).status == "approved"
    assert firm.paid == [LARGE]


async def test_votes_that_race_on_two_workers_pay_once(start, firm, store_url):
    workers = [await start(store_url), await start(store_url)]
    for number in range(5):
        approval = await ask(workers[0], LARGE, thread_id=str(number))
        names = ["controller", "controller", "treasurer", "bookkeeper"]
        await asyncio.gather(*(say(workers[i % 2], approval, n) for i, n in enumerate(names)))
        assert (await ended(workers[1], approval)).status == "done"
    assert firm.paid == [LARGE] * 5
    assert {len(set(context.approvers)) for context in firm.contexts} == {2}


@pytest.mark.parametrize("objector", ["controller", "treasurer"])
async def test_any_no_ends_it(start, firm, objector):
    approval = await ask(service := await start(), LARGE)
    await say(service, approval, "controller")
    assert (await say(service, approval, objector, False)).status == "rejected"
    with pytest.raises(Conflict):
        await say(service, approval, "bookkeeper")
    assert firm.paid == []


async def test_a_requester_in_finance_does_not_count(start):
    approval = await ask(service := await start(), LARGE, "controller")
    with pytest.raises(Forbidden, match="someone else"):
        await say(service, approval, "controller")
    with pytest.raises(NotFound):
        await say(service, approval, "counsel")


async def test_each_rule_that_asks_must_be_met(start, firm):
    service = await start(policies=[tiers, legal], rules=Approval())
    approval = await ask(service, LARGE)
    assert approval.why == "A large payment. A contract."
    assert (approval.approver_roles, approval.approver_users) == (
        ["finance", "legal"],
        ["requester"],
    )
    voted = await say(service, approval, "both")
    assert standing(voted) == [(["both"], 1), (["both"], 0), ([], 1)]
    assert (await say(service, approval, "controller")).status == "pending"
    assert (await say(service, approval, "requester")).status == "approved"
    await ended(service, approval)
    assert firm.paid == [LARGE]


async def test_an_ask_that_names_nobody_only_tightens_the_tools_rule(start):
    rules = Approval(when=False, roles=["finance"], quorum=2, self_approval=False)
    asks = [lambda _: policy.ask(quorum=3), lambda _: policy.ask(self_approval=True)]
    approval = await ask(await start(policies=asks, rules=rules), 5)
    found = [(rule.roles, rule.quorum, rule.self_approval) for rule in approval.rules]
    assert found == [(["finance"], 3, False)]


async def test_a_vote_in_the_chat_brings_the_card_back_with_the_signers(serve, firm, dialect):
    http = await serve(policies=(), rules=Approval(roles=["finance"], quorum=2))
    chat = chat_of(http, dialect, "controller")
    await chat.say("5")
    request = chat.answering({"approved": True})
    await chat.send(request)
    await chat.tab().send(request)
    await chat.approve()
    [card] = chat.cards
    assert (card["rules"][0]["signedBy"], card["rules"][0]["missing"]) == (["controller"], 1)
    assert (card["hasVoted"], card["canDecide"], "problem" in card) == (True, False, False)
    assert firm.paid == []

    path = f"/approvals/{card['id']}/decision"
    await http.post(path, json={"approved": True}, headers=by("treasurer"))
    await http.service.approvals.wait(card["id"])
    await chat.connect()
    assert chat.results[0]["metadata"]["approval"]["signedBy"] == ["controller", "treasurer"]


async def test_a_callback_votes_once(start, firm):
    service, asked = await start(rules=Approval()), []
    run = service.run(
        str(LARGE), caller=person("requester"), on_approval=lambda each: not asked.append(each)
    )
    async for _ in run:
        pass
    assert (len(asked), firm.paid) == (1, [])


async def test_a_grant_never_lifts_a_quorum(start, firm):
    service = await start(rules=Approval(when=False, remember=True))
    small = await ask(service, 5)
    await say(service, small, "requester", remember=True)
    await ended(service, small)
    assert (await ask(service, 6)).grant_id == small.id
    large = await ask(service, LARGE)
    assert (large.status, large.can_remember) == ("pending", False)
    with pytest.raises(InvalidInput, match="remember"):
        await say(service, large, "controller", remember=True)
    assert firm.paid == [5, 6]


@pytest.mark.parametrize("asker", ["a policy, by name", "a policy", "the tool"])
async def test_a_call_is_cancelled_if_a_rule_now_asks_for_others(start, firm, asker):
    def is_too_much(args, caller=None):
        return sum(firm.paid) + args["amount"] > 10_000

    def by_total(proposal):
        if asker == "the tool" or not is_too_much(proposal.args):
            return policy.ask(users=["requester"])
        return policy.ask() if asker == "a policy" else policy.ask(roles=["legal"])

    rules = Approval(when=asker == "the tool" and is_too_much, roles=["finance"])
    service = await start(policies=by_total, rules=rules)
    await ask(service, "6000 6001")
    for approval in (approvals := (await service.approvals.list()).items):
        await say(service, approval, "requester")
    outcomes = {each.args["amount"]: await ended(service, each) for each in approvals}
    assert (outcomes[6001].status, firm.paid) == ("cancelled", [6000])
    assert "now needs other approvers" in outcomes[6001].result


async def test_the_service_itself_skips_the_rules_and_the_trail_says_so(start, firm):
    approval = await ask(service := await start(), LARGE)
    assert (await service.approvals.decide(approval.id, approved=True)).status == "approved"
    assert ((await ended(service, approval)).status, firm.paid) == ("done", [LARGE])
    [entry] = [e for e in (await service.audit.list()).items if e.type == "approval_decision"]
    assert (entry.actor, entry.detail["byService"]) == (None, True)


async def test_the_one_user_of_a_service_without_auth_is_one_person(start, firm):
    approval = await ask(service := await start(), LARGE)
    for _ in range(2):
        voted = await service.approvals.decide(approval.id, approved=True, caller=Caller("local"))
    assert (standing(voted), firm.paid) == ([(["local"], 1)], [])


@pytest.mark.parametrize(
    "asking",
    [
        {"users": []},
        {"users": [None]},
        {"roles": "finance"},
        {"users": ["controller"], "quorum": 2},
        {"roles": ["finance"], "quorum": 0},
        {"roles": ["finance"], "quorum": 1.5},
        {"roles": ["finance"], "self_approval": "no"},
    ],
)
async def test_a_policy_that_asks_wrongly_denies_the_call(start, firm, asking):
    service = await start(policies=lambda _: policy.ask(**asking))
    async for _ in service.run("5", thread_id="thread"):
        pass
    result = (await service.threads.get("thread")).messages[2]
    assert (result["error"], firm.paid) == ("rejected", [])
    assert "The policy failed" in result["content"]


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ({"quorum": 2}, "needs a role"),
        ({"users": ["a", "a"], "quorum": 2}, "at least 2 users"),
        ({"roles": ["a"], "quorum": True}, "whole number"),
        ({"roles": ["a"], "quorum": 2, "remember": True}, "never lifts a quorum"),
        ({"remind_after": 0}, "above zero"),
        ({"remind_after": 60, "timeout": 60}, "below the timeout"),
        ({"escalate_after": 60}, "together"),
        ({"escalate_to": ["board"]}, "together"),
    ],
)
def test_rules_that_cannot_work_are_refused_when_declared(rules, problem):
    with pytest.raises(ValueError, match=problem):
        Approval(**rules)
