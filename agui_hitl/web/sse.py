"""Server-sent events, written straight to the connection."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import Any, Protocol

from fastapi import Response
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from agui_hitl.agui.outbox import KEEP_ALIVE, KEEP_ALIVE_SECONDS, frames
from agui_hitl.core.errors import Error
from agui_hitl.operations.following import Follower
from agui_hitl.operations.schemas import Problem
from agui_hitl.operations.sign_on import SESSION_ENDS
from agui_hitl.web.guard import Guard

STREAMS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

_SUBSCRIPTION_SECONDS = 15 * 60
"""How long a subscription lasts. The client then resumes it, and so shows its credentials again."""

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class Source(Protocol):
    """What an event stream reads its frames from."""

    async def read(self) -> bytes | None:
        """The next bytes to send, or None at the end."""

    def close(self) -> None:
        """Ends a `read` in progress. Called at least once."""


class EventStream(Response):
    """A stream of server-sent events. A disconnect closes its source, and cancels nothing."""

    def __init__(self, source: Source, guard: Guard) -> None:
        self.status_code, self.background, self.raw_headers = 200, None, list(_HEADERS)
        self._source = source
        self._guard = guard
        guard.open_streams += 1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if isinstance(self._source, Subscription) and SESSION_ENDS in scope:
            self._source.end_within(scope[SESSION_ENDS] - time.time())
        listener = asyncio.create_task(self._close_on_disconnect(receive))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while (chunk := await self._source.read()) is not None:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})
        except OSError:
            pass  # How some servers say that the client has gone.
        finally:
            self._guard.open_streams -= 1
            listener.cancel()
            self._source.close()

    async def _close_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._source.close()


class RunSource:
    """The frames of a run."""

    def __init__(self, follower: Follower) -> None:
        self._take = follower.stream.outbox.take
        self.close = follower.close

    async def read(self) -> bytes | None:
        events = await self._take()
        return None if events is None else frames(events)


class Subscription:
    """Frames from a generator, with heartbeats while it is quiet."""

    def __init__(self, generator: AsyncGenerator[bytes, None]) -> None:
        self._generator = generator
        self._next: asyncio.Future[bytes | None] | None = None
        self._closed = False
        self._ends_at = time.monotonic() + _SUBSCRIPTION_SECONDS

    def end_within(self, seconds: float) -> None:
        self._ends_at = min(self._ends_at, time.monotonic() + seconds)

    async def read(self) -> bytes | None:
        left = self._ends_at - time.monotonic()
        if self._closed or left <= 0:
            return None
        pending = self._next = self._next or asyncio.ensure_future(self._advance())
        await asyncio.wait([pending], timeout=min(left, KEEP_ALIVE_SECONDS))
        if not pending.done():
            return KEEP_ALIVE
        self._next = None
        return None if pending.cancelled() else pending.result()

    def close(self) -> None:
        self._closed = True
        if self._next:
            self._next.cancel()

    async def _advance(self) -> bytes | None:
        try:
            return await anext(self._generator, None)
        except Error as error:
            return frame(Problem(code=error.code, detail=str(error)), event="error")


def frame(data: BaseModel, *, event: str | None = None, id: str | None = None) -> bytes:
    fields = {"id": id, "event": event, "data": data.model_dump_json(ensure_ascii=True)}
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value).encode() + b"\n"
