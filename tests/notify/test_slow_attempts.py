import asyncio

import pytest

from agui_hitl.notify import delivery
from agui_hitl.notify.channel import Channel
from agui_hitl.notify.subscribers import Subscriber
from tests.notify.parts import ask, service_on
from tests.support.serving import eventually

SOONER_THAN_A_TIMEOUT = 25


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(delivery, "_SLOW_SECONDS", 0.05)


def with_channel(store, deliver):
    class Own(Channel):
        def _subscriber(self, storage, public_url):
            return Subscriber(self.key, self.key, deliver, overlaps=True)

    return service_on(store, channels=[Own("own", "json", None)], public_url="http://localhost")


async def test_a_slow_hook_still_gets_one_event_at_a_time(sqlite_url):
    steps = []

    async def hook(event):
        steps.append("start")
        await asyncio.sleep(0.3)
        steps.append("end")

    async with service_on(sqlite_url, notify=hook) as service:
        await asyncio.gather(ask(service, "a"), ask(service, "b"))
        await eventually(lambda: len(steps) == 4)
    assert steps == ["start", "end", "start", "end"]


async def test_other_threads_pass_a_slow_event_and_its_own_waits(sqlite_url):
    taken, may_go_on = [], asyncio.Event()

    async def hook(event):
        if (event.approval.thread_id, event.type) == ("slow", "approval_required"):
            await may_go_on.wait()
        taken.append((event.approval.thread_id, event.type))

    async with with_channel(sqlite_url, hook) as service:
        await service.approvals.decide(await ask(service, "slow"), approved=False)
        await ask(service, "quick")
        await eventually(lambda: taken, SOONER_THAN_A_TIMEOUT)
        assert taken == [("quick", "approval_required")]
        may_go_on.set()
        await eventually(lambda: len(taken) >= 3)
    assert taken[1:3] == [("slow", "approval_required"), ("slow", "approval_decision")]


async def test_an_event_that_was_passed_survives_a_restart_and_holds_up_no_retry(sqlite_url):
    started, taken, hanging = [], [], {"a", "b"}

    async def hook(event):
        started.append(thread_id := event.approval.thread_id)
        if thread_id in hanging:
            await asyncio.Event().wait()
        taken.append(thread_id)

    async with with_channel(sqlite_url, hook) as service:
        for payee in ("a", "b", "c"):
            await ask(service, payee)
        await eventually(lambda: taken == ["c"], SOONER_THAN_A_TIMEOUT)
    hanging.remove("b")
    async with with_channel(sqlite_url, hook):
        await eventually(lambda: "b" in taken, SOONER_THAN_A_TIMEOUT)
    assert started.count("a") == 2
