import asyncio
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores import FORMAT, Commit
from agui_hitl.stores.base import TIMEOUT
from agui_hitl.stores.sqlite import checkpoints, connection


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def store(connect, path):
    return connect(f"sqlite:///{path}")


@pytest.fixture
def outsider(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        yield db


async def test_the_file_is_stamped_and_a_newer_stamp_is_refused(store, outsider):
    await store.open()
    await store.close()
    assert outsider.execute("PRAGMA user_version").fetchone() == (FORMAT,)
    assert outsider.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    outsider.execute(f"PRAGMA user_version = {FORMAT + 1}")
    for use in (store.open, lambda: store.commit(Commit("a", None, "v", b"{}"))):
        with pytest.raises(Error, match="later release") as raised:
            await use()
        assert raised.value.code == "store_format"


async def test_another_programs_database_is_left_alone(store, path, outsider):
    outsider.execute("CREATE TABLE orders (id)")
    before = path.read_bytes()
    with pytest.raises(Error, match="another program"):
        await store.open()
    assert path.read_bytes() == before


async def test_a_file_that_is_no_database_is_left_alone(store, path):
    path.write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        await store.open()
    assert path.read_text() == "notes " * 100


async def test_a_failed_open_can_be_made_good(connect, tmp_path):
    store = connect(f"sqlite:///{tmp_path}/later/store.db")
    with pytest.raises(StoreError, match="unable to open"):
        await store.open()
    (tmp_path / "later").mkdir()
    assert await store.load("a") is None


async def test_a_held_lock_fails_writes_but_not_reads(store, outsider):
    await store.commit(Commit("a", None, "v1", b"{}"))
    outsider.execute("BEGIN IMMEDIATE")
    writes = [store.commit(Commit(f"k{n}", None, "v", b"{}")) for n in range(100)]
    writing = asyncio.gather(*writes, return_exceptions=True)
    assert await store.versions(["a"]) == ["v1"]
    assert all(isinstance(error, StoreError) and "locked" in str(error) for error in await writing)
    outsider.execute("ROLLBACK")
    await store.commit(Commit("a", "v1", "v2", b"{}"))


async def test_a_stalled_process_still_waits_for_the_lock(store, path, monkeypatch):
    await store.open()
    polls = []

    def stalling_sleep(_):
        polls.append(None)
        if len(polls) == 3:
            holder.execute("ROLLBACK")

    def monotonic():
        return time.monotonic() + len(polls) * 2 * TIMEOUT

    clock = SimpleNamespace(sleep=stalling_sleep, monotonic=monotonic)
    monkeypatch.setattr(connection, "time", clock)
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        await store.commit(Commit("a", None, "v1", b"{}"))
    assert await store.versions(["a"]) == ["v1"]


async def test_a_file_without_the_journals_tags_gains_them(store, connect, path, outsider):
    await store.commit(Commit("a", None, "v1", b"{}", journal=[b"1", b"2"]))
    await store.close()
    outsider.executescript("DROP TABLE journal_tags; DROP TABLE journal_watermark")
    stores = [connect(f"sqlite:///{path}") for _ in range(8)]
    indexing = (other.index_journal(lambda body: [body.decode()], 10) for other in stores)
    assert sum(await asyncio.gather(*indexing)) == 2
    assert [entry.body for entry in await store.journal(None, 10, tags=["2"])] == [b"2"]
    assert outsider.execute("SELECT * FROM journal_watermark").fetchall() == [(2,)]
    assert outsider.execute("PRAGMA user_version").fetchone() == (1,)


async def test_indexing_with_nothing_to_do_needs_no_lock(store, outsider):
    await store.commit(Commit("a", None, "v1", b"{}", journal=[b"1"]))
    assert await store.index_journal(lambda body: [], 10) == 1
    outsider.execute("BEGIN IMMEDIATE")
    assert await store.index_journal(lambda body: [], 10) == 0


async def test_a_commit_that_fails_at_its_last_step_leaves_nothing(store, outsider):
    await store.open()
    outsider.execute(
        "CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'fault'); END"
    )
    with pytest.raises(StoreError, match="fault"):
        await store.commit(Commit("a", None, "v", b"{}", events=[b"1"], journal=[b"1"]))
    assert await store.load("a") is None


async def fill(stores, logs):
    """Commit about this many logs' worth of data, through each store in turn."""
    head = b"1" * (checkpoints.LOG_BYTES // 40)
    for number in range(40 * logs):
        await stores[number % len(stores)].commit(Commit(f"k{number}", None, "v", head))


async def test_sqlite_makes_no_checkpoint_of_its_own(store, path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_checkpoint", lambda file: None)
    await fill([store], 2)
    assert path.stat().st_size < checkpoints.LOG_BYTES / 10


async def test_nobody_can_write_during_a_checkpoint(connect, path, monkeypatch):
    checkpoint, attempts = checkpoints._checkpoint, []

    def contested(file):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                other.execute("BEGIN IMMEDIATE")
            attempts.append(file)
        checkpoint(file)

    monkeypatch.setattr(checkpoints, "_checkpoint", contested)
    await fill([connect(f"sqlite:///{path}") for _ in range(2)], 3)
    assert attempts


@pytest.mark.parametrize("name", ["store.db", "link.db"])
async def test_the_log_stays_short_and_nobody_is_warned(connect, path, outsider, caplog, name):
    path.with_name("link.db").symlink_to(path)
    await fill([connect(f"sqlite:///{path.with_name(name)}") for _ in range(2)], 5)
    assert path.with_name("store.db-wal").stat().st_size < 2.5 * checkpoints.LOG_BYTES
    assert outsider.execute("SELECT count(*) FROM documents").fetchone() == (200,)
    assert outsider.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert not caplog.records
