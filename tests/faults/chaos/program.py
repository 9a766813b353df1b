"""One keyed call's story: a program that submits it over and over, and waits for its end."""

import asyncio

from tests.faults.chaos import mix
from tests.faults.chaos.approvers import Approvers


class Program:
    def __init__(self, client):
        self.client = client
        self._approvers = Approvers(client, "program", upgraded=True)
        self._path = f"/calls/{client.name}"
        tool, order = client.random.choice(mix.KEYED_TOOLS), f"{client.story}#0"
        self._body = {"tool": tool, "args": mix.arguments(client.random, tool, order)}
        client.write("opened", tenant=client.tenant, requester="program", thread=None)
        client.write("proposed", order=order, **self._body, place=None, release=None)

    async def hold(self):
        client = self.client
        if (times := client.random.choice([1, 2, 2, 4])) > 1:
            client.write("fault", name="keys submitted several times at once")
        call, *_ = await asyncio.gather(*(self._submit() for _ in range(times)))
        if client.happens(0.05):
            await self._reuse_key()
        card = {"id": call["approvalId"], "toolName": call["tool"], "args": call["args"]}
        while call["status"] == "pending":
            races = [self._withdraw(card)] if client.happens(0.08) else []
            races += [self._submit()] if client.happens(0.3) else []
            await asyncio.gather(self._approvers.decide(card), *races)
            if (call := await self._submit())["status"] == "pending":
                _, card = await client.insist("GET", f"/approvals/{card['id']}", "program")
                client.witness.approval(card)
        while call["open"]:
            call = await self._submit("?wait=10")

    async def _submit(self, query=""):
        _, call = await self.client.insist("PUT", self._path + query, "program", self._body)
        self.client.witness.keyed_call(call)
        return call

    async def _reuse_key(self):
        other = self._body | {"args": self._body["args"] | {"amount": 1000}}
        status, body = await self.client.insist(
            "PUT", self._path, "program", other, expecting=[409]
        )
        assert (status, body.get("code")) == (409, "key_reused"), body

    async def _withdraw(self, card):
        self._approvers.note(card, {"by": "program", "says": "withdraw"}, "key")
        status, call = await self.client.send("DELETE", self._path, "program", expecting=[409])
        if status == 200:
            assert call["status"] == "cancelled", call
            self.client.witness.keyed_call(call)
