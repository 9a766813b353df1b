"""`service.reindex()` makes the lists and the due times anew from the threads."""

import asyncio
import json

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Record, Turn
from tests.storage.documents import LATER, everything_of, opened, rewrite
from tests.support.serving import eventually


class Till:
    def __init__(self, store_url):
        self.store_url, self.paid, self.may_finish = store_url, [], asyncio.Event()

    @tool(approval=True)
    async def pay(self) -> str:
        self.paid.append("once")
        await self.may_finish.wait()
        return "paid"

    def service(self, **settings):
        model = ScriptedModel(lambda r: "Done." if isinstance(r.history[-1], Turn) else call("pay"))
        return Service(Agent(model, tools=[self.pay]), store=self.store_url, **settings)


@pytest.fixture
def till(store_url):
    return Till(store_url)


async def ask(service, thread_id):
    async for _ in service.run("Pay.", thread_id=thread_id):
        pass
    return (await service.approvals.list(thread_id=thread_id)).items[0]


async def test_it_repairs_stale_records_and_changes_nothing_else(till, store_url):
    async with till.service() as service, opened(store_url) as store:
        approval = await ask(service, "stale")
        threads, before = await service.threads.list(), await everything_of(store, "stale")
        stale = []
        for key, tags in ((f"approval:{approval.id}", []), ("thread:stale", ["thread/*/*/*"])):
            body = json.loads(await store.record(key))
            body["item"] |= {"description": "Stale.", "title": "Stale."}
            stale.append(Record(key, body["order"], tags, json.dumps(body).encode()))
        await rewrite(store, "stale", records=stale)
        assert (await service.approvals.list()).items == []
        assert (await service.threads.list()).items[0].title == "Stale."

        assert await service.reindex() == 1
        assert (await service.approvals.list(status="pending")).items == [approval]
        assert await service.threads.list(status="paused") == threads
        assert (await everything_of(store, "stale"))[2:] == before[2:]


async def test_it_applies_a_new_retention(till, store_url):
    async with till.service() as service:
        await ask(service, "old")
    async with till.service(retention=0.01, lease=0.4) as service, opened(store_url) as store:
        await asyncio.sleep(0.2)
        assert len((await service.threads.list()).items) == 1
        assert await service.reindex() == 1

        async def is_removed():
            return await store.load("thread:old") is None

        await eventually(is_removed)
        assert (await service.approvals.list()).items == []


@pytest.mark.parametrize("where", ["the same worker", "another worker"])
async def test_a_run_in_progress_goes_on(till, where):
    async with till.service() as service, till.service() as other:
        approval = await ask(service, "busy")
        await service.approvals.decide(approval.id, approved=True)
        await eventually(lambda: till.paid)
        count = await (other if where == "another worker" else service).reindex()
        running = await service.threads.list(status="running")
        till.may_finish.set()
        assert (count, len(running.items)) == (1, 1)

        async def is_idle():
            return (await service.threads.list(status="idle")).items

        await eventually(is_idle)
        messages = (await service.threads.get("busy")).messages
    assert [message["content"] for message in messages[-2:]] == ["paid", "Done."]
    assert till.paid == ["once"]


async def test_it_skips_a_thread_that_it_cannot_read(till, store_url, caplog):
    async with till.service() as service, opened(store_url) as store:
        for thread_id in ("first", "later", "last"):
            await ask(service, thread_id)
        await rewrite(store, "later", **LATER["format 3"])
        before = await everything_of(store, "later")
        assert await service.reindex() == 2
        assert await everything_of(store, "later") == before
    assert "'later' was not reindexed" in caplog.text
