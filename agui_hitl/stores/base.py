"""The `Store` interface, which the service needs from a database, and the values that it takes.

A store knows nothing of agents or approvals. It keeps *documents*, one for each thread. A document
has a *head*, a list of *parts* and a log of *events*, and it owns *records* that can be searched by
tag. All documents append to one *journal*.

A commit changes one document atomically, and only if the document still has the version that the
writer loaded. A worker's lease on a thread is a field of the head, so the same check also refuses
the writes of a worker that has lost its lease.

Every payload is UTF-8 JSON that the store never reads. Keys and tags are any Unicode text.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from agui_hitl.core.errors import Error, InvalidInput, Unavailable

FORMAT = 1
"""The number of the stored layout, stamped on each database. A store refuses a higher stamp."""

TIMEOUT = 4.0
"""The seconds that a database gets to answer. Time during which the worker stalls is left out."""

MAX_POSITION = 2**62
"""A position that is past the end of any log, yet fits in a database's integers."""

CLOSED = "closed by agui-hitl migrate, because its data has moved away or has not all arrived"
"""Ends the message of each error that a move causes."""


class VersionConflict(Exception):
    """Raised when a document does not have the version that the caller expected.

    Nothing was written. Load the document again and decide afresh.
    """


@dataclass(slots=True)
class Document:
    """The current state of one stored document, as `Store.load` returns it."""

    version: str
    """The version that the last commit gave it. Pass it as `expected` in the next commit."""
    head: bytes
    """The payload that every commit replaces."""
    parts: list[bytes]
    """The payloads that commits replace or append one by one, in order of position."""


@dataclass(slots=True)
class Record:
    """A small payload that belongs to one document and can be found by its id or its tags.

    A commit that holds a record with a known id replaces that record's body, order and tags.
    """

    id: str
    """The name by which `Store.record` finds the record. It is unique in the store."""
    order: str
    """The sort key for `Store.find`: printable ASCII, and unique among the records of a tag."""
    tags: Sequence[str]
    """All the tags under which `Store.find` lists the record."""
    body: bytes
    """The payload."""


@dataclass(slots=True)
class Commit:
    """A set of changes to one document, which `Store.commit` applies together or not at all."""

    key: str
    """The name of the document."""
    expected: str | None
    """The version that was loaded, or None if the document must not exist yet."""
    version: str
    """The new version. It is random, so a document deleted and made again never repeats one."""
    head: bytes
    """The new head, which replaces the old one."""
    parts: Mapping[int, bytes] = field(default_factory=dict)
    """The parts to write, by position. New positions must continue the list without a gap."""
    events: Sequence[bytes] = ()
    """The events to append to the document's log."""
    records: Sequence[Record] = ()
    """The records to add or replace. The document's other records stay."""
    journal: Sequence[bytes] = ()
    """The entries to append to the journal, which all documents share. They outlive this one."""
    wake_at: float | None = None
    """The time from which `Store.due` reports the document. None takes it off the schedule."""


@dataclass(slots=True)
class JournalEntry:
    """One entry of the journal with its position, as `Store.journal` returns it."""

    cursor: str
    """The position, in printable ASCII. Reading after it gives exactly the entries that follow."""
    body: bytes
    """The payload that was committed."""


@dataclass(slots=True)
class Rewritten:
    """What `Store.rewrite_journal` puts in the place of a journal entry."""

    body: bytes
    """The new payload."""
    keeps_key: bool
    """If false, the entry stops belonging to its document, and the store forgets whose it was."""


@runtime_checkable
class Store(Protocol):
    """A database that keeps documents, their records and the journal for any number of workers.

    If the database fails or stays silent, any method raises `StoreError` within a few seconds.
    A write that raised it may or may not have been applied.
    """

    async def open(self) -> None:
        """Connect to the database and check that this release can read its format.

        Logs a warning for each setting of the database that could lose a write.
        """

    async def close(self) -> None:
        """Release the connections. The store may be opened again, on any event loop."""

    async def ping(self) -> None:
        """Check that the database answers, and raise `StoreError` if it does not."""

    async def load(self, key: str) -> Document | None:
        """Return the document with this key, or None if there is none."""

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        """Return the current version of each document, or None for one that does not exist.

        The result is in the order of `keys`. This must be cheap, because workers poll it to learn
        of changes to the threads that they follow.
        """

    async def commit(self, commit: Commit) -> None:
        """Apply all of a commit's changes, atomically and durably.

        Raises `VersionConflict` and applies none if the version is not `commit.expected`.
        """

    async def replicate(self, key: str, version: str) -> None:
        """Wait until the database's replicas hold this version of a document.

        Returns at once if the store was not told to wait for replicas. Otherwise it raises
        `VersionConflict` if the document has another version, and `StoreError` if too few confirm.
        """

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        """Remove a document with its events, its records and its place on the schedule.

        Its journal entries stay, and those in `journal` are appended in the same atomic step.
        Raises `VersionConflict` and changes nothing if the version is not `expected`.
        """

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        """Return up to `limit` of a document's events in order, skipping the first `after`."""

    async def record(self, record_id: str) -> bytes | None:
        """Return the body of the record with this id, or None if there is none."""

    async def records(self, ids: Sequence[str]) -> list[bytes | None]:
        """Return what `record` does for each id, in the same order, with few round trips."""

    async def find(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[bytes]:
        """Return the bodies of the records that have any of `tags`: each once, highest order first.

        The search walks the index of `tags`, and loads no record that does not match.

        Args:
            tags: A record must have at least one of these.
            before: If given, a record's order must be below it.
            limit: The most records to return.
            also: If given, a record must have at least one of these too. So an empty list
                matches nothing.
        """

    async def orders(
        self, tags: Sequence[str], before: str | None, limit: int, also: Sequence[str] | None = None
    ) -> list[str]:
        """Return the orders of the records that `find` would give. This reads only the index."""

    async def tally(self, tag: str) -> tuple[int, str | None]:
        """Count the records that have a tag, and return their lowest order too, if there are any.

        This reads only the index of that tag.
        """

    async def journal(
        self,
        after: str | None,
        limit: int,
        key: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> list[JournalEntry]:
        """Return journal entries, each once and oldest first.

        Args:
            after: The cursor to read after, or None for the start. A cursor from any read serves
                any other, whatever their filters. A malformed one raises `InvalidInput`.
            limit: The most entries to return. Fewer than this means that there are no more.
            key: If given, return only the entries of this document.
            tags: If given, return only the entries that have any of these tags, and those that
                `index_journal` has not reached yet. The caller must filter the latter itself.
                The bodies of the entries that the tags rule out are not loaded.
        """

    async def index_journal(self, tags_of: Callable[[bytes], Sequence[str]], limit: int) -> int:
        """Store the tags of the next journal entries that are not indexed, and return their number.

        Entries get their tags after the commit, because older releases append entries without any.
        A stored *watermark* says how far the index reaches, and never passes an entry that has not
        been indexed. With nothing to index, this writes nothing.

        Any number of workers may call this at once, and may repeat a call that failed. A batch that
        is already stored when this call comes to write it is not counted, so 0 does not prove that
        the index is complete.

        Args:
            tags_of: Gives the tags, possibly none, for an entry's body. It runs on the event loop
                and must give the same tags on every worker. If it raises, nothing is stored.
            limit: The most entries to index. A sharded store applies it to each shard.
        """

    async def journal_end(self) -> str:
        """Return a cursor after the journal's last entry. It changes only when one is added."""

    async def journal_seek(self, is_early: Callable[[bytes], bool]) -> str | None:
        """Return the cursor that follows the journal's early entries, or None for the start.

        `is_early` must be true for a leading run of each shard's bodies, and false for the rest.
        The search is a bisection, so it sees only a few of them.
        """

    async def trim_journal(
        self, is_old: Callable[[bytes], bool], tags_of: Callable[[bytes], Sequence[str]], limit: int
    ) -> int:
        """Remove the journal's first entries, also from its indexes, and return their number.

        Cursors stay valid, `journal_end` stays as it is, and no position is used again. With
        nothing old, this reads one entry of each shard and writes nothing.

        Any number of workers may call this at once. It gives way to another worker that is trimming
        or rewriting the same entries, so 0 does not prove that nothing old is left.

        Args:
            is_old: Is given each body in turn. The first for which it is false ends the removal.
            tags_of: The function that `index_journal` is given.
            limit: The most entries to remove. A sharded store applies it to each shard.
        """

    async def rewrite_journal(
        self,
        rewrite: Callable[[bytes], Rewritten | None],
        tags_of: Callable[[bytes], Sequence[str]],
    ) -> int:
        """Replace entries that the journal holds now, and return how many were replaced.

        Positions, order and cursors stay. No body, tag or key that was replaced is left, whatever
        other workers do meanwhile. A call that fails may have done a part, and can be repeated.

        Args:
            rewrite: Gives the replacement for a body, or None to leave it. It runs on the event
                loop. It is asked again about entries that another worker changes meanwhile.
            tags_of: The function that `index_journal` is given.
        """

    async def purge(self) -> None:
        """Make the database drop deleted and replaced data from its files, as far as it safely can.

        This may take as long as copying the database. It leaves out what it has no right to do.
        """

    async def due(self, now: float, limit: int) -> list[str]:
        """Return the keys of up to `limit` documents with `wake_at <= now`, earliest first."""


# What follows is shared by the implementations of `Store`.


def encode(text: str) -> bytes:
    """Encode text so that all strings stay distinct, even with the lone surrogates JSON allows."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    """Turn the result of `encode` back into text."""
    return data.decode("utf-8", "surrogatepass")


def size_of(commit: Commit) -> int:
    """Count the bytes of a commit's payloads."""
    records = (record.body for record in commit.records)
    payloads = (commit.head, *commit.parts.values(), *commit.events, *records, *commit.journal)
    return sum(map(len, payloads))


def closed_for_move() -> Unavailable:
    """Make the error with which a closed store refuses to open, so that no worker starts on it."""
    return Unavailable(f"The store is {CLOSED}.", code="store_closed")


def check_format(stamp: int) -> None:
    """Raise an error if a database's format stamp comes from a later release."""
    if stamp > FORMAT:
        raise Error(
            f"The store holds format {stamp}, written by a later release of agui-hitl. "
            f"This release reads format {FORMAT}: upgrade it, or use another store.",
            code="store_format",
        )


def bad_cursor() -> InvalidInput:
    """Make the error for a journal cursor that cannot be parsed."""
    return InvalidInput("The cursor is not one that this store's journal gave out.")


def journal_position(cursor: str | None) -> int:
    """Parse the cursor of a journal that numbers its entries from 1. None gives 0."""
    if cursor is None:
        return 0
    if not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise bad_cursor()
    return int(cursor)
