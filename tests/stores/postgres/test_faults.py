"""Late commits, lost replies, crashes and failovers."""

import asyncio

import pytest

from agui_hitl.core.errors import StoreError
from agui_hitl.stores import Commit
from tests.faults.proxy import Proxy
from tests.support.postgres_servers import PostgresServer
from tests.support.redis_servers import HOST, wait_until
from tests.support.serving import eventually


def entry(key, expected=None, version="v"):
    return Commit(key, expected, version, b"{}", journal=[f'"{key}"'.encode()])


async def keys_after(store, cursor):
    return [each.body.decode().strip('"') for each in await store.journal(cursor, 100)]


def waits(server):
    return [event for (event,) in server.sql("SELECT wait_event FROM pg_stat_activity")]


@pytest.fixture
def primary():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def standby(primary):
    with PostgresServer(standby_of=primary) as server:
        wait_until(lambda: primary.sql("SELECT 1 FROM pg_stat_replication"), "it follows")
        yield server


def both(first, second):
    return first.url.replace(f":{first.port}", f":{first.port},{HOST}:{second.port}")


async def test_a_cursor_never_passes_a_commit_that_finishes_late(
    postgres_url, shared_postgres, connect
):
    slow, quick, reader = (connect(postgres_url) for _ in range(3))
    await asyncio.gather(slow.open(), quick.open(), reader.open())
    schema = postgres_url.rpartition("=")[2]
    # The trigger holds a commit up at its very end, when its entry already has a place.
    shared_postgres.sql(
        f"CREATE FUNCTION {schema}.hold() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';"
        f" CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON {schema}.journal INITIALLY DEFERRED"
        f" FOR EACH ROW WHEN (NEW.key = 'late') EXECUTE FUNCTION {schema}.hold()"
    )
    with shared_postgres.connection() as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        late = asyncio.create_task(slow.commit(entry("late")))
        await eventually(lambda: "advisory" in waits(shared_postgres))
        await quick.commit(Commit("without an entry", None, "v", b"{}"))
        early = asyncio.create_task(quick.commit(entry("early")))
        await eventually(lambda: early.done() or waits(shared_postgres).count("advisory") == 2)
        seen, cursor = await keys_after(reader, None), await reader.journal_end()
    await asyncio.gather(late, early)
    assert seen + await keys_after(reader, cursor) == ["late", "early"]


async def test_another_programs_long_transaction_hides_no_entry(
    postgres_url, shared_postgres, connect
):
    store = connect(postgres_url)
    with shared_postgres.connection() as other, other.transaction():
        other.execute("SELECT pg_current_xact_id()")
        await store.commit(entry("a"))
        assert await keys_after(store, None) == ["a"]


async def test_workers_whose_batches_overlap_do_not_deadlock(postgres_url, connect):
    stores, keys = [connect(postgres_url) for _ in range(4)], [str(n) for n in range(100)]
    await asyncio.gather(*(store.open() for store in stores))
    for expected in (None, "first"):
        results = await asyncio.gather(
            *(
                store.commit(entry(key, expected, f"{expected}-{number}"))
                for number, store in enumerate(stores)
                for key in (reversed(keys) if number % 2 else keys)
            ),
            return_exceptions=True,
        )
        assert results.count(None) == 100
        assert not any(isinstance(result, StoreError) for result in results)
        for key, version in zip(keys, await stores[0].versions(keys), strict=True):
            await stores[0].commit(Commit(key, version, "first", b"{}"))


async def test_a_commit_whose_reply_is_lost_is_stored_once(postgres_url, shared_postgres, connect):
    async with Proxy(shared_postgres.port) as proxy:
        store = connect(postgres_url.replace(f":{shared_postgres.port}", f":{proxy.port}"))
        await store.open()
        proxy.lose_reply_to("execution")
        line = b'{"type":"execution"}'
        await store.commit(Commit("a", None, "v", b"{}", events=[line], journal=[line]))
        assert proxy.lost_replies == 1
        assert len(await store.journal(None, 10)) == len(await store.events("a", 0, 10)) == 1


async def test_a_crash_loses_nothing_even_where_commits_are_asynchronous(connect):
    with PostgresServer(["synchronous_commit = off", "wal_writer_delay = 10s"]) as server:
        store = connect(server.url)
        await store.commit(entry("a"))
        server.kill()
        with pytest.raises(StoreError, match="Connection refused"):
            await store.load("a")
        late_starter = connect(server.url)
        with pytest.raises(StoreError):
            await late_starter.open()
        server.start()
        assert await keys_after(store, None) == await keys_after(late_starter, None) == ["a"]


async def test_a_silent_server_fails_every_caller_and_is_used_again(primary, connect):
    store = connect(primary.url, pool_size=2)
    await store.commit(entry("a"))
    primary.freeze()
    calls = [call for n in range(30) for call in (store.commit(entry(str(n))), store.due(1, 1))]
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(result) for result in results} == {StoreError}
    assert "did not answer within 4 seconds" in str(results[0]) + str(results[1])
    primary.thaw()
    await store.commit(entry("b"))
    assert await store.versions(["a", "b"]) == ["v", "v"]


async def test_a_failover_without_a_synchronous_standby_is_warned_of_and_strands_no_cursor(
    primary, standby, connect, caplog
):
    primary.set("fsync", "off")
    store = connect(both(standby, primary))
    await store.commit(entry("kept"))
    assert "set synchronous_standby_names" in caplog.text
    assert "set fsync on" in caplog.text
    primary.set("fsync", "on")
    await store.commit(Commit("flushed", None, "v", b"{}"))
    [(written,)] = primary.sql("SELECT pg_current_wal_lsn()")
    wait_until(
        lambda: standby.sql("SELECT 1 WHERE pg_last_wal_replay_lsn() >= %s", written), "in step"
    )
    standby.kill()
    for n in range(50):
        await store.commit(entry(f"lost {n}"))
    cursor = await store.journal_end()
    primary.kill()
    standby.start()
    standby.promote()
    await store.commit(entry("new"))
    assert await keys_after(store, None) == ["kept", "new"]
    assert await keys_after(store, cursor) == ["new"]


async def test_with_a_synchronous_standby_only_what_it_holds_is_acknowledged(
    primary, standby, connect, caplog
):
    primary.set("synchronous_standby_names", "*")
    store = connect(both(primary, standby))
    await store.commit(entry("kept"))
    assert not caplog.records
    standby.kill()
    # A timeout ends the wait with a mere warning, and leaves the commit on the primary. The second
    # try finds it there, and must not take that for success.
    impatient = connect(primary.url, options="-c%20statement_timeout%3D500")
    for _ in range(2):
        with pytest.raises(StoreError, match="synchronous replication"):
            await impatient.commit(entry("unconfirmed"))
    assert await store.versions(["unconfirmed"]) == ["v"]
    with pytest.raises(StoreError, match="did not answer"):
        await store.commit(entry("unconfirmed"))
    await eventually(lambda: "SyncRep" not in waits(primary))
    primary.kill()
    standby.start()
    standby.promote()
    await store.commit(entry("new"))
    assert await keys_after(store, None) == ["kept", "new"]
