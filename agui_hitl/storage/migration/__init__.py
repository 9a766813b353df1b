"""Moving everything from one store to another, so that no approval can be paid from both.

Both stores are closed to workers before anything is copied. Each keeps a note of the move:

    old store   leaving ------------------> left       (or: cancelling, and then no note)
    new store   arriving (copy, verify) ----------> arrived

The new store opens only after the old one's note says `left`, and the old one opens again only
after its note says `cancelling`. One compare-and-set chooses between the two, so at most one store
is ever open. Every step may be repeated, which is how a move is resumed.
"""

from contextlib import AsyncExitStack, suppress

from agui_hitl.core.errors import Conflict, NotFound, StoreError
from agui_hitl.core.values import new_id
from agui_hitl.storage.migration.copying import Copy, Progress
from agui_hitl.storage.migration.notes import Note, NotedStore
from agui_hitl.stores import open_movable

__all__ = ["Move", "Progress"]


class Move:
    """The move out of one store. Use it with `async with`."""

    def __init__(self, old_url: str) -> None:
        self._old = NotedStore(open_movable(old_url))
        self._stores = AsyncExitStack()
        self.is_unfinished = False
        """The old store has been closed for this move, and the new one is not open yet."""

    async def __aenter__(self) -> "Move":
        self._stores.push_async_callback(self._old.store.close)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stores.aclose()

    async def to(self, new_url: str, progress: Progress) -> None:
        """Make the move, or what is left of it."""
        old, new = self._old, NotedStore(open_movable(new_url))
        self._stores.push_async_callback(new.store.close)
        await self._read_old()
        await new.read()
        if old.note is None or old.note.state == "arrived":
            await self._begin(new)
        leaving, arriving = self._notes_of_this_move(new)
        self.is_unfinished = True
        if leaving.state == "leaving":
            await Copy(old.store, new, arriving, progress).run()
            await old.write(Note(leaving.move, "left", leaving.other))
        await new.store.open_to_workers()
        await new.write(Note(arriving.move, "arrived", arriving.other))
        self.is_unfinished = False

    async def cancel(self) -> None:
        """Open the old store again. The new one stays closed for good."""
        old = self._old
        await self._read_old()
        if old.note is None or old.note.state == "arrived":
            # A command that was still copying may have closed it again after the last cancel.
            with suppress(StoreError):
                await old.store.ping()
                raise Conflict(f"No move out of {old.store.location} is under way.")
        elif old.note.state not in ("leaving", "cancelling"):
            raise self._refusal(old.note)
        await old.write(Note(new_id(), "cancelling", ""))
        await old.store.open_to_workers()
        await old.write(None)

    async def _read_old(self) -> None:
        if not await self._old.store.exists():
            raise NotFound(f"There is no store at {self._old.store.location}.")
        await self._old.read()

    async def _begin(self, new: NotedStore) -> None:
        old, move = self._old, new_id()
        # Together, these two checks also refuse two URLs of the same store.
        if await old.is_empty():
            raise Conflict(f"The store {old.store.location} is empty, so there is nothing to move.")
        await self._require_empty(new)
        await new.write(Note(move, "arriving", old.store.location))
        await new.store.close_to_workers()
        try:
            await self._require_empty(new)  # A worker may have written just before it closed.
        except Conflict:
            await new.store.open_to_workers()
            await new.write(None)
            raise
        await old.write(Note(move, "leaving", new.store.location))

    async def _require_empty(self, new: NotedStore) -> None:
        if not await new.is_empty():
            raise Conflict(
                f"The store {new.store.location} is not empty. Name a new file, schema or prefix, "
                "and start no worker on it until the move has finished."
            )

    def _notes_of_this_move(self, new: NotedStore) -> tuple[Note, Note]:
        leaving, arriving = self._old.note, new.note
        assert leaving is not None
        is_paired = arriving and arriving.move == leaving.move and arriving.state != leaving.state
        if not (arriving and is_paired and leaving.state in ("leaving", "left")):
            raise self._refusal(leaving)
        return leaving, arriving

    def _refusal(self, note: Note) -> Conflict:
        problem = {
            "leaving": f"is being moved to {note.other}. Resume that move, or use --cancel",
            "left": f"has been moved to {note.other}, and stays closed so that no call runs twice",
            "cancelling": "is being opened again. Repeat the command with --cancel",
            "arriving": f"holds only a part of {note.other}, whose move has not finished",
        }[note.state]
        return Conflict(f"The store {self._old.store.location} {problem}.")
