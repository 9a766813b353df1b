"""One thread's users, who repeat themselves, contradict each other and leave."""

import asyncio
import json

import httpx

from tests.support.chat import DIALECTS, Chat, Run, parse

TOOLS = ["pay"] * 7 + ["pay_idempotently"] * 2 + ["pay_promptly"]
CONNECT = "/agent/default/connect"


class Conversation:
    def __init__(self, name, fleet, ledger, random):
        self.chat = Chat(None, random.choice(DIALECTS), thread_id=name)
        self.orders = {}
        """By approval id."""
        self._fleet = fleet
        self._ledger = ledger
        self._random = random

    async def hold(self):
        for _ in range(self._random.randint(1, 3)):
            tools = self._random.choices(TOOLS, k=self._random.choice([1, 1, 1, 2, 3]))
            body = self.chat.saying(json.dumps(tools))
            while not await self._run(self.chat, body):
                await asyncio.sleep(0.2)
            while cards := await self._open_cards():
                await self._answer(cards)

    async def probe(self):
        """Returns once the thread has answered a new message."""
        await self._open_cards()
        body = self.chat.saying("[]")
        while not await self._run(self.chat, body, "/agent/default/run"):
            await asyncio.sleep(0.2)
        assert [message["content"] for message in self.chat.messages[-2:]] == ["[]", "That is all."]

    async def _open_cards(self):
        while not await self._run(self.chat, self.chat.body(messages=[]), CONNECT):
            await asyncio.sleep(0.2)
        return self.chat.cards

    async def _answer(self, cards):
        first = [self._payload(card) for card in cards]
        answers, luck = [first], self._random.random()
        if luck < 0.25:
            answers += [first] * self._random.randint(1, 3)
            self._ledger.write("fault", name="duplicate answers")
        elif luck < 0.5:
            answers += [
                [self._payload(card, unlike=p) for card, p in zip(cards, first, strict=True)]
            ]
            self._ledger.write("fault", name="conflicting answers")
        if any(card["toolName"] == "pay_promptly" for card in cards):
            await asyncio.sleep(self._random.uniform(0, 1.2))
        await asyncio.gather(*(self._send(cards, payloads) for payloads in answers))

    def _payload(self, card, unlike=None):
        edited = card["args"] | {"amount": self._random.randrange(1000, 10**6)}
        yes, no = {"approved": True}, {"approved": False}
        choices = [yes, yes, yes, no, yes | {"editedArgs": edited}]
        return self._random.choice([choice for choice in choices if choice != unlike])

    async def _send(self, cards, payloads):
        by = self._random.choice([self.chat.dialect, self.chat.dialect, "REST"])
        said = []
        for card, payload in zip(cards, payloads, strict=True):
            args = payload.get("editedArgs", card["args"])
            status = "approved" if payload["approved"] else "rejected"
            said.append({"order": args["order"], "status": status, "amount": args["amount"]})
            self._ledger.write("answered", by=by, **said[-1])
        if by == "REST":
            await asyncio.gather(*map(self._decide, cards, payloads, said))
        else:
            tab = self.chat.tab()
            await self._run(tab, tab.answering(*payloads))

    async def _decide(self, card, payload, said):
        try:
            response = await self._worker().decide(card, **payload)
        except httpx.TransportError:
            return
        if self._expected(response) == 200:
            # A no agrees with an expiry, and the reply says which it was.
            expired = said["status"] == "rejected" and response.json()["status"] == "expired"
            self._ledger.write("acknowledged", **said | ({"status": "expired"} if expired else {}))

    async def _run(self, chat, body, path=None):
        """The run, if it reached RUN_FINISHED."""
        leaves = path is None and self._random.random() < 0.06
        path = path or self._random.choice(["/", "/agent/default/run"])
        try:
            async with self._worker().http.stream("POST", path, json=body) as response:
                if leaves and response.status_code == 200:
                    self._ledger.write("fault", name="client left")
                    if path == "/":
                        self._ledger.write("stopped", thread=chat.thread_id)
                    return await asyncio.sleep(self._random.uniform(0, 0.1))
                await response.aread()
        except httpx.TransportError:
            return None
        if self._expected(response) != 200:
            return None
        run = Run(parse(response.text))
        for snapshot in run.snapshots:
            self._note_decisions(snapshot)
        if run.error:
            self._ledger.write("run error", code=run.error)
            return None
        chat.take(body, run.events)
        self.orders |= {card["id"]: card["args"]["order"] for card in chat.cards}
        return run

    def _note_decisions(self, snapshot):
        """A result in a snapshot tells the user what was decided and what came of it."""
        calls = {call["id"]: call for message in snapshot for call in message.get("toolCalls", ())}
        for message in snapshot:
            if approval := message.get("metadata", {}).get("approval"):
                args = json.loads(calls[message["toolCallId"]]["function"]["arguments"])
                self._ledger.write(
                    "acknowledged",
                    order=args["order"],
                    amount=args["amount"],
                    status=approval["status"],
                    outcome=message["metadata"]["status"],
                )

    def _expected(self, response):
        assert response.status_code in (200, 409, 503), f"{response.status_code} {response.text}"
        return response.status_code

    def _worker(self):
        return self._random.choice(self._fleet.in_rotation)
