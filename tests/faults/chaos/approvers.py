"""The people who answer a story's calls. They repeat themselves, disagree, edit and overstep."""

import asyncio
import itertools

from tests.faults.chaos import mix
from tests.faults.chaos.people import ROLES, TENANTS, approvers_of, are_met, rules_for


class Approvers:
    """A `card` is one from the chat, or a record from the API. An opinion is a dict for `note`."""

    def __init__(self, client, requester, upgraded):
        """Before the upgrade there is one tenant, and no route to withdraw a call."""
        self._client = client
        self._random = client.random
        self._requester = requester
        self._upgraded = upgraded
        self._numbers = itertools.count()

    def rules(self, card):
        return rules_for(card["toolName"], card["args"], self._requester)

    async def decide(self, card):
        """Answer through the API. After a fault or a race, the call may still wait."""
        await self.before_answering(card)
        if card["toolName"].startswith("pay_jointly"):
            await self._sign(card)
        else:
            people = sorted(approvers_of(self.rules(card)))
            sets = self.opinions([card], people, may_withdraw=self._upgraded)
            await asyncio.gather(*(self.send(card, opinion) for [opinion] in sets))

    async def before_answering(self, card):
        if self._client.happens(0.1):
            await self._overstep(card)
        if card["toolName"] == "pay_promptly":
            await asyncio.sleep(self._random.uniform(0, 1.2))

    def opinions(self, cards, people, may_withdraw=False):
        """Sets of opinions to send at once, each with one for every card."""
        first = [self._opinion(card, people, may_withdraw) for card in cards]
        luck = self._random.random()
        if luck < 0.15:
            self._client.write("fault", name="duplicate answers")
            return [first] * self._random.randint(2, 3)
        if luck < 0.3:
            self._client.write("fault", name="conflicting answers")
            pairs = zip(cards, first, strict=True)
            return [first, [self._opinion(card, people, may_withdraw, p) for card, p in pairs]]
        return [first]

    def _opinion(self, card, people, may_withdraw, unlike=None):
        by = self._random.choice(people)
        yes = {"by": by, "says": "yes"}
        if card["toolName"] == "pay_often" and self._client.happens(0.6):
            yes["remember"] = True
        choices = [yes] * 5 + [{"by": by, "says": "no"}, self._edit(card, by)]
        choices += [{"by": self._requester, "says": "withdraw"}] * may_withdraw
        return self._random.choice([choice for choice in choices if choice != unlike])

    def _edit(self, card, by):
        args = mix.edited(self._random, card["toolName"], card["args"])
        return {"by": by, "says": "yes", "edit": args}

    async def _overstep(self, card):
        """A yes or an edit from someone who may not approve, before anyone who may has spoken."""
        allowed = approvers_of(self.rules(card))
        if self._upgraded and self._client.happens(0.3):
            tenant = self._random.choice([each for each in TENANTS if each != self._client.tenant])
            opinion = {"by": self._random.choice(sorted(allowed)), "says": "yes", "tenant": tenant}
        else:
            near = [self._requester] * 3 + ["operator", "outsider", self._random.choice([*ROLES])]
            by = self._random.choice([name for name in near if name not in allowed])
            opinion = self._random.choice([{"by": by, "says": "yes"}, self._edit(card, by)])
        self._client.write("fault", name="answers from the wrong people")
        await self.send(card, opinion)

    async def _sign(self, card):
        if self._client.happens(0.4):
            card = await self._vote_and_edit(card)
        if card.get("status", "pending") != "pending":
            return
        rules, signed = self.rules(card), {vote["by"] for vote in card.get("votes", ())}
        opinions = []
        for by in self._shuffled(approvers_of(rules) - signed):
            if not are_met(rules, signed):
                signed.add(by)
                opinions += [{"by": by, "says": "yes"}] * self._random.choice([1, 1, 1, 2])
        if self._client.happens(0.2):
            self._client.write("fault", name="conflicting answers")
            other = self._opinion(card, sorted(approvers_of(rules)), may_withdraw=True)
            opinions.insert(self._random.randint(0, len(opinions)), other)
        if self._client.happens(0.5):
            await asyncio.gather(*(self.send(card, opinion) for opinion in opinions))
        else:
            for opinion in opinions:
                await self.send(card, opinion)

    async def _vote_and_edit(self, card):
        """An edit after a vote, a yes that has missed the edit, and perhaps an edit back."""
        voter, editor, late, *_ = self._shuffled(approvers_of(self.rules(card)))
        await self.send(card, {"by": voter, "says": "yes"})
        now = await self.send(card, self._edit(card, editor)) or card
        await self.send(card, {"by": late, "says": "yes"})
        if self._client.happens(0.3):
            now = await self.send(now, {"by": editor, "says": "yes", "edit": card["args"]}) or now
        return now

    def _shuffled(self, people):
        return self._random.sample(sorted(people), len(people))

    def note(self, card, opinion, way):
        """Write down an answer before it is sent. Returns its number and its payload."""
        number, edit = next(self._numbers), opinion.get("edit")
        said = {"tenant": self._client.tenant, **opinion, "edit": bool(edit), "way": way}
        args = edit or card["args"]
        self._client.write("answered", order=args["order"], number=number, args=args, **said)
        payload = {"approved": opinion["says"] == "yes"}
        payload |= {"editedArgs": edit} if edit else {}
        return number, payload | ({"remember": True} if "remember" in opinion else {})

    async def send(self, card, opinion):
        """Returns the approval as it then is, if the answer was acknowledged."""
        number, payload = self.note(card, opinion, "API")
        path, by = f"/approvals/{card['id']}", opinion["by"]
        # The first release knows no revisions, and only a quorum's edit raises one.
        if card["toolName"].startswith("pay_jointly"):
            payload["revision"] = card.get("revision", 0)
        if opinion["says"] == "revoke":
            request = "DELETE", f"{path}/grant", by
        elif opinion["says"] == "withdraw":
            request = "POST", f"{path}/cancel", by, {}
        else:
            request = "POST", f"{path}/decision", by, payload
        tenant = opinion.get("tenant", ...)
        status, body = await self._client.send(*request, tenant=tenant, expecting=(403, 404, 409))
        if status == 200:
            self._client.witness.approval(body, answer=number)
            return body
        if status != 503:
            self._client.write("refused", order=card["args"]["order"], answer=number, code=status)
        return None
