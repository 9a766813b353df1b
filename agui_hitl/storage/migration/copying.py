"""Copying the journal and the documents of a closed store, and verifying the copy.

Payloads, keys and tags are copied as they are, so this knows no stored format.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from agui_hitl.core.errors import Error
from agui_hitl.storage.migration.cursors import Cursors
from agui_hitl.storage.migration.notes import Note, NotedStore
from agui_hitl.storage.trail import Trail
from agui_hitl.stores.base import Commit, size_of
from agui_hitl.stores.movable import Movable

Progress = Callable[[str, int, int], None]
"""Is told the name of a stage, how many of its items are done, and how many it has."""

_PAGE_BYTES = 4 * 2**20
_PAGE_ITEMS = 500


class Copy:
    """One attempt to complete the copy. It skips what an earlier attempt has copied."""

    def __init__(self, old: Movable, new: NotedStore, note: Note, progress: Progress) -> None:
        self._old = old
        self._new = new.store
        self._write_note = new.write
        self._note = note
        self._progress = progress
        self._cursors = Cursors(old, new.store)

    async def run(self) -> None:
        old, new = self._old, self._new
        await self._close_both()
        await self._write_note(self._note)  # This fails if another command has got further.
        keys, length = await old.keys(), await old.journal_length()
        await self._cursors.collect(keys)
        await self._copy_journal(length)
        await self._verify_journal(length)
        missing = sorted(keys - await new.keys())
        await self._in_pages("Copying documents", missing, len(keys), new.fill)
        if strays := keys ^ await new.keys():
            raise _differs(f"the document {min(strays)!r}")
        await self._in_pages("Verifying documents", sorted(keys), len(keys), self._verify_documents)
        await self._index_journal(length)
        # This time it waits until the replicas hold the copy.
        await self._close_both()
        for store in (old, new):
            if await store.keys() != keys or await store.journal_length() != length:
                raise Error(f"The store {store.location} has changed during the move.")

    async def _close_both(self) -> None:
        await self._new.close_to_workers()
        await self._old.close_to_workers()

    async def _copy_journal(self, length: int) -> None:
        note, size = self._note, 1
        self._progress("Copying the journal", note.entries, length)
        while entries := await self._old.dump_journal(note.cursor, size):
            await self._new.fill_journal(note.entries, entries)
            count = note.entries + len(entries)
            note = replace_fields(note, entries=count, cursor=entries[-1].cursor)
            await self._write_note(note)
            self._progress("Copying the journal", count, length)
            size = _next_size(len(entries), sum(len(each.body) for each in entries))

    async def _verify_journal(self, length: int) -> None:
        old_cursor = new_cursor = None
        count, size = 0, 1
        while True:
            self._progress("Verifying the journal", count, length)
            entries, copies = await asyncio.gather(
                self._old.dump_journal(old_cursor, size), self._new.dump_journal(new_cursor, size)
            )
            if [each[1:] for each in entries] != [each[1:] for each in copies]:
                # A failover of the new store may have lost entries, so the next attempt adds them.
                await self._write_note(replace_fields(self._note, entries=0, cursor=None))
                raise _differs(f"the journal after entry {count}")
            if not entries:
                return
            for entry in entries:
                self._cursors.see(entry.body)
            old_cursor, new_cursor = entries[-1].cursor, copies[-1].cursor
            count += len(entries)
            size = _next_size(len(entries), sum(len(each.body) for each in entries))

    async def _in_pages(
        self,
        stage: str,
        keys: Sequence[str],
        total: int,
        handle: Callable[[list[Commit]], Awaitable[None]],
    ) -> None:
        """Pass the documents of these keys to a function, as the new store should hold them."""
        start, size = 0, 1
        while True:
            self._progress(stage, total - len(keys) + start, total)
            if start == len(keys):
                return
            documents = await self._old.dump(keys[start : start + size])
            await handle([self._cursors.translated(each) for each in documents])
            start += len(documents)
            size = _next_size(len(documents), sum(map(size_of, documents)))

    async def _verify_documents(self, documents: list[Commit]) -> None:
        keys = [each.key for each in documents]
        for document, copy in zip(documents, await self._new.dump(keys), strict=True):
            if _comparable(document) != _comparable(copy):
                raise _differs(f"the document {document.key!r}")

    async def _index_journal(self, length: int) -> None:
        """Index the new journal if the old one was, so that no reader has to wait for that."""
        first, unindexed = [await self._old.journal(None, 1, tags=tags) for tags in (None, ())]
        trail = Trail(self._new)
        trail.needs_index = [each.body for each in first] != [each.body for each in unindexed]
        if trail.needs_index:
            self._progress("Indexing the journal", 0, length)
            while await trail.index():
                pass
            self._progress("Indexing the journal", length, length)


def _next_size(count: int, size_in_bytes: int) -> int:
    """Choose the length of a page from the last one. Items range from bytes to megabytes."""
    return max(1, min(2 * count, _PAGE_ITEMS, count * _PAGE_BYTES // max(size_in_bytes, 1)))


def _comparable(document: Commit) -> Commit:
    """Put what has no order into one, and leave out what a store need not keep."""
    records = [
        replace(each, order=each.order if each.tags else "", tags=sorted(each.tags))
        for each in sorted(document.records, key=lambda each: each.id)
    ]
    return replace(document, records=records)


def _differs(what: str) -> Error:
    return Error(f"The copy of {what} differs from the original.")
