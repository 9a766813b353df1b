"""Making and upgrading the schema, and what a worker says when it cannot."""

import asyncio
import re
import subprocess
import sys
from uuid import uuid4

import pytest

from agui_hitl import Agent, Service
from agui_hitl.core.errors import Error, StoreError
from agui_hitl.stores import Commit
from agui_hitl.stores.postgres import setup
from agui_hitl.testing import ScriptedModel
from tests.support.certificates import make_certificate
from tests.support.postgres_servers import PostgresServer


@pytest.fixture
def schema(postgres_url):
    return postgres_url.rpartition("=")[2]


@pytest.fixture
def guest_url(shared_postgres, schema):
    """The same store, for a role that has no rights. Its name needs quoting."""
    role = f"Guest-{uuid4().hex}"
    shared_postgres.sql(f"CREATE ROLE \"{role}\" LOGIN PASSWORD 'guest'")
    return f"{shared_postgres.url_at(shared_postgres.port, f'{role}:guest')}&schema={schema}"


async def use(store, key="a"):
    await store.open()
    await store.commit(Commit(key, None, "v", b"1", journal=[b"2"]))
    assert await store.index_journal(lambda body: ["tag"], 10)
    await store.delete(key, "v")


async def test_all_that_it_makes_is_in_its_own_schema(shared_postgres, connect):
    name = f"d{uuid4().hex}"
    shared_postgres.sql(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    url = shared_postgres.url_at(shared_postgres.port, database=name)
    await use(connect(url.replace("postgresql:", "postgres:")), "😀")
    assert shared_postgres.sql(
        "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid >= 16384 UNION"
        " SELECT pronamespace::regnamespace::text FROM pg_proc WHERE oid >= 16384 ORDER BY 1",
        url=url,
    ) == [("agui_hitl",), ("pg_toast",)]


async def test_a_schema_may_have_the_name_of_a_keyword(shared_postgres, connect):
    await use(connect(shared_postgres.url, schema="user"))


@pytest.mark.parametrize("kind", ["postgres", "pgbouncer"])
async def test_workers_that_start_together_upgrade_once(
    kind, request, shared_postgres, connect, monkeypatch
):
    url = request.getfixturevalue(f"{kind}_url")
    running = connect(url)
    await running.commit(Commit("kept", None, "v", b"1"))
    step = "CREATE TABLE later (n integer); INSERT INTO later VALUES (1);"
    with monkeypatch.context() as later:
        later.setattr(setup, "STEPS", [*setup.STEPS, step])
        await asyncio.gather(*(connect(url).open() for _ in range(8)))
    await use(running)
    await use(connect(url))
    schema = url.rpartition("=")[2]
    assert shared_postgres.sql(f"SELECT n, step FROM {schema}.later, {schema}.store_state") == [
        (1, len(setup.STEPS) + 1)
    ]
    assert (await running.load("kept")).head == b"1"


async def test_an_upgrade_that_fails_changes_nothing(
    postgres_url, schema, shared_postgres, connect, monkeypatch
):
    await connect(postgres_url).open()
    with monkeypatch.context() as later:
        later.setattr(setup, "STEPS", [*setup.STEPS, "DROP TABLE parts; SELECT 1 / 0;"])
        with pytest.raises(StoreError, match="division by zero"):
            await connect(postgres_url).open()
    await use(connect(postgres_url))


async def test_a_renamed_schema_uses_its_own_tables(postgres_url, schema, shared_postgres, connect):
    await connect(postgres_url).commit(Commit("a", None, "old", b"1"))
    shared_postgres.sql(f"ALTER SCHEMA {schema} RENAME TO {schema}_old")
    await connect(postgres_url).commit(Commit("a", None, "new", b"2"))
    renamed = connect(f"{postgres_url}_old")
    await renamed.commit(Commit("a", "old", "next", b"3"))
    assert await renamed.versions(["a"]) == ["next"]
    assert await connect(postgres_url).versions(["a"]) == ["new"]


async def test_a_later_format_is_refused(postgres_url, schema, shared_postgres, connect):
    await connect(postgres_url).open()
    shared_postgres.sql(f"UPDATE {schema}.store_state SET format = 2")
    with pytest.raises(Error, match="later release") as raised:
        await connect(postgres_url).commit(Commit("a", None, "v", b"1"))
    assert raised.value.code == "store_format"


async def test_another_programs_schema_is_refused(postgres_url, schema, shared_postgres, connect):
    shared_postgres.sql(f"CREATE SCHEMA {schema} CREATE TABLE orders (n integer)")
    with pytest.raises(Error, match=r"another program's.*\?schema="):
        await connect(postgres_url).open()


@pytest.mark.parametrize("before", ["nothing", "schema", "tables"])
async def test_the_message_for_a_missing_right_holds_the_sql_that_grants_it(
    before, guest_url, postgres_url, schema, shared_postgres, connect
):
    if before == "schema":
        shared_postgres.sql(f"CREATE SCHEMA {schema}")
    elif before == "tables":
        await connect(postgres_url).open()
    with pytest.raises(Error, match="may not") as raised:
        async with Service(Agent(ScriptedModel()), store=guest_url):
            pass
    assert raised.value.code == "store_rights"
    shared_postgres.sql(str(raised.value).partition("run: ")[2])
    await use(connect(guest_url))


async def test_only_the_owner_can_upgrade(
    guest_url, postgres_url, schema, shared_postgres, connect, monkeypatch
):
    await connect(postgres_url).open()
    shared_postgres.sql(
        f"GRANT USAGE ON SCHEMA {schema} TO PUBLIC;"
        f" GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO PUBLIC"
    )
    monkeypatch.setattr(setup, "STEPS", [*setup.STEPS, ""])
    with pytest.raises(Error, match="Start one worker as the role that owns"):
        await connect(guest_url).open()
    await connect(postgres_url).open()
    await use(connect(guest_url))


async def test_a_worker_makes_do_with_the_connections_that_it_gets(
    guest_url, schema, shared_postgres, connect
):
    role = guest_url.split("//")[1].partition(":")[0]
    shared_postgres.sql(
        f'ALTER ROLE "{role}" CONNECTION LIMIT 1; CREATE SCHEMA {schema} AUTHORIZATION "{role}"'
    )
    store = connect(guest_url)
    await store.open()
    assert await asyncio.gather(*(store.due(1, 1) for _ in range(50))) == [[]] * 50


async def test_a_refused_login_names_the_cause_and_no_password(shared_postgres, connect):
    port = shared_postgres.port
    with pytest.raises(StoreError, match="password authentication failed") as raised:
        await connect(shared_postgres.url_at(port, "admin:WRONG")).open()
    assert "WRONG" not in str(raised.value)
    with pytest.raises(StoreError, match='database "missing" does not exist'):
        await connect(shared_postgres.url_at(port, database="missing")).open()


async def test_libpqs_options_are_obeyed(shared_postgres, schema, connect, tmp_path):
    (passwords := tmp_path / "pgpass").write_text("*:*:*:admin:secret\n")
    passwords.chmod(0o600)
    url = shared_postgres.url_at(shared_postgres.port, "admin")
    options = "-c%20default_transaction_isolation%3Dserializable"
    stores = [
        connect(url, schema=schema, passfile=passwords, application_name=schema, options=options)
        for _ in range(4)
    ]

    async def write(number, store):
        for n in range(20):
            await store.commit(Commit(f"{number}-{n}", None, "v", b"1", journal=[b"2"]))

    await asyncio.gather(*map(write, range(4), stores))
    assert len(await stores[0].journal(None, 100)) == 80
    query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = %s"
    assert shared_postgres.sql(query, schema) == [(4,)]


async def test_tls_is_verified_on_both_sides(tmp_path, connect):
    certificate, key = make_certificate(tmp_path)
    key.chmod(0o600)
    (tmp_path / "other").mkdir()
    stranger, _ = make_certificate(tmp_path / "other")
    with PostgresServer(tls=(certificate, key)) as server:
        url = server.url.replace("disable", "verify-full")
        login = {"sslcert": certificate, "sslkey": key}
        await use(connect(url, sslrootcert=certificate, **login))
        with pytest.raises(StoreError, match="certificate verify failed"):
            await connect(url, sslrootcert=stranger, **login).open()
        with pytest.raises(StoreError, match="requires a valid client certificate"):
            await connect(url, sslrootcert=certificate).open()


def test_a_missing_extra_says_how_to_install_it():
    program = (
        "import sys; sys.modules['psycopg'] = None; from agui_hitl import Agent, Service;"
        " Service(Agent('gpt-4.1'), store='memory://'); print('Others work.');"
        " Service(Agent('gpt-4.1'), store='postgresql://localhost/shop')"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout == "Others work.\n"
    assert re.search(r"InvalidInput: .*pip install 'agui-hitl\[postgres\]'", ran.stderr)
