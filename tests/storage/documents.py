"""Reading and writing a store behind the service's back."""

from contextlib import asynccontextmanager

from agui_hitl.stores import Commit, open_store


@asynccontextmanager
async def opened(url):
    store = open_store(url)
    await store.open()
    try:
        yield store
    finally:
        await store.close()


async def everything_of(store, thread_id):
    """A thread's bytes, its events, and the journal lines that name it."""
    key = f"thread:{thread_id}"
    document, lines = await store.load(key), await store.journal(None, 1000)
    journal = [line.body for line in lines if f'"threadId":"{thread_id}"'.encode() in line.body]
    assert journal
    events = await store.events(key, 0, 1000)
    return document.version, document.head, document.parts, events, journal


async def rewrite(store, thread_id, head=None, part=None, **commit):
    """Pass a thread's head and each part through a function. The version stays."""
    key = f"thread:{thread_id}"
    old = await store.load(key)
    parts = dict(enumerate(map(part, old.parts))) if part else {}
    new_head = head(old.head) if head else old.head
    await store.commit(Commit(key, old.version, old.version, new_head, parts, **commit))


LATER = {
    "an unknown rule": {"part": lambda part: part.replace(b'"ask":{', b'"ask":{"quorum":2,')},
    "format 3": {"head": lambda head: b'{"format":3,"head":%b}' % head},
}
"""What a later release might write, as arguments for `rewrite`."""
