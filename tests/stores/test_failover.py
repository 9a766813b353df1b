"""The service through a Sentinel or cluster failover in mid-approval, as docs/redis.md has it."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.core.entries import is_user
from agui_hitl.core.errors import StoreError
from agui_hitl.testing import ScriptedModel, call
from tests.support.redis_servers import with_parameters

THREAD = "refund-thread"


class Shop:
    """Workers with one gated tool, and a ledger of its runs that no failover can touch."""

    def __init__(self, servers, stack):
        self.servers = servers
        self.refunds = []
        self.started, self.may_finish = asyncio.Event(), asyncio.Event()
        self.may_finish.set()
        self._stack = stack

    async def worker(self, replicas, lease=60.0):
        @tool(approval=True, timeout=240)
        async def refund(amount: int) -> str:
            """Pay the amount back."""
            self.refunds.append(amount)
            self.started.set()
            await self.may_finish.wait()
            return "Refunded."

        def reply(request):
            return call("refund", amount=5) if is_user(request.history[-1]) else "Finished."

        agent = Agent(ScriptedModel(reply), tools=[refund])
        url = with_parameters(self.servers.url, replicas=replicas)
        return await self._stack.enter_async_context(Service(agent, store=url, lease=lease))

    async def pause(self, worker):
        """Returns the approval's id, once the replicas have it."""
        async for _ in worker.run("Refund 5.", thread_id=THREAD):
            pass
        (approval,) = (await worker.approvals.list(status="pending")).items
        await asyncio.to_thread(self.servers.wait_until_replicated)
        return approval.id

    def cut_off_replica(self):
        self.servers.cut_off(self.servers.replica_of(self.servers.master_of(THREAD)))

    async def fail_over(self):
        await asyncio.to_thread(self.servers.fail_over, self.servers.master_of(THREAD))


@pytest.fixture
async def shop(servers):
    async with AsyncExitStack() as stack:
        shop = Shop(servers, stack)
        yield shop
        shop.may_finish.set()


async def outcome(worker, approval_id):
    """The call's outcome, once the model has answered it and the run has ended."""
    async with asyncio.timeout(120):
        while True:
            with suppress(StoreError):
                thread = await worker.threads.get(THREAD)
                if thread.runs[-1].ended_at and thread.messages[-1].get("content") == "Finished.":
                    return (await worker.approvals.get(approval_id)).outcome
            await asyncio.sleep(0.05)


async def test_a_pause_survives_and_its_tool_runs_once(shop):
    workers = [await shop.worker(replicas=1), await shop.worker(replicas=1)]
    approval = await shop.pause(workers[0])
    await shop.fail_over()
    await asyncio.to_thread(shop.servers.heal)
    assert (await workers[1].approvals.get(approval)).status == "pending"
    assert shop.refunds == []

    await asyncio.gather(*(worker.approvals.decide(approval, approved=True) for worker in workers))
    assert (await outcome(workers[0], approval)).status == "done"
    assert shop.refunds == [5]


async def test_a_tool_that_runs_through_a_failover_is_recorded_and_not_repeated(shop):
    first, second = await shop.worker(replicas=1), await shop.worker(replicas=1)
    approval = await shop.pause(first)
    shop.may_finish.clear()
    await first.approvals.decide(approval, approved=True)
    await asyncio.wait_for(shop.started.wait(), 60)
    await shop.fail_over()
    await second.approvals.decide(approval, approved=True)
    shop.may_finish.set()
    assert (await outcome(second, approval)).result == "Refunded."
    assert shop.refunds == [5]


async def test_a_result_lost_in_a_failover_is_unknown_and_not_repeated(shop):
    first = await shop.worker(replicas=1, lease=5.0)
    approval = await shop.pause(first)
    shop.may_finish.clear()
    await first.approvals.decide(approval, approved=True)
    await asyncio.wait_for(shop.started.wait(), 60)
    shop.cut_off_replica()
    shop.may_finish.set()
    assert (await outcome(first, approval)).status == "done"

    await shop.fail_over()
    second = await shop.worker(replicas=1)
    await second.approvals.decide(approval, approved=True)
    assert (await outcome(second, approval)).status == "unknown"
    assert shop.refunds == [5]


async def test_a_tool_does_not_run_without_a_live_replica(shop):
    worker = await shop.worker(replicas=1)
    approval = await shop.pause(worker)
    shop.servers.replica_of(shop.servers.master_of(THREAD)).kill()
    await worker.approvals.decide(approval, approved=True)
    ended = await outcome(worker, approval)
    assert ended.status == "failed"
    assert "0 of 1 Redis replicas" in ended.result
    assert shop.refunds == []


async def test_without_replicas_a_lost_mark_brings_the_pause_back(shop):
    worker = await shop.worker(replicas=0)
    approval = await shop.pause(worker)
    shop.cut_off_replica()
    await worker.approvals.decide(approval, approved=True)
    assert (await outcome(worker, approval)).status == "done"

    await shop.fail_over()
    assert (await worker.approvals.get(approval)).status == "pending"
    assert shop.refunds == [5]
    await worker.approvals.decide(approval, approved=True)
    await outcome(worker, approval)
    assert shop.refunds == [5, 5]
