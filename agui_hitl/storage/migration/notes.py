"""The note in which each store of a move records how far the move has got."""

from typing import Literal

import msgspec

from agui_hitl.core.errors import Conflict
from agui_hitl.stores.movable import Movable


class Note(msgspec.Struct, frozen=True):
    move: str
    """A random id, which the two stores of a move share."""
    state: Literal["leaving", "left", "cancelling", "arriving", "arrived"]
    other: str
    """The location of the other store."""
    entries: int = 0
    """How many journal entries have arrived."""
    cursor: str | None = None
    """The old store's cursor after those entries."""


class NotedStore:
    """A store, and its note as this process last saw it."""

    def __init__(self, store: Movable) -> None:
        self.store = store
        self.note: Note | None = None
        self._stored: bytes | None = None

    async def read(self) -> None:
        self._stored = await self.store.note()
        self.note = msgspec.json.decode(self._stored, type=Note) if self._stored else None

    async def write(self, note: Note | None) -> None:
        stored = msgspec.json.encode(note) if note else None
        if not await self.store.swap_note(self._stored, stored):
            raise Conflict(f"Another command is moving the store {self.store.location}.")
        self.note, self._stored = note, stored

    async def is_empty(self) -> bool:
        # By its end, since a journal that has been trimmed to nothing has used up positions.
        is_unused = await self.store.journal_end() == self.store.cursor_after(0)
        return is_unused and not await self.store.keys()
