"""A SQLite file. Its work is done in the worker, and is counted there."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.url = f"sqlite:///{path}"

    def cpu_seconds(self) -> float:
        return 0

    async def stored_bytes(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def relaxed(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()


@asynccontextmanager
async def file(folder: Path) -> AsyncIterator[Sqlite]:
    yield Sqlite(folder / "threads.db")
