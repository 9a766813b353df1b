"""Three workers on one store, each behind a proxy of its own."""

import asyncio
import io
import json
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stderr

from tests.faults.chaos.people import TENANTS, api_keys
from tests.faults.proxy import Proxy
from tests.support.postgres_servers import PostgresServer
from tests.support.processes import Served
from tests.support.redis_servers import RedisServer
from tests.support.released import Released

WORKERS = 3
LEASE_SECONDS = 3
STORES = {"redis": RedisServer, "postgres": lambda folder: PostgresServer()}


class Seat:
    """A place in the fleet, which one process after another takes."""

    def __init__(self, record, proxy, store_url, provider_url, release):
        self.proxy = proxy
        self.release = release
        """`first` or `current`, for the next process too."""
        self.worker = None
        self._record = record
        self._store_url = store_url
        self._provider_url = provider_url

    async def start(self):
        self.end()
        keys = api_keys(TENANTS[:1] if self.release == "first" else TENANTS)
        env = {
            "LEDGER": self._record.folder,
            "RELEASE": self.release,
            "AGUI_HITL_API_KEYS": json.dumps(keys),
            "OPENAI_BASE_URL": self._provider_url,
            "OPENAI_API_KEY": self.release,
        }
        options = [self._store_url, "--lease", LEASE_SECONDS, "--log-level", "error"]
        if self.release == "first":
            self.worker = Released("tests.faults.chaos.released_app:service", *options, env=env)
        else:
            self.worker = Served("tests.faults.chaos.app:service", "--store", *options, env=env)
        await asyncio.to_thread(self.worker.start)

    def end(self):
        worker, self.worker = self.worker, None
        if worker:
            with redirect_stderr(io.StringIO()) as log:
                worker.__exit__()
            if "Traceback" in log.getvalue():
                self._record.write("broken", why=log.getvalue()[:20_000])


class Fleet:
    def __init__(self, server, seats):
        self.server = server
        self.seats = seats
        self.in_rotation = list(seats)
        """Those that a load balancer would send new requests to."""

    @property
    def old_seats(self):
        return [seat for seat in self.seats if seat.release == "first"]


@asynccontextmanager
async def running_fleet(record, provider_url, store, old_workers):
    async with AsyncExitStack() as stack:
        server = stack.enter_context(STORES[store](record.folder / store))
        seats = []
        for release in ["first"] * old_workers + ["current"] * (WORKERS - old_workers):
            proxy = await stack.enter_async_context(Proxy(server.port))
            seats.append(Seat(record, proxy, server.url_at(proxy.port), provider_url, release))
            stack.callback(seats[-1].end)
        # Every start is waited for even if one fails, so that the stack ends all the processes.
        for error in await asyncio.gather(*(s.start() for s in seats), return_exceptions=True):
            if error:
                raise error
        yield Fleet(server, seats)
