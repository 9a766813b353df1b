"""Stores as text, and back."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import redis

STORED = Path(__file__).parent / "stored"


def restore(store_url):
    """Fill an empty store with the saved data. Returns what the release answered about it."""
    kind = store_url.partition(":")[0]
    if kind == "sqlite":
        restore_sqlite(store_url, (STORED / "format_1_sqlite.sql").read_text("utf-8"))
    else:
        restore_redis(store_url, json.loads((STORED / "format_1_redis.json").read_text()))
    return json.loads((STORED / f"format_1_{kind}_answers.json").read_text())


def dump_sqlite(url):
    def readable(blob):
        text = bytes.fromhex(blob[1]).decode().replace("'", "''")
        return f"CAST('{text}' AS BLOB)"

    with _sqlite(url) as database:
        lines = [
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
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
        read = {
            "string": client.get,
            "hash": lambda key: dict(sorted(client.hgetall(key).items())),
            "list": lambda key: client.lrange(key, 0, -1),
            "zset": lambda key: dict(client.zrange(key, 0, -1, withscores=True)),
            "stream": lambda key: dict(client.xrange(key)),
        }
        for key in sorted(client.scan_iter(f"{prefix}:*")):
            kind = client.type(key)
            saved[kind][key.removeprefix(prefix)] = read[kind](key)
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


def _sqlite(url):
    return closing(sqlite3.connect(url.removeprefix("sqlite:///")))


def _redis(url):
    server, _, prefix = url.partition("?prefix=")
    # Latin-1 carries any bytes, and the `tags` hashes hold MessagePack.
    return redis.from_url(server, protocol=2, encoding="latin-1", decode_responses=True), prefix
