"""Calls a running service over HTTP, with the methods, types and errors of the `Service` itself."""

from collections.abc import Mapping
from typing import Any, Self

from agui_hitl.client import calls, wire
from agui_hitl.client.approvals import AsyncApprovals, BlockingApprovals
from agui_hitl.client.blocking import BlockingConnection, blocking
from agui_hitl.client.connection import DEFAULT_TIMEOUT, AsyncConnection
from agui_hitl.core.values import Duration
from agui_hitl.operations.schemas import KeyedCall

__all__ = ["AsyncClient", "Client"]


class AsyncClient:
    """A client for one service's keyed calls and approvals. `Client` is the same without `await`.

    Example:
        async with AsyncClient("https://example.com/agent", token=token) as client:
            call = await client.call("refund", {"amount": 80}, key="order-A1", wait=30)

    Args:
        url: The service's address, with the router's prefix if it has one.
        token: An API key or a JWT, which is sent as a bearer token. It says who the caller is.
        timeout: How long the service may take to answer a request, beyond the `wait` that it was
            given, in seconds or as a `timedelta`.

    Attributes:
        approvals: Lists, decides and watches approvals.
        calls: Reads and withdraws keyed calls.
    """

    def __init__(
        self, url: str, *, token: str | None = None, timeout: Duration = DEFAULT_TIMEOUT
    ) -> None:
        self._connection = AsyncConnection(url, token, timeout)
        self.approvals = AsyncApprovals(self._connection)
        self.calls = calls.AsyncCalls(self._connection)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._connection.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the client's connections. Its calls go on at the service."""
        await self._connection.close()

    async def call(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        key: str,
        wait: Duration = 0,
        note: str | None = None,
        agent: str | None = None,
    ) -> KeyedCall:
        """Call one tool through the gate, and return the call.

        Calling again with the same key returns the same call, as it stands then.

        Args:
            tool: The name of the tool.
            args: Its arguments.
            key: Names this one call among the caller's.
            wait: How long to wait for the call to end, in seconds or as a `timedelta`. After that
                it is returned still open. A service that is away is tried again for this long.
            note: Up to 2,000 characters for the approvers to read.
            agent: The agent that has the tool, if it is not the first.

        Raises:
            Conflict: The key names a call of another tool, or with other arguments.
            InvalidInput: There is no such tool, or it does not take these arguments.
            Unavailable: No answer came, so the call may have been made. Repeat it with its key.
        """
        body = {"tool": tool, "args": wire.arguments(args, "args"), "note": note, "agent": agent}
        return await calls.settled(self._connection, key, wait, body)


class Client:
    """`AsyncClient` without `await`. Threads may share one.

    Example:
        with Client("https://example.com/agent", token=token) as client:
            call = client.call("refund", {"amount": 80}, key="order-A1", wait=30)
    """

    _connection_type = BlockingConnection

    def __init__(
        self, url: str, *, token: str | None = None, timeout: Duration = DEFAULT_TIMEOUT
    ) -> None:
        self._connection = self._connection_type(url, token, timeout)
        self.approvals = BlockingApprovals(self._connection)
        self.calls = calls.BlockingCalls(self._connection)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._connection.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    close = blocking(AsyncClient.aclose)
    call = blocking(AsyncClient.call)
