"""The requester's side of a thread: runs that may be left, and whose snapshots are witnessed."""

import asyncio
import json

import aiohttp
import msgspec

from tests.faults.chaos.client import RETRY_SECONDS
from tests.faults.chaos.witness import flaws_in
from tests.support.chat import DIALECTS, Run, user
from tests.support.tab import Tab

CONNECT, RUN = "/agent/default/connect", "/agent/default/run"
THOROUGH = 0.1
"""The share of chats whose every event is held against AG-UI's schema, which costs much."""


class Chat:
    def __init__(self, client):
        self.tab = Tab(None, client.random.choice(DIALECTS), thread_id=client.name)
        self.was_stopped = False
        self._client = client
        self._is_thorough = client.happens(THOROUGH)

    async def say(self, steps, path=None):
        await self._insist(self.tab.saying(self._text(steps)), path)

    async def connect(self):
        await self._insist(self.tab.body(messages=[]), CONNECT)

    async def thread(self):
        path = f"/threads/{self._client.name}"
        _, thread = await self._client.insist("GET", path, "requester")
        self._client.witness.snapshot(thread["messages"])
        return thread

    async def replay(self):
        """Start another thread with the last snapshot. The provider judges what comes of it."""
        messages = [*self.tab.messages, user(self._text([]))]
        body = self.tab.body(threadId=f"replay-of-{self._client.name}", messages=messages)
        if await self._events(body, RUN):
            self._client.write("fault", name="replays of a paused thread")

    async def run(self, body, path=None, keep=True):
        """Whether it reached RUN_FINISHED. With `keep`, the tab then holds what it showed."""
        if not (events := await self._events(body, path)):
            return False
        if self._is_thorough:
            Run(events)
        snapshots = [each["messages"] for each in events if each["type"] == "MESSAGES_SNAPSHOT"]
        for snapshot in snapshots:
            self._client.witness.snapshot(snapshot)
            for why in flaws_in(snapshot):
                self._client.write("invalid", why=why, snapshot=snapshot)
        if events[-1]["type"] != "RUN_FINISHED":
            self._client.write("run error", code=events[-1]["code"])
            return False
        if keep:
            self._take(body, events, snapshots)
        return True

    def _take(self, body, events, snapshots):
        if self._is_thorough:
            self.tab.take(body, events)
        else:
            self.tab.messages = [each for each in snapshots[-1] if each["role"] != "activity"]
            self.tab.interrupts = events[-1].get("outcome", {}).get("interrupts", [])
        for card in self.tab.cards:
            self._client.witness.approval(card)

    def _text(self, steps):
        return json.dumps({"story": self._client.story, "steps": steps})

    async def _insist(self, body, path):
        while not await self.run(body, path):
            await asyncio.sleep(RETRY_SECONDS)

    async def _events(self, body, path):
        client = self._client
        leaves = path is None and client.happens(0.04)
        path = path or client.random.choice(["/", RUN])
        if leaves and path == "/":
            self.was_stopped = True
            client.write("stopped")
        try:
            async with client.open("POST", path, "requester", body) as response:
                if leaves and response.status == 200:
                    client.write("fault", name="client left")
                    await asyncio.sleep(client.random.uniform(0, 0.1))
                    return response.close()
                text = await response.read()
        except aiohttp.ClientError:
            return None
        assert response.status in (200, 409, 503), f"{response.status} {text}"
        frames = [each for each in text.split(b"\n\n")[:-1] if not each.startswith(b":")]
        return [msgspec.json.decode(each.removeprefix(b"data: ")) for each in frames]
