"""Sends a command to the master of a shard, rides out brief faults, and raises only StoreError."""

import asyncio
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from redis import exceptions

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.common import TIMEOUT
from agui_hitl.stores.redis.link import Command, Links
from agui_hitl.stores.redis.timer import LoopTimer
from agui_hitl.stores.redis.topology import Topology
from agui_hitl.stores.redis.url import RedisUrl

_RETRY_FOR = 1.0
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


class Client:
    def __init__(self, url: RedisUrl, slots: Sequence[int]) -> None:
        self._url = url
        self._links = Links(url)
        self.topology = Topology(url, self._links, slots)

    async def close(self) -> None:
        await self.topology.close()
        await self._links.close()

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
        link = self._links.data(masters[shard], blocking=blocking)
        try:
            return await link.send(*commands)
        except exceptions.NoScriptError:
            return await link.send(*map(_with_source, commands))

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"Redis did not answer within {TIMEOUT:g} seconds."
        if isinstance(error, exceptions.MovedError) and self._url.mode != "cluster":
            return "This Redis is a cluster: start the store URL with redis+cluster://."
        if isinstance(error, exceptions.AskError | exceptions.TryAgainError):
            return "The Redis cluster is moving this data to another node."
        cause = str(error).rstrip(".")
        for secret in filter(None, (self._url.password, self._url.sentinel_password)):
            cause = cause.replace(secret, "***")
        return f"Redis failed: {cause}."


def _may_pass(error: Exception) -> bool:
    wrong_password = isinstance(error, exceptions.AuthenticationError)
    return isinstance(error, _PASSING_FAULTS) and not wrong_password


def _with_source(command: Command) -> Command:
    return ("EVAL", _SOURCES[command[1]], *command[2:]) if command[0] == "EVALSHA" else command
