"""What every store promises, on real servers."""

import asyncio
import random
import secrets

import pytest

from agui_hitl.core.errors import InvalidInput
from agui_hitl.stores import Commit, Document, Record, Store, VersionConflict, open_store
from agui_hitl.stores.memory import MemoryStore
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer, with_parameters

SERVERS = {"redis": RedisServer, "cluster": RedisCluster, "sentinel": RedisSentinel}
AWKWARD = [
    *("", " ", "a", "A", "a:", "a:b", "1:a", "a\0", "a\0b", "\0", "{a}", "}{", "{}", "a\r\nb"),
    *(
        "*",
        "%",
        "'; --",
        "(",
        "[a",
        "+",
        "-",
        "\u00e9",
        "e\u0301",
        "\xff",
        "😀",
        "\ud800",
        "\ud801",
    ),
    *("version", "journal", "x" * 5000),
]


@pytest.fixture(scope="module", params=["memory", "sqlite", *SERVERS])
def backend(request, tmp_path_factory):
    """Makes an empty store."""
    if request.param == "memory":
        yield MemoryStore
    elif request.param == "sqlite":
        yield lambda: open_store(f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/store.db")
    else:
        replicas = 0 if request.param == "redis" else 1
        with SERVERS[request.param](tmp_path_factory.mktemp(request.param)) as server:
            yield lambda: open_store(
                with_parameters(server.url, prefix=secrets.token_hex(4), replicas=replicas)
            )


@pytest.fixture
async def store(backend):
    store = backend()
    await store.open()
    yield store
    await store.close()


async def put(store, key, head=b"{}", **changes):
    (expected,) = await store.versions([key])
    version = secrets.token_hex(8)
    await store.commit(Commit(key, expected, version, head, **changes))
    return version


def record(number, *tags):
    return Record(f"id-{number}", f"{number:06}", tags, b"%d" % number)


def bodies(entries):
    return [entry.body for entry in entries]


def numbers(values):
    return [b"%d" % value for value in values]


def everything(mark):
    return {
        "parts": {0: mark},
        "events": [mark],
        "records": [Record("id", "order", [mark.decode()], mark)],
        "journal": [mark],
        "wake_at": float(mark),
    }


async def test_an_empty_store_has_nothing(store):
    assert isinstance(store, Store)
    await store.ping()
    assert await store.load("a") is None
    assert await store.versions(["a"]) == [None]
    assert await store.versions([]) == []
    assert await store.events("a", 0, 10) == []
    assert await store.record("a") is None
    assert await store.find(["a"], None, 10) == []
    assert await store.journal(None, 10) == []
    assert await store.journal(await store.journal_end(), 10, "a") == []
    assert await store.due(1e12, 10) == []


async def test_parts_are_replaced_and_appended_by_position(store):
    await put(store, "a", b"1", parts={1: b'"b"', 0: b'"a"'})
    await put(store, "a", b"2", parts={3: b'"d"', 0: b'"A"', 2: b'"c"'})
    version = await put(store, "a", b"3")
    assert await store.load("a") == Document(version, b"3", [b'"A"', b'"b"', b'"c"', b'"d"'])


async def test_payloads_come_back_byte_for_byte(store):
    payloads = ['"é😀"'.encode(), b'"\\u0000\\u001e"', b'{\r\n\t"a": [1, 2]\n} ', b"7e0"]
    await put(store, "a", parts=dict(enumerate(payloads)), events=payloads, journal=payloads)
    assert (await store.load("a")).parts == await store.events("a", 0, 10) == payloads
    assert bodies(await store.journal(None, 10)) == payloads


async def test_a_loaded_document_is_a_copy(store):
    await put(store, "a", parts={0: b"0"})
    (await store.load("a")).parts.clear()
    assert (await store.load("a")).parts == [b"0"]


@pytest.mark.parametrize("expected", [None, "stale"])
async def test_a_conflict_writes_nothing(store, expected):
    version = await put(store, "a", b"1", **everything(b"1"))
    with pytest.raises(VersionConflict):
        await store.commit(Commit("a", expected, "next", b"2", **everything(b"2")))
    with pytest.raises(VersionConflict):
        await store.delete("a", "stale", [b"2"])
    assert await store.load("a") == Document(version, b"1", [b"1"])
    assert await store.events("a", 0, 10) == [b"1"]
    assert await store.record("id") == b"1"
    assert await store.find(["2"], None, 10) == []
    assert bodies(await store.journal(None, 10)) == [b"1"]
    assert await store.due(1, 10) == ["a"]


async def test_a_missing_document_has_no_version_to_expect(store):
    with pytest.raises(VersionConflict):
        await store.commit(Commit("a", "old", "new", b"{}"))
    with pytest.raises(VersionConflict):
        await store.delete("a", "old")
    assert await store.load("a") is None


async def test_one_of_many_racing_commits_wins(store):
    commits = [Commit("a", None, f"v{n}", b"%d" % n, events=[b"%d" % n]) for n in range(50)]
    results = await asyncio.gather(*map(store.commit, commits), return_exceptions=True)
    assert sum(isinstance(result, VersionConflict) for result in results) == 49
    winner = commits[results.index(None)]
    assert await store.load("a") == Document(winner.version, winner.head, [])
    assert await store.events("a", 0, 50) == winner.events


async def test_versions_come_in_the_order_asked(store):
    versions = {f"k{n}": await put(store, f"k{n}") for n in range(0, 40, 2)}
    keys = [f"k{n}" for n in range(10_000)] + ["k0"]
    assert await store.versions(keys) == [versions.get(key) for key in keys]


async def test_events_are_read_from_any_point(store):
    await put(store, "a", events=numbers(range(3)))
    await put(store, "b", events=[b"9"])
    await put(store, "a", events=numbers(range(3, 5)))
    for after in (0, 1, 4, 5, 6, 10**30):
        for limit in (0, 1, 3, 100):
            assert await store.events("a", after, limit) == numbers(range(5))[after:][:limit]


async def test_a_commit_can_be_huge(store):
    many = numbers(range(10_001))
    records = [record(n, "all") for n in range(9_000)]
    records.append(record(9_000, *map(str, range(9_000))))
    head = b'"%b"' % (b"x" * 3_000_000)
    version = await put(
        store, "a", head, parts=dict(enumerate(many)), events=many, journal=many, records=records
    )
    assert await store.load("a") == Document(version, head, many)
    assert await store.events("a", 0, 20_000) == many
    assert bodies(await store.journal(None, 20_000)) == many
    assert await store.find(["all", "8999"], None, 20_000) == many[9_000::-1]
    await store.delete("a", version)
    assert await store.find(["all", "8999"], None, 10) == []


async def test_find_merges_tags_and_pages_downwards(store):
    for n in random.Random(0).sample(range(60), 60):
        tags = [f"by-{divisor}" for divisor in (2, 3) if n % divisor == 0]
        await put(store, f"k{n % 25}", records=[record(n, *tags)])
    found, before = [], None
    while page := await store.find(["by-2", "by-3", "by-2", "unused"], before, 7):
        assert len(page) <= 7
        found += page
        before = f"{int(page[-1]):06}"
    assert found == numbers(n for n in range(59, -1, -1) if n % 2 == 0 or n % 3 == 0)
    assert await store.find([], None, 10) == []
    assert await store.find(["by-2"], None, 0) == []
    assert await store.record("id-1") == b"1"


async def test_orders_compare_as_plain_ascii(store):
    orders = sorted([" ", "!", "0", "A", "B", "a", "a ", "a0", "aa", "b", "~", "~~"], reverse=True)
    for order in orders:
        await put(store, order, records=[Record(order, order, ["tag"], order.encode())])
    for before in [*orders, "", "é", "\ud800"]:
        expected = [order.encode() for order in orders if order < before]
        assert await store.find(["tag"], before, 20) == expected


async def test_a_record_takes_its_latest_tags_and_body(store):
    await put(store, "a", records=[record(1, "old", "kept", "kept"), record(2, "old")])
    versions = [
        Record("id-1", "000001", tags, b"10") for tags in (["brief"], ["kept", "new", "kept"])
    ]
    await put(store, "a", records=versions)
    assert await store.record("id-1") == b"10"
    assert await store.find(["old", "brief"], None, 10) == [b"2"]
    assert await store.find(["kept"], None, 10) == await store.find(["new"], None, 10) == [b"10"]
    await put(store, "a", records=[record(1)])
    assert await store.find(["kept", "new"], None, 10) == []
    await put(store, "a", records=[record(1, "old")])
    assert await store.find(["old"], None, 10) == [b"2", b"1"]


async def test_delete_leaves_only_the_journal(store):
    await put(store, "other", records=[record(7, "1")])
    version = await put(store, "a", **everything(b"1"))
    await store.delete("a", version, [b"2"])
    assert await store.load("a") is None
    assert await store.record("id") is None
    assert await store.find(["1"], None, 10) == [b"7"]
    assert await store.due(10, 10) == []
    version = await put(store, "a", journal=[b"3"])
    assert await store.load("a") == Document(version, b"{}", [])
    assert await store.events("a", 0, 10) == []
    assert bodies(await store.journal(None, 10, "a")) == [b"1", b"2", b"3"]


async def test_due_follows_the_latest_wake_time(store):
    now = 1_800_000_000.0
    for n in random.Random(0).sample(range(30), 30):
        await put(store, f"k{n}", wake_at=now + n / 1000)
    await put(store, "k0", wake_at=None)
    await put(store, "k1", wake_at=now + 60)
    await put(store, "k29", wake_at=0.0)
    assert await store.due(now + 4 / 1000, 10) == ["k29", "k2", "k3", "k4"]
    assert await store.due(now + 1, 3) == ["k29", "k2", "k3"]
    assert await store.due(now + 1, 0) == []


async def test_any_text_is_a_key_an_id_and_a_tag(store):
    for n, text in enumerate(AWKWARD):
        mark = b"%d" % n
        records = [Record(text, f"{n:03}", [text], mark)]
        await put(store, text, mark, events=[mark], records=records, journal=[mark], wake_at=n)
    assert await store.due(100, 100) == AWKWARD
    for n, text in enumerate(AWKWARD):
        mark = b"%d" % n
        document = await store.load(text)
        assert document.head == await store.record(text) == mark
        assert await store.events(text, 0, 10) == await store.find([text], None, 10) == [mark]
        assert bodies(await store.journal(None, 10, text)) == [mark]
        await store.delete(text, document.version)
    assert await store.find(AWKWARD, None, 100) == []


async def test_every_journal_cursor_works_with_either_kind_of_read(store):
    async def write(key):
        for n in range(3):
            await put(store, key, journal=[f'"{key}{n}{half}"'.encode() for half in "xy"])

    await asyncio.gather(*map(write, "abcde"))
    entries = await store.journal(None, 100)
    whole = bodies(entries)
    assert len(set(whole)) == len(whole) == 30
    for key in "abcde":
        own = await store.journal(None, 100, key)
        assert bodies(own) == sorted(body for body in whole if key.encode() in body)
        assert bodies(await store.journal(None, 2, key)) == bodies(own)[:2]
        entries += own
    for entry in entries:
        assert entry.cursor.isascii()
        assert entry.cursor.isprintable()
        rest = whole[whole.index(entry.body) + 1 :]
        assert bodies(await store.journal(entry.cursor, 100)) == rest
        assert bodies(await store.journal(entry.cursor, 100, "c")) == [b for b in rest if b"c" in b]
    assert await store.journal(None, 0) == []


async def test_the_journal_end_moves_only_with_an_entry(store):
    start = await store.journal_end()
    await put(store, "a", journal=[b"1"])
    end = await store.journal_end()
    await store.delete("b", await put(store, "b", events=[b"0"]))
    assert await store.journal_end() == end != start
    assert await store.journal(end, 10) == []
    await put(store, "a", journal=[b"2"])
    for key in (None, "a"):
        assert bodies(await store.journal(start, 10, key)) == [b"1", b"2"]
        assert bodies(await store.journal(end, 10, key)) == [b"2"]


async def test_a_follower_sees_each_entry_once_while_others_write(store):
    async def write(writer):
        for n in range(15):
            await put(store, f"k{writer}", journal=[b"%d" % (100 * writer + n)])

    writing = asyncio.gather(*map(write, range(20)))
    seen, cursor = [], None
    while True:
        finished = writing.done()
        if page := await store.journal(cursor, 7):
            seen += map(int, bodies(page))
            cursor = page[-1].cursor
        elif finished:
            break
        await asyncio.sleep(0)
    await writing
    by_writer = sorted(seen, key=lambda number: number // 100)
    assert by_writer == [100 * writer + n for writer in range(20) for n in range(15)]


@pytest.mark.parametrize("cursor", ["", "x", "-1", "+", "1\n", "\u0661", "9" * 5000, "1-1.1-1"])
async def test_a_bad_cursor_is_refused(store, cursor):
    for key in (None, "a"):
        with pytest.raises(InvalidInput, match="cursor"):
            await store.journal(cursor, 10, key)


async def test_replicate_changes_nothing(store):
    version = await put(store, "a", b"1", parts={0: b"2"})
    await store.replicate("a", version)
    assert await store.load("a") == Document(version, b"1", [b"2"])


async def test_cancelled_callers_leave_whole_commits_and_get_nobody_elses_reply(store):
    async def write(n):
        mark = b"%d" % n
        await store.commit(Commit(f"k{n}", None, "v", mark, parts={0: mark}, events=[mark]))
        assert (await store.load(f"k{n}")).head == mark

    tasks = [asyncio.create_task(write(n)) for n in range(200)]
    for task in tasks[::2]:
        await asyncio.sleep(0)
        task.cancel()
    await asyncio.gather(*tasks[1::2])
    await put(store, "after")
    for n in range(200):
        document, mark = await store.load(f"k{n}"), b"%d" % n
        state = (document and document.parts, await store.events(f"k{n}", 0, 10))
        assert state in [(None, []), ([mark], [mark])]


def test_a_closed_store_opens_again_on_another_event_loop(backend):
    store = backend()

    async def use():
        await store.open()
        await put(store, "a", events=[b"1"])
        events = await store.events("a", 0, 10)
        await store.close()
        await store.close()
        return events

    assert [len(asyncio.run(use())) for _ in range(3)] == [1, 2, 3]
