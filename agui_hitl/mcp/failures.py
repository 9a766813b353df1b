"""Telling what a failed request means: why a server is unusable, and whether a call has run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus

import httpx2
import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from agui_hitl.core.errors import OutcomeUnknown
from agui_hitl.mcp.endpoints import Unreachable
from agui_hitl.tools import ToolOutput

_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
# The SDK makes errors with these codes itself, when a reply is lost or cannot be read.
_NO_REPLY = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR)
_REPLY_TYPES = ("application/json", "text/event-stream")


@dataclass
class Exchange:
    """What HTTP has said to one request, which the SDK's errors leave out."""

    status: int | None = None
    is_unreadable: bool = False


_exchange: ContextVar[Exchange] = ContextVar("exchange")


@contextmanager
def watching() -> Iterator[Exchange]:
    """Record the responses to this task's requests. The SDK sends each in its sender's context."""
    token = _exchange.set(exchange := Exchange())
    try:
        yield exchange
    finally:
        _exchange.reset(token)


async def note_response(response: httpx2.Response) -> None:
    if response.request.method == "POST" and (exchange := _exchange.get(None)):
        is_reply = response.headers.get("content-type", "").lower().startswith(_REPLY_TYPES)
        exchange.status = response.status_code
        exchange.is_unreadable = response.status_code == HTTPStatus.ACCEPTED or not is_reply


def explain(error: BaseException, exchange: Exchange) -> str:
    """Say why a server cannot be used. The errors' own words may quote a URL or a header."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    status = exchange.status
    if isinstance(error, httpx2.HTTPStatusError):
        status = error.response.status_code
    if isinstance(error, Unreachable):
        return str(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"it refused the credentials (HTTP {status}), so check the headers"
    if status and status >= HTTPStatus.MULTIPLE_CHOICES:
        return f"it answered HTTP {status}"
    if isinstance(error, _NOT_CONNECTED) or isinstance(error.__cause__, _NOT_CONNECTED):
        return "no connection could be made"
    if isinstance(error, ConnectionClosedError):
        return "it exited, or closed the connection"
    if isinstance(error, MCPError):
        return f"it answered with the error {error.code}"
    return f"its answer could not be read ({type(error).__name__})"


def is_servers_answer(error: Exception, exchange: Exchange) -> bool:
    """Whether an error came from the server itself, and not from the SDK or a gateway."""
    is_plain = type(error) is MCPError and error.code not in _NO_REPLY
    return is_plain and (exchange.status or 0) < HTTPStatus.MULTIPLE_CHOICES


def outcome(error: Exception, exchange: Exchange) -> ToolOutput:
    """Give the failure that a call's error stands for.

    Raises:
        Unreachable: The call has certainly not reached its tool.
        OutcomeUnknown: It may have run.
    """
    status = exchange.status
    # A stream that breaks after its response began also ends in an error of connecting.
    was_not_sent = status is None and isinstance(error.__cause__, _NOT_CONNECTED)
    if was_not_sent or isinstance(error, SessionNotFoundError):
        raise Unreachable(explain(error, exchange))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return ToolOutput(f"Not run: the MCP server refused the call (HTTP {status}).", failed=True)
    if isinstance(error, TimeoutError):
        raise OutcomeUnknown("the MCP server did not answer in time.")
    if isinstance(error, ConnectionClosedError):
        raise OutcomeUnknown("the connection to the MCP server was lost during the call.")
    if status and status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise OutcomeUnknown(f"the MCP server, or a gateway before it, answered HTTP {status}.")
    if not isinstance(error, MCPError) or _stands_for_a_reply(error, exchange):
        raise OutcomeUnknown("the MCP server's reply could not be read.")
    if error.code in _NO_REPLY:
        raise OutcomeUnknown(f"the call broke off: {error.message[:500]}")
    return ToolOutput(f"The MCP server answered with an error: {error.message}", failed=True)


def _stands_for_a_reply(error: MCPError, exchange: Exchange) -> bool:
    was_taken = exchange.status is not None and exchange.status < HTTPStatus.BAD_REQUEST
    is_made_up = error.code == types.INVALID_REQUEST and was_taken and exchange.is_unreadable
    return is_made_up or error.code == types.PARSE_ERROR
