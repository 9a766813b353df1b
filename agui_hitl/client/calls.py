"""Keyed calls over HTTP, and the wait that outlasts a request or a worker."""

import time

from agui_hitl.client import wire
from agui_hitl.client.blocking import BlockingConnection, blocking
from agui_hitl.client.connection import PASSING, RETRY_SECONDS, Connection
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Duration
from agui_hitl.operations.schemas import MAX_WAIT, KeyedCall
from agui_hitl.operations.submissions import checked_key, checked_wait


class AsyncCalls:
    """The caller's keyed calls, as `client.calls`. `client.call` makes one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def get(self, key: str, *, wait: Duration = 0) -> KeyedCall:
        """Return the call that a key names, or raise NotFound.

        Args:
            wait: How long to wait for the call to end, in seconds or as a `timedelta`.
        """
        return await settled(self._connection, key, wait)

    async def withdraw(self, key: str) -> KeyedCall:
        """Take back a call whose tool has not started. Its key goes on naming the cancelled call.

        Raises Conflict if the tool has started, or the call has ended otherwise.
        """
        return await self._connection.fetch("DELETE", _path(key), KeyedCall)


class BlockingCalls:
    """`AsyncCalls` without `await`."""

    def __init__(self, connection: BlockingConnection) -> None:
        self._connection = connection

    get = blocking(AsyncCalls.get)
    withdraw = blocking(AsyncCalls.withdraw)


async def settled(
    connection: Connection, key: str, wait: Duration, submission: Json | None = None
) -> KeyedCall:
    """Make the call if there is a `submission`, and ask for it until it ends or `wait` is over.

    If the service is away by then, the call is returned as it was last seen, as it is in process.
    """
    path, deadline = _path(key), time.monotonic() + checked_wait(wait)
    call, has_failed = None, False

    def left() -> float:
        return max(0.0, deadline - time.monotonic())

    while True:
        # A worker with no room for another waiting request still takes one that does not wait.
        hold = 0 if has_failed else min(left(), MAX_WAIT)
        held_until = time.monotonic() + hold
        try:
            method = "PUT" if submission else "GET"
            call = await connection.fetch(method, path, KeyedCall, submission, wait=hold)
        except PASSING as error:
            if not left():
                if call is None:
                    raise
                return call
            has_failed = True
            await connection.sleep(min(error.retry_after or RETRY_SECONDS, left()))
            continue
        if not (call.open and left()):
            return call
        # From here on it only asks. If the key is forgotten meanwhile, a PUT would be a new call.
        submission, has_failed = None, False
        if time.monotonic() < held_until:  # The worker is shutting down, or has lost its store.
            await connection.sleep(min(RETRY_SECONDS, left()))


def _path(key: str) -> str:
    return f"/calls/{wire.segment(checked_key(key))}"
