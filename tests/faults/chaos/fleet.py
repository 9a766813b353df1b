"""Three workers on one store, and what is done to them."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from tests.faults.proxy import Proxy
from tests.faults.worker import Worker, start_together
from tests.support.postgres_servers import PostgresServer
from tests.support.redis_servers import RedisServer

LEASE_SECONDS = 3
STORES = {"redis": RedisServer, "postgres": lambda folder: PostgresServer()}


class Fleet:
    def __init__(self, ledger, server, proxies, workers):
        self.workers = workers
        self.in_rotation = list(workers)
        """Those that a load balancer would send new requests to."""
        self._ledger = ledger
        self._server = server
        self._proxies = proxies

    async def harm_workers(self, random, done):
        await self._harm([self._kill, self._freeze, self._terminate], random, done)

    async def harm_store(self, random, done):
        faults = [self._restart_store, self._cut, self._partition, self._lose_reply]
        await self._harm(faults, random, done)

    async def _harm(self, faults, random, done):
        """In whole rounds, so that even the shortest run meets every fault."""
        while True:
            for fault in random.sample(faults, len(faults)):
                await asyncio.sleep(random.uniform(1, 3))
                self._ledger.write("fault", name=await fault(random))
            if done():
                return

    @contextmanager
    def _victim(self, random):
        worker = random.choice(self.workers)
        self.in_rotation.remove(worker)
        yield worker
        self.in_rotation.append(worker)

    async def _kill(self, random):
        with self._victim(random) as worker:
            await worker.restart()
        return "kill -9"

    async def _freeze(self, random):
        with self._victim(random) as worker:
            async with worker.frozen():
                await asyncio.sleep(LEASE_SECONDS + random.uniform(0.5, 2))
        return "worker frozen past its lease"

    async def _terminate(self, random):
        with self._victim(random) as worker:
            worker.terminate(wait=False)
            await worker.exited()
            await worker.restart()
        return "SIGTERM"

    async def _restart_store(self, random):
        await asyncio.to_thread(self._server.kill)
        await asyncio.sleep(random.uniform(0, 1))
        await asyncio.to_thread(self._server.start)
        return "store killed and restarted"

    async def _cut(self, random):
        for proxy in self._proxies:
            proxy.cut()
        return "connections to the store cut"

    async def _partition(self, random):
        proxy = random.choice(self._proxies)
        proxy.down = True
        proxy.cut()
        await asyncio.sleep(random.uniform(0.5, LEASE_SECONDS + 1))
        proxy.down = False
        return "worker cut off from the store"

    async def _lose_reply(self, random):
        for proxy in self._proxies:
            proxy.lose_reply_to(random.choice(["approval_required", "execution", "outcome"]))
        return "replies to commits dropped"


@asynccontextmanager
async def running_fleet(ledger, provider_url, store):
    env = {"LEDGER": ledger.folder, "OPENAI_BASE_URL": provider_url, "OPENAI_API_KEY": "test"}
    async with AsyncExitStack() as stack:
        server = stack.enter_context(STORES[store](ledger.folder / store))
        proxies = [await stack.enter_async_context(Proxy(server.port)) for _ in range(3)]
        options = ["--lease", LEASE_SECONDS, "--log-level", "error"]
        workers = [
            Worker("tests.faults.chaos.app:service", "--store", url, *options, env=env)
            for url in (server.url_at(proxy.port) for proxy in proxies)
        ]
        await start_together(workers, stack)
        yield Fleet(ledger, server, proxies, workers)
