"""One story's way to the fleet, and to the ledger."""

import asyncio
from dataclasses import dataclass

import aiohttp
from msgspec import json

from tests.faults.chaos.fleet import Fleet
from tests.faults.chaos.people import key_of
from tests.faults.chaos.record import Record
from tests.faults.chaos.witness import Witness

RETRY_SECONDS = 0.3


@dataclass
class World:
    fleet: Fleet
    record: Record
    session: aiohttp.ClientSession
    approvals: int = 0
    """How many the clients have heard of."""

    def count_approval(self):
        self.approvals += 1


class Client:
    def __init__(self, world, tenant, name, random):
        self.tenant, self.name, self.random = tenant, name, random
        self.story = f"{tenant or ''}/{name}"
        self.record = world.record
        self.witness = Witness(world.record, self.story, world.count_approval)
        self._world = world

    def write(self, kind, **fields):
        self.record.write(kind, self.story, **fields)

    def happens(self, chance):
        return self.random.random() < chance

    def open(self, method, path, person, body=None, tenant=...):
        """Begin a request to any worker, as a person of this story's tenant or of another."""
        key = key_of(self.tenant if tenant is ... else tenant, person)
        url = self.random.choice(self._world.fleet.in_rotation).worker.url + path
        headers = {"X-API-Key": key, "Content-Type": "application/json"}
        data = None if body is None else json.encode(body)
        return self._world.session.request(method, url, data=data, headers=headers)

    async def send(self, *request, expecting=(), **options):
        """The status and the body. A lost connection leaves the same doubt as a 503."""
        try:
            async with self.open(*request, **options) as response:
                status, body = response.status, await response.read()
        except aiohttp.ClientError:
            return 503, None
        assert status in (200, 503, *expecting), f"{request}: {status} {body}"
        return status, json.decode(body)

    async def insist(self, *request, **options):
        while (reply := await self.send(*request, **options))[0] == 503:
            await asyncio.sleep(RETRY_SECONDS)
        return reply
