"""A program's own credential cannot approve its call, unless the rule says so outright."""

from dataclasses import replace

import pytest

from agui_hitl import Approval, Caller, policy
from agui_hitl.errors import Forbidden, InvalidInput, NotFound
from tests.calls.shop import BOT, CONTROLLER, OPERATOR, REFUND, ask

FINANCE = Approval(roles=["finance"])
BY_POLICY = Approval(when=False)


def asks(**named):
    return lambda proposal: policy.ask(**named)


@pytest.mark.parametrize(
    ("rules", "policies", "allowed"),
    [
        (True, (), {"operator"}),
        (FINANCE, (), {"controller"}),
        (replace(FINANCE, timeout=60), (), {"controller"}),
        (BY_POLICY, asks(), {"operator"}),
        (BY_POLICY, asks(roles=["finance"]), {"controller"}),
        (Approval(users=["bot", "controller"], self_approval=False), (), {"controller"}),
        (replace(FINANCE, self_approval=True), asks(self_approval=False), {"controller"}),
        (Approval(self_approval=True), (), {"bot"}),
        (Approval(users=["bot"]), (), {"bot"}),
        (replace(FINANCE, self_approval=True), (), {"bot", "controller"}),
        (BY_POLICY, asks(roles=["finance"], self_approval=True), {"bot", "controller"}),
    ],
)
async def test_who_may_approve(shop, start, rules, policies, allowed):
    service, approved = await start(rules=rules, policy=policies), set()
    for caller in (BOT, CONTROLLER, OPERATOR, Caller("bystander")):
        call = await ask(service, caller.id)
        try:
            await service.approvals.decide(call.approval_id, approved=True, caller=caller)
        except (Forbidden, NotFound):
            continue
        assert (await ask(service, caller.id, wait=60)).status == "done"
        approved.add(caller.id)
    assert approved == allowed
    assert len(shop.refunded) == len(allowed)


async def test_a_program_that_is_an_operator_has_no_way_round(shop, start):
    service = await start(rules=Approval(remember=True), operator_role="admin")
    bot = Caller("bot", ["admin"])
    approval_id = (await ask(service, caller=bot)).approval_id
    assert not (await service.approvals.get(approval_id, caller=bot)).can_decide
    for edit in (None, REFUND | {"amount": 1}):
        with pytest.raises(Forbidden):
            await service.approvals.decide(approval_id, approved=True, edited_args=edit, caller=bot)
    with pytest.raises(Forbidden):
        await service.approvals.reassign(approval_id, users=["bot"], caller=bot)
    admin = Caller("admin", ["admin"])
    with pytest.raises(InvalidInput, match="each time"):
        await service.approvals.decide(approval_id, approved=True, remember=True, caller=admin)
    assert shop.refunded == []


async def test_without_auth_the_one_user_approves_what_code_asked_for(start):
    service = await start()
    call = await service.call("refund", REFUND, key="key")
    assert (await service.approvals.get(call.approval_id)).can_decide
    await service.approvals.decide(call.approval_id, approved=True, caller=Caller("local"))
    assert (await service.calls.get("key", wait=60)).status == "done"


def test_the_default_still_reads_as_true():
    assert Approval() == Approval(self_approval=True)
    assert "self_approval=True" in repr(Approval())
