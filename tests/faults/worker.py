"""A worker process that can be killed, frozen and started again from an event loop."""

import asyncio
import signal
from contextlib import asynccontextmanager

from tests.support.processes import Served
from tests.support.serving import http_client


class Worker(Served):
    async def __aenter__(self):
        await asyncio.to_thread(self.__enter__)
        self.http = http_client(self.url)
        # The server closes idle connections, and a request could meet one as it goes.
        self.http.headers["connection"] = "close"
        return self

    async def __aexit__(self, *_):
        await self.http.aclose()
        self.__exit__()

    async def restart(self):
        self.kill()
        await asyncio.to_thread(self.start)

    async def exited(self):
        return await asyncio.to_thread(self.wait)

    @asynccontextmanager
    async def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    async def get(self, path, **params):
        response = await self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    async def decide(self, card, **answer):
        return await self.http.post(f"/approvals/{card['id']}/decision", json=answer)

    async def audit(self, chat, kind):
        page = await self.get("/audit", threadId=chat.thread_id, limit=500)
        return [entry for entry in page["items"] if entry["type"] == kind]


async def start_together(workers, stack):
    """Wait for every start even if one fails, so that the stack ends all the processes."""
    results = await asyncio.gather(*map(stack.enter_async_context, workers), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return workers
