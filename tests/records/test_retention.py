"""What outlives a thread, and for how long."""

from datetime import timedelta

import pytest

from agui_hitl import tool
from agui_hitl.core.values import ThreadAddress
from agui_hitl.errors import NotFound
from tests.company.firm import person
from tests.records.bank import ask, bank, decide, entries, journal_of
from tests.support.serving import eventually


@tool(approval=True)
def own(memo: str) -> None:
    """The requester decides, so nobody's history keeps it."""


async def history(service, name, tenant=None):
    return (await service.approvals.list(status="decided", caller=person(name, tenant))).items


@pytest.mark.parametrize("tenant", [None, "acme"])
async def test_a_decision_stays_in_its_approvers_history(store_url, tenant):
    async with bank(store_url) as service:
        owner = person("requester", tenant)
        await decide(
            service, approved := await ask(service, "send", owner, memo="a"), remember=True
        )
        await decide(service, await ask(service, "sign", owner, memo="b"), approved=False)
        await decide(service, await ask(service, "wire", owner, memo="c"))
        await ask(service, "sign", owner, "undecided", memo="d")
        for thread_id in ("thread", "undecided"):
            await service.threads.delete(thread_id, caller=owner)

        for name in ("controller", "operator"):
            kept = await history(service, name, tenant)
            assert [(each.args["memo"], each.status) for each in kept] == [
                ("c", "cancelled"),
                ("b", "rejected"),
                ("a", "approved"),
            ]
            assert all(each.thread_deleted and not each.remember for each in kept)
        assert await history(service, "requester", tenant) == []
        assert await history(service, "controller", "globex") == []

        await ask(service, "look", person("counsel", tenant), memo="The id is used again.")
        approver = person("controller", tenant)
        assert (await service.approvals.list(thread_id="thread", caller=approver)).items == []
        assert (await service.approvals.wait(approved.id, caller=approver)).outcome.status == "done"
        for refused in (service.approvals.conversation, service.approvals.revoke):
            with pytest.raises(NotFound):
                await refused(approved.id, caller=approver)


async def test_a_deletion_that_loses_a_race_leaves_no_copy(store_url):
    async with bank(store_url) as service:
        await decide(service, await ask(service, "send", memo="a"))
        storage = (await service._backend.ready()).storage
        stale = await storage.load(ThreadAddress(None, "thread"))
        await ask(service, "look", memo="b")
        await storage.kept.keep(stale)
        for limit in (1, 2):
            page = await service.approvals.list(limit=limit)
            assert [each.thread_deleted for each in page.items] in ([False], [])
        assert not await storage.delete(stale, 0)
        assert len([each async for each in storage.indexes.stored_approvals(None)]) == 1


async def test_old_entries_and_decisions_go_and_newer_ones_stay_whole(store_url, hours_pass):
    long, settings = "x" * 500, {"audit_retention": timedelta(hours=3), "lease": 0.4}
    async with bank(store_url, **settings) as service, bank(store_url, **settings):
        await decide(service, await ask(service, "send", thread_id="old", memo="ancient"))
        await service.threads.delete("old")
        straddling = await ask(service, "sign", memo=long)
        position = await service.approvals.position()
        hours_pass(2)
        await decide(service, straddling)
        hours_pass(2)

        async def is_trimmed():
            return len(await entries(service)) == 3 == 2 + len(await history(service, "operator"))

        await eventually(is_trimmed)
        assert "ancient" not in await journal_of(service)
        found = await entries(service, caller=person("controller"))
        assert [each.detail.get("args") for each in found] == [{"memo": long}] * 2 + [None]
        event = await anext(service.approvals.watch(after=position))
        assert (event.type, event.approval.args) == ("approval_decision", {"memo": long})


async def test_an_entry_says_so_if_its_arguments_have_expired(hours_pass):
    async with bank("memory://", own, audit_retention=timedelta(hours=3), lease=0.4) as service:
        approval = await ask(service, "own", memo="x" * 500)
        hours_pass(2)
        await decide(service, approval, "requester")
        await service.threads.delete("thread")
        hours_pass(2)

        async def proposal_has_gone():
            return not await entries(service, type="proposal")

        await eventually(proposal_has_gone)
        [execution] = await entries(service, type="execution")
        assert execution.detail == {"argsExpired": True}


def test_a_retention_of_zero_is_refused():
    with pytest.raises(ValueError, match="audit_retention takes seconds above zero"):
        bank("memory://", audit_retention=0)
