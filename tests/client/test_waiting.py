"""A wait outlasts a request's limit, a busy worker and a restart."""

import asyncio
import gc
from contextlib import aclosing

import httpx2
import pytest

from agui_hitl import Limits
from agui_hitl.client import AsyncClient, Client, calls
from agui_hitl.errors import NotFound, RateLimited, Unavailable
from tests.client.bank import CLERK, PROGRAM, token
from tests.support.processes import Served
from tests.support.serving import eventually

ONE = {"amount": 1}


@pytest.fixture
def sent(monkeypatch):
    """The method of each request for a keyed call, with its `wait`."""
    requests = []

    def recording(build):
        def record(*args, **options):
            request = build(*args, **options)
            if "/calls/" in request.url.path:
                requests.append((request.method, float(request.url.params.get("wait", 0))))
            return request

        return record

    for kind in (httpx2.Client, httpx2.AsyncClient):
        monkeypatch.setattr(kind, "build_request", recording(kind.build_request))
    return requests


async def pending(approvals, count=1):
    async def listed():
        items = (await approvals.list(status="pending", limit=500)).items
        return len(items) == count and items

    return await eventually(listed)


async def test_a_long_wait_takes_several_requests_and_submits_once(bank, sent, monkeypatch):
    monkeypatch.setattr(calls, "MAX_WAIT", 0.05)
    waiting = asyncio.ensure_future(bank.program.call("pay", ONE, key="k", wait=float("inf")))
    await eventually(lambda: len(sent) >= 3)
    [approval] = await pending(bank.clerk.approvals)
    await bank.clerk.approvals.decide(approval.id, approved=True)
    assert (await waiting).result == "paid 1"
    assert sent[0] == ("PUT", 0.05)
    assert set(sent[1:]) == {("GET", 0.05)}


async def test_a_wait_that_runs_out_returns_the_open_call(bank, sent):
    assert (await bank.program.call("pay", ONE, key="k", wait=0.2)).open
    assert len(sent) == 1


async def test_a_key_that_is_forgotten_during_a_wait_is_not_submitted_again(bank):
    waiting = asyncio.ensure_future(bank.program.call("pay", ONE, key="k", wait=60))
    await pending(bank.clerk.approvals)
    await bank.service.erase(PROGRAM.id)
    with pytest.raises(NotFound):
        await waiting
    assert (await bank.clerk.approvals.list(status="pending")).items == []


async def test_a_worker_without_room_for_a_waiting_request_still_gets_the_call(open_bank):
    async with open_bank(limits=Limits(streams=1)) as bank:
        waiting = []
        for count, key in enumerate("ab", 1):
            waiting.append(asyncio.ensure_future(bank.program.call("pay", ONE, key=key, wait=60)))
            approvals = await pending(bank.clerk.approvals, count)
        for approval in approvals:
            await bank.clerk.approvals.decide(approval.id, approved=True)
        assert [call.status for call in await asyncio.gather(*waiting)] == ["done", "done"]


async def test_a_rate_limit_says_when_to_try_again(open_bank):
    async with open_bank(limits=Limits(requests_per_minute=1)) as bank:
        await bank.program.call("pay", ONE, key="k")
        with pytest.raises(RateLimited) as refused:
            await bank.program.calls.get("k", wait=0.1)
    assert 1 < refused.value.retry_after <= 60


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # An ended loop cannot close its socket.
@pytest.mark.parametrize("connect", ["async"], indirect=True)
async def test_one_client_serves_one_event_loop_after_another(bank):
    for _ in range(3):
        call = await asyncio.to_thread(asyncio.run, bank.program.call("pay", ONE, key="k"))
        assert call.status == "pending"
    assert await bank.program.calls.get("k") == call
    gc.collect()


async def test_waits_and_a_watch_ride_out_a_crash(tmp_path):
    with (
        Served("tests.client.bank:service", cwd=tmp_path) as served,
        Client(served.url, token=token(PROGRAM)) as blocking,
    ):
        async with (
            AsyncClient(served.url, token=token(PROGRAM)) as program,
            AsyncClient(served.url, token=token(CLERK)) as clerk,
            aclosing(clerk.approvals.watch(after=await clerk.approvals.position())) as events,
        ):
            before = asyncio.create_task(program.call("pay", ONE, key="before", wait=200))
            first = await anext(events)
            served.kill()
            with pytest.raises(Unavailable) as away:
                await program.calls.get("before", wait=0.1)
            assert away.value.code == "unreachable"
            during = asyncio.create_task(
                asyncio.to_thread(blocking.call, "pay", {"amount": 2}, key="during", wait=200)
            )
            await asyncio.to_thread(served.start)
            second = await anext(events)
            for event in (first, second):
                await clerk.approvals.decide(event.approval.id, approved=True)
            assert [(await each).result for each in (before, during)] == ["paid 1", "paid 2"]
    assert sorted((tmp_path / "ledger.txt").read_text().split()) == ["1", "2"]
