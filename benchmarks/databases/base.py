"""What the benchmark asks of a database."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Database(Protocol):
    url: str

    def cpu_seconds(self) -> float:
        """Of all the server's processes."""

    async def stored_bytes(self) -> int:
        """The room that its data takes: in memory for Redis, and otherwise on disk."""

    def relaxed(self) -> AbstractAsyncContextManager[None]:
        """Give up durability for a while, to be filled. Nobody may be connected at either end."""
