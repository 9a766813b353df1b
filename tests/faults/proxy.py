"""A TCP proxy on loopback, between one worker and its store."""

import asyncio
from contextlib import suppress

from tests.support.serving import eventually

HOST = "127.0.0.1"


class Proxy:
    def __init__(self, port):
        self.down = False
        """While true, new connections are closed at once."""
        self.lost_replies = 0
        self.requests = 0
        """How many times a worker has written. A short request is written at once."""
        self._port = port
        self._trap = None
        self._writers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, HOST, 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"redis://{HOST}:{self.port}/0"
        return self

    async def __aexit__(self, *_):
        self.down = True
        self._server.close()
        self.cut()
        await eventually(lambda: not self._writers)

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    def lose_reply_to(self, audit_type, stay_down=False):
        """Pass on the next commit with such an audit line, and drop its reply."""
        self._trap = b'"type":"%b"' % audit_type.encode(), stay_down

    async def _relay(self, from_worker, to_worker):
        writers, sprung = {to_worker}, asyncio.Event()
        with suppress(OSError):
            if not self.down:
                from_store, to_store = await asyncio.open_connection(HOST, self._port)
                writers.add(to_store)
                self._writers |= writers
                pumps = [
                    asyncio.create_task(self._commands(from_worker, to_store, sprung)),
                    asyncio.create_task(self._replies(from_store, to_worker, sprung)),
                ]
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
                for pump in pumps:
                    pump.cancel()
        self._writers -= writers
        for writer in writers:
            writer.close()

    async def _commands(self, reader, writer, sprung):
        while data := await _read(reader):
            if self._trap and self._trap[0] in data:
                (_, self.down), self._trap = self._trap, None
                sprung.set()
            self.requests += 1
            writer.write(data)

    async def _replies(self, reader, writer, sprung):
        while data := await _read(reader):
            if sprung.is_set():
                self.lost_replies += 1
                return
            writer.write(data)


async def _read(reader):
    try:
        return await reader.read(2**20)
    except OSError:
        return b""
