"""`service.approvals.wait`."""

import asyncio
from datetime import timedelta

import pytest

from agui_hitl import Approval, Caller, Service, Tool
from agui_hitl.errors import NotFound
from agui_hitl.testing import call

REQUESTER = Caller("requester")


async def ask(service):
    async for _ in service.run("Go.", thread_id="thread", caller=REQUESTER):
        pass
    return (await service.approvals.list()).items[0].id


@pytest.fixture
async def workers(agent_with, store_url, counter):
    agent = agent_with(call("apply_delta", delta=5), "Done.")
    async with Service(agent, store=store_url) as here, Service(agent, store=store_url) as there:
        yield here, there, await ask(there)
        counter.may_finish.set()


async def still_waiting(task):
    done, _ = await asyncio.wait([task], timeout=0.1)
    return not done


async def test_it_returns_the_outcome_from_another_worker(workers, counter):
    here, there, approval_id = workers
    counter.may_finish.clear()
    waiting = asyncio.create_task(here.approvals.wait(approval_id, caller=REQUESTER))
    assert await still_waiting(waiting)
    await there.approvals.decide(approval_id, approved=True)
    await counter.started.wait()
    assert await still_waiting(waiting)
    counter.may_finish.set()
    record = await waiting
    assert (record.outcome.status, record.outcome.result) == ("done", "applied 5")
    assert await here.approvals.wait(approval_id, timeout=0, caller=REQUESTER) == record


async def test_it_returns_a_rejection(workers):
    here, there, approval_id = workers
    waiting = asyncio.create_task(here.approvals.wait(approval_id))
    assert await still_waiting(waiting)
    await there.approvals.decide(approval_id, approved=False, reason="Too much.")
    record = await waiting
    assert (record.outcome.status, record.reason) == ("rejected", "Too much.")


async def test_it_returns_an_expiry(agent_with, store_url):
    rules = Approval(timeout=timedelta(milliseconds=200))
    agent = agent_with(
        call("go"), "Done.", tools=[Tool.from_schema("go", {}, dict, approval=rules)]
    )
    async with Service(agent, store=store_url, lease=1) as service:
        record = await service.approvals.wait(await ask(service))
    assert (record.status, record.outcome.status) == ("expired", "expired")


async def test_giving_up_changes_nothing(workers):
    here, _, approval_id = workers
    for timeout in (0, 0.01, timedelta(milliseconds=10)):
        with pytest.raises(TimeoutError):
            await here.approvals.wait(approval_id, timeout=timeout)
    assert (await here.approvals.decide(approval_id, approved=True)).status == "approved"
    assert (await here.approvals.wait(approval_id)).outcome.status == "done"


async def test_it_raises_when_the_thread_is_deleted(workers):
    here, there, approval_id = workers
    waiting = asyncio.create_task(here.approvals.wait(approval_id))
    assert await still_waiting(waiting)
    await there.threads.delete("thread")
    with pytest.raises(NotFound):
        await waiting


async def test_a_stranger_cannot_tell_that_the_approval_exists(workers):
    here, _, approval_id = workers
    for each in (approval_id, "none"):
        with pytest.raises(NotFound, match="no such approval"):
            await here.approvals.wait(each, caller=Caller("stranger"))
