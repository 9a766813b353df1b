"""The protocol between the loop and a database.

A store holds no rules. It keeps documents, each with a head, a list of parts and an event log,
and changes one atomically if its version is the expected one. Leases are fields of the head, so
that one compare-and-set also fences a worker that has lost its lease. Every payload is UTF-8 JSON
that the store never reads; keys and tags are any Unicode text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

FORMAT = 1
"""Stamped on each database. A store refuses one that a later release wrote."""


class VersionConflict(Exception):
    """The document is not at the expected version. Nothing was written."""


@dataclass(slots=True)
class Document:
    version: str
    head: bytes
    parts: list[bytes]


@dataclass(slots=True)
class Record:
    """A small searchable payload that belongs to one document."""

    id: str
    """Unique in the store."""
    order: str
    """Printable ASCII, unique in the store, and fixed for the record's life."""
    tags: Sequence[str]
    """Replaces the record's earlier tags."""
    body: bytes


@dataclass(slots=True)
class Commit:
    key: str
    expected: str | None
    """The version that was loaded, or None for a document that must not exist yet."""
    version: str
    """Random, so that a document deleted and made again never repeats one."""
    head: bytes
    parts: Mapping[int, bytes] = field(default_factory=dict)
    """By position. New positions continue the list without a gap."""
    events: Sequence[bytes] = ()
    """Appended to the document's log."""
    records: Sequence[Record] = ()
    journal: Sequence[bytes] = ()
    """Appended to the journal, which all documents share and nothing deletes."""
    wake_at: float | None = None
    """When `due` starts to report the document. None takes it off the schedule."""


@dataclass(slots=True)
class JournalEntry:
    cursor: str
    """Printable ASCII. Reading after it gives exactly the entries that follow."""
    body: bytes


@runtime_checkable
class Store(Protocol):
    """Any method may raise StoreError, and does so within a few seconds."""

    async def open(self) -> None:
        """Connect, check the format, and log a warning for settings that could lose a write."""

    async def close(self) -> None:
        """Release connections. The store may be opened again, on any event loop."""

    async def ping(self) -> None: ...

    async def load(self, key: str) -> Document | None: ...

    async def versions(self, keys: Sequence[str]) -> list[str | None]:
        """The current version of each document, cheaply: followers poll this."""

    async def commit(self, commit: Commit) -> None:
        """Apply all of it durably, or raise VersionConflict and apply none."""

    async def replicate(self, key: str, version: str) -> None:
        """Return once the replicas that the store was told to wait for hold this version.

        Returns at once if there are none. Raises VersionConflict if the document has another.
        """

    async def delete(self, key: str, expected: str, journal: Sequence[bytes] = ()) -> None:
        """Remove a document with its log, records and schedule, or raise VersionConflict."""

    async def events(self, key: str, after: int, limit: int) -> list[bytes]:
        """The document's events that follow the first `after` of them."""

    async def record(self, record_id: str) -> bytes | None: ...

    async def find(self, tags: Sequence[str], before: str | None, limit: int) -> list[bytes]:
        """Records with any of the tags and an order below `before`: each once, highest first."""

    async def journal(
        self, after: str | None, limit: int, key: str | None = None
    ) -> list[JournalEntry]:
        """Entries oldest first, of all documents or of one. A bad cursor raises InvalidInput."""

    async def journal_end(self) -> str:
        """A cursor after every entry so far. It changes only when one is added."""

    async def due(self, now: float, limit: int) -> list[str]:
        """Keys whose `wake_at` has come, earliest first."""
