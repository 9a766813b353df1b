"""One thread's story: its messages, and the answers to all that they lead to."""

import asyncio

from tests.faults.chaos.approvers import Approvers
from tests.faults.chaos.chat import RUN, Chat
from tests.faults.chaos.client import RETRY_SECONDS
from tests.faults.chaos.mix import BACKGROUND_TOOLS
from tests.faults.chaos.people import approvers_of, are_met


class Conversation:
    def __init__(self, client, messages, upgraded):
        self.client = client
        self.chat = Chat(client)
        self._messages = list(messages)
        self._approvers = Approvers(client, "requester", upgraded)
        self._random = client.random
        self._uses_background = False
        self._grantable = None
        self._outage = None
        client.write("opened", tenant=client.tenant, requester="requester", thread=client.name)

    async def pause(self):
        """Send the next message, and leave its cards open for `finish`."""
        steps = self._messages.pop(0)
        waiting = [each for each in await self._pending() if self.client.happens(0.5)]
        self._uses_background |= _may_wait_in_background(steps)
        await asyncio.gather(self.chat.say(steps), *map(self._answer_elsewhere, waiting))

    async def finish(self):
        while True:
            await self._answer_cards()
            await self._ask_again()
            if not self._messages:
                break
            await self._pause_and_perhaps_revoke()
        while pending := await self._pending():
            await asyncio.gather(*map(self._answer_elsewhere, pending))

    async def hold(self):
        await self.pause()
        await self.finish()

    async def _pause_and_perhaps_revoke(self):
        if not (self._grantable and self.client.happens(0.35)):
            return await self.pause()
        by = self._random.choice(["requester", "operator", "finance-1"])
        revocation = self._approvers.send(self._grantable, {"by": by, "says": "revoke"})
        if self.client.happens(0.3):
            return await asyncio.gather(self.pause(), revocation)
        await revocation
        return await self.pause()

    async def _pending(self):
        if not self._uses_background:
            return []
        pending = (await self.chat.thread())["approvals"]
        for approval in pending:
            self.client.witness.approval(approval)
        return pending

    async def _ask_again(self):
        """Nothing can end the call meanwhile, so the one that repeats it has to join it."""
        for approval in await self._pending() if self.client.happens(0.5) else ():
            if approval["toolName"] == "pay_later":
                step = {"tool": "pay_later", "args": approval["args"]}
                await self.chat.say([[step] if approval["agent"] == "billing" else step], RUN)

    async def _answer_elsewhere(self, approval):
        await asyncio.sleep(self._random.uniform(0, RETRY_SECONDS))
        if approval["toolName"] == "pay_remotely" and not self._outage:
            self._begin_outage()
        await self._approvers.decide(approval)

    def _begin_outage(self):
        record, self._outage = self.client.record, f"outage-{self.client.tenant}-{self.client.name}"
        record.hold(self._outage)
        self.client.write("fault", name="toolset down")
        asyncio.get_running_loop().call_later(
            self._random.uniform(1, 5), record.release, self._outage
        )

    async def _answer_cards(self):
        if self.chat.tab.cards and self.client.happens(0.05):
            await self.chat.replay()
        while cards := self.chat.tab.cards:
            self._grantable = next((c for c in cards if c["canRemember"]), self._grantable)
            own = [card for card in cards if self._is_for_the_requester(card)]
            own = own if self.client.happens(0.7) else []
            others = [card for card in cards if card not in own]
            is_current, *_ = await asyncio.gather(
                self._answer_in_chat(cards, own), *map(self._approvers.decide, others)
            )
            if not is_current:
                await self.chat.connect()

    def _is_for_the_requester(self, card):
        return are_met(self._approvers.rules(card), {"requester"})

    async def _answer_in_chat(self, cards, own):
        """Whether the tab now shows the thread as it is."""
        if not own:
            # Their yes to a call that is for others only brings the card back.
            card = cards[0]
            is_barred = "requester" not in approvers_of(self._approvers.rules(card))
            if is_barred and self.client.happens(0.05):
                self.client.write("fault", name="answers from the wrong people")
                await self._send(cards, [card], [{"by": "requester", "says": "yes"}], keep=False)
            return False
        await asyncio.gather(*map(self._approvers.before_answering, own))
        sets = self._approvers.opinions(own, ["requester"])
        if len(sets) == 1:
            return await self._send(cards, own, sets[0], keep=own == cards) and own == cards
        await asyncio.gather(*(self._send_either_way(cards, own, each) for each in sets))
        return False

    async def _send_either_way(self, cards, own, opinions):
        if self.client.happens(0.3):
            await asyncio.gather(*map(self._approvers.send, own, opinions))
        else:
            await self._send(cards, own, opinions, keep=False)

    async def _send(self, cards, answered, opinions, keep):
        tab = self.chat.tab
        payloads = {
            card["id"]: self._approvers.note(card, opinion, tab.dialect)[1]
            for card, opinion in zip(answered, opinions, strict=True)
        }
        body = tab.answering(*(payloads.get(card["id"], ...) for card in cards))
        return await self.chat.run(body, keep=keep)


def _may_wait_in_background(steps):
    return any(
        _may_wait_in_background(step)
        if isinstance(step, list)
        else step in (*BACKGROUND_TOOLS, "pay_remotely")
        for step in steps
    )
