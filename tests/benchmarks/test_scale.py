"""A multiplied thread must be as good as one that a client made."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

import httpx2
import pytest
from fastapi import FastAPI

from agui_hitl import Caller, Service
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import Storage, indexes, lines, summaries
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from benchmarks.results import Results, Sizes
from benchmarks.scale import filling, measuring, report
from benchmarks.scale.backlog import FEW, Backlog, make_moulds
from benchmarks.scale.operations import CONTROLLER
from benchmarks.script import Script
from benchmarks.servers import open_lab
from benchmarks.tables import PAGE, rewrite
from benchmarks.targets import office, shop


@pytest.fixture(scope="module")
def moulds():
    return asyncio.run(make_moulds(clerks=2))


async def holding(*copies):
    await filling.add(store := MemoryStore(), copies)
    return store


@pytest.mark.parametrize("number", [0, FEW, FEW + 1, 899_999, 900_000, 9_999_999])
async def test_a_copy_has_the_records_that_the_service_would_write(moulds, number):
    copy = Backlog.of(moulds, 10_000_000)[number]
    commit, storage = copy.commit(), Storage(await holding(copy))
    thread = await storage.load(ThreadAddress(None, copy.thread_id))
    derived = [*indexes.all_records(thread), summaries.record(thread)]

    def by_id(records):
        return {each.id: (each.order, set(each.tags), each.body) for each in records}

    assert by_id(commit.records) == by_id(derived)
    [waiting] = thread.calls()
    assert waiting.args["order"] == copy.order
    assert int(thread.head.created_at) == copy.began
    assert commit.wake_at == waiting.approval.expires_at > time.time()
    assert bytes(lines.read(commit.journal[-1])[0].approval) in derived[0].body


def test_copies_share_no_id(moulds):
    backlog = Backlog.of(moulds, 100)
    commits = backlog[FEW].commit(), backlog[FEW + 2].commit(), backlog[FEW].mould.commit
    ids = [set(re.findall(r"\b(?:[0-9a-f]{12}){1,2}\b", repr(each))) for each in commits]
    assert len(set.union(*ids)) == 3 * len(ids[0]) > 0


@asynccontextmanager
async def served(store, model, timeout):
    app = FastAPI()
    service = Service(*office.agents(model, timeout), store=store, auth=office.identify)
    app.include_router(service.router)
    transport = httpx2.ASGITransport(app)
    async with service, httpx2.AsyncClient(transport=transport, base_url="http://test") as http:
        yield http


async def shown(http, copy):
    """All that the routes say of the store's one thread, without what a copy has of its own."""
    owner = office.headers_of(Caller(copy.mould.owner))
    [thread] = (await http.get("/threads", headers=owner)).json()["items"]
    address = f"/threads/{thread['threadId']}"
    found = f"/approvals?q={copy.order}&sort=expiresAt"
    replies = [await http.get(p, headers=owner) for p in (address, f"{address}/events", found)]
    assert replies[-1].json()["total"] == 1
    replies += [await http.get(path, headers=owner) for path in ("/threads", "/audit")]
    text = "\n".join(reply.raise_for_status().text for reply in replies)
    [call_id] = set(re.findall(r'"toolCallId":"(\w+)"', text))
    own = rf"{call_id}|\b[0-9a-f]{{24}}\b|\b[0-9a-f]{{8}}-[0-9a-f]{{12}}\b|\d+-\d+-\d+T[\d:.]+Z"
    return re.sub(own, "*", text)


async def until_answered(http, copy):
    owner = office.headers_of(Caller(copy.mould.owner))
    async with asyncio.timeout(60):
        while not (await http.get("/threads?status=idle", headers=owner)).json()["items"]:
            await asyncio.sleep(0.05)


@pytest.mark.parametrize("fate", ["approved", "expired"])
async def test_a_copy_lives_and_ends_like_a_thread_made_over_http(moulds, fate, monkeypatch):
    ran = []

    async def refund(order, amount):
        ran.append(order)
        return shop.receipt(order)

    monkeypatch.setattr(shop, "refund", refund)
    backlog, is_decided = Backlog.of(moulds, 100), fate == "approved"
    copy = backlog[FEW + 1] if is_decided else backlog.overdue(0)
    [waiting] = (
        await Storage(await holding(copy)).load(ThreadAddress(None, copy.thread_id))
    ).calls()
    text = Script(name=copy.order, user_messages=1, tokens=1, refund=True).encode()
    ids = {"threadId": "a" * 24, "runId": "b" * 24}
    request = {**ids, "messages": [{"id": "c" * 24, "role": "user", "content": text}]}

    async def story(store, *replies):
        model, told = ScriptedModel(*replies, "Done."), []
        async with served(store, model, office.TIMEOUT if is_decided else 0.01) as http:
            if replies:
                headers = office.headers_of(Caller(copy.mould.owner))
                (await http.post("/", json=request, headers=headers)).raise_for_status()
            http.headers.update(office.headers_of(CONTROLLER))
            if is_decided:
                told.append(await shown(http, copy))
                [approval] = (await http.get("/approvals?canDecide=true")).json()["items"]
                await http.post(f"/approvals/{approval['id']}/decision", json={"approved": True})
            await until_answered(http, copy)
            return [*told, await shown(http, copy)]

    real = await story(MemoryStore(), call(waiting.name, **waiting.args))
    assert await story(await holding(copy)) == real
    assert f'"status":"{fate}"' in real[-1]
    assert ran == [copy.order] * 2 * is_decided


async def contents(store, commits):
    """Whatever a store can be asked about these commits."""
    tags = sorted({tag for each in commits for record in each.records for tag in record.tags})
    line_tags = sorted(
        {t for each in commits for line in each.journal for t in lines.tags_of(line)}
    )
    journals = [await store.journal(None, 100, tags=[tag]) for tag in line_tags]
    journals += [await store.journal(None, 100, each.key) for each in commits]
    return (
        [await store.load(each.key) for each in commits],
        [await store.events(each.key, 1, 100) for each in commits],
        await store.records([record.id for each in commits for record in each.records]),
        [await store.find([tag], None, 100) for tag in tags],
        [sorted(entry.body for entry in journal) for journal in journals],
        await store.due(time.time() + office.TIMEOUT, 100),
    )


@pytest.mark.parametrize("kind", ["postgres", "cluster"])
async def test_a_filled_store_holds_what_commits_would_have_left(moulds, kind):
    backlog = Backlog.of(moulds, FEW + 2)
    copies = [backlog[number] for number in range(backlog.size)]
    commits, plain = [copy.commit() for copy in copies], await holding(*copies)
    await plain.index_journal(lines.tags_of, 1_000)
    async with open_lab() as lab, lab.database(kind) as database:
        await filling.fill(database.url, backlog)
        async with filling.opened(database.url) as store:
            assert await contents(store, commits) == await contents(plain, commits)
            assert not await Storage(store).backfill.step()
            for each in (store, plain):
                await each.delete(commits[0].key, commits[0].version)
            assert await contents(store, commits) == await contents(plain, commits)


async def test_a_run_measures_every_operation_and_has_a_place_in_the_page(moulds):
    results = Results(sizes=Sizes(repeats=1, scale_samples=1), setup={"Machine": "some cores"})
    async with open_lab() as lab:
        await measuring.measure(lab, "postgres", [100], moulds, results)
    assert (
        min(min(results.medians(name).values()) for name in results.figures if name != "load") > 0
    )
    page = rewrite(PAGE.read_text(), report.tables(results))
    assert "<!-- scale-postgres -->\n| PostgreSQL | CPU, 100 | Wall time, 100 |" in page
