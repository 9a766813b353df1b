"""The suite's side of the reference agent: its model provider and the effects of its tools.

Each scenario has a counter of its own. Its name is in every user message and in the tools'
arguments, which is how one backend serves many scenarios at once.
"""

import asyncio
import json
import re
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from .history import provider_objections
from .replies import Reply, reply
from .verdicts import Json

COUNTER = re.compile(r"counter-[0-9a-f]{12}")

Demand = Callable[[list[Json]], Iterable[str]]
"""One provider's own objections to a history."""

Limit = Callable[[list[Json]], Json | None]
"""The error for a history that passes a limit. A server cannot foresee it, and may try again."""

LARGEST_REQUEST = 64 * 2**20


@dataclass
class Model:
    """Plays its script in order; after that, each reply is a new sentence."""

    script: deque[Reply] = field(default_factory=deque)
    demands: list[Demand] = field(default_factory=lambda: [provider_objections])
    limits: list[Limit] = field(default_factory=list)
    down: bool = False
    requests: list[Json] = field(default_factory=list)
    refusals: list[tuple[str, list[Json]]] = field(default_factory=list)
    last_words: str = ""

    def will(self, *replies: Reply) -> None:
        self.script.extend(replies)

    def respond(self, request: Json) -> web.Response:
        messages = request["messages"]
        objections = [objection for demand in self.demands for objection in demand(messages)]
        if not request.get("stream"):
            objections.append("this provider only streams")
        if objections:
            self.refusals.append((objections[0], messages))
            return _error(400, objections[0])
        for limit in self.limits:
            if error := limit(messages):
                return _error(400, **error)
        if self.down:
            return _error(500, "the model is down")
        self.requests.append(request)
        if self.script:
            return _event_stream(self.script.popleft())
        self.last_words = f"This is reply number {len(self.requests)}."
        return _event_stream(reply(text=self.last_words))


@dataclass(frozen=True)
class Execution:
    tool: str
    args: Json
    receipt: str = field(default_factory=lambda: f"receipt-{secrets.token_hex(6)}")
    """The tool's result. Nobody can know it without running the tool."""


@dataclass
class Tools:
    """Records each execution as it starts. While `release` is clear, none returns."""

    executions: list[Execution] = field(default_factory=list)
    fault: str | None = None
    started: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.release.set()

    async def execute(self, tool: str, args: Json) -> Json:
        execution = Execution(tool, args)
        self.executions.append(execution)
        self.started.set()
        await self.release.wait()
        return {"fault": self.fault} if self.fault else {"result": execution.receipt}


@dataclass
class Counter:
    name: str = field(default_factory=lambda: f"counter-{secrets.token_hex(6)}")
    model: Model = field(default_factory=Model)
    tools: Tools = field(default_factory=Tools)


class Backend:
    def __init__(self) -> None:
        self.url = ""
        self._counters: dict[str, Counter] = {}

    def new_counter(self) -> Counter:
        counter = Counter()
        self._counters[counter.name] = counter
        return counter

    @asynccontextmanager
    async def serving(self, port: int = 0) -> AsyncIterator["Backend"]:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/tools/{name}", self._execute)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()

    async def _counter_of(self, request: web.Request) -> Counter | None:
        found = COUNTER.search(await request.text())
        return self._counters.get(found[0]) if found else None

    async def _complete(self, request: web.Request) -> web.Response:
        counter = await self._counter_of(request)
        if counter is None:
            return _error(400, "the history holds none of the user's messages")
        return counter.model.respond(await request.json())

    async def _execute(self, request: web.Request) -> web.Response:
        counter = await self._counter_of(request)
        if counter is None:
            raise web.HTTPNotFound(text="the arguments name no known counter")
        outcome = await counter.tools.execute(request.match_info["name"], await request.json())
        return web.json_response(outcome)


def _error(status: int, message: str, **details: object) -> web.Response:
    kind = "invalid_request_error" if status == 400 else "server_error"
    body = {"error": {"message": message, "type": kind, **details}}
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})


def _event_stream(frames: Reply) -> web.Response:
    head = {"id": f"chatcmpl-{secrets.token_hex(8)}"}
    lines = [f if isinstance(f, str) else f"data: {json.dumps(head | f)}" for f in frames]
    return web.Response(text="\n\n".join(lines) + "\n\n", content_type="text/event-stream")
