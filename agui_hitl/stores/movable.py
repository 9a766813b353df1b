"""What a store has to offer so that its data can be moved out or in.

For a move, both stores are *closed*: they refuse every commit of a worker, whatever its release.
A closed store holds still, so it can be read and filled in any number of steps.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from agui_hitl.stores.base import Commit, Store


class OwnedEntry(NamedTuple):
    """A journal entry with the key of the document that added it."""

    cursor: str
    key: str | None
    """None if a rewrite has taken the entry from its document."""
    body: bytes


class Movable(Store, Protocol):
    """A `Store` that can be closed, and then copied from or filled. Do not call its `open`.

    Every method may be repeated after a failure.
    """

    location: str
    """Names the store, without any password."""

    async def exists(self) -> bool:
        """Tell whether there is a store at this location, without making one."""

    async def note(self) -> bytes | None:
        """Return the note in which a move records how far it has got."""

    async def swap_note(self, expected: bytes | None, new: bytes | None) -> bool:
        """Replace the note, unless it is not the expected one. Return whether it is now `new`."""

    async def close_to_workers(self) -> None:
        """Return once no worker's commit can be applied any more, even after a failover."""

    async def open_to_workers(self) -> None:
        """Undo `close_to_workers`."""

    async def keys(self) -> set[str]:
        """Return the key of every document."""

    async def dump(self, keys: Sequence[str]) -> list[Commit]:
        """For each document of a closed store, return a commit that would make it anew.

        The commits have no journal entries. A record without tags may lack its order.
        """

    async def fill(self, commits: Sequence[Commit]) -> None:
        """Make those documents that do not exist yet, each atomically. The store must be closed."""

    async def journal_length(self) -> int:
        """Count the journal's entries."""

    async def dump_journal(self, after: str | None, limit: int) -> list[OwnedEntry]:
        """Return what `journal` does without a filter, and each entry's document."""

    async def fill_journal(self, before: int, entries: Sequence[OwnedEntry]) -> None:
        """Store entries as those that follow the first `before`, unless they are stored already."""

    def cursor_after(self, count: int) -> str:
        """Return the cursor that follows the first `count` entries that `fill_journal` stored."""
