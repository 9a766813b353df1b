"""The connections of one store, with its time limit, retries and error messages.

A connection carries no state from one transaction to the next, so PgBouncer may swap it. psycopg's
own pool will not do: it hides why it cannot connect, and backs off for minutes after an outage.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.types.array import ListBinaryDumper

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import TIMEOUT
from agui_hitl.stores.postgres.url import PostgresUrl
from agui_hitl.stores.timer import LoopTimer

T = TypeVar("T")

_RETRY_FOR = 1.0
"""The seconds after a first fault during which the work is tried again."""
_SHRINK_SECONDS = 1.0
"""How long a place stays empty after the server has refused a further connection."""
_CANCEL_SECONDS = 1.0
"""How long the server gets to stop a statement that is late, before its connection is closed."""


class Connection(psycopg.AsyncConnection[Any]):
    """A connection that treats a warning from the server as a failure.

    If a commit's wait for a synchronous standby is cut short, PostgreSQL only warns.
    """

    _warning: str | None = None

    async def rows(self, statement: str, *values: object) -> list[Any]:
        """Run one statement, in one round trip. It names its values $1, $2 and so on."""
        self._warning = None
        cursor = psycopg.AsyncRawCursor(self)
        await cursor.execute(statement.encode(), values, binary=True)
        if self._warning:
            raise StoreError(f"PostgreSQL failed: {self._warning}.")
        return await cursor.fetchall()

    def note(self, notice: errors.Diagnostic) -> None:
        if notice.severity_nonlocalized == "WARNING":
            self._warning = notice.message_primary


class Pool:
    """Lends connections to functions. It connects on demand, and raises only our own errors."""

    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._places = asyncio.Semaphore(url.pool_size)
        self._idle: list[Connection] = []
        self._lent = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._connecting: set[asyncio.Task[Any] | None] = set()

    async def run(self, work: Callable[[Connection], Awaitable[T]], seconds: float = TIMEOUT) -> T:
        """Call a function with a connection. It must be safe to repeat, as after a lost reply.

        It runs in a task of its own, so a caller that is cancelled costs no connection.
        """
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._serve(work, result))
        timer = LoopTimer(seconds, lambda: self._expire(task, result, seconds))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: timer.cancel())
        return await result

    async def close(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)
        self._drop_idle()
        self._places = asyncio.Semaphore(self._url.pool_size)  # It is bound to an event loop.

    def _expire(
        self, task: asyncio.Task[None], result: asyncio.Future[Any], seconds: float
    ) -> None:
        if not result.done():
            result.set_exception(
                StoreError(f"PostgreSQL did not answer within {seconds:g} seconds.")
            )
        self._drop_idle()
        # A slow connection may still serve the next caller, as when the first of two hosts is down.
        if task not in self._connecting:
            # At the first cancellation psycopg asks the server to stop. At the second it gives up.
            task.cancel()
            task.get_loop().call_later(_CANCEL_SECONDS, task.cancel)

    async def _serve(
        self, work: Callable[[Connection], Awaitable[T]], result: asyncio.Future[T]
    ) -> None:
        retrying: LoopTimer | None = None
        pause = 0.0
        try:
            while not result.done():
                try:
                    await self._attempt(work, result)
                except psycopg.Error as error:
                    retrying = retrying or LoopTimer(_RETRY_FOR)
                    if not _may_pass(error) or pause > retrying.remaining:
                        raise StoreError(self._describe(error)) from None
                    await asyncio.sleep(pause)
                    pause = 2 * pause + 0.02
        except Exception as error:
            if not result.done():
                result.set_exception(error)
        finally:
            if retrying is not None:
                retrying.cancel()

    async def _attempt(
        self, work: Callable[[Connection], Awaitable[T]], result: asyncio.Future[T]
    ) -> None:
        connection = await self._borrow()
        try:
            if not result.done():
                value = await work(connection)
                with suppress(asyncio.InvalidStateError):  # The caller has left.
                    result.set_result(value)
        except BaseException as error:
            connection.pgconn.finish()
            if isinstance(error, psycopg.Error) and _may_pass(error):
                self._drop_idle()
            raise
        else:
            self._idle.append(connection)
        finally:
            self._lent -= 1
            self._places.release()

    async def _borrow(self) -> Connection:
        """Take a place in the pool, and a connection."""
        while True:
            await self._places.acquire()
            try:
                connection = self._idle.pop() if self._idle else await self._connect()
            except BaseException as error:
                if not (isinstance(error, psycopg.Error) and (self._lent or self._idle)):
                    self._places.release()
                    raise
                # The server has no room for more, so queue for the connections that work.
                asyncio.get_running_loop().call_later(_SHRINK_SECONDS, self._places.release)
            else:
                self._lent += 1
                return connection

    async def _connect(self) -> Connection:
        self._connecting.add(task := asyncio.current_task())
        try:
            connection = await Connection.connect(
                autocommit=True, prepare_threshold=None, **self._url.libpq
            )
        except UnicodeError:
            raise StoreError("The PostgreSQL store URL names an invalid host.") from None
        finally:
            self._connecting.remove(task)
        connection.adapters.register_dumper(list, ListBinaryDumper)  # As text, bytes double.
        connection.add_notice_handler(connection.note)
        return connection

    def _drop_idle(self) -> None:
        """Close the idle connections. When one has failed, the others lead to the same server."""
        while self._idle:
            self._idle.pop().pgconn.finish()

    def _describe(self, error: psycopg.Error) -> str:
        """Word an error for the user, without its details, which may quote stored data."""
        cause = error.diag.message_primary or str(error).strip().partition("\n")[0]
        return f"PostgreSQL failed: {' '.join(cause.split()).rstrip('.')}."


def _may_pass(error: psycopg.Error) -> bool:
    """Tell whether an error may be brief, so that a new connection is worth trying."""
    if error.sqlstate is None:
        # A refused login has no code. Repeating it could lock the account.
        refused = "authentication failed" in str(error)
        return isinstance(error, psycopg.OperationalError) and not refused
    # The connection broke, the server is stopping or starting, or it has become a standby.
    return error.sqlstate.startswith(("08", "57P", "25006"))
