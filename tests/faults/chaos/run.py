"""The run on one store: stories under faults, then calm, then the final accounts."""

import asyncio
import itertools
import time
import traceback
from dataclasses import dataclass
from random import Random

import aiohttp

from tests.faults.chaos import accounts, mix
from tests.faults.chaos.client import Client, World
from tests.faults.chaos.conversation import Conversation
from tests.faults.chaos.faults import Faults
from tests.faults.chaos.fleet import running_fleet
from tests.faults.chaos.people import TENANTS
from tests.faults.chaos.program import Program
from tests.faults.chaos.provider import Provider

STUCK_SECONDS = 300
"""Nothing moves while Redis loads its data after a restart, so this must be well above that."""
MOST_FAILURES = 100
MOST_PARKED = 1000
PROGRESS_SECONDS = 30
KINDS = ["mixed", "keyed", "mixed", "keyed", "repetitive", "keyed", "mixed", "mixed"]


@dataclass(frozen=True)
class Plan:
    store: str
    approvals: int
    seed: int = 1
    """It fixes what each story sets out to do. How they interleave is up to the machine."""
    clients: int = 5
    old_workers: int = 0
    """How many workers start on the first release."""
    seconds: float = 600
    """No story begins after this long, and the accounts get as long again."""

    @property
    def spacing(self):
        """A long run has its faults further apart, and still has far more of them."""
        return min(3, max(1, self.approvals / 500))


async def run(record, plan, say=lambda text: None):
    # Workers close a connection after five idle seconds, and a request could meet it as it goes.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
    async with (
        asyncio.timeout(2 * plan.seconds + STUCK_SECONDS),
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session,
        Provider(record, Random(f"{plan.seed}/provider")) as provider,
        running_fleet(record, provider.url, plan.store, plan.old_workers) as fleet,
    ):
        running = _Run(World(fleet, record, session), plan)
        reporter = asyncio.create_task(running.report_progress(say))
        try:
            await running.storm()
            provider.faulty = False
            await running.settle_accounts()
        finally:
            reporter.cancel()


class _Run:
    def __init__(self, world, plan):
        self._world = world
        self._plan = plan
        self._deadline = time.monotonic() + plan.seconds
        self._stage = "under faults"
        self._names = self._every_name()
        self._parked = []
        """Conversations that paused before the deploy ended, to be answered after it."""
        self._before_upgrade = 0
        self._threads = []
        """All that is kept of a finished conversation: tenant, name, and whether it was stopped."""
        self._failures = 0

    async def report_progress(self, say):
        while True:
            await asyncio.sleep(PROGRESS_SECONDS)
            old = len(self._world.fleet.old_seats)
            counts = f"{self._world.approvals:,} approvals, {self._failures} stories failed"
            say(f"{self._stage}, {counts}" + (f", {old} workers to replace" if old else ""))

    async def storm(self):
        plan, world = self._plan, self._world
        faults = Faults(world.fleet, world.record, self._progress, plan.spacing)
        async with asyncio.TaskGroup() as group:
            harms = [
                group.create_task(faults.harm_workers(Random(f"{plan.seed}/workers"))),
                group.create_task(faults.harm_store(Random(f"{plan.seed}/store"))),
            ]
            for _ in range(plan.clients):
                group.create_task(self._tell_stories(harms))

    async def settle_accounts(self):
        # What the clients hear from here on is no new approval.
        world = World(self._world.fleet, self._world.record, self._world.session)
        deadline, owing = time.monotonic() + accounts.SETTLING_SECONDS, set()

        async def read(client, was_stopped):
            account = await accounts.write_account(client, was_stopped, deadline)
            if any(call["background"] and not call["reported"] for call in account["calls"]):
                owing.add(client.story)

        async def probe(client, was_stopped):
            await accounts.probe(client, was_stopped, client.story in owing)

        await self._for_each_thread(world, "reading", read)
        self._stage = "listing the approvals"
        for tenant in TENANTS:
            await accounts.write_finals(self._client(world, tenant, "operator"))
        await self._for_each_thread(world, "probing", probe)

    def _progress(self):
        """From 0 to 1. However long the deploy takes, half of the approvals come after it."""
        if time.monotonic() > self._deadline or self._failures > MOST_FAILURES:
            return 1
        heard, wanted = self._world.approvals, self._plan.approvals
        if self._world.fleet.old_seats:
            self._before_upgrade = heard
        return (heard - max(0, self._before_upgrade - wanted / 2)) / wanted

    def _every_name(self):
        """Tenants have the same thread ids and keys, at the same time."""
        for number in itertools.count():
            if self._world.fleet.old_seats:
                yield None, f"first-{number}"
            else:
                yield from ((each, f"{KINDS[number % len(KINDS)]}-{number}") for each in TENANTS)

    def _client(self, world, tenant, name):
        return Client(world, tenant, name, Random(f"{self._plan.seed}/{tenant}/{name}"))

    async def _tell_stories(self, harms):
        while not all(harm.done() for harm in harms):
            if self._parked and not self._world.fleet.old_seats:
                await self._finish_parked()
            else:
                await self._tell_story(self._client(self._world, *next(self._names)))
        while self._parked:
            await self._finish_parked()

    async def _tell_story(self, client):
        kind = client.name.partition("-")[0]
        if kind == "keyed":
            await self._attempt(client, Program(client).hold())
            return
        messages = getattr(mix, f"{kind}_messages")(client.random)
        conversation = Conversation(client, messages, upgraded=kind != "first")
        if kind == "first" and len(self._parked) < MOST_PARKED and client.happens(0.3):
            if await self._attempt(client, conversation.pause()):
                self._parked.append(conversation)
        else:
            await self._finish(conversation, conversation.hold())

    async def _finish_parked(self):
        conversation = self._parked.pop()
        await self._finish(conversation, conversation.finish())

    async def _finish(self, conversation, work):
        client = conversation.client
        if await self._attempt(client, work):
            self._threads.append((client.tenant, client.name, conversation.chat.was_stopped))

    async def _for_each_thread(self, world, doing, work):
        threads = enumerate(self._threads, 1)

        async def take_turns():
            for number, (tenant, name, was_stopped) in threads:
                self._stage = f"{doing} thread {number:,} of {len(self._threads):,}"
                client = self._client(world, tenant, name)
                await self._attempt(client, work(client, was_stopped))

        await asyncio.gather(*(take_turns() for _ in range(self._plan.clients)))

    async def _attempt(self, client, work):
        """On a busy machine a story may be slow. It is stuck only if none of its calls moves."""
        now = asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(STUCK_SECONDS) as patience:
                client.witness.on_progress = lambda: (
                    patience.expired() or patience.reschedule(now() + STUCK_SECONDS)
                )
                await work
        except TimeoutError:
            client.write("stuck")
        except Exception:  # A reply of the wrong shape must not end a run of an hour.
            client.write("broken", why=traceback.format_exc())
        else:
            return True
        finally:
            client.witness.on_progress = lambda: None
        self._failures += 1
        return False
