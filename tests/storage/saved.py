"""Stores as text, and back."""

import json
import lzma
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import redis

from tests.support.postgres_servers import program

STORED = Path(__file__).parent / "stored"
SAVED_SCHEMA = "saved_schema"


def restore(store_url, format=1):
    """Fill an empty store with a format's saved data. Returns what its writer answered about it."""
    kind = store_url.partition(":")[0].removesuffix("ql")
    if kind == "redis":
        restore_redis(store_url, json.loads(read(format, "redis.json")))
    else:
        restore_sql = restore_sqlite if kind == "sqlite" else restore_postgres
        restore_sql(store_url, read(format, f"{kind}.sql"))
    return json.loads(read(format, f"{kind}_answers.json"))


def read(format, name):
    """Files from format 2 on are compressed, since the search index makes them large."""
    path = STORED / f"format_{format}_{name}"
    data = path.read_bytes() if format == 1 else lzma.decompress(Path(f"{path}.xz").read_bytes())
    return data.decode()


def write(format, name, text):
    (STORED / f"format_{format}_{name}.xz").write_bytes(lzma.compress(text.encode()))


def as_text(value, depth, indent=""):
    """JSON in which all below `depth` stays on one line, so that a record is a line."""
    if not (depth and value and isinstance(value, dict | list)):
        return json.dumps(value, separators=(",", ":"))
    inner = indent + " "
    if isinstance(value, list):
        lines, brackets = [as_text(item, depth - 1, inner) for item in value], "[]"
    else:
        lines = [f"{json.dumps(k)}: {as_text(v, depth - 1, inner)}" for k, v in value.items()]
        brackets = "{}"
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"


def dump_sqlite(url):
    def readable(blob):
        text = bytes.fromhex(blob[1]).decode(errors="replace").replace("'", "''")
        return blob[0] if {"\0", "\ufffd"} & set(text) else f"CAST('{text}' AS BLOB)"

    with _sqlite(url) as database:
        lines = [
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        database.execute("BEGIN")  # A worker may be writing.
        lines += [re.sub(r"X'([0-9A-F]*)'", readable, line) for line in database.iterdump()]
    return "\n".join(lines) + "\n"


def restore_sqlite(url, script):
    with _sqlite(url) as database:
        database.executescript(script)


def dump_redis(url):
    """By type, then by key without the prefix. Each character stands for one byte."""
    client, prefix = _redis(url)
    saved = {kind: {} for kind in ("string", "hash", "list", "zset", "stream")}
    with client:
        readers = {
            "string": client.get,
            "hash": lambda key: dict(sorted(client.hgetall(key).items())),
            "list": lambda key: client.lrange(key, 0, -1),
            "zset": lambda key: dict(client.zrange(key, 0, -1, withscores=True)),
            "stream": lambda key: dict(client.xrange(key)),
        }
        for key in sorted(client.scan_iter(f"{prefix}:*")):
            kind = client.type(key)
            saved[kind][key.removeprefix(prefix)] = readers[kind](key)
    return saved


def restore_redis(url, saved):
    client, prefix = _redis(url)
    with client, client.pipeline() as pipeline:
        for key, value in saved["string"].items():
            pipeline.set(prefix + key, value)
        for key, fields in saved["hash"].items():
            pipeline.hset(prefix + key, mapping=fields)
        for key, items in saved["list"].items():
            pipeline.rpush(prefix + key, *items)
        for key, scores in saved["zset"].items():
            pipeline.zadd(prefix + key, scores)
        for key, entries in saved["stream"].items():
            for entry_id, fields in entries.items():
                pipeline.xadd(prefix + key, fields, entry_id)
        pipeline.execute()


def dump_postgres(url):
    """The schema with its routines, as a deployed database holds them, in plain statements."""
    server, _, schema = url.partition("&schema=")
    assert schema == SAVED_SCHEMA
    command = [program("pg_dump"), server, "--schema", schema, "--no-owner", "--inserts"]
    env = {"PGOPTIONS": "-c bytea_output=escape"}
    script = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    # What only psql, or only this version of PostgreSQL, would take.
    return re.sub(r"(?m)^(\\(un)?restrict |SET transaction_timeout).*\n", "", script)


def restore_postgres(url, script):
    server, _, schema = url.partition("&schema=")
    with psycopg.connect(server) as connection:
        connection.execute(script.replace(SAVED_SCHEMA, schema).encode())


def _sqlite(url):
    return closing(sqlite3.connect(url.removeprefix("sqlite:///")))


def _redis(url):
    server, _, prefix = url.partition("?prefix=")
    # Latin-1 carries any bytes, and the `tags` hashes hold MessagePack.
    return redis.from_url(server, protocol=2, encoding="latin-1", decode_responses=True), prefix
