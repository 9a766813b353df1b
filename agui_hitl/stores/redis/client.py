"""Routing and retries for the commands that the Redis store sends."""

import asyncio
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from redis import exceptions

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import CLOSED, TIMEOUT
from agui_hitl.stores.redis.connection import Command, SharedConnections
from agui_hitl.stores.redis.topology import Topology
from agui_hitl.stores.redis.url import RedisUrl
from agui_hitl.stores.timer import LoopTimer

_RETRY_FOR = 1.0
"""The seconds after a first fault during which a command is sent again."""
_PASSING_FAULTS = (
    exceptions.ConnectionError,  # Also a server that is still loading its data.
    exceptions.ReadOnlyError,
    exceptions.AskError,  # Also MOVED.
    exceptions.TryAgainError,
    exceptions.ClusterDownError,
)
_SOURCES: dict[object, str] = {}


def script(*names: str) -> str:
    """Join files of the lua folder into one script, and return its hash for EVALSHA."""
    source = "".join((files(__package__) / "lua" / f"{name}.lua").read_text() for name in names)
    sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    _SOURCES[sha] = source
    return sha


class RedisClient:
    """Sends commands to the master of a shard, retries brief faults, and raises only StoreError."""

    def __init__(self, url: RedisUrl, slots: Sequence[int]) -> None:
        self._url = url
        self._connections = SharedConnections(url)
        self.topology = Topology(url, self._connections, slots)

    async def close(self) -> None:
        await self.topology.close()
        await self._connections.close()

    async def send(self, shard: int, *commands: Command, blocking: bool = False) -> list[Any]:
        """Run commands in order on the master of a shard, and return their replies.

        A command whose reply was lost is sent again, so each must be safe to repeat. Set `blocking`
        for a command that makes the server wait, so that it holds up no other caller.
        """
        retrying: LoopTimer | None = None
        pause = 0.0
        try:
            while True:
                try:
                    return await self._send_once(shard, commands, blocking)
                except (exceptions.RedisError, OSError, UnicodeError) as error:
                    if isinstance(error, (*_PASSING_FAULTS, TimeoutError)):
                        self.topology.forget()
                    retrying = retrying or LoopTimer(_RETRY_FOR)
                    if not _may_pass(error) or pause > retrying.remaining:
                        # The cause is left out, because its text may hold a password.
                        raise StoreError(self._describe(error)) from None
                await asyncio.sleep(pause)
                pause = 2 * pause + 0.02
        finally:
            if retrying is not None:
                retrying.cancel()

    async def _send_once(
        self, shard: int, commands: Sequence[Command], blocking: bool
    ) -> list[Any]:
        masters = await self.topology.masters()
        connection = self._connections.data(masters[shard], blocking=blocking)
        try:
            return await connection.send(*commands)
        except exceptions.NoScriptError:
            return await connection.send(*map(_with_source, commands))

    def _describe(self, error: Exception) -> str:
        """Word an error for the user, with any password taken out."""
        if isinstance(error, TimeoutError):
            return f"Redis did not answer within {TIMEOUT:g} seconds."
        if isinstance(error, exceptions.MovedError) and self._url.mode != "cluster":
            return "This Redis is a cluster: start the store URL with redis+cluster://."
        if isinstance(error, exceptions.AskError | exceptions.TryAgainError):
            return "The Redis cluster is moving this data to another node."
        if "WRONGTYPE" in str(error):
            return f"A Redis key has the wrong type (WRONGTYPE), as when the store is {CLOSED}."
        # Redis quotes the start of an unknown command's arguments, which may be part of a token.
        cause = str(error).partition(", with args beginning")[0].rstrip(".")
        for secret in self._connections.secrets:
            cause = cause.replace(secret, "***")
        return f"Redis failed: {cause}."


def _may_pass(error: Exception) -> bool:
    """Tell whether an error may be brief, so that the command is worth sending again."""
    wrong_password = isinstance(error, exceptions.AuthenticationError)
    return isinstance(error, _PASSING_FAULTS) and not wrong_password


def _with_source(command: Command) -> Command:
    """Turn EVALSHA into EVAL, for a server that does not have the script yet."""
    return ("EVAL", _SOURCES[command[1]], *command[2:]) if command[0] == "EVALSHA" else command
