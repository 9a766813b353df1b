"""A move between any two stores copies everything, whatever interrupts it."""

import asyncio
from itertools import count, product

import pytest

from agui_hitl.core.errors import Conflict, Error, StoreError
from agui_hitl.storage import migration
from agui_hitl.stores import Commit, Record, open_movable
from tests.migration.contents import KEYS, cancel, contents, fill, is_open, line, move
from tests.storage.documents import opened
from tests.support.redis_servers import RedisServer

KINDS = ["sqlite", "redis", "cluster", "postgres"]
WRITES = ["swap_note", "close_to_workers", "open_to_workers", "fill", "fill_journal"]


@pytest.fixture
def after_each_write(monkeypatch):
    """Sets a function to await when a move has written to a store."""

    def install(hook):
        def hooked(url):
            store = open_movable(url)
            for name in WRITES:
                setattr(store, name, wrapped(name, getattr(store, name)))
            return store

        def wrapped(name, method):
            async def call(*arguments):
                result = await method(*arguments)
                await hook(name)
                return result

            return call

        monkeypatch.setattr(migration, "open_movable", hooked)

    return install


def failing_at(name, number=1):
    calls = count(1)

    async def hook(method):
        if name in (None, method) and next(calls) == number:
            raise StoreError("The reply was lost.")

    return hook


@pytest.mark.parametrize(("source", "target"), [*product(KINDS, KINDS), ("redis", "pgbouncer")])
async def test_everything_arrives_and_the_old_store_takes_no_write(source, target, empty):
    old, new = empty(source), empty(target)
    await fill(old)
    before = await contents(old)
    async with opened(old) as connected:
        await move(old, new)
        for attempt in (
            lambda: connected.commit(Commit("a", "v1", "next", b"{}")),
            lambda: connected.commit(Commit("another", None, "1", b"{}")),
            lambda: connected.delete("a", "v1"),
            connected.ping,
        ):
            with pytest.raises(StoreError, match="closed by agui-hitl migrate"):
                await attempt()
    assert not await is_open(old)
    assert await contents(new) == before

    async with opened(new) as store:
        end, record = await store.journal_end(), Record("a", "0001", ["other"], b"2")
        await store.commit(Commit("a", "v1", "2", b"{}", {}, [b"2"], [record], [line(2000)]))
        assert [entry.body for entry in await store.journal(end, 10)] == [line(2000)]
        assert (await store.events("a", 2, 10), await store.find(["a"], None, 1)) == ([b"2"], [])
        await store.delete("a", "2")
    await move(old, new)
    assert (await contents(new))["document", "a"][0] is None


@pytest.mark.parametrize(("source", "target"), [("sqlite", "redis"), ("redis", "postgres")])
async def test_it_resumes_after_a_failure_at_any_write(source, target, empty, after_each_write):
    keys = KEYS[:2]
    for number in count(1):
        old, new = empty(source), empty(target)
        await fill(old, keys)
        before = await contents(old, keys)
        after_each_write(failing_at(None, number))
        try:
            await move(old, new)
            break
        except StoreError:
            # The first write is only a note in the new store, which is still empty.
            assert number == 1 or not (await is_open(old) and await is_open(new))
        await move(old, new)
        assert await contents(new, keys) == before
        assert not await is_open(old)
    assert number > 12


async def test_a_resumed_move_copies_only_what_is_missing(empty, after_each_write):
    old, new, keys = empty("cluster"), empty("cluster"), [str(n) for n in range(20)]
    await fill(old, keys)
    before, starts = await contents(old, keys), {}
    for name in ("fill_journal", "fill"):
        after_each_write(failing_at(name, 4))
        with pytest.raises(StoreError):
            await move(old, new)
    await move(old, new, lambda stage, done, total: starts.setdefault(stage, (done, total)))
    assert (starts["Copying the journal"], starts["Copying documents"]) == ((22, 22), (15, 20))
    assert await contents(new, keys) == before


@pytest.mark.parametrize("kind", KINDS)
async def test_every_acknowledged_commit_of_a_busy_worker_arrives(kind, empty):
    old, new, acknowledged = empty(kind), empty("sqlite"), {}

    async def write(store, key):
        with pytest.raises(StoreError):  # noqa: PT012
            for n in count():
                expected = acknowledged.get(key)
                await store.commit(Commit(key, expected, str(n), b"{}", journal=[line(n)]))
                acknowledged[key] = str(n)

    await fill(old)
    async with opened(old) as store:
        await asyncio.gather(*(write(store, key) for key in "wxyz"), move(old, new))
    async with opened(new) as store:
        assert await store.versions(list(acknowledged)) == list(acknowledged.values()) != []


@pytest.mark.parametrize("kind", KINDS)
async def test_a_cancelled_move_opens_the_old_store_and_never_the_new(
    kind, empty, after_each_write
):
    old, new, third = empty(kind), empty(kind), empty("sqlite")
    await fill(old)
    before = await contents(old)
    with pytest.raises(Conflict, match="No move"):
        await cancel(old)
    after_each_write(failing_at("fill", 2))
    with pytest.raises(StoreError):
        await move(old, new)
    with pytest.raises(Conflict, match="is being moved to"):
        await move(old, third)
    await cancel(old)
    assert await contents(old) == before
    assert not await is_open(new)
    for attempt, cause in [(move(old, new), "not empty"), (move(new, third), "only a part")]:
        with pytest.raises(Conflict, match=cause):
            await attempt

    await move(old, third)
    for attempt in (cancel(old), move(old, empty("sqlite"))):
        with pytest.raises(Conflict, match="has been moved to"):
            await attempt
    await move(third, back := empty(kind))
    assert await contents(back) == before


async def test_a_cancel_stops_a_move_that_is_still_copying(empty, after_each_write):
    old, new, fills = empty("sqlite"), empty("postgres"), count()

    async def hook(name):
        if name == "fill" and not next(fills):
            await cancel(old)

    await fill(old)
    after_each_write(hook)
    with pytest.raises(Conflict, match="Another command"):
        await move(old, new)
    assert not await is_open(new)
    await cancel(old)
    assert await is_open(old)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE {}.documents SET head = '0'",
        "UPDATE {}.documents SET wake_at = wake_at + 1e-6",
        "DELETE FROM {}.parts WHERE place = 1",
        "UPDATE {}.events SET body = '1' WHERE place = 0",
        "UPDATE {}.records SET tags = tags[1:1]",
        "UPDATE {}.journal SET key = 'other' WHERE place = 2",
        "DELETE FROM {}.journal WHERE place = 11",
    ],
)
async def test_a_copy_that_differs_is_never_opened(
    damage, empty, after_each_write, shared_postgres
):
    old, new = empty("sqlite"), empty("postgres")
    await fill(old)
    after_each_write(failing_at("fill", 2))
    with pytest.raises(StoreError):
        await move(old, new)
    shared_postgres.sql(damage.format(new.rpartition("=")[2]))
    with pytest.raises(Error, match="differs from the original"):
        await move(old, new)
    assert not await is_open(new)


async def test_a_redis_that_is_full_can_be_moved(empty, tmp_path):
    with RedisServer(tmp_path / "full") as server:
        await fill(server.url)
        before = await contents(server.url)
        server.call("CONFIG", "SET", "maxmemory", 1)
        await move(server.url, new := empty("postgres"))
        assert not await is_open(server.url)
    assert await contents(new) == before
