"""Tenants share a store and nothing else. tests/access/test_every_route.py walks the routes."""

from decimal import Decimal

import pytest

from agui_hitl import Caller, Limits
from agui_hitl.errors import NotFound
from agui_hitl.testing import MemoryStore
from tests.company.firm import LARGE, ask, by, ended, person, say
from tests.support.meter import Meter
from tests.support.serving import eventually

# Some would be another's prefix, key or principal if they were not quoted.
TENANTS = [None, "acme", "Acme", "acme/", "acme%2F", "*", "acme/thread:x", "ü {a}\0"]


async def test_tenants_with_the_same_names_and_ids_stay_apart(start, firm, store_url):
    service = await start(store_url)
    approvals = [await ask(service, LARGE + i, tenant=each) for i, each in enumerate(TENANTS)]
    for tenant, own in zip(TENANTS, approvals, strict=True):
        for name in ("requester", "controller", "operator"):
            caller = person(name, tenant)
            for thread_id in (None, "thread"):
                listed = await service.approvals.list(thread_id=thread_id, caller=caller)
                assert [(each.id, each.tenant) for each in listed.items] == [(own.id, tenant)]
                entries = await service.audit.list(thread_id=thread_id, caller=caller)
                assert {(e.approval_id, e.tenant) for e in entries.items} == {(own.id, tenant)}
            for other in (each for each in approvals if each is not own):
                with pytest.raises(NotFound):
                    await service.approvals.decide(other.id, approved=True, caller=caller)
        [thread] = (await service.threads.list(caller=person("requester", tenant))).items
        assert (thread.title, thread.tenant) == (str(own.args["amount"]), tenant)

    for name in ("controller", "treasurer"):
        await say(service, approvals[1], name)
    await ended(service, approvals[1])
    assert (firm.paid, firm.contexts[0].caller.tenant) == ([LARGE + 1], "acme")
    await service.threads.delete("thread", caller=person("requester", "Acme"))
    assert len((await service.approvals.list(status="pending")).items) == len(TENANTS) - 2
    assert await service.reindex() == len(TENANTS) - 1


async def test_a_thread_id_cannot_pose_as_a_tenants(start):
    await ask(service := await start(), 5, tenant="acme")
    with pytest.raises(NotFound):
        await service.threads.get("tenant:acme/thread:thread", caller=person("requester"))
    posing = Caller("tenant:acme/user:requester", ["tenant:acme/*", "*"])
    assert (await service.approvals.list(caller=posing)).items == []


async def test_trusted_code_spans_tenants_unless_it_names_one(start):
    service = await start()
    for tenant in (None, "acme", "globex"):
        await ask(service, 5, tenant=tenant)
    assert {each.tenant for each in (await service.threads.list()).items} == {
        None,
        "acme",
        "globex",
    }
    assert (await service.threads.get("thread")).tenant is None
    within = Caller("local", tenant="acme")
    assert (await service.threads.get("thread", caller=within)).tenant == "acme"
    for found in (service.threads, service.approvals, service.audit):
        assert {each.tenant for each in (await found.list(caller=within)).items} == {"acme"}


@pytest.mark.parametrize("name", ["requester", "controller", "operator"])
@pytest.mark.parametrize("thread_id", [None, "thread"])
async def test_a_stream_has_only_its_tenants_events(start, store_url, name, thread_id):
    here, there = await start(store_url), await start(store_url)
    position = await here.approvals.position()
    tenants = ["globex", None, "acme"]
    for tenant in tenants:
        await ask(there, LARGE, tenant=tenant)
    for tenant in tenants:
        caller = person(name, tenant)
        events = here.approvals.watch(after=position, thread_id=thread_id, caller=caller)
        assert (await anext(events)).tenant == tenant
        await events.aclose()


async def test_a_notification_names_its_tenant_also_when_it_is_retried(start, store_url):
    attempts = []

    def hook(event):
        attempts.append((event.tenant, event.approval.args["amount"]))
        if attempts.count(attempts[-1]) == 1:
            raise ConnectionError

    service = await start(store_url, notify=hook)
    await ask(service, 5)
    await ask(service, 6, tenant="acme")
    await eventually(lambda: len(attempts) == 4)
    assert sorted(attempts, key=lambda each: each[1]) == [(None, 5)] * 2 + [("acme", 6)] * 2


async def test_the_sweep_reaches_a_tenants_thread(start, store_url, hours_pass):
    approval = await ask(service := await start(store_url), 5, tenant="acme/ü")
    hours_pass(25)
    assert (await ended(service, approval)).status == "expired"


async def test_a_backlog_costs_another_tenant_no_reads(start):
    meter = Meter(MemoryStore(), "find", "orders", "journal")
    service, operator = await start(meter.store), person("operator", "small")
    await ask(service, LARGE, tenant="small")
    for number in range(30):
        await ask(service, LARGE, tenant="large", thread_id=str(number))
    await meter.start(service)
    pages = [await each.list(caller=operator) for each in (service.approvals, service.audit)]
    assert sum(len(page.items) for page in pages) == 4
    assert meter.items == 5  # The approval is read once more, to count it.


async def test_each_tenant_has_its_own_rate(serve):
    http = await serve(limits=Limits(requests_per_minute=1))
    asked = [await http.get("/me", headers=by("requester", t)) for t in ("acme", "acme", "globex")]
    assert [each.status_code for each in asked] == [200, 429, 200]
    assert asked[2].json()["tenant"] == "globex"


async def test_the_tool_gets_the_requesters_latest_claims_on_any_worker(start, firm, store_url):
    here, there = await start(store_url), await start(store_url)
    first = Caller("requester", [], "acme", {"limit": Decimal("1.50")})
    async for _ in here.run(str(LARGE), thread_id="thread", caller=first):
        pass
    [approval] = (await there.approvals.list()).items
    for name in ("controller", "treasurer"):
        approver = Caller(name, ["finance"], "acme", {"limit": "none"})
        await there.approvals.decide(approval.id, approved=True, caller=approver)
    await ended(there, approval)
    async for _ in here.run("1", thread_id="thread", caller=person("requester", "acme")):
        pass
    assert [each.caller.claims for each in firm.contexts] == [{"limit": "1.50"}, {}]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"tenant": ""}, "tenant"),
        ({"tenant": 7}, "tenant"),
        ({"tenant": "\ud800"}, "tenant"),
        ({"tenant": "x" * 257}, "256"),
        ({"claims": {"session": object()}}, "JSON"),
        ({"claims": {"photo": "x" * 20_000}}, "16384 bytes"),
        ({"claims": ["plan"]}, "mapping"),
    ],
)
def test_a_caller_that_could_not_be_stored_is_refused(fields, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        Caller("requester", **fields)


def test_a_caller_stays_hashable_and_keeps_its_claims_out_of_logs():
    caller = Caller("requester", claims={"email": "private"})
    assert caller in {caller}
    assert "private" not in repr(caller)
