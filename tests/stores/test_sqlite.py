import asyncio
import sqlite3
from contextlib import closing

import pytest

from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores import FORMAT, Commit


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


async def test_a_commit_that_fails_at_its_last_step_leaves_nothing(store, outsider):
    await store.open()
    outsider.execute(
        "CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'fault'); END"
    )
    with pytest.raises(StoreError, match="fault"):
        await store.commit(Commit("a", None, "v", b"{}", events=[b"1"], journal=[b"1"]))
    assert await store.load("a") is None
