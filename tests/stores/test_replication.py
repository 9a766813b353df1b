"""The store on a cluster and under Sentinel, while servers fail and data moves."""

import asyncio

import pytest

from agui_hitl.core.errors import StoreError
from agui_hitl.stores import Commit, VersionConflict
from tests.support.redis_servers import HOST, RedisCluster, RedisSentinel, RedisServer

KEYS = [f"thread-{n}" for n in range(64)]


@pytest.fixture
def cluster(tmp_path):
    with RedisCluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def sentinel(tmp_path):
    with RedisSentinel(tmp_path) as sentinel:
        yield sentinel


async def write_all(store, expected, version, keys=KEYS):
    commits = [Commit(k, expected, version, b"{}", journal=[f'"{k}"'.encode()]) for k in keys]
    await asyncio.gather(*map(store.commit, commits))


async def test_replicated_writes_and_cursors_survive_a_failover(servers, connect):
    store = connect(servers.url, replicas=1)
    await write_all(store, None, "v1")
    await asyncio.gather(*(store.replicate(key, "v1") for key in KEYS))
    cursor = await store.journal_end()
    servers.fail_over()
    await write_all(store, "v1", "v2")
    assert len(await store.journal(cursor, 1000)) == len(KEYS)
    assert await connect(servers.url).versions(KEYS) == ["v2"] * len(KEYS)
    servers.heal()
    await asyncio.gather(*(store.replicate(key, "v2") for key in KEYS))


async def test_a_failover_in_mid_batch_leaves_no_entry_without_its_tags(servers, connect):
    store = connect(servers.url)
    await store.commit(Commit("lossy", None, "v1", b"{}", journal=[b"1"]))
    servers.wait_until_replicated()
    master = servers.master_of("lossy")
    servers.cut_off(servers.replica_of(master))
    await store.commit(Commit("lossy", "v1", "v2", b"{}", journal=[b"2"]))

    def fail_over(body):
        if master.alive:
            servers.fail_over(master)
        return [body.decode()]

    assert await store.index_journal(fail_over, 10) == 0
    await store.commit(Commit("lossy", "v1", "v3", b"{}", journal=[b"3"]))
    assert await store.index_journal(fail_over, 10) == 2
    assert [entry.body for entry in await store.journal(None, 10, tags=["2", "3"])] == [b"3"]


async def test_replicate_needs_the_version_and_a_replica_that_answers(servers, connect, caplog):
    store = connect(servers.url, replicas=1)
    await write_all(store, None, "v1")
    await store.replicate(KEYS[0], "v1")
    with pytest.raises(VersionConflict):
        await store.replicate(KEYS[0], "other")
    assert "failover" not in caplog.text

    for replica in servers.replicas:
        replica.freeze()
    await write_all(store, "v1", "v2")
    with pytest.raises(StoreError, match="0 of 1"):
        await store.replicate(KEYS[0], "v2")
    careless = connect(servers.url)
    await careless.open()
    await careless.replicate(KEYS[0], "v2")
    assert "add replicas=1" in caplog.text


async def test_a_cluster_spreads_documents_and_checks_every_master(cluster, connect, caplog):
    cluster.masters[2].call("CONFIG", "SET", "appendfsync", "no")
    await write_all(connect(cluster.url), None, "v1", [f"{{same}}{n}" for n in range(900)])
    counts = [len(master.call("KEYS", "*:document:*")) for master in cluster.masters]
    assert all(240 < count < 380 for count in counts)
    assert f"{cluster.masters[2].address} loses" in caplog.text
    with pytest.raises(StoreError, match=r"redis\+cluster://"):
        await connect(cluster.masters[1].url).open()


async def test_a_moving_slot_takes_no_half_commit_and_is_followed(cluster, connect):
    store = connect(cluster.url)
    await store.commit(Commit("moved", None, "v1", b"{}", events=[b"1"]))
    source = cluster.master_of("moved")
    target = next(master for master in cluster.masters if master is not source)
    (events,) = source.call("KEYS", "*events:moved")
    slot = source.call("CLUSTER", "KEYSLOT", events)
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.call("CLUSTER", "MYID"))
    source.call("MIGRATE", HOST, target.port, events, 0, 30_000)

    second = Commit("moved", "v1", "v2", b"{}", events=[b"2"])
    with pytest.raises(StoreError, match="moving"):
        await store.commit(second)

    for key in source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
        source.call("MIGRATE", HOST, target.port, key, 0, 30_000)
    for master in (target, *cluster.masters):
        master.call("CLUSTER", "SETSLOT", slot, "NODE", target.call("CLUSTER", "MYID"))
    await store.commit(second)
    assert await store.events("moved", 0, 10) == [b"1", b"2"]


async def test_a_cursor_never_hides_entries_of_a_master_with_a_slow_clock(cluster, connect):
    store = connect(cluster.url)
    await store.commit(Commit("fast", None, "v1", b"{}", journal=[b"1"]))
    master = cluster.master_of("fast")
    master.call("XSETID", *master.call("KEYS", "*:journal"), "9000000000000-0")
    await store.commit(Commit("fast", "v1", "v2", b"{}", journal=[b"2"]))
    cursors = [(await store.journal(None, 10, key))[-1].cursor for key in (None, "fast")]
    await store.index_journal(lambda body: ["tag"], 10)
    cursors += [(await store.journal(None, 10, key, ["tag"]))[-1].cursor for key in (None, "fast")]
    await write_all(store, None, "v1")
    for cursor in cursors:
        assert len(await store.journal(cursor, 1000)) == len(KEYS)


async def test_a_replaced_master_is_left_though_it_still_takes_writes(sentinel, connect):
    store = connect(sentinel.url)
    await store.open()
    (old,), (new,) = sentinel.masters, sentinel.replicas
    # Sentinel is pointed at the new master by hand, so that it never demotes the old one.
    sentinel.sentinel.call("SENTINEL", "REMOVE", sentinel.NAME)
    new.call("REPLICAOF", "NO", "ONE")
    await connect(new.url).commit(Commit("a", None, "v1", b"{}"))
    sentinel.sentinel.call("SENTINEL", "MONITOR", sentinel.NAME, HOST, new.port, 1)
    async with asyncio.timeout(60):
        while await store.load("a") is None:
            await asyncio.sleep(0.05)
    assert old in sentinel.masters


async def test_lost_sentinels_do_not_stop_the_store(sentinel, connect, tmp_path):
    with RedisServer(tmp_path / "dead") as dead:
        dead.kill()
        store = connect(sentinel.url.replace("://", f"://{dead.address},"))
        await store.commit(Commit("a", None, "v1", b"{}"))
    sentinel.sentinel.kill()
    with pytest.raises(StoreError):
        await connect(sentinel.url).open()
    assert await store.versions(["a"]) == ["v1"]


async def test_a_wrong_name_or_scheme_is_explained(sentinel, connect):
    with pytest.raises(StoreError, match="no master named 'other'"):
        await connect(sentinel.url.replace(sentinel.NAME, "other")).open()
    with pytest.raises(StoreError, match="cluster support disabled"):
        await connect(f"redis+cluster://{sentinel.masters[0].address}").open()
