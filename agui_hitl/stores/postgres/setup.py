"""Making, upgrading and checking a store's schema.

The tables are made by numbered steps, each applied once. A step that has been released is never
edited. After any step the routines are defined anew, so a change to them needs a step too, even an
empty one. Workers of the last release still call them during a deploy: keep their signatures.
"""

import logging
from importlib.resources import files

from psycopg import errors

from agui_hitl.core.errors import Error
from agui_hitl.stores.base import CLOSED, FORMAT, check_format
from agui_hitl.stores.postgres.pool import Connection, Pool

logger = logging.getLogger("agui_hitl")


def _sql(name: str) -> str:
    return (files(__package__) / "sql" / f"{name}.sql").read_text()


STEPS = [_sql("step_1")]
_ROUTINES = [_sql(name) for name in ("reading", "writing", "upkeep", "moving", "planning")]

_OLDEST_MAJOR = 14
_INSTALL_SECONDS = 120.0
_STAKES = "If the record that a tool has started is lost, the tool can run twice."

_CONTENTS = """
SELECT name::text, usable AND has_schema_privilege(schema.oid, 'USAGE')
FROM pg_namespace schema, LATERAL (
    SELECT relname, has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT')
        AND has_table_privilege(oid, 'UPDATE') AND has_table_privilege(oid, 'DELETE')
    FROM pg_class WHERE relnamespace = schema.oid AND relkind IN ('r', 'p')
    UNION ALL
    SELECT proname, has_function_privilege(oid, 'EXECUTE')
    FROM pg_proc WHERE pronamespace = schema.oid
) contents (name, usable)
WHERE nspname = $1
"""
"""The tables and routines of a schema, and whether this role may use each."""


async def prepare(pool: Pool, schema: str) -> None:
    """Bring the schema up to date. One that already is needs no right to change it."""
    if not await pool.run(lambda connection: _is_current(connection, schema)):
        await pool.run(lambda connection: _install(connection, schema), _INSTALL_SECONDS)


async def warn_of_risks(connection: Connection) -> None:
    """Log a warning for each setting under which an acknowledged commit can be lost."""
    [(syncs, has_standby, waits)] = await connection.rows(
        "SELECT current_setting('fsync')::boolean, EXISTS (SELECT FROM pg_stat_replication),"
        " current_setting('synchronous_standby_names') <> ''"
    )
    if not syncs:
        logger.warning("PostgreSQL loses writes if its machine fails: set fsync on. %s", _STAKES)
    if has_standby and not waits:
        logger.warning(
            "A PostgreSQL failover can lose recent writes: set synchronous_standby_names. %s",
            _STAKES,
        )


async def _is_current(connection: Connection, schema: str) -> bool:
    if (major := connection.info.server_version // 10_000) < _OLDEST_MAJOR:
        raise Error(
            f"PostgreSQL is version {major}, but the store needs {_OLDEST_MAJOR} or later.",
            code="store_format",
        )
    step, installed_in = await _state(connection, schema)
    # The routines name their schema, so after a rename they would reach for another store's tables.
    if installed_in != schema and step > len(STEPS):
        raise Error(
            f"The schema {schema} has been renamed. Start a worker of the latest release first.",
            code="store_format",
        )
    return step >= len(STEPS) and installed_in == schema


async def _state(connection: Connection, schema: str) -> tuple[int, str]:
    """Return how many steps have been applied, and the name that the schema had then."""
    usable = dict(await connection.rows(_CONTENTS, schema))
    if not usable:
        return 0, schema
    if "store_state" not in usable:
        raise Error(
            f"The schema {schema} is another program's. Give the store one of its own, "
            "with ?schema=NAME in its URL.",
            code="store_format",
        )
    if not all(usable.values()):
        role = _quoted(connection.info.user)
        raise Error(
            f"The PostgreSQL role {role} may not use the schema {schema}. Have its owner run: "
            f'GRANT USAGE ON SCHEMA "{schema}" TO {role}; '
            f'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "{schema}" TO {role}; '
            f'GRANT EXECUTE ON ALL ROUTINES IN SCHEMA "{schema}" TO {role};',
            code="store_rights",
        )
    [(stamp, step, installed_in)] = await connection.rows(
        f'SELECT format, step, schema_name FROM "{schema}".store_state'
    )
    check_format(stamp)
    return step, installed_in


async def _install(connection: Connection, schema: str) -> None:
    """Apply what is missing in one transaction. Workers that start together take turns."""
    await connection.execute(
        "BEGIN ISOLATION LEVEL READ COMMITTED;"
        # A worker that freezes here must not keep the others out.
        " SET LOCAL idle_in_transaction_session_timeout = '10s';"
        " SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0;"
        f' SET LOCAL search_path = "{schema}";'
        f" SELECT pg_advisory_xact_lock(hashtextextended('agui-hitl {schema}', 0))".encode()
    )
    if not await _is_current(connection, schema):
        step, _ = await _state(connection, schema)
        script = "\n".join([*STEPS[step:], *_ROUTINES]).replace(":schema", f'"{schema}"')
        script = script.replace(":closed", CLOSED)
        # Even with IF NOT EXISTS, this would need the right to create a schema.
        if not await connection.rows("SELECT 1 FROM pg_namespace WHERE nspname = $1", schema):
            script = f'CREATE SCHEMA "{schema}";\n{script}'
        try:
            await connection.execute(script.encode())
        except (errors.InsufficientPrivilege, errors.InvalidSchemaName):
            raise _may_not_install(connection, schema, is_upgrade=step > 0) from None
        await connection.execute(
            "UPDATE store_state SET format = %s, step = %s, schema_name = %s",
            (FORMAT, len(STEPS), schema),
        )
    await connection.execute("COMMIT")


def _may_not_install(connection: Connection, schema: str, is_upgrade: bool) -> Error:
    role, database = _quoted(connection.info.user), _quoted(connection.info.dbname)
    if is_upgrade:
        problem = f"upgrade the schema {schema}. Start one worker as the role that owns its tables."
    else:
        problem = (
            f"make the store's tables. Have the owner of the database {database} run: "
            f'CREATE SCHEMA IF NOT EXISTS "{schema}"; '
            f'GRANT USAGE, CREATE ON SCHEMA "{schema}" TO {role};'
        )
    return Error(f"The PostgreSQL role {role} may not {problem}", code="store_rights")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
