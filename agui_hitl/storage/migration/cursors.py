"""Translating the journal cursors in subscribers' documents, the only payloads that a move edits.

A cursor is translated by the entry that comes next: the new cursor is the one just before that
entry's copy. So nothing that was undelivered is passed over, even if the old journal had shards.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b

import msgspec

from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage.format import thread_key
from agui_hitl.storage.subscribers import SUBSCRIBER_PREFIX, Progress
from agui_hitl.stores.base import Commit
from agui_hitl.stores.movable import Movable

_Read = tuple[str | None, str | None]
"""A cursor, and the key of the document whose entries are read after it, or None for all."""


class Cursors:
    """Call `collect`, then `see` for every journal entry in order, and then `translated`."""

    def __init__(self, old: Movable, new: Movable) -> None:
        self._old = old
        self._new = new
        self._next_entries: dict[_Read, bytes] = {}
        """The fingerprint of the entry that each read gives first."""
        self._entries_before: dict[bytes, int | None] = {}
        self._seen = 0

    async def collect(self, keys: Iterable[str]) -> None:
        subscribers = [key for key in keys if key.startswith(SUBSCRIBER_PREFIX)]
        for document in await self._old.dump(subscribers):
            for cursor, key in _reads(document):
                for entry in await self._old.journal(cursor, 1, key) if cursor else ():
                    self._next_entries[cursor, key] = _fingerprint(entry.body)
        self._entries_before = dict.fromkeys(self._next_entries.values())

    def see(self, body: bytes) -> None:
        if self._entries_before.get(fingerprint := _fingerprint(body), 0) is None:
            self._entries_before[fingerprint] = self._seen
        self._seen += 1

    def translated(self, document: Commit) -> Commit:
        if not document.key.startswith(SUBSCRIBER_PREFIX):
            return document
        # It is edited as plain JSON, so that any field that this release does not know stays.
        progress = msgspec.json.decode(document.head)
        progress["cursor"], *afters = map(self._translate, _reads(document))
        for retry, after in zip(progress.get("retries", ()), afters, strict=True):
            retry[1] = after
        return replace(document, head=msgspec.json.encode(progress))

    def _translate(self, read: _Read) -> str | None:
        if read[0] is None:
            return None
        count = self._entries_before.get(self._next_entries.get(read, b""))
        return self._new.cursor_after(self._seen if count is None else count)


def _reads(document: Commit) -> Iterator[_Read]:
    progress = msgspec.json.decode(document.head, type=Progress)
    yield progress.cursor, None
    for retry in progress.retries:
        yield retry.after, thread_key(ThreadAddress(retry.tenant, retry.thread_id))


def _fingerprint(body: bytes) -> bytes:
    """Identify an entry, which holds a random id. In a cluster, its cursor varies by read."""
    return blake2b(body, digest_size=16).digest()
