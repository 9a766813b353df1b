"""What every store promises, on real servers."""

import asyncio
import json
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
    *("version", "journal", "x" * 5000, "\\x61", '"', "a,b", "NULL"),
    # Too long for the entry of an index, even if compressed, and the same but for the end.
    *(random.Random(0).randbytes(5000).hex() + end for end in "ab"),
]


@pytest.fixture(scope="module", params=["memory", "sqlite", "postgres", "pgbouncer", *SERVERS])
def backend(request, tmp_path_factory):
    """Makes an empty store."""
    if request.param == "memory":
        yield MemoryStore
    elif request.param == "sqlite":
        yield lambda: open_store(f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/store.db")
    elif request.param in ("postgres", "pgbouncer"):
        url = request.getfixturevalue(f"shared_{request.param}").url
        yield lambda: open_store(with_parameters(url, schema=f"s{secrets.token_hex(4)}"))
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


def orders_of(values):
    return [f"{value:06}" for value in values]


def line(number, *tags):
    return json.dumps([number, *tags]).encode()


def tags_of(body):
    return json.loads(body)[1:]


async def index_all(store):
    total = 0
    while count := await store.index_journal(tags_of, 1000):
        total += count
    return total


async def read_pages(store, limit, key=None, tags=None):
    entries = []
    while True:
        page = await store.journal(entries[-1].cursor if entries else None, limit, key, tags)
        assert len(page) <= limit
        entries += page
        if len(page) < limit:
            return entries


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
    assert await store.records(["a"]) == [None]
    assert await store.records([]) == []
    assert await store.find(["a"], None, 10) == await store.orders(["a"], None, 10) == []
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
    assert await store.records([f"id-{n}" for n in range(9_002)]) == [*many[:9_001], None]
    assert await store.orders(["all", "8999"], None, 20_000) == orders_of(range(9_000, -1, -1))
    await store.delete("a", version)
    assert await store.find(["all", "8999"], None, 10) == []


@pytest.mark.parametrize("crowded", [range(40), range(60, 100), range(0, 80, 2)])
async def test_a_page_is_whole_though_one_document_has_most_of_it(store, crowded):
    await put(store, "crowded", records=[record(n, "all") for n in crowded])
    others = [n for n in range(100) if n not in crowded]
    await asyncio.gather(*(put(store, f"k{n}", records=[record(n, "all")]) for n in others))
    for limit in (30, 90, 120):
        wanted = range(99, -1, -1)[:limit]
        assert await store.find(["all"], None, limit) == numbers(wanted)
        assert await store.orders(["all"], None, limit) == orders_of(wanted)


async def test_find_merges_tags_and_pages_downwards(store):
    for n in random.Random(0).sample(range(60), 60):
        tags = [f"by-{divisor}" for divisor in (2, 3) if n % divisor == 0]
        await put(store, f"k{n % 25}", records=[record(n, *tags)])
    found, before = [], None
    while page := await store.find(["by-2", "by-3", "by-2", "unused"], before, 7):
        assert len(page) <= 7
        assert await store.orders(["by-2", "by-3", "by-2"], before, 7) == orders_of(map(int, page))
        found += page
        before = f"{int(page[-1]):06}"
    assert found == numbers(n for n in range(59, -1, -1) if n % 2 == 0 or n % 3 == 0)
    assert await store.find([], None, 10) == []
    assert await store.find(["by-2"], None, 0) == []
    assert await store.record("id-1") == b"1"


async def test_find_with_also_needs_a_tag_of_each_list(store):
    def divisors(n):
        return [str(divisor) for divisor in (1, 2, 3, 5, 7, 331) if n % divisor == 0]

    for part in range(3):
        await put(store, f"k{part}", records=[record(n, *divisors(n)) for n in range(part, 999, 3)])
    searches = [
        (["2", "3"], ["5", "7", "5", "unused"]),
        (["1"], ["331"]),
        (["331"], ["1"]),
        (["2"], ["2"]),
        (["1"], ["unused"]),
        (["1"], []),
        ([], ["1"]),
    ]
    for tags, also in searches:
        expected = [
            n for n in range(998, -1, -1) if {*tags} & {*divisors(n)} and {*also} & {*divisors(n)}
        ]
        assert await store.find(tags, None, 1000, also) == numbers(expected)
        for before in (999, 662, 70, 0):
            for limit in (0, 1, 7, 150):
                page = [n for n in expected if n < before][:limit]
                assert await store.find(tags, f"{before:06}", limit, also) == numbers(page)
                assert await store.orders(tags, f"{before:06}", limit, also) == orders_of(page)


async def test_find_keeps_the_highest_of_many_tags_in_ascii_order(store):
    orders = sorted([" ", "!", "0", "A", "B", "a", "a ", "a0", "aa", "b", "~", "~~"], reverse=True)
    await put(store, "a", records=[Record(o, o, [o, "all"], o.encode()) for o in orders])
    for limit in range(len(orders) + 1):
        for also in (None, ["all"]):
            found = await store.find(sorted(orders, key=str.lower), None, limit, also)
            assert found == [order.encode() for order in orders[:limit]]
            assert await store.orders(orders[::-1], None, limit, also) == orders[:limit]


async def test_a_tally_counts_a_tags_records_and_gives_their_lowest_order(store):
    assert await store.tally("a") == (0, None)
    for n, text in enumerate(AWKWARD):
        await put(store, f"k{n}", records=[record(n, "all", text)])
    for n, text in enumerate(AWKWARD):
        assert await store.tally(text) == (1, f"{n:06}")
    await store.delete("k0", await put(store, "k0"))
    await put(store, "k1", records=[record(1)])
    assert await store.tally("all") == (len(AWKWARD) - 2, "000002")


async def test_orders_compare_as_plain_ascii(store):
    orders = sorted([" ", "!", "0", "A", "B", "a", "a ", "a0", "aa", "b", "~", "~~"], reverse=True)
    for order in orders:
        await put(store, order, records=[Record(order, order, ["tag"], order.encode())])
    for before in [*orders, "", "é", "\ud800"]:
        expected = [order.encode() for order in orders if order < before]
        assert await store.find(["tag"], before, 20) == expected
        assert await store.orders(["tag"], before, 20) == [each.decode() for each in expected]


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


async def test_a_record_takes_its_latest_order(store):
    await put(store, "other", records=[record(5, "kept")])
    await put(store, "a", records=[record(1, "kept", "old")])
    for order, tags in (("000009", ["kept", "old"]), ("000007", ["kept", "new"])):
        version = await put(store, "a", records=[Record("id-1", order, tags, b"1")])
        assert await store.orders(["kept", "old", "new"], None, 10) == [order, "000005"]
        assert await store.find(["kept"], None, 10, tags[1:]) == [b"1"]
        assert await store.tally("kept") == (2, "000005")
    assert await store.orders(["old"], None, 10) == []
    await store.delete("a", version)
    assert await store.orders(["kept", "old", "new"], None, 10) == ["000005"]


async def test_records_of_other_tags_may_share_an_order(store):
    await put(store, "a", records=[Record(name, "same", [name], name.encode()) for name in "xy"])
    assert await store.find(["x"], None, 10) == [b"x"]
    assert await store.orders(["y"], None, 10) == ["same"]
    assert await store.orders(["x"], None, 10, ["y"]) == []


async def test_records_come_in_the_order_asked_as_each_does_alone(store):
    stored = {"spaced": b'{"a": " b\\n"}', "accented": '"\u00e9"'.encode(), "plain": b"0"}
    for name, body in stored.items():
        await put(store, name, records=[Record(name, name, [], body)])
    asked = ["plain", "missing", "spaced", "plain", "accented"]
    assert await store.records(asked) == [stored.get(name) for name in asked]
    await store.delete("plain", await put(store, "plain"))
    assert await store.records(asked) == [await store.record(name) for name in asked]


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
    assert await store.records(AWKWARD) == numbers(range(len(AWKWARD)))
    for n, text in enumerate(AWKWARD):
        mark = b"%d" % n
        document = await store.load(text)
        assert document.head == await store.record(text) == mark
        assert await store.events(text, 0, 10) == await store.find([text], None, 10) == [mark]
        assert await store.orders([text], None, 10) == [f"{n:03}"]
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


async def test_a_read_by_tag_gives_matches_and_entries_not_yet_indexed(store):
    assert await store.index_journal(tags_of, 10) == 0
    assert await store.journal(None, 10, tags=["x"]) == []
    lines = [line(0, "x"), line(1), line(2, "y"), line(3, "x", "y", "x"), line(4), line(5, "y")]
    await put(store, "a", journal=lines)
    end = await store.journal_end()
    assert await store.index_journal(tags_of, 0) == 0
    for count, expected in [(4, [0, 3, 4, 5]), (2, [0, 3]), (0, [0, 3])]:
        assert await store.index_journal(tags_of, 4) == count
        for key in (None, "a"):
            assert bodies(await store.journal(None, 10, key, ["x"])) == [lines[n] for n in expected]
        assert await store.journal_end() == end
    await store.delete("a", await put(store, "a"), [line(6)])
    for key in (None, "a"):
        assert bodies(await store.journal(None, 10, key, [])) == [line(6)]
        assert await store.journal(None, 0, key, ["x"]) == []
    assert await store.journal(None, 10, "b", ["x"]) == []
    assert bodies(await store.journal(None, 10)) == [*lines, line(6)]


async def test_cursors_of_reads_by_tag_work_with_every_kind_of_read(store):
    chance, owners = random.Random(0), {}

    async def write(span):
        for n in span:
            body = line(n, *chance.sample("xyz", chance.randrange(3)))
            owners[body] = chance.choice("abcdef")
            await put(store, owners[body], journal=[body])

    await write(range(30))
    assert await index_all(store) == 30
    await write(range(30, 38))
    unfiltered = await store.journal(None, 100)
    whole = bodies(unfiltered)

    def select(rest, key, tags):
        return [
            body
            for body in rest
            if key in (None, owners[body])
            and (tags is None or json.loads(body)[0] >= 30 or {*tags} & {*tags_of(body)})
        ]

    filters = [(None, ["x", "y"]), ("c", ["z", "x"]), (None, [])]
    entries = unfiltered[::4]
    for key, tags in filters:
        for limit in (1, 4, 100):
            found = await read_pages(store, limit, key, tags)
            assert bodies(found) == select(whole, key, tags)
        entries += found
    for entry in entries:
        rest = whole[whole.index(entry.body) + 1 :]
        for key, tags in [(None, None), *filters]:
            found = await store.journal(entry.cursor, 100, key, tags)
            assert bodies(found) == select(rest, key, tags)


async def test_a_long_journal_is_indexed_and_searched(store):
    lines = [line(n, "all", *(["rare"] if n % 450 == 449 else [])) for n in range(1000)]
    lines.append(line(1000, *map(str, range(9_000))))
    await put(store, "a", journal=lines)
    assert await store.index_journal(tags_of, 2000) == 1001
    for key in (None, "a"):
        assert bodies(await store.journal(None, 10, key, ["rare"])) == [lines[449], lines[899]]
        assert bodies(await read_pages(store, 300, key, ["8999", "rare", "all"])) == lines


async def test_any_text_is_a_journal_tag_and_an_also_tag(store):
    lines = [line(n, text) for n, text in enumerate([*AWKWARD, "~"])]
    records = [record(n, "all", *tags_of(body)) for n, body in enumerate(lines)]
    await put(store, "a", journal=lines, records=records)
    await index_all(store)
    for n, body in enumerate(lines):
        assert await store.find(["all"], None, 10, tags_of(body)) == [b"%d" % n]
        for key in (None, "a"):
            assert bodies(await store.journal(None, 10, key, tags_of(body))) == [body]


async def test_racing_indexers_count_each_entry_once(store):
    for n in range(60):
        await put(store, f"k{n % 5}", journal=[line(n, str(n % 2))])
    total = 0
    while count := sum(await asyncio.gather(*(store.index_journal(tags_of, n) for n in (3, 7, 2)))):
        total += count
    assert total == 60
    found = bodies(await store.journal(None, 100, tags=["1"]))
    assert sorted(found) == sorted(line(n, "1") for n in range(1, 60, 2))


async def test_a_batch_whose_tags_cannot_be_worked_out_is_not_stored(store):
    await put(store, "a", journal=[line(0), b"7"])
    with pytest.raises(TypeError):
        await store.index_journal(tags_of, 10)
    assert len(await store.journal(None, 10, tags=[])) == 2


async def test_a_follower_by_tag_sees_each_match_once_while_others_write_and_index(store):
    async def write(writer):
        for n in range(10):
            await put(store, f"k{writer}", journal=[line(100 * writer + n, str(n % 2))])
            await store.index_journal(tags_of, 2)

    writing = asyncio.gather(*map(write, range(8)))
    seen, cursor = [], None
    while True:
        finished = writing.done()
        if page := await store.journal(cursor, 5, tags=["0"]):
            seen += [json.loads(body)[0] for body in bodies(page) if tags_of(body) == ["0"]]
            cursor = page[-1].cursor
        elif finished:
            break
        await asyncio.sleep(0)
    await writing
    by_writer = sorted(seen, key=lambda number: number // 100)
    assert by_writer == [100 * writer + n for writer in range(8) for n in range(0, 10, 2)]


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
        with pytest.raises(InvalidInput, match="cursor"):
            await store.journal(cursor, 10, key, ["x"])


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
