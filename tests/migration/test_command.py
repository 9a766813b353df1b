"""`agui-hitl migrate`, as its user meets it."""

import asyncio

import pytest

from tests.cli.driving import run
from tests.migration.contents import contents, fill, is_open
from tests.support.redis_servers import RedisServer, free_port


@pytest.fixture
def old(empty):
    asyncio.run(fill(url := empty("sqlite")))
    return url


def test_it_shows_progress_and_takes_urls_from_the_environment(old, empty):
    before, new = asyncio.run(contents(old)), empty("postgres")
    output = run("migrate", env={"AGUI_HITL_OLD_STORE": old, "AGUI_HITL_NEW_STORE": new})
    assert "complete and verified" in output.out
    for line in ("Copying the journal: 0 of 11", "Verifying documents: 9 of 9"):
        assert line in output.err.splitlines()
    assert asyncio.run(contents(new)) == before
    refusal = run("migrate", old, "--cancel", code=1).err
    assert "has been moved to postgresql://127.0.0.1" in refusal
    assert "secret" not in refusal


def test_a_mistake_changes_nothing(old, empty):
    missing, unused, used = empty("sqlite"), empty("redis"), empty("postgres")
    asyncio.run(fill(used))
    assert asyncio.run(is_open(unused))
    for arguments, code, cause in [
        ([old], 2, "NEW_URL"),
        ([old, "memory://"], 2, "memory://"),
        ([old, "mysql://localhost"], 2, "must start with"),
        ([old, f"redis://127.0.0.1:{free_port()}"], 3, "Redis failed"),
        ([old, old], 1, "is not empty"),
        ([old, used], 1, "is not empty"),
        ([unused, missing], 1, "nothing to move"),
        ([empty("sqlite"), old], 1, "There is no store"),
        ([empty("redis"), old], 1, "There is no store"),
        ([empty("postgres"), old], 1, "There is no store"),
    ]:
        message = run("migrate", *arguments, code=code).err
        assert cause in message
        assert "unfinished" not in message
    assert all(asyncio.run(is_open(url)) for url in (old, used, unused))


def test_a_new_store_that_fills_up_leaves_a_move_to_resume_or_cancel(old, tmp_path):
    before = asyncio.run(contents(old))
    with RedisServer(tmp_path / "small") as server:
        assert asyncio.run(is_open(server.url))
        server.call("CONFIG", "SET", "maxmemory", 1)
        message = run("migrate", old, server.url, code=3).err
        assert "maxmemory" in message
        assert "Repeat the command to resume it" in message
        assert "open again" in run("migrate", old, server.url, "--cancel").out
        assert asyncio.run(contents(old)) == before
        run("migrate", old, server.url, code=3)
        server.call("CONFIG", "SET", "maxmemory", 0)
        run("migrate", old, server.url)
        assert asyncio.run(contents(server.url)) == before
