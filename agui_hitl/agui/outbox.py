"""Events on their way to one client."""

import asyncio

import msgspec

from agui_hitl.core.events import Event

KEEP_ALIVE = b": keep-alive\n\n"
KEEP_ALIVE_SECONDS = 10.0

_BACKLOG_EVENTS = 20_000
_GATHER_SECONDS = 0.05
"""Deltas that follow each other closely share a write, which is most of what a token costs."""

_encode_lines = msgspec.json.Encoder().encode_lines


class Outbox:
    """A queue of events for one reader.

    The run never waits for the reader. Once the queue is `full`, the stream skips what it can.
    """

    def __init__(self) -> None:
        self.closed = False
        self._loop = asyncio.get_running_loop()
        self._events: list[Event] = []
        self._due = False
        self._reader: asyncio.Future[None] | None = None
        self._keep_alive: asyncio.TimerHandle | None = None
        self._gathering = False

    @property
    def full(self) -> bool:
        return len(self._events) > _BACKLOG_EVENTS

    def put(self, *events: Event) -> None:
        if events and not self.closed:
            self._events += events
            self._wake()

    def put_delta(self, event: Event) -> None:
        """Queue a delta. It waits up to 50 ms for others, unless it is the first after a lull."""
        if not self.closed:
            self._events.append(event)
            if not self._gathering:
                self._send_gathered()

    def close(self) -> None:
        self.closed = True
        if self._keep_alive:
            self._keep_alive.cancel()
        self._wake()

    async def take(self) -> list[Event] | None:
        """Wait for events. An empty list means that a keep-alive is due, and None the end."""
        if not self._due and not self.closed:
            # One timer for the stream: a timeout around each wait would cost one for each write.
            if self._keep_alive is None:
                self._keep_alive = self._loop.call_later(KEEP_ALIVE_SECONDS, self._tick)
            self._reader = self._loop.create_future()
            await self._reader
        events, self._events, self._due = self._events, [], False
        return events if events or not self.closed else None

    def _send_gathered(self) -> None:
        self._gathering = bool(self._events) and not self.closed
        if self._gathering:
            self._loop.call_later(_GATHER_SECONDS, self._send_gathered)
            self._wake()

    def _tick(self) -> None:
        self._keep_alive = None
        self._wake()

    def _wake(self) -> None:
        self._due = True
        if self._reader and not self._reader.done():
            self._reader.set_result(None)


def frames(events: list[Event]) -> bytes:
    if not events:
        return KEEP_ALIVE
    lines = _encode_lines(events).replace(b"\n", b"\n\ndata: ", len(events) - 1)
    encoded = b"data: %b\n" % lines
    if encoded.isascii():
        return encoded
    # Legal in JSON, but readers that use Python's `splitlines` would break the frame there.
    for separator in "\u0085\u2028\u2029":
        encoded = encoded.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return encoded
