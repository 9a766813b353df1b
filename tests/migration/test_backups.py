"""The manual's backups restore a working store, in which a pause can be approved again."""

import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from tests.notify.parts import ask, service_on
from tests.support.postgres_servers import program
from tests.support.redis_servers import HOST, RedisServer


def run(*command):
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.fixture
def sqlite(tmp_path):
    live, backup = tmp_path / "live.db", tmp_path / "backup.db"

    def copy():
        with closing(sqlite3.connect(live)) as source, closing(sqlite3.connect(backup)) as target:
            source.backup(target)  # This is what `.backup` calls.
        return f"sqlite:///{shutil.copy(backup, tmp_path / 'restored.db')}"

    return f"sqlite:///{live}", copy


@pytest.fixture
def postgres(tmp_path, shared_postgres):
    def database():
        shared_postgres.sql(f"CREATE DATABASE {(name := f'd{uuid4().hex}')}")
        return shared_postgres.url_at(shared_postgres.port, database=name)

    live, restored, dump = database(), database(), tmp_path / "backup.dump"

    def copy():
        run(program("pg_dump"), "--format=custom", "--schema=agui_hitl", "-f", dump, "-d", live)
        run(program("pg_restore"), "--no-owner", "--single-transaction", "-d", restored, dump)
        return restored

    return live, copy


@pytest.fixture
def redis(tmp_path):
    with ExitStack() as stack:
        live = stack.enter_context(RedisServer(tmp_path / "live"))

        def copy():
            (folder := tmp_path / "restored").mkdir()
            run("redis-cli", "-h", HOST, "-p", live.port, "--rdb", folder / "dump.rdb")
            restored = stack.enter_context(RedisServer(folder, ["appendonly no"]))
            restored.call("CONFIG", "SET", "appendonly", "yes")
            return restored.url

        yield live.url, copy


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis"])
async def test_a_restored_pause_can_be_approved_again(kind, request):
    live, copy = request.getfixturevalue(kind)
    async with service_on(live) as service:
        approval = await ask(service, "the baker")
        restored = copy()
    for url in (live, restored):
        async with service_on(url) as service:
            await service.approvals.decide(approval, approved=True)
            outcome = (await service.approvals.wait(approval)).outcome
            assert (outcome.status, outcome.result) == ("done", "paid the baker")
            assert await ask(service, "the butcher")
