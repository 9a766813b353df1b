"""Several workers, restarts, crashes and outages of the store."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from agui_hitl import Webhook
from agui_hitl.stores import open_store
from agui_hitl.stores.base import Commit, VersionConflict
from tests.notify.parts import SECRET, ask, payee_of, service_on
from tests.support.chat import Chat
from tests.support.processes import Served
from tests.support.redis_servers import RedisCluster, RedisServer
from tests.support.serving import eventually, http_client

FOR_EVER = 3600
"""A lease that no test can wait out."""


async def test_of_several_workers_one_delivers(store_url, receiver):
    payees = [f"payee-{number}" for number in range(12)]
    async with AsyncExitStack() as stack:
        workers = [service_on(store_url, webhook=receiver.webhook, lease=FOR_EVER) for _ in "abc"]
        await asyncio.gather(*map(stack.enter_async_context, workers))
        await asyncio.gather(*map(ask, workers * 4, payees))
        await eventually(lambda: set(receiver.payees) == set(payees))
    assert len(receiver.attempts) == len(payees)


async def test_a_clean_stop_hands_over_at_once_and_repeats_nothing(store_url):
    first, second = [], []

    async def first_hook(event):
        first.append(event)

    successor = service_on(store_url, on_approval=second.append, lease=FOR_EVER)
    async with AsyncExitStack() as stack:
        async with service_on(store_url, on_approval=first_hook, lease=FOR_EVER) as service:
            await ask(service, "before")
            await eventually(lambda: first)
            await stack.enter_async_context(successor)
        await ask(successor, "after")
        await eventually(lambda: second)
    assert [event.approval.thread_id for event in first + second] == ["before", "after"]


async def test_retries_and_unsent_events_survive_a_restart(store_url, receiver):
    receiver.refuse()
    async with service_on(store_url, webhook=receiver.webhook) as service:
        await ask(service, "refused")
        await eventually(lambda: len(receiver.attempts) >= 2)
    async with service_on(store_url) as without_webhook:
        await ask(without_webhook, "unsent")

    receiver.accept()
    async with service_on(store_url, webhook=receiver.webhook):
        await eventually(lambda: set(receiver.payees) == {"refused", "unsent"})
    assert receiver.attempts[0] in receiver.taken


async def test_kill_9_in_mid_delivery_loses_nothing(store_url, receiver):
    accept = receiver.answer

    async def hang(event):
        await asyncio.Event().wait()

    receiver.answer = hang
    environment = {"STORE": store_url, "RECEIVER": receiver.url}
    with Served("tests.notify.served:service", env=environment) as server:
        async with http_client(server.url) as http:
            await Chat(http).say("in flight")
            await Chat(http).say("queued")
        await eventually(lambda: receiver.attempts)
        server.kill()

    receiver.answer = accept
    async with service_on(store_url, webhook=receiver.webhook):
        await eventually(lambda: set(receiver.payees) == {"in flight", "queued"})
    assert receiver.attempts[0] in receiver.taken


async def test_a_new_subscriber_gets_no_history(store_url, receiver):
    async with service_on(store_url, webhook=receiver.webhook) as service:
        await ask(service, "old")
        await eventually(lambda: receiver.taken)
    async with service_on(store_url) as service:
        await ask(service, "history")
    async with service_on(store_url, webhook=Webhook(f"{receiver.url}&new", SECRET)) as service:
        await ask(service, "new")
        await eventually(lambda: "new" in receiver.payees)
    assert receiver.payees == ["old", "new"]


@pytest.mark.programs
async def test_a_store_that_is_down_at_start_costs_no_event(tmp_path, receiver):
    with RedisServer(tmp_path) as redis:
        async with service_on(redis.url) as service:
            await ask(service, "history")
        redis.kill()
        async with service_on(redis.url, webhook=receiver.webhook) as service:
            redis.start()
            await ask(service, "new")
            await eventually(lambda: receiver.taken)
    assert set(receiver.payees) == {"new"}


@pytest.mark.programs
async def test_delivery_goes_on_after_an_outage_of_the_store(tmp_path, receiver, caplog):
    caplog.set_level("DEBUG", "agui_hitl")
    receiver.refuse()
    with RedisServer(tmp_path) as redis:
        async with service_on(redis.url, webhook=receiver.webhook) as service:
            await ask(service, "before")
            await eventually(lambda: receiver.attempts)
            redis.kill()
            await eventually(lambda: " waits: " in caplog.text)
            redis.start()
            receiver.accept()
            await ask(service, "after")
            await eventually(lambda: set(receiver.payees) == {"before", "after"})


@pytest.mark.programs
async def test_on_a_cluster_each_event_keeps_one_id(tmp_path, receiver):
    payees = [f"payee-{number}" for number in range(12)]
    receiver.refuse()
    with RedisCluster(tmp_path) as cluster:
        async with service_on(cluster.url, webhook=receiver.webhook) as service:
            await asyncio.gather(*(ask(service, payee) for payee in payees))
            await eventually(lambda: set(map(payee_of, receiver.attempts)) == set(payees))
            receiver.accept()
            await eventually(lambda: set(receiver.payees) == set(payees))
    assert len({event["id"] for event in receiver.attempts}) == len(payees)


async def test_a_worker_that_has_lost_its_lease_stops_delivering(store_url):
    stalled = []

    async def stall(event):
        try:
            stalled.append("started")
            await asyncio.Event().wait()
        finally:
            stalled.append("stopped")

    async with service_on(store_url, on_approval=stall, lease=0.6) as service:
        await ask(service, "supplier")
        await eventually(lambda: stalled)
        store = open_store(store_url)

        async def take_over():
            document = await store.load("courier:on_approval")
            head = document.head.replace(b'"token":"', b'"token":"another-')
            with suppress(VersionConflict):
                await store.commit(Commit("courier:on_approval", document.version, "taken", head))
                return True

        await eventually(take_over)
        await store.close()
        await eventually(lambda: stalled[:3] == ["started", "stopped", "started"], timeout=25)
