"""Reminders, escalation, and what an operator can do with a call that waits."""

import asyncio
from datetime import timedelta

import pytest

from agui_hitl import Approval, policy
from agui_hitl.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.company.firm import LARGE, ask, by, ended, person, say, standing, tiers, trail
from tests.support.serving import eventually

OPERATOR = person("operator")
FINANCE_AND_LEGAL = [lambda _: policy.ask(roles=["finance"]), lambda _: policy.ask(roles=["legal"])]
TIMED = Approval(
    when=False,
    remind_after=timedelta(hours=1),
    escalate_after=timedelta(hours=3),
    escalate_to=["board"],
)


def misspelt(proposal):
    return policy.ask(roles=["finanse"], quorum=2)


async def test_timers_outlive_their_worker_and_fire_once(firm, start, store_url, hours_pass):
    events = []
    async with firm.service(store_url, rules=TIMED, notify=events.append) as first:
        approval = await ask(first, LARGE)
        await say(first, approval, "controller")
    service, _ = [await start(store_url, rules=TIMED, notify=events.append) for _ in range(2)]
    with pytest.raises(NotFound):
        await say(service, approval, "director")

    hours_pass(2)
    await eventually(lambda: "approval_reminder" in [event.type for event in events])
    assert not (await service.approvals.get(approval.id)).escalated
    hours_pass(2)
    await eventually(lambda: "approval_escalated" in [event.type for event in events])
    [listed] = (await service.approvals.list(caller=person("director"))).items
    assert (listed.escalated, listed.approver_roles) == (True, ["finance", "board"])
    assert standing(listed) == [(["controller"], 1)]

    await say(service, approval, "director")
    await ended(service, approval)
    await eventually(lambda: events[-1].type == "approval_outcome")
    told = [each.type.removeprefix("approval_") for each in {e.id: e for e in events}.values()]
    assert told == ["required", "vote", "reminder", "escalated", "decision", "outcome"]
    assert firm.paid == [LARGE]


async def test_an_expired_call_is_neither_reminded_of_nor_escalated(start, hours_pass):
    approval = await ask(service := await start(rules=TIMED), LARGE)
    hours_pass(25)
    assert (await ended(service, approval)).status == "expired"
    assert await trail(service, "reminder", "escalation") == []


async def test_an_escalation_outlasts_an_edit_under_the_same_rules(start, firm, hours_pass):
    approval = await ask(service := await start(rules=TIMED), 5)
    hours_pass(4)
    await eventually(lambda: trail(service, "escalation"))
    assert (await say(service, approval, "director", amount=4)).status == "approved"
    await ended(service, approval)
    assert firm.paid == [4]


async def test_an_operator_mends_a_misspelt_role(serve, firm):
    http = await serve(policies=misspelt)
    approval = await ask(service := http.service, 5)
    assert (await service.approvals.get(approval.id, caller=OPERATOR)).can_reassign
    for _ in range(2):
        body = {"roles": ["finance"], "reason": "A typo."}
        path = f"/approvals/{approval.id}/reassign"
        response = await http.post(path, json=body, headers=by("operator"))
        assert response.json()["approverRoles"] == ["finance"]
    assert (await say(service, approval, "controller")).status == "pending"
    await say(service, approval, "treasurer")
    assert ((await ended(service, approval)).status, firm.paid) == ("done", [5])
    assert await trail(service, "reassignment") == [("reassignment", "operator")]
    with pytest.raises(Conflict):
        await service.approvals.reassign(approval.id, roles=["legal"], caller=OPERATOR)


async def test_only_the_votes_of_those_still_named_stay(start):
    service = await start(policies=lambda _: policy.ask(roles=["finance"], quorum=3))
    approval = await ask(service, 5)
    await say(service, approval, "controller")
    await say(service, approval, "both")
    position = await service.approvals.position()
    moved = await service.approvals.reassign(approval.id, roles=["legal"], caller=OPERATOR)
    assert standing(moved) == [(["both"], 2)]
    event = await anext(service.approvals.watch(after=position, caller=person("treasurer")))
    assert (event.type, event.approval.can_decide) == ("approval_reassigned", False)
    for name in ("treasurer", "controller"):
        assert (await service.approvals.list(caller=person(name))).items == []


async def test_a_reassignment_never_completes_a_call_by_itself(start, firm):
    service = await start(policies=[tiers, lambda _: policy.ask(roles=["lgeal"])])
    approval = await ask(service, LARGE)
    await say(service, approval, "controller")
    await say(service, approval, "both")
    with pytest.raises(InvalidInput, match="from 0 to 1"):
        await service.approvals.reassign(approval.id, roles=["legal"], caller=OPERATOR)
    await service.approvals.reassign(approval.id, roles=["legal"], rule=1, caller=OPERATOR)
    seen = await service.approvals.get(approval.id, caller=person("both"))
    assert (seen.status, seen.can_decide, seen.has_voted) == ("pending", False, True)
    assert (await say(service, approval, "both")).status == "pending"
    await say(service, approval, "counsel")
    assert (await ended(service, approval)).status == "done"


async def test_two_rules_still_take_two_people_and_never_the_requester(start, firm, hours_pass):
    service = await start(policies=FINANCE_AND_LEGAL, rules=TIMED)
    own, others = await ask(service, 5, "director", thread_id="own"), await ask(service, 6)
    hours_pass(4)
    with pytest.raises(Forbidden, match="someone else"):
        await say(service, own, "director")
    await eventually(lambda: escalated(service, others))
    for _ in range(2):
        assert standing(await say(service, others, "director")) == [(["director"], 0), ([], 1)]
    await say(service, others, "counsel")
    await ended(service, others)
    assert firm.paid == [6]


async def escalated(service, approval):
    return (await service.approvals.get(approval.id)).escalated


@pytest.mark.parametrize(("now_named", "status"), [("ba", "done"), ("c", "cancelled")])
async def test_a_deputy_stands_in_only_for_those_who_were_asked(start, now_named, status):
    named = ["a", "b"]
    approval = await ask(service := await start(policies=lambda _: policy.ask(users=named)), 5)
    await service.approvals.reassign(approval.id, users=["counsel"], caller=OPERATOR)
    named[:] = now_named
    await say(service, approval, "counsel")
    assert (await ended(service, approval)).status == status


@pytest.mark.parametrize("names", [("director", "controller"), ("controller", "director")])
async def test_a_stand_in_counts_where_they_are_needed(start, hours_pass, names):
    service = await start(policies=FINANCE_AND_LEGAL, rules=TIMED)
    approval = await ask(service, 5)
    hours_pass(4)
    await eventually(lambda: escalated(service, approval))
    for name in names:
        decided = await say(service, approval, name)
    assert standing(decided) == [(["controller"], 0), (["director"], 0)]


async def test_a_spare_yes_is_asked_for_again_where_it_is_needed(start):
    approval = await ask(service := await start(policies=FINANCE_AND_LEGAL), 5)
    for name in ("controller", "treasurer"):
        await say(service, approval, name)
    await service.approvals.reassign(approval.id, users=["treasurer"], rule=1, caller=OPERATOR)
    assert (await service.approvals.get(approval.id, caller=person("treasurer"))).can_decide
    assert (await say(service, approval, "treasurer")).status == "approved"


@pytest.mark.parametrize(
    ("requester", "who", "named", "error"),
    [
        ("requester", "controller", {"roles": ["legal"]}, Forbidden),
        ("requester", "requester", {"roles": ["legal"]}, Forbidden),
        ("operator", "operator", {"roles": ["legal"]}, Forbidden),
        ("requester", "operator", {}, InvalidInput),
        ("requester", "operator", {"roles": "legal"}, InvalidInput),
        ("requester", "operator", {"users": [""]}, InvalidInput),
        ("requester", "operator", {"users": ["operator"]}, InvalidInput),
        ("requester", "operator", {"users": ["operator", "requester"]}, InvalidInput),
        ("requester", "operator", {"roles": ["legal"], "rule": -1}, InvalidInput),
    ],
)
async def test_a_reassignment_that_is_refused(start, requester, who, named, error):
    approval = await ask(service := await start(), LARGE, requester)
    with pytest.raises(error):
        await service.approvals.reassign(approval.id, **named, caller=person(who))
    assert (await service.approvals.get(approval.id)).rules == approval.rules


async def test_a_call_that_nobody_can_approve_says_so(start):
    alone = {"users": ["requester"], "self_approval": False}
    approval = await ask(await start(policies=lambda _: policy.ask(**alone)), 5)
    assert "An operator can reassign it" in approval.problem


@pytest.mark.parametrize("who", ["operator", "requester"])
async def test_cancelling_tells_the_model_and_goes_on(serve, firm, who):
    http = await serve()
    approval = await ask(http.service, LARGE)
    path = f"/approvals/{approval.id}/cancel"
    assert (await http.post(path, headers=by("controller"))).status_code == 403
    body = {"reason": "A duplicate."}
    responses = await asyncio.gather(*(http.post(path, json=body, headers=by(who)) for _ in "12"))
    assert {(r.json()["status"], r.json()["decidedBy"]) for r in responses} == {("cancelled", who)}
    await eventually(lambda: len(firm.model.requests) == 2)
    assert "A duplicate." in firm.model.requests[1].history[-1].calls[0].told
    assert firm.paid == []
