"""A provider that refuses what `StrictProvider` refuses, fails now and then, and costs little.

It runs in the driver's own event loop, and sends most replies in one write.
"""

import asyncio
import socket
from contextlib import suppress

from aiohttp import web
from msgspec import json

from agui_hitl.testing import rules
from agui_hitl.testing.wire import ChatWriter
from tests.faults.chaos.script import Script, requests_in

STALL_SECONDS = 4
"""Past the adapter's `stall_timeout`."""
_FAULTS = {
    "provider error": 1,
    "provider error in mid-reply": 1,
    "provider stall": 0.5,
    "slow reply": 5,
    None: 92.5,
}
_STREAM = {"Content-Type": "text/event-stream"}


class Provider:
    def __init__(self, record, random):
        self.faulty = True
        self._record = record
        self._random = random
        self._script = Script(record, random)

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=2048).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, http):
        body = json.decode(await http.read())
        story, *others = {each["story"] for each in requests_in(body["messages"])} or {""}
        if others:
            self._record.write("mixed", story, why=f"The model was also shown {others}.")
        if why := " ".join(rules.faults("chat", body)):
            self._record.write("invalid", story, why=why)
            return _failure(400)
        [fault] = self._random.choices([*_FAULTS], [*_FAULTS.values()]) if self.faulty else [None]
        if fault:
            self._record.write("fault", story, name=fault)
        if fault == "provider error":
            return _failure(self._random.choice([429, 500]))
        if fault == "provider stall":
            await asyncio.sleep(STALL_SECONDS)
        # Each release's workers have their release as their API key.
        release = http.headers["Authorization"].removeprefix("Bearer ")
        steps = self._script.reply(body["messages"], rules.tool_names(body), release)
        writer = ChatWriter(body, steps, len(body["messages"]))
        events = [*writer.events(), *writer.ending()]
        if fault == "provider error in mid-reply":
            events[2:] = [_ERROR]
        if not fault:
            return web.Response(body=b"".join(map(_frame, events)), headers=_STREAM)
        return await _dribble(http, events)


_ERROR = {"error": {"message": "It failed.", "type": "server_error", "code": "server_error"}}


def _failure(status):
    return web.json_response(_ERROR, status=status, headers={"x-should-retry": "false"})


async def _dribble(http, events):
    response = web.StreamResponse(headers=_STREAM)
    with suppress(ConnectionError):
        await response.prepare(http)
        for event in events:
            await asyncio.sleep(0.03)
            await response.write(_frame(event))
        await response.write_eof()
    return response


def _frame(event):
    return b"data: %b\n\n" % (event.encode() if isinstance(event, str) else json.encode(event))
