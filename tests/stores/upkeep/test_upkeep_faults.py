"""Trimming and rewriting beside other releases, moves, crashes and missing rights."""

import asyncio
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, product

import pytest

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.redis import upkeep
from agui_hitl.stores.sqlite import purging
from tests.migration.contents import move
from tests.storage.documents import opened
from tests.stores.upkeep.sites import (
    PostgresSite,
    RedisSite,
    SQLiteSite,
    append,
    below,
    drop,
    erasing,
    fill,
    index_all,
    line,
    numbers,
    read,
    tags_of,
)
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer, with_parameters
from tests.support.released import released_folder

KINDS = ["sqlite", "redis", "postgres"]
PREPARED = ("copy", "bodies", "staged", "edits", "outgoing")

RELEASED_WRITER = """
import asyncio, sqlite3, sys
from agui_hitl.stores import Commit, Store, open_store

def without_zeroing(*arguments, connect=sqlite3.connect, **options):
    db = connect(*arguments, **options)
    db.execute("PRAGMA secure_delete = OFF")  # The default, except in some systems' builds.
    return db

async def main(url, key, *bodies):
    store, bodies = open_store(url), [body.encode() for body in bodies]
    await store.commit(Commit(key, None, "1", b"{}", {0: bodies[0] * 2000}, journal=bodies))
    await store.delete(key, "1")
    await store.close()

assert not hasattr(Store, "trim_journal")
sqlite3.connect = without_zeroing
asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def site_of(request, tmp_path):
    def make(kind):
        if kind == "sqlite":
            return SQLiteSite(tmp_path)
        if kind == "postgres":
            server = request.getfixturevalue("shared_postgres")
            return PostgresSite(server, server.url)
        return RedisSite(request.getfixturevalue("server" if kind == "redis" else kind))

    return make


def append_as_released(url, key, bodies):
    command = [sys.executable, "-c", RELEASED_WRITER, url, key, *map(bytes.decode, bodies)]
    subprocess.run(command, cwd=released_folder(), check=True)


def interrupting(url, work):
    """Make a `tags_of` in whose first call another worker does something, from start to end."""
    calls = count()

    async def connected():
        async with opened(url) as store:
            await work(store)

    def interrupted(body):
        if next(calls) == 0:
            with ThreadPoolExecutor() as threads:
                threads.submit(asyncio.run, connected()).result()
        return tags_of(body)

    return interrupted


def erase_alice(store):
    return store.rewrite_journal(erasing("alice"), tags_of)


def trim_five(store):
    return store.trim_journal(below(5), tags_of, 100)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("work", "left"), [(erase_alice, 10), (trim_five, 5)])
async def test_an_indexer_that_read_earlier_stores_no_old_tag(site_of, kind, work, left):
    site = site_of(kind)
    async with opened(site.url) as store:
        await fill(store, range(10), ("alice", "bob"), run=5)
        assert await store.index_journal(interrupting(site.url, work), 100) == 0
        await index_all(store)
        assert await read(store, tags=["user:alice"]) == []
        assert site.index_sizes()[1] == 2 * left


@pytest.mark.parametrize("kind", KINDS)
async def test_a_trim_that_read_before_a_rewrite_leaves_no_new_tag(site_of, kind):
    site = site_of(kind)
    async with opened(site.url) as store:
        await fill(store, range(5), ["alice"])
        await index_all(store)
        assert await store.trim_journal(below(5), interrupting(site.url, erase_alice), 100) == 0
        assert await trim_five(store) == 5
        assert site.index_sizes() == (0, 0)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_rewrite_brings_back_nothing_that_was_trimmed_meanwhile(site_of, kind):
    site = site_of(kind)
    async with opened(site.url) as store:
        await fill(store, range(8), ["alice"])
        await index_all(store)
        await store.rewrite_journal(erasing("alice", True), interrupting(site.url, trim_five))
        await trim_five(store)
        assert await read(store) == [line(number, "nobody") for number in (5, 6, 7)]
        assert site.index_sizes() == (3, 6)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
async def test_the_first_release_uses_no_position_again_and_its_data_is_erased(site_of, kind):
    site = site_of(kind)
    append_as_released(site.url, "of-secret", [line(number, "secret") for number in range(300)])
    async with opened(site.url) as store:
        assert await store.rewrite_journal(erasing("secret"), tags_of) == 300
        await store.purge()
        assert b"secret" not in site.contents()

        end = await store.journal_end()
        assert await store.trim_journal(below(300), tags_of, 1000) == 300
        append_as_released(site.url, "later", [line(300), line(301), line(302)])
        await index_all(store)
        for filters in ({}, {"key": "later"}, {"tags": ["all"]}):
            assert await read(store, end, **filters) == [line(300), line(301), line(302)]


@pytest.mark.parametrize(
    ("source", "target"), [*product(KINDS, KINDS), ("cluster", "sqlite"), ("sqlite", "cluster")]
)
async def test_a_move_copies_the_journal_as_it_is_and_ends_all_upkeep(site_of, source, target):
    old, new = site_of(source), site_of(target)
    async with opened(old.url) as store:
        await fill(store, range(60), ("alice", "bob"), run=10)
        await drop(store, "of-alice")
        await trim_five(store)
        await erase_alice(store)
        before = await read(store)
        await move(old.url, new.url)
        for refused in (
            store.trim_journal(below(99), tags_of, 100),
            store.rewrite_journal(erasing("bob"), tags_of),
            store.purge(),
        ):
            with pytest.raises(StoreError, match="closed by agui-hitl migrate"):
                await refused
        assert await read(store) == before

    async with opened(new.url) as store:
        assert await read(store) == before
        assert await numbers(store, key="of-bob") == [n for n in range(60) if n // 10 % 2]
        assert await read(store, key="of-alice") == []
        if source != "cluster":  # Its shards are merged by the millisecond.
            await fill(store, range(60, 70))
            for number in (6, 33, 60, 65):
                cursor = await store.journal_seek(below(number))
                assert await numbers(store, cursor) == list(range(number, 70))
        await store.trim_journal(below(99), tags_of, 100)
        assert new.index_sizes() == (0, 0)


async def test_trimming_with_nothing_old_is_one_read_of_redis(server):
    async with opened(server.url) as store:
        await fill(store, range(5, 50))
        server.call("CONFIG", "RESETSTAT")
        assert await trim_five(store) == 0
        calls = server.info("commandstats")
        assert calls.pop("cmdstat_xrange")["calls"] == 1
        assert [
            name for name in calls if not name.startswith(("cmdstat_config", "cmdstat_client"))
        ] == []


async def test_trimming_frees_a_full_redis(server):
    async with opened(server.url) as store:
        await fill(store, range(10))
        server.call("CONFIG", "SET", "maxmemory", 1)
        assert await trim_five(store) == 5


def dying_after(store, commands):
    """Let a Redis store send only so many more commands, as if its process were killed then."""
    send, sent = store._client.send, count()

    async def limited(*arguments, **options):
        if next(sent) >= commands:
            raise StoreError("The worker has died.")
        return await send(*arguments, **options)

    store._client.send = limited


@pytest.fixture
def claims_run_out_at_once(monkeypatch):
    monkeypatch.setattr(upkeep, "CLAIM_SECONDS", 0)


@pytest.mark.usefixtures("claims_run_out_at_once")
@pytest.mark.parametrize("then", ["repeat", "trim", "move"])
async def test_a_worker_may_die_at_any_step_of_a_rewrite_on_redis(server, tmp_path, then):
    server.call("CONFIG", "SET", "appendonly", "no")
    for commands in count():
        site = RedisSite(server)
        async with opened(site.url) as store, opened(site.url) as dying:
            await fill(store, range(1100), ("alice", "bob"), run=550)
            await index_all(store)
            await drop(store, "of-alice")
            dying_after(dying, commands)
            (outcome,) = await asyncio.gather(erase_alice(dying), return_exceptions=True)
            assert await numbers(store) == list(range(1100))
            if then == "trim":
                assert await store.trim_journal(below(1099), tags_of, 2000) == 1099
                assert site.index_sizes() == (1, 2)
            elif then == "move":
                await move(site.url, (new := SQLiteSite(tmp_path)).url)
                async with opened(new.url) as moved:
                    assert b"nobody" not in b"".join(await read(moved, key="of-alice"))
            else:
                await erase_alice(store)
                assert b"alice" not in site.contents()
                assert await numbers(store, tags=["user:nobody"]) == list(range(550))
            if then != "move":
                assert [key for name in PREPARED for key in site.keys(f"*:upkeep:{name}")] == []
        if outcome == 550:
            break
        assert isinstance(outcome, StoreError)
    assert commands > 20


async def test_every_command_to_redis_may_be_sent_twice(server):
    site = RedisSite(server)
    async with opened(site.url) as store:
        await fill(store, range(2400), ("alice", "bob"), run=1200)
        await index_all(store)
        before, send = await read(store), store._client.send

        async def twice(*arguments, **options):
            await send(*arguments, **options)
            return await send(*arguments, **options)

        store._client.send = twice
        assert await erase_alice(store) == 1200
        await trim_five(store)
        left = await read(store)
        assert left == [body.replace(b"alice", b"nobody") for body in before[-len(left) :]]
        assert 2395 <= len(left) < 2400
        assert site.index_sizes() == (1200, 2 * len(left))


@pytest.mark.usefixtures("claims_run_out_at_once")
async def test_a_worker_that_stalls_cannot_undo_a_later_rewrite_on_redis(server):
    async with opened(server.url) as store:
        await fill(store, range(4), ("bob", "alice"))
        with pytest.raises(StoreError, match="a stall or a failover has interrupted"):
            await store.rewrite_journal(erasing("bob"), interrupting(server.url, erase_alice))
        assert await read(store) == [line(0), line(1, "nobody"), line(2), line(3, "nobody")]


async def test_a_rewrite_fails_unless_the_replicas_have_it(tmp_path):
    with RedisSentinel(tmp_path) as servers:
        async with opened(with_parameters(servers.url, replicas=1)) as store:
            await fill(store, range(4), ["alice"])
            servers.cut_off(servers.replicas[0])
            with pytest.raises(StoreError, match="0 of 1 Redis replicas"):
                await erase_alice(store)


@pytest.mark.parametrize("allowed", [True, False])
async def test_redis_renews_its_files_or_the_log_says_that_it_may_not(tmp_path, caplog, allowed):
    rights = [] if allowed else ["user default on nopass ~* +@all -@dangerous"]
    with RedisServer(tmp_path, ["save 3600 1", "rdbcompression no", *rights]) as server:
        async with opened(server.url) as store:
            await append(store, "a", [line(1, "alice")])
            if allowed:
                server.call("SAVE")
            await erase_alice(store)
            await store.purge()
        files = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())
    assert b"nobody" in files
    assert (b"alice" not in files) == allowed
    assert ("until its next BGREWRITEAOF" not in caplog.text) == allowed


async def test_a_long_reader_of_a_sqlite_file_makes_a_purge_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(purging, "TIMEOUT", 0.1)
    site = SQLiteSite(tmp_path)
    async with opened(site.url) as store:
        await append(store, "a", [line(1, "alice")])
        with closing(sqlite3.connect(site.path, isolation_level=None)) as backup:
            backup.execute("BEGIN").execute("SELECT * FROM journal").fetchall()
            await erase_alice(store)
            with pytest.raises(StoreError, match="still hold erased data"):
                await store.purge()
        await store.purge()
        assert b"alice" not in site.contents()


async def test_a_postgres_role_that_owns_no_table_can_erase(site_of, shared_postgres):
    site = site_of("postgres")
    schema = role = site.schema
    async with opened(site.url) as store:
        await fill(store, range(10), ["alice"])
        await drop(store, "of-alice")
    shared_postgres.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD 'p'; GRANT USAGE ON SCHEMA {schema} TO {role};"
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}"
    )
    url = shared_postgres.url_at(shared_postgres.port, f"{role}:p")
    async with opened(with_parameters(url, schema=schema)) as store:
        assert (await trim_five(store), await erase_alice(store)) == (5, 5)
        await store.purge()
        assert await numbers(store) == [5, 6, 7, 8, 9]
    assert b"alice" not in site.contents()


async def test_a_purge_renews_the_statistics_in_which_postgres_quotes_rows(
    site_of, shared_postgres
):
    site = site_of("postgres")
    query = "SELECT count(*) FROM pg_stats s WHERE schemaname = %s AND s::text LIKE %s"
    async with opened(site.url) as store:
        await fill(store, range(20), ("alice", "bob"))
        await index_all(store)
        shared_postgres.sql("ANALYZE")
        assert shared_postgres.sql(query, site.schema, f"%{b'alice'.hex()}%") != [(0,)]
        await drop(store, "of-alice")
        await erase_alice(store)
        await store.purge()
    assert shared_postgres.sql(query, site.schema, f"%{b'alice'.hex()}%") == [(0,)]
