"""What an operation costs, in round trips, connections and rows read."""

import asyncio

import pytest

from agui_hitl.stores import Commit, Record
from tests.faults.proxy import Proxy
from tests.support.serving import eventually

THREADS = 5000


def thread(number, expected=None, status="pending"):
    key = f"thread-{number}"
    record = Record(key, f"{number:09}", ["all", status, f"user-{number}"], b"1")
    changes = {"parts": {0: b"1"}, "events": [b"1"], "journal": [b"%d" % number]}
    return Commit(key, expected, status, b"{}", records=[record], wake_at=number, **changes)


def tags_of(body):
    return ["all", f"user-{int(body)}"]


def operations(store, number):
    key, user = f"thread-{number}", f"user-{number}"
    return [
        lambda: store.commit(thread(number)),
        lambda: store.commit(thread(number, "pending", "done")),
        lambda: store.load(key),
        lambda: store.versions([key]),
        lambda: store.events(key, 0, 5),
        lambda: store.record(key),
        lambda: store.find(["all", user], None, 5),
        lambda: store.find([user], None, 5, ["all"]),
        lambda: store.tally(user),
        lambda: store.journal(None, 5),
        lambda: store.journal(None, 5, key),
        lambda: store.journal(None, 5, key, ["all"]),
        lambda: store.journal(None, 5, tags=["all", user]),
        lambda: store.journal(None, 5, tags=[user]),
        lambda: store.journal_end(),
        lambda: store.due(1e12, 5),
        lambda: store.delete(key, "done", [b"0"]),
    ]


@pytest.mark.parametrize("kind", ["postgres", "pgbouncer"])
async def test_an_operation_is_one_round_trip_and_waiting_commits_share_one(kind, request, connect):
    url, port = (
        request.getfixturevalue(f"{kind}_url"),
        request.getfixturevalue(f"shared_{kind}").port,
    )
    async with Proxy(port) as proxy:
        store = connect(url.replace(f":{port}", f":{proxy.port}"))
        await store.open()

        def at_once(operation):
            return lambda: asyncio.gather(*map(operation, range(1, 11)))

        commits = at_once(lambda n: store.commit(thread(n)))
        loads = at_once(lambda n: store.load(f"thread-{n}"))
        for operation in (*operations(store, 0), commits, loads):
            proxy.requests = 0
            await operation()
            assert proxy.requests == 1


async def test_callers_share_the_pool_and_a_cancelled_one_costs_no_connection(
    postgres_url, shared_postgres, connect
):
    def backends():
        return shared_postgres.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'p'")

    store = connect(postgres_url, pool_size=3, application_name="p")
    await asyncio.gather(*(store.due(1, 1) for _ in range(100)))
    before = backends()
    tasks = [asyncio.create_task(store.due(1, 1)) for _ in range(100)]
    for task in tasks[::2]:
        await asyncio.sleep(0)
        task.cancel()
    await asyncio.gather(*tasks[1::2])
    assert len(before) == 3
    assert backends() == before


@pytest.mark.parametrize("statistics", ["of empty tables", "of full tables"])
async def test_no_operation_reads_more_rows_in_a_large_store(
    statistics, postgres_url, shared_postgres, connect
):
    schema = postgres_url.rpartition("=")[2]
    store = connect(postgres_url, application_name=schema)
    await store.open()
    tables = "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE schemaname = %s"
    tables = [name for (name,) in shared_postgres.sql(tables, schema)]
    for table in tables:
        shared_postgres.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off); ANALYZE {table}")
    await asyncio.gather(*(store.commit(thread(n)) for n in range(THREADS)))
    await store.index_journal(tags_of, THREADS)
    if statistics == "of full tables":
        shared_postgres.sql(f"ANALYZE {', '.join(tables)}")

    async def rows_read():
        await store.close()  # A connection reports its counts when it ends.
        running = "SELECT 1 FROM pg_stat_activity WHERE application_name = %s"
        await eventually(lambda: not shared_postgres.sql(running, schema))
        if shared_postgres.sql("SHOW server_version_num") < [("15",)]:
            await asyncio.sleep(1)  # There the counts pass through another process.
        [(count,)] = shared_postgres.sql(
            "SELECT sum(pg_stat_get_tuples_returned(oid)) FROM pg_class"
            " WHERE relnamespace = %s::regnamespace",
            schema,
        )
        return count

    before = await rows_read()
    for operation in operations(store, THREADS):
        await operation()
    await store.index_journal(tags_of, 5)
    assert 0 < await rows_read() - before < 200
