"""Places for a store on every kind of server, and ways to look at what they really hold."""

import json
import pickle
import secrets
import sqlite3
import subprocess
from contextlib import closing

from agui_hitl.stores import Commit, Rewritten, open_store
from agui_hitl.stores.memory import MemoryStore
from tests.support.postgres_servers import program
from tests.support.redis_servers import with_parameters


def line(number, who="bob"):
    return json.dumps([number, f"user:{who}", "all"]).encode()


def number_of(body):
    return json.loads(body)[0]


def tags_of(body):
    return json.loads(body)[1:]


def below(number):
    return lambda body: number_of(body) < number


def erasing(who, keeps_key=False):
    def rewrite(body):
        if f'"user:{who}"'.encode() in body:
            return Rewritten(body.replace(who.encode(), b"nobody"), keeps_key)
        return None

    return rewrite


async def append(store, key, bodies):
    (expected,) = await store.versions([key])
    await store.commit(Commit(key, expected, secrets.token_hex(8), b"{}", journal=bodies))


async def fill(store, numbers, people=("bob",), run=1):
    """Give the people `run` entries each in turn, in documents that are named after them."""
    numbers = list(numbers)
    for turn, start in enumerate(range(0, len(numbers), run)):
        who = people[turn % len(people)]
        await append(store, f"of-{who}", [line(n, who) for n in numbers[start : start + run]])


async def drop(store, key):
    (version,) = await store.versions([key])
    await store.delete(key, version)


async def index_all(store):
    while await store.index_journal(tags_of, 1000):
        pass


async def read(store, after=None, **filters):
    return [entry.body for entry in await store.journal(after, 100_000, **filters)]


async def numbers(store, after=None, **filters):
    """Sorted, because a cluster orders the entries of one millisecond by shard."""
    return sorted(map(number_of, await read(store, after, **filters)))


class MemorySite:
    def __init__(self):
        self._store = MemoryStore()

    def connect(self):
        return self._store

    def contents(self):
        return pickle.dumps(self._store)

    def index_sizes(self):
        return len(self._store._journal), sum(map(len, self._store._journal_tags))


class _Site:
    url: str

    def connect(self):
        return open_store(self.url)


class SQLiteSite(_Site):
    def __init__(self, folder):
        self.path = folder / f"{secrets.token_hex(4)}.db"
        self.url = f"sqlite:///{self.path}"

    def contents(self):
        # If this process opened and closed the files, it would lose its locks on them.
        files = self.path.parent.glob(f"{self.path.name}*")
        return subprocess.run(["cat", *files], capture_output=True, check=True).stdout

    def index_sizes(self):
        with closing(sqlite3.connect(self.path)) as db:
            query = "SELECT (SELECT count(*) FROM journal), (SELECT count(*) FROM journal_tags)"
            return db.execute(query).fetchone()


class PostgresSite(_Site):
    def __init__(self, server, url):
        self.server, self.schema = server, f"s{secrets.token_hex(4)}"
        self.url = with_parameters(url, schema=self.schema)

    def contents(self):
        command = [program("pg_dump"), "--data-only", f"--schema={self.schema}", self.server.url]
        options = {"PGOPTIONS": "-c bytea_output=escape"}
        return subprocess.run(command, capture_output=True, check=True, env=options).stdout

    def index_sizes(self):
        tables = (f"{self.schema}.journal", f"{self.schema}.journal_tags")
        return tuple(self.server.sql(f"SELECT count(*) FROM {table}")[0][0] for table in tables)


class RedisSite(_Site):
    def __init__(self, servers):
        self.masters = getattr(servers, "masters", [servers])
        self.prefix = secrets.token_hex(4)
        replicas = int(hasattr(servers, "replicas"))
        self.url = with_parameters(servers.url, prefix=self.prefix, replicas=replicas)
        for master in self.masters:
            master.call("FLUSHALL")
            master.call("CONFIG", "SET", "rdbcompression", "no")

    def contents(self):
        for master in self.masters:
            master.call("SAVE")
        return b"".join((master.directory / "dump.rdb").read_bytes() for master in self.masters)

    def index_sizes(self):
        by_key, by_tag = self._members("journal-index"), self._members("journal-tags")
        return len(by_key), len([member for member in by_tag if not member.startswith(b"~")])

    def keys(self, pattern):
        return [(each, key) for each in self.masters for key in each.call("KEYS", pattern)]

    def _members(self, name):
        indexes = self.keys(f"{self.prefix}:*:{name}")
        return [member for each, key in indexes for member in each.call("ZRANGE", key, 0, -1)]
