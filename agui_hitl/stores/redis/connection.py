"""Connections to Redis that any number of tasks share.

All the commands that are waiting go out as one pipeline, which Redis also covers with one fsync.
A pool would do worse: each turn of a busy event loop would move only one command for each
connection, and each cancelled caller would cost a connection.
"""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio import Connection, SSLConnection, UnixDomainSocketConnection
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from agui_hitl.stores.base import TIMEOUT
from agui_hitl.stores.redis.password_file import PasswordFile
from agui_hitl.stores.redis.url import Address, RedisUrl
from agui_hitl.stores.timer import LoopTimer

Argument = bytes | str | int | float
Command = Sequence[Argument]


class _Request(NamedTuple):
    """One caller's packed commands, and the future that receives their replies."""

    commands: list[bytes]
    replies: asyncio.Future[list[Any]]


class SharedConnection:
    """One connection to a Redis server, which pipelines the commands of all its callers.

    It connects on demand and never sends a command twice.
    """

    def __init__(self, connection: AbstractConnection) -> None:
        self._connection = connection
        self._waiting: list[_Request] = []
        self._pump: asyncio.Task[None] | None = None

    async def send(self, *commands: Command) -> list[Any]:
        """Run commands in order and return their replies, or raise the first error among them."""
        # The connection's own packer would first go over a commit's many arguments in Python.
        packed = [pack_command(tuple(command)) for command in commands]  # type: ignore[arg-type]
        request = _Request(packed, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._drain())
        replies = await request.replies
        for reply in replies:
            if isinstance(reply, ResponseError):
                raise reply
        return replies

    async def close(self) -> None:
        if self._pump is not None and not self._pump.done():
            await asyncio.wait([self._pump])
        await self._connection.disconnect(nowait=True)

    async def _drain(self) -> None:
        """Send batches until nobody waits. A fault fails every caller that is waiting."""
        while batch := [request for request in self._waiting if not request.replies.done()]:
            self._waiting = []
            try:
                await self._exchange_in_time(batch)
            except Exception as error:
                await self._connection.disconnect(nowait=True)
                for request in batch + self._waiting:
                    if not request.replies.done():
                        request.replies.set_exception(error)
        self._waiting = []

    async def _exchange_in_time(self, batch: list[_Request]) -> None:
        async with asyncio.timeout(None) as timeout:
            timer = LoopTimer(TIMEOUT, lambda: timeout.reschedule(0))
            try:
                await self._exchange(batch)
            finally:
                timer.cancel()

    async def _exchange(self, batch: list[_Request]) -> None:
        await self._connection.send_packed_command(
            [command for commands, _ in batch for command in commands], check_health=False
        )
        for request in batch:
            replies = [await self._read() for _ in request.commands]
            if not request.replies.done():
                request.replies.set_result(replies)

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except ResponseError as error:
            return error


class SharedConnections:
    """The connections of one store: one for each server and purpose, made on first use."""

    def __init__(self, url: RedisUrl) -> None:
        self._url = url
        self._connections: dict[tuple[Address, str], SharedConnection] = {}
        self._file = PasswordFile(url.password_file, url.username) if url.password_file else None
        self._login: dict[str, Any] = (
            {"credential_provider": self._file}
            if self._file
            else {"username": url.username, "password": url.password}
        )

    @property
    def secrets(self) -> list[str]:
        """The passwords in use, which no error may show."""
        password = self._file.last_read if self._file else self._url.password
        return [secret for secret in (password, self._url.sentinel_password) if secret]

    def data(self, address: Address, *, blocking: bool = False) -> SharedConnection:
        """Return the connection to a data server.

        Blocking commands get a second connection, so that they hold up no others.
        """
        purpose = "blocking" if blocking else "data"
        return self._connections.get((address, purpose)) or self._add(
            address, purpose, db=self._url.db, **self._login
        )

    def sentinel(self, address: Address) -> SharedConnection:
        """Return the connection to a Sentinel."""
        return self._connections.get((address, "sentinel")) or self._add(
            address, "sentinel", password=self._url.sentinel_password
        )

    async def close(self) -> None:
        connections, self._connections = self._connections, {}
        await asyncio.gather(*(shared.close() for shared in connections.values()))

    def _add(self, address: Address, purpose: str, **login: Any) -> SharedConnection:
        kind: type[AbstractConnection] = Connection if self._url.tls is None else SSLConnection
        place: dict[str, Any] = {"host": address.host, "port": address.port}
        if not address.port:
            kind, place = UnixDomainSocketConnection, {"path": address.host}
        connection = kind(
            **place,
            protocol=2,
            driver_info=None,
            socket_timeout=None,
            socket_connect_timeout=None,
            **login,
            **self._url.tls or {},
        )
        shared = self._connections[address, purpose] = SharedConnection(connection)
        return shared
