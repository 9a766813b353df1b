"""Events on their way to one client."""

import asyncio

import msgspec

from agui_hitl.core.events import Event

KEEP_ALIVE = b": keep-alive\n\n"
KEEP_ALIVE_SECONDS = 10.0

_BACKLOG_EVENTS = 20_000
_encode = msgspec.json.Encoder().encode


class Outbox:
    """The run never waits for the reader. Once it is `full`, the stream skips what it can."""

    def __init__(self) -> None:
        self.closed = False
        self._events: list[Event] = []
        self._reader: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def full(self) -> bool:
        return len(self._events) > _BACKLOG_EVENTS

    def put(self, *events: Event) -> None:
        if not self.closed:
            self._events += events
            self._wake()

    def close(self) -> None:
        self.closed = True
        if self._timer:
            self._timer.cancel()
        self._wake()

    async def take(self) -> list[Event] | None:
        """All that has gathered. Empty when a keep-alive is due, and None after the end."""
        if not self._events and not self.closed:
            loop = asyncio.get_running_loop()
            # One timer for the stream: a timeout around each wait would cost one for each token.
            self._timer = self._timer or loop.call_later(KEEP_ALIVE_SECONDS, self._tick)
            self._reader = loop.create_future()
            await self._reader
        events, self._events = self._events, []
        return events if events or not self.closed else None

    def _tick(self) -> None:
        self._timer = None
        self._wake()

    def _wake(self) -> None:
        if self._reader and not self._reader.done():
            self._reader.set_result(None)


def frames(events: list[Event]) -> bytes:
    encoded = b"".join([b"data: %b\n\n" % _encode(event) for event in events])
    if encoded.isascii():
        return encoded or KEEP_ALIVE
    # Legal in JSON, but readers that use Python's `splitlines` would break the frame there.
    for separator in "\u0085\u2028\u2029":
        encoded = encoded.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return encoded
