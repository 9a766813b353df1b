"""One Redis server: faults, settings and secrets."""

import asyncio
import re
import time
import traceback
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

import pytest

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores import FORMAT, Commit, Record
from agui_hitl.stores.base import TIMEOUT
from tests.support.redis_servers import HOST, RedisServer

STAMP = "agui-hitl:{all}:format"
JOURNAL = "agui-hitl:{all}:journal"
JOURNAL_TAGS = "agui-hitl:{all}:journal-tags"


def commit(key, expected=None, version="v1", body=b"1"):
    records = [Record(key, key, ["tag"], body)]
    return Commit(key, expected, version, body, {0: body}, [body], records, [body])


@asynccontextmanager
async def lossy_proxy(server, lose, rewrite=bytes):
    """Yields a URL. Whenever `lose` is set, the next reply is replaced by a closed connection."""

    async def copy(reader, writer, lossy):
        while data := await reader.read(65536):
            if lossy and lose.is_set():
                lose.clear()
                break
            writer.write(rewrite(data))
        writer.close()

    async def serve(reader, writer):
        upstream_reader, upstream_writer = await asyncio.open_connection(HOST, server.port)
        await asyncio.gather(
            copy(reader, upstream_writer, False), copy(upstream_reader, writer, True)
        )

    async with await asyncio.start_server(serve, HOST, 0) as proxy:
        yield f"redis://{HOST}:{proxy.sockets[0].getsockname()[1]}"


async def test_the_first_call_after_a_restart_or_a_cut_works(server, connect):
    store = connect(server.url)
    await store.commit(commit("a"))
    server.kill()
    server.start()
    await store.commit(commit("a", "v1", "v2"))
    server.call("CLIENT", "KILL", "TYPE", "normal")
    await store.commit(commit("a", "v2", "v3"))
    server.call("SCRIPT", "FLUSH")
    assert await store.versions(["a"]) == ["v3"]
    assert len(await store.events("a", 0, 10)) == 3


async def test_a_commit_whose_reply_is_lost_succeeds_once(server, connect):
    lose = asyncio.Event()
    async with lossy_proxy(server, lose) as url:
        store = connect(url)
        await store.commit(commit("a"))
        lose.set()
        await store.commit(commit("a", "v1", "v2", b"2"))
        assert not lose.is_set()
        assert await store.events("a", 0, 10) == [b"1", b"2"]
        assert len(await store.journal(None, 10)) == 2
        await store.close()


async def test_a_silent_server_fails_every_caller_and_no_reply_goes_astray(server, connect):
    store = connect(server.url)
    await store.commit(commit("a"))
    server.freeze()
    errors = await asyncio.gather(*(store.load("a") for _ in range(300)), return_exceptions=True)
    assert all(isinstance(e, StoreError) and "did not answer" in str(e) for e in errors)
    server.thaw()
    assert await store.load("b") is None


async def test_a_blocked_event_loop_is_not_blamed_on_the_server(server, connect):
    async def commit_after(turns, store):
        for _ in range(turns):
            await asyncio.sleep(0)
        await store.commit(commit(f"k{id(store)}"))

    # The stall finds each store at another step of connecting, sending or reading.
    stores = [connect(server.url) for _ in range(20)]
    for store in stores[::2]:
        await store.open()
    server.freeze()
    writing = asyncio.gather(*(commit_after(n // 2, store) for n, store in enumerate(stores)))
    for _ in range(10):
        await asyncio.sleep(0)
    server.thaw()
    time.sleep(TIMEOUT + 0.5)
    await writing
    assert len(await stores[0].journal(None, 100)) == 20


async def test_a_blocked_event_loop_does_not_use_up_the_retries(server, connect, monkeypatch):
    store = connect(server.url)
    await store.commit(commit("a"))
    server.kill()
    faults = []

    def on_fault():
        faults.append(None)
        if len(faults) == 2:
            time.sleep(1.5)
        elif len(faults) == 3:
            server.start()

    monkeypatch.setattr(store._client.topology, "forget", on_fault)
    assert await store.versions(["a"]) == ["v1"]


async def test_indexing_whose_reply_is_lost_is_stored_once(server, connect):
    lose = asyncio.Event()

    def tags_of(body):
        if body == b"2":
            lose.set()
        return [body.decode()]

    async with lossy_proxy(server, lose) as url:
        store = connect(url)
        for key in "12":
            await store.commit(commit(key, body=key.encode()))
            await store.index_journal(tags_of, 10)
        assert not lose.is_set()
        assert [entry.body for entry in await store.journal(None, 10, tags=["2"])] == [b"2"]
        assert server.call("ZCARD", JOURNAL_TAGS) == 3  # Two tags and the watermark.
        await store.close()


@pytest.mark.parametrize("successors", [[], ["5-0"], ["7-0"], ["9-0"], ["5-0", "7-0"]])
async def test_a_batch_is_dropped_if_the_journal_lost_its_entries(server, connect, successors):
    def write_journal(ids, body):
        server.call("DEL", JOURNAL)
        server.call("XADD", JOURNAL, "1-0", "body", "0")
        for id in ids:
            server.call("XADD", JOURNAL, id, "body", body)

    def lose_the_tail(body):
        write_journal(successors, "2")
        return [body.decode()]

    store = connect(server.url)
    write_journal(["7-0"], "1")
    assert await store.index_journal(lose_the_tail, 10) == 0
    assert await store.index_journal(lambda body: [body.decode()], 10) == 1 + len(successors)
    assert len(await store.journal(None, 10, tags=["2"])) == len(successors)
    assert await store.journal(None, 10, tags=["1"]) == []


async def test_indexing_with_nothing_to_do_is_one_read(server, connect):
    store = connect(server.url)
    await store.commit(commit("a"))
    assert await store.index_journal(lambda body: [], 10) == 1
    written = server.info("persistence")["rdb_changes_since_last_save"]
    server.call("CONFIG", "RESETSTAT")
    assert await store.index_journal(lambda body: [], 10) == 0
    assert server.info("commandstats")["cmdstat_evalsha"]["calls"] == 1
    assert server.info("persistence")["rdb_changes_since_last_save"] == written


async def test_searches_load_only_the_bodies_that_they_return(server, connect):
    store = connect(server.url)
    tags = [str(n) for n in range(10)]
    bodies = [b"%d" % (n % 10) for n in range(100)]
    records = [Record(f"{n}", f"{n:03}", [str(n % 10), "all"], b"1") for n in range(100)]
    await store.commit(Commit("a", None, "v1", b"{}", records=records, journal=bodies))
    await store.index_journal(lambda body: [body.decode()], 100)
    for command, search in [
        ("hget", lambda: store.find(tags, None, 3)),
        ("hget", lambda: store.find(["all"], None, 3, ["4"])),
        ("xrange", lambda: store.journal(None, 3, tags=tags[4:])),
        ("xrange", lambda: store.journal(None, 3, "a", ["4"])),
    ]:
        server.call("CONFIG", "RESETSTAT")
        assert len(await search()) == 3
        assert server.info("commandstats")[f"cmdstat_{command}"]["calls"] == 3


async def test_a_store_that_could_not_open_works_later(server, connect, caplog):
    store = connect(server.url)
    server.kill()
    with pytest.raises(StoreError, match="connect"):
        await store.open()
    server.start()
    server.call("CONFIG", "SET", "appendfsync", "everysec")
    await asyncio.gather(store.commit(commit("a")), store.commit(commit("b")))
    assert server.call("GET", STAMP) == b"%d" % FORMAT
    assert caplog.text.count("appendfsync always") == 1


@pytest.mark.parametrize(("stamp", "cause"), [(FORMAT + 1, "later release"), ("x", "prefix")])
async def test_an_unknown_format_is_refused_before_any_use(server, connect, stamp, cause):
    server.call("SET", STAMP, stamp)
    store = connect(server.url)
    server.kill()
    with pytest.raises(StoreError):
        await store.open()
    server.start()
    for use in (lambda: store.commit(commit("a")), lambda: store.load("a"), store.ping, store.open):
        with pytest.raises(Error, match=cause) as raised:
            await use()
        assert raised.value.code == "store_format"
    assert server.call("DBSIZE") == 1


async def test_a_full_server_takes_all_of_a_commit_or_none(server, connect):
    store = connect(server.url)
    await store.open()
    server.call("CONFIG", "SET", "maxmemory", server.info("memory")["used_memory"] + 3_000_000)
    body = b"1" * 40_000
    stored = 0
    with pytest.raises(StoreError, match="maxmemory"):  # noqa: PT012
        for stored in range(100):
            await store.commit(commit(f"k{stored}", body=body))
    assert stored > 0
    assert await store.load(f"k{stored}") is None
    assert (
        len(await store.journal(None, 100)) == len(await store.find(["tag"], None, 100)) == stored
    )

    server.call("CONFIG", "SET", "maxmemory", 1)
    newcomer = connect(server.url)
    await newcomer.delete("k0", "v1", [b"2"])
    assert [entry.body for entry in await newcomer.journal(None, 10, "k0")] == [body, b"2"]


async def test_a_thousand_tasks_share_one_connection(server, connect):
    before = server.info("stats")["total_connections_received"]
    store = connect(server.url)
    await asyncio.gather(*(store.commit(commit(f"k{n}")) for n in range(1000)))
    assert server.info("stats")["total_connections_received"] - before == 2  # One is this INFO.
    assert len(await store.journal(None, 2000)) == 1000


async def test_unchanged_tags_are_not_indexed_again(server, connect):
    store = connect(server.url)
    await store.commit(commit("a"))
    server.call("CONFIG", "RESETSTAT")
    await store.commit(Commit("a", "v1", "v2", b"{}", records=[Record("a", "a", ["tag"], b"2")]))
    commands = server.info("commandstats")
    assert commands["cmdstat_evalsha"]["calls"] == 1
    assert "cmdstat_zadd" not in commands


async def test_a_deleted_document_leaves_only_its_journal(server, connect):
    store = connect(server.url)
    await store.commit(commit("a"))
    await store.commit(
        Commit("a", "v1", "v2", b"{}", records=[Record("a", "a", "xy", b"2")], wake_at=1)
    )
    await store.delete("a", "v2")
    names = {key.rpartition(b":")[2] for key in server.call("KEYS", "*")}
    assert names == {b"format", b"journal", b"journal-index"}


async def test_prefixes_and_databases_keep_services_apart(server, connect):
    await connect(server.url, prefix="shop").commit(commit("a"))
    other_database = connect(f"redis://{server.address}/1", prefix="shop")
    for other in (connect(server.url), connect(server.url, prefix="shop:eu"), other_database):
        assert await other.load("a") is None
        assert await other.find(["tag"], None, 10) == await other.journal(None, 10) == []


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ([], None),
        (["maxmemory 1gb", "maxmemory-policy volatile-lru"], None),
        (["appendonly no"], "set appendonly yes"),
        (["appendfsync everysec"], "set appendfsync always"),
        (["no-appendfsync-on-rewrite yes"], "set no-appendfsync-on-rewrite no"),
        (["maxmemory 1gb", "maxmemory-policy allkeys-lru"], "set maxmemory-policy noeviction"),
        (['rename-command CONFIG ""'], "does not tell"),
        (["user default on nopass ~agui-hitl:* +@all -@dangerous"], "does not tell"),
    ],
)
async def test_risky_settings_get_a_warning(tmp_path, connect, caplog, config, advice):
    with RedisServer(tmp_path, config) as server:
        store = connect(server.url)
        await store.open()
        await store.commit(commit("a"))
    warnings = [record.getMessage() for record in caplog.records if record.name == "agui_hitl"]
    assert [advice in warning for warning in warnings] == ([True] if advice else [])


@pytest.mark.parametrize(
    ("password", "config"), [("other", []), (None, []), (None, ['rename-command AUTH ""'])]
)
async def test_a_refused_password_is_not_shown(tmp_path, connect, password, config):
    with RedisServer(tmp_path, config, password=password) as server:
        store = connect(f"redis://:SECRET@{server.address}")
        with pytest.raises(StoreError, match=r"password|AUTH") as raised:
            await store.open()
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


async def test_a_named_user_logs_in(tmp_path, connect):
    with RedisServer(tmp_path, ["user app on >p@ss ~* +@all"], password="other") as server:
        assert await connect(f"redis://app:p%40ss@{server.address}").load("a") is None


async def test_a_redis_before_6_is_refused_and_left_empty(server, connect):
    def as_version_5(data):
        return re.sub(rb"redis_version:\d", b"redis_version:5", data)

    async with lossy_proxy(server, asyncio.Event(), as_version_5) as url:
        store = connect(url)
        for use in (store.open, store.ping, lambda: store.commit(commit("a"))):
            with pytest.raises(Error, match=r"version 5\..*needs 6\.0 or later") as raised:
                await use()
            # A service would start in spite of a StoreError.
            assert not isinstance(raised.value, StoreError)
        await store.close()
    assert server.call("DBSIZE") == 0


async def test_the_journal_is_read_without_the_exclusive_bounds_that_6_0_lacks(server, connect):
    store = connect(server.url)
    with server.client() as client, client.monitor() as monitor:
        await store.commit(commit("a"))
        await store.index_journal(lambda body: ["tag"], 10)
        for filters in ({}, {"key": "a"}, {"tags": ["tag"]}, {"key": "a", "tags": ["tag"]}):
            assert len(await store.journal(None, 10, **filters)) == 1
        assert await store.journal(await store.journal_end(), 10) == []
        server.call("ECHO", "end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    ranges = [command for command in commands if command.startswith(("XRANGE", "XREVRANGE"))]
    assert ranges
    assert not [command for command in ranges if "(" in command]


async def test_a_unix_socket_takes_a_password_and_a_database(tmp_path, connect):
    with (
        TemporaryDirectory() as short,  # A socket's path has about 100 characters at most.
        RedisServer(tmp_path, [f"unixsocket {short}/redis.sock"], password="secret") as server,
    ):
        await connect(f"unix://:secret@{short}/redis.sock?db=2").commit(commit("a"))
        assert list(server.info("keyspace")) == ["db2"]
        with pytest.raises(StoreError, match=r"absent\.sock"):
            await connect(f"unix://{short}/absent.sock").open()


@pytest.mark.parametrize("user", ["", "app"])
async def test_a_password_file_is_read_for_each_connection(tmp_path, server, connect, user):
    file = tmp_path / "token"
    store = connect(f"redis://{user}@{server.address}", password_file=file)
    with server.client() as admin:
        for token in ("first", "second"):
            rules = ("on", "resetpass", f">{token}", "~*", "+@all")
            admin.execute_command("ACL", "SETUSER", user or "default", *rules)
            file.write_text(f"{token}\n")
            admin.execute_command("CLIENT", "KILL", "TYPE", "normal")
            await store.commit(commit(token))
            assert [each["user"] for each in admin.client_list()] == ["default", user or "default"]


@pytest.mark.parametrize(
    ("content", "config", "cause"),
    [
        (None, [], "cannot be read: No such file"),
        (b"\n", [], "is empty"),
        (b"SECRET\xff", [], "not UTF-8"),
        (b"SECRET", [], "password"),
        pytest.param(b"SECRET" * 200, ['rename-command AUTH ""'], "AUTH", id="a quoted token"),
    ],
)
async def test_a_bad_password_file_is_named_and_not_shown(
    tmp_path, connect, content, config, cause
):
    file = tmp_path / "token"
    if content:
        file.write_bytes(content)
    with RedisServer(tmp_path, config) as server, pytest.raises(StoreError, match=cause) as raised:
        await connect(server.url, password_file=file).open()
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))
