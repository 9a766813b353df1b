"""One POST to the target, and the record of it."""

from dataclasses import dataclass, field
from io import BytesIO

import aiohttp

from . import jsontext
from .backend import Model
from .stream import read_events
from .verdicts import Failure, Json, require

HEADERS = {"Accept": "text/event-stream", "Content-Type": "application/json"}


@dataclass
class Exchange:
    request: Json | str
    status: int = 0
    body: str = ""
    events: list[Json] = field(default_factory=list)
    broken: aiohttp.ClientError | None = None

    def all(self, kind: str) -> list[Json]:
        return [event for event in self.events if event["type"] == kind]

    @property
    def failed(self) -> bool:
        return self.status != 200 or bool(self.all("RUN_ERROR"))

    @property
    def interrupts(self) -> list[Json]:
        """The interrupts that the last RUN_FINISHED left open."""
        finished = self.all("RUN_FINISHED")
        outcome = finished[-1].get("outcome") if finished else None
        return list((outcome or {}).get("interrupts", ()))

    @property
    def ending(self) -> Json | str:
        return self.events[-1] if self.events else f"HTTP {self.status}: {self.body}"


@dataclass
class Endpoint:
    """Posts for one scenario. Every stream must be valid, and the provider must refuse nothing."""

    session: aiohttp.ClientSession
    model: Model
    exchanges: list[Exchange] = field(default_factory=list)

    async def post(self, url: str, request: Json | str) -> Exchange:
        exchange = Exchange(request)
        payload = jsontext.dumps(request) if isinstance(request, dict) else request
        # As a file, because aiohttp warns of a large body that is given whole.
        body, received = BytesIO(payload.encode()), bytearray()
        try:
            async with self.session.post(url, data=body, headers=HEADERS) as response:
                exchange.status = response.status
                # Piece by piece, so that a stream that hangs or breaks still shows what came.
                async for piece in response.content.iter_any():
                    received += piece
        except aiohttp.ClientError as error:
            exchange.broken = error
        finally:
            exchange.body = received.decode(errors="replace")
            self.exchanges.append(exchange)
        for objection, messages in self.model.refusals:
            raise Failure(f"the provider answered 400: {objection}", messages)
        if broken := exchange.broken:
            raise Failure(f"the connection broke ({type(broken).__name__})", str(broken))
        if exchange.status == 200:
            kind = response.content_type
            require(kind == "text/event-stream", f"the response is {kind}", exchange.body)
            exchange.events = read_events(exchange.body)
        return exchange
