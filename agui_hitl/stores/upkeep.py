"""Seeking in, trimming and rewriting a journal, as far as that is the same on every database."""

from collections.abc import AsyncIterator, Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

from agui_hitl.stores.base import Rewritten, decode, encode

BodyTest = Callable[[bytes], bool]
TagsOf = Callable[[bytes], Sequence[str]]
Rewrite = Callable[[bytes], Rewritten | None]

Entry = tuple[int, bytes]
"""An entry's position and body."""
Tagging = tuple[bytes, int]
"""An encoded tag, and the position of an entry that has it."""

NO_KEY = b"\xff"
"""Stands for the key of an entry that belongs to no document. UTF-8 never holds this byte."""

_PAGE_ENTRIES = 256
_PAGE_BYTES = 2 * 2**20


class Changes(NamedTuple):
    """What a rewrite does to one page of entries."""

    entries: dict[int, Rewritten]
    lost_tags: list[Tagging]
    gained_tags: list[Tagging]


class NumberedJournal(Protocol):
    """A journal, or one shard of it, whose positions are rising numbers above 0 with any gaps."""

    async def read(self, after: int, limit: int) -> list[Entry]: ...

    async def end(self) -> int: ...

    async def remove(self, page: Sequence[Entry], tags: Sequence[Tagging]) -> bool:
        """Remove the first entries, unless they have changed. Return whether they were removed.

        The watermark moves past them. So it remembers the end of a journal that becomes empty.
        """


class EditableJournal(NumberedJournal, Protocol):
    async def replace(self, page: Sequence[Entry], changes: Changes) -> bool:
        """Apply changes atomically, unless the page has changed. Return whether they were."""


async def seek(journal: NumberedJournal, is_early: BodyTest) -> int:
    """Return the position of the last early entry, or 0 if there is none."""

    async def early_after(position: int) -> int | None:
        found = await journal.read(position, 1)
        return found[0][0] if found and is_early(found[0][1]) else None

    low, high = 0, await journal.end()
    # Trying the very next entry ends the search without bisecting the gap that follows the last.
    while low < high and (following := await early_after(low)):
        low = following
        while low < high:
            middle = (low + high) // 2
            if found := await early_after(middle):
                low = found
                break
            high = middle
    return low


async def trim(journal: NumberedJournal, is_old: BodyTest, tags_of: TagsOf, limit: int) -> int:
    count, size = 0, 1
    while count < limit:
        page = await journal.read(0, min(size, limit - count))
        old = list(takewhile(lambda entry: is_old(entry[1]), page))
        if not old or not await journal.remove(old, taggings(old, tags_of)):
            break
        count += len(old)
        if len(old) < size:
            break
        size = _next_size(page)
    return count


async def rewrite_in_place(journal: EditableJournal, rewrite: Rewrite, tags_of: TagsOf) -> int:
    count = 0
    async for page in pages(journal, await journal.end()):
        while (changes := changes_to(page, rewrite, tags_of)).entries:
            if await journal.replace(page, changes):
                count += len(changes.entries)
                break
            page = _up_to(page[-1][0], await journal.read(page[0][0] - 1, len(page)))
    return count


async def pages(journal: NumberedJournal, end: int) -> AsyncIterator[list[Entry]]:
    """Yield the entries up to a position. Each read gives the event loop a turn."""
    after, size = 0, 1
    while page := _up_to(end, await journal.read(after, size)):
        after, size = page[-1][0], _next_size(page)
        yield page


def changes_to(page: Sequence[Entry], rewrite: Rewrite, tags_of: TagsOf) -> Changes:
    changes = Changes({}, [], [])
    for position, body in page:
        if (new := rewrite(body)) is not None:
            changes.entries[position] = new
            before, after = set(tags_of(body)), set(tags_of(new.body))
            changes.lost_tags.extend((encode(tag), position) for tag in before - after)
            changes.gained_tags.extend((encode(tag), position) for tag in after - before)
    return changes


def taggings(page: Sequence[Entry], tags_of: TagsOf) -> list[Tagging]:
    return [(encode(tag), position) for position, body in page for tag in set(tags_of(body))]


def encode_owner(key: str | None) -> bytes:
    return NO_KEY if key is None else encode(key)


def decode_owner(key: bytes) -> str | None:
    return None if key == NO_KEY else decode(key)


def _up_to(end: int, page: list[Entry]) -> list[Entry]:
    return [entry for entry in page if entry[0] <= end]


def _next_size(page: Sequence[Entry]) -> int:
    """Choose the length of a page from the last one. Entries range from bytes to megabytes."""
    fitting = len(page) * _PAGE_BYTES // max(sum(len(body) for _, body in page), 1)
    return max(1, min(4 * len(page), _PAGE_ENTRIES, fitting))
