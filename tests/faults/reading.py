"""A stream that a test can look into while it is open."""

import asyncio

import httpx

from tests.support.chat import parse
from tests.support.serving import eventually


class Reading:
    def __init__(self, chat, body, path=None):
        self.text = ""
        self._chat, self._body = chat, body
        self._task = asyncio.create_task(self._read(path or chat.path))

    @classmethod
    def rejoining(cls, chat):
        return cls(chat, chat.body(messages=[]), "/agent/default/connect")

    async def until(self, text):
        await eventually(lambda: text in self.text or self._task.done())
        assert text in self.text

    async def run(self):
        """Wait for the end, and bring the chat up to date."""
        assert await self._task, f"The stream broke off after: {self.text}"
        return self._chat.take(self._body, parse(self.text))

    async def last_event(self):
        assert await self._task, f"The stream broke off after: {self.text}"
        return parse(self.text)[-1]

    async def broke_off(self):
        return not await self._task

    async def _read(self, path):
        try:
            async with self._chat.http.stream("POST", path, json=self._body) as response:
                async for text in response.aiter_text():
                    self.text += text
        except httpx.TransportError:
            return False
        assert response.status_code == 200, self.text
        return True
