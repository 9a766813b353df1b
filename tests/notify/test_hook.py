import asyncio
import threading

import pytest

from agui_hitl import ApprovalEvent, Caller
from agui_hitl.notify import delivery
from agui_hitl.runner import jobs
from tests.notify.parts import ask, service_on
from tests.support.serving import eventually, serving


async def test_an_async_hook_may_decide(store_url):
    events = []

    async def hook(event):
        events.append(event)
        if event.type == "approval_required":
            await service.approvals.decide(event.approval.id, approved=True)

    async with service_on(store_url, on_approval=hook) as service:
        await ask(service, "supplier")
        await eventually(lambda: len(events) == 3)
    assert all(isinstance(event, ApprovalEvent) for event in events)
    assert events[-1].approval.outcome.result == "paid supplier"


async def test_a_sync_hook_runs_off_the_loop_and_may_return_a_decision(sqlite_url):
    threads, outcomes = set(), []

    def hook(event):
        threads.add(threading.current_thread())
        if event.type == "approval_required":
            return service.approvals.decide(event.approval.id, approved=False, reason="Not today.")
        return outcomes.append(event.approval.outcome.status)

    async with service_on(sqlite_url, on_approval=hook) as service:
        await ask(service, "supplier")
        await eventually(lambda: "rejected" in outcomes)
    assert threading.current_thread() not in threads


async def test_a_hook_is_told_of_every_callers_approvals(sqlite_url):
    events = []
    async with service_on(sqlite_url, on_approval=events.append) as service:
        async for _ in service.run("supplier", caller=Caller("requester")):
            pass
        await eventually(lambda: events)
    assert events[0].approval.requested_by == "requester"


@pytest.mark.parametrize("kind", [ValueError, SystemExit, asyncio.CancelledError])
async def test_a_hook_that_raises_is_called_again(sqlite_url, caplog, kind):
    events = []

    async def hook(event):
        events.append(event)
        if len(events) < 3:
            raise kind(event.approval.args["payee"])

    async with service_on(sqlite_url, on_approval=hook) as service:
        await ask(service, "a private payee")
        await eventually(lambda: len(events) == 3)
    assert events == [events[0]] * 3
    assert kind.__name__ in caplog.text
    assert "in hook" in caplog.text
    assert "a private payee" not in caplog.text


async def test_a_hook_and_a_webhook_do_not_wait_for_each_other(sqlite_url, receiver):
    events = []

    async def stuck(event):
        events.append(event)
        await asyncio.Event().wait()

    async with service_on(sqlite_url, on_approval=stuck, webhook=receiver.webhook) as service:
        await ask(service, "first")
        await ask(service, "second")
        await eventually(lambda: events and receiver.payees == ["first", "second"])
    assert events[0].model_dump(mode="json") == receiver.taken[0]


def test_a_hook_must_be_a_function(sqlite_url):
    with pytest.raises(TypeError, match="on_approval takes a function"):
        service_on(sqlite_url, on_approval="notify")


async def test_events_that_always_fail_hold_up_no_others(sqlite_url, monkeypatch):
    monkeypatch.setattr(delivery, "_MOST_RETRIES", 2)
    monkeypatch.setattr(delivery, "_LOOK_AHEAD_SECONDS", 0.1)
    taken, broken = [], {"a", "b", "c", "d"}

    def hook(event):
        if (payee := event.approval.args["payee"]) in broken:
            raise ValueError
        taken.append(payee)

    async with service_on(sqlite_url, notify=hook) as service:
        for payee in ("a", "b", "c", "d", "good"):
            await ask(service, payee)
        await eventually(lambda: taken == ["good"])
        broken.clear()
        await ask(service, "last")
        await eventually(lambda: len(set(taken)) == 6)
    assert taken.count("good") == 1


async def test_health_names_a_hook_that_has_fallen_behind(sqlite_url, monkeypatch):
    monkeypatch.setattr(jobs, "_STUCK_SECONDS", 0.3)
    monkeypatch.setattr(delivery, "_BEHIND_SECONDS", 0)

    async def hangs(event):
        await asyncio.Event().wait()

    async def is_named():
        return "notify" in (await http.get("/health")).json().get("stuckJobs", ())

    service = service_on(sqlite_url, notify=hangs, lease=0.3)
    async with serving(service) as http:
        await ask(service, "supplier")
        await eventually(is_named)
