"""One thread's users, who repeat themselves, contradict each other and leave."""

import asyncio
import json
from contextlib import suppress

import httpx

from tests.faults.chaos.script import name_of
from tests.support.chat import DIALECTS, Run, calls_in, parse
from tests.support.tab import Tab

TOOLS = ["pay"] * 7 + ["pay_idempotently"] * 2 + ["pay_promptly"]
TOOLS += ["pay_later"] * 5 + ["pay_soon"]
WITHDRAWAL = {"approved": None}
CONNECT, RUN = "/agent/default/connect", "/agent/default/run"


class Conversation:
    def __init__(self, name, fleet, ledger, random):
        self.chat = Tab(None, random.choice(DIALECTS), thread_id=name)
        self.orders = {}
        """By approval id."""
        self._fleet = fleet
        self._ledger = ledger
        self._random = random

    async def hold(self):
        for _ in range(self._random.randint(1, 3)):
            steps = [self._step() for _ in range(self._random.choice([1, 1, 1, 2, 3]))]
            decided = [each for each in await self._pending() if self._random.random() < 0.5]
            await asyncio.gather(self._say(steps), *map(self._answer_elsewhere, decided))
            while cards := await self._open_cards():
                await self._answer(cards, [self.chat.dialect, self.chat.dialect, "REST"])
            await self._ask_again()
        while pending := await self._pending():
            await asyncio.gather(*map(self._answer_elsewhere, pending))

    async def account(self):
        """What the thread shows of its calls, as the fields of a `shown` line."""
        thread = await self._thread()
        messages, last_run = thread["messages"], (thread["runs"] or [{}])[-1]
        results = {
            each["toolCallId"]: each["metadata"] for each in messages if "toolCallId" in each
        }
        replies = [each for each in messages if each["role"] == "assistant"]
        words = {word for each in replies for word in each.get("content", "").split()}
        calls = [
            {
                "tool": call["function"]["name"],
                "status": results.get(call["id"], {}).get("status"),
                "background": results.get(call["id"], {}).get("background", False),
                "reported": name_of(call) in words,
            }
            for call in calls_in(messages)
        ]
        joined = [each for each in (*results.values(), *_subcalls(messages)) if "joined" in each]
        return {
            "thread": self.chat.thread_id,
            "running": thread["status"] == "running",
            "code": last_run.get("code"),
            "calls": calls,
            "joined": len(joined),
        }

    async def probe(self):
        """Returns once the thread has answered a new message."""
        await self._open_cards()
        await self._say([], RUN)
        said = [message.get("content") for message in self.chat.messages]
        assert said[said.index("[]") + 1].startswith("That is all.")

    def _step(self):
        if self._random.random() < 0.25:
            return self._random.choices(TOOLS, k=self._random.choice([1, 1, 2]))
        return self._random.choice(TOOLS)

    async def _say(self, steps, path=None):
        body = self.chat.saying(json.dumps(steps))
        while not await self._run(self.chat, body, path):
            await asyncio.sleep(0.2)

    async def _ask_again(self):
        """Nothing can end the call meanwhile, so the one that repeats it has to join it."""
        for approval in await self._pending():
            if approval["toolName"] == "pay_later" and self._random.random() < 0.3:
                step = {"tool": "pay_later", "args": approval["args"]}
                await self._say([[step] if approval["agent"] == "billing" else step], RUN)

    async def _thread(self):
        while True:
            with suppress(httpx.TransportError):
                response = await self._worker().http.get(f"/threads/{self.chat.thread_id}")
                if self._expected(response) == 200:
                    return response.json()
            await asyncio.sleep(0.2)

    async def _pending(self):
        pending = (await self._thread())["approvals"] if self.chat.messages else []
        self.orders |= {each["id"]: each["args"]["order"] for each in pending}
        return pending

    async def _answer_elsewhere(self, approval):
        await asyncio.sleep(self._random.uniform(0, 0.2))
        await self._answer([approval], ["REST"])

    async def _open_cards(self):
        while not await self._run(self.chat, self.chat.body(messages=[]), CONNECT):
            await asyncio.sleep(0.2)
        return self.chat.cards

    async def _answer(self, cards, ways):
        may_withdraw = ways == ["REST"]
        first = [self._payload(card, may_withdraw) for card in cards]
        answers, luck = [first], self._random.random()
        if luck < 0.25:
            answers += [first] * self._random.randint(1, 3)
            self._ledger.write("fault", name="duplicate answers")
        elif luck < 0.5:
            pairs = zip(cards, first, strict=True)
            answers += [[self._payload(card, may_withdraw, unlike=p) for card, p in pairs]]
            self._ledger.write("fault", name="conflicting answers")
        if any(card["toolName"] == "pay_promptly" for card in cards):
            await asyncio.sleep(self._random.uniform(0, 1.2))
        await asyncio.gather(*(self._send(cards, payloads, ways) for payloads in answers))

    def _payload(self, card, may_withdraw, unlike=None):
        edited = card["args"] | {"amount": self._random.randrange(1000, 10**6)}
        yes, no = {"approved": True}, {"approved": False}
        choices = [yes, yes, yes, no, yes | {"editedArgs": edited}, *[WITHDRAWAL] * may_withdraw]
        return self._random.choice([choice for choice in choices if choice != unlike])

    async def _send(self, cards, payloads, ways):
        by = self._random.choice(ways)
        said = []
        for card, payload in zip(cards, payloads, strict=True):
            args = payload.get("editedArgs", card["args"])
            status = {True: "approved", False: "rejected", None: "cancelled"}[payload["approved"]]
            said.append({"order": args["order"], "status": status, "amount": args["amount"]})
            self._ledger.write("answered", by=by, **said[-1])
        if by == "REST":
            await asyncio.gather(*map(self._decide, cards, payloads, said))
        else:
            tab = self.chat.tab()
            await self._run(tab, tab.answering(*payloads))

    async def _decide(self, card, payload, said):
        try:
            if payload == WITHDRAWAL:
                response = await self._worker().http.post(
                    f"/approvals/{card['id']}/cancel", json={}
                )
            else:
                response = await self._worker().decide(card, **payload)
        except httpx.TransportError:
            return
        if self._expected(response) == 200:
            # A no agrees with an expiry and with a withdrawal, and the reply says which it was.
            status = response.json()["status"]
            agrees = said["status"] == "rejected" and status in ("expired", "cancelled")
            self._ledger.write("acknowledged", **said | ({"status": status} if agrees else {}))

    async def _run(self, chat, body, path=None):
        """The run, if it reached RUN_FINISHED."""
        leaves = path is None and self._random.random() < 0.06
        path = path or self._random.choice(["/", RUN])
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
                arguments = calls[message["toolCallId"]]["function"]["arguments"]
                self._note_decision(json.loads(arguments), approval, message["metadata"]["status"])
        for step in _subcalls(snapshot):
            if approval := step.get("approval"):
                self._note_decision(json.loads(step["arguments"]), approval, step["status"])

    def _note_decision(self, args, approval, outcome):
        if approval["status"] != "pending":
            said = {"order": args["order"], "amount": args["amount"], "status": approval["status"]}
            ended = {} if outcome in ("ready", "running") else {"outcome": outcome}
            self._ledger.write("acknowledged", **said, **ended)

    def _expected(self, response):
        assert response.status_code in (200, 409, 503), f"{response.status_code} {response.text}"
        return response.status_code

    def _worker(self):
        return self._random.choice(self._fleet.in_rotation)


def _subcalls(messages):
    work = [each["content"] for each in messages if each.get("activityType") == "subagent_work"]
    return [step for each in work for step in each["steps"] if step["type"] == "call"]
