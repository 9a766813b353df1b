"""Filling a store with data of every shape, and reading it back as a worker would."""

import json

from agui_hitl.core.errors import Unavailable
from agui_hitl.storage.migration import Move
from agui_hitl.stores import Commit, Record, open_store
from tests.storage.documents import opened

KEYS = ["", "a", "a\0b", "\ud800", "{a}*", "1:a", "tenant:x/thread:😀", "closed:a", "x" * 5000]


async def move(old, new, progress=lambda *_: None):
    async with Move(old) as moving:
        await moving.to(new, progress)


async def cancel(old):
    async with Move(old) as moving:
        await moving.cancel()


def line(number):
    entry = {"id": str(number), "type": "proposal", "at": "2026-01-01T00:00:00Z"}
    entry |= {"threadId": "a", "toolName": "pay"}
    return json.dumps({"audience": [f"user:{number % 2}"], "entry": entry}).encode()


async def fill(url, keys=KEYS):
    async with opened(url) as store:
        for n, key in enumerate(keys):
            body = b'"%d \xc3\xa9"' % n
            records = [Record(key, f"{n:04}", ["all", key], body), Record(f"{key}!", "~", [], body)]
            parts, wake_at = {0: body, 1: b"1"}, 1.8e9 + n / 7 if n % 2 else None
            await store.commit(Commit(key, None, "1", b"{}", {}, [b"0"], journal=[line(n)]))
            await store.commit(Commit(key, "1", f"v{n}", body, parts, [body], records, (), wake_at))
        await store.commit(Commit("deleted", None, "1", b"{}", journal=[line(1000)]))
        await store.delete("deleted", "1", [line(1001)])
        await store.index_journal(lambda body: json.loads(body)["audience"], 1000)


async def contents(url, keys=KEYS):
    def bodies(entries):
        return [entry.body for entry in entries]

    async with opened(url) as store:
        found = {
            "journal": bodies(await store.journal(None, 1000)),
            "by tag": bodies(await store.journal(None, 1000, tags=["user:1"])),
            "records": await store.find(["all"], None, 1000),
            "due": [await store.due(1.8e9 + n / 7, 1000) for n in range(len(keys))],
        }
        for key in [*keys, "deleted"]:
            found["document", key] = (
                await store.load(key),
                await store.events(key, 0, 1000),
                await store.record(f"{key}!"),
                await store.find([key], None, 1000),
                bodies(await store.journal(None, 1000, key)),
            )
        return found


async def is_open(url):
    """Whether a worker can start on the store."""
    store = open_store(url)
    try:
        await store.open()
    except Unavailable as error:
        if error.code != "store_closed":
            raise
        return False
    finally:
        await store.close()
    return True
