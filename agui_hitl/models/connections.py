"""A model's connections. Each event loop has its own, since a pool's sockets belong to one loop."""

import asyncio
import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar


class _Closable(Protocol):
    async def aclose(self) -> None: ...


_Connection = TypeVar("_Connection", bound=_Closable)


class LoopConnections(Generic[_Connection]):
    """One connection for each event loop, made at its first use.

    Args:
        connect: Makes a connection. It runs on a thread, since an SDK is slow to load and to find
            its credentials.
    """

    def __init__(self, connect: Callable[[], _Connection]) -> None:
        self._connect = connect
        self._by_loop: dict[asyncio.AbstractEventLoop, _Connection] = {}
        self._connecting = threading.Lock()

    async def get(self) -> _Connection:
        """The running loop's connection."""
        loop = asyncio.get_running_loop()
        return self._by_loop.get(loop) or await asyncio.to_thread(self._add, loop)

    async def aclose(self) -> None:
        """Closes the running loop's connection, if it has one."""
        if connection := self._by_loop.pop(asyncio.get_running_loop(), None):
            await connection.aclose()

    def _add(self, loop: asyncio.AbstractEventLoop) -> _Connection:
        with self._connecting:
            for old in [old for old in list(self._by_loop) if old.is_closed()]:
                del self._by_loop[old]
            if loop not in self._by_loop:
                self._by_loop[loop] = self._connect()
            return self._by_loop[loop]
