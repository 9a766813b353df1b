"""A story's lines, sorted for the checker. They keep the ledger's order, that of events.

Lines about one order, which stands for one call:
- `proposed`: the provider or a program made the call. A sub-agent's also has a place in its task.
- `answered`: someone is about to send an answer, or to revoke a grant. `args` are those which they
  saw, or wrote as an edit.
- `told`: a client was told where the call stands, with `answer` if that was the reply to one.
- `refused`: an answer got a 4xx status. One that got neither this nor `told` may have been stored.
- `ran`, `returned`: the tool began, and ended.
- `final`: the approval as its tenant's operator lists it once all is quiet.

Lines about the story:
- `opened`: whose it is.
- `stopped`: a client is about to leave the plain endpoint, which means Stop.
- `shown`: the thread's own calls once all is quiet, and again after a probe.
- `stuck`, `broken`: it made no progress, or a response or a worker's log broke the rules.
- `invalid`, `mixed`: a history was invalid, or held two stories.
- `probed`: the thread answered a new message once all was quiet.
- `fault`, `run error`: a fault of a client, the provider or the toolset, and a RUN_ERROR that a
  client saw.

The fleet's story has a `struck` line for each fault of a worker or the store, from `began` to `at`.
"""

import math
from collections import defaultdict

from tests.faults.chaos.people import approvers_of, rules_for

NEVER = math.inf


class Lines:
    """Its attributes are the lists of each kind of line."""

    def __init__(self):
        self._by_kind = defaultdict(list)

    def add(self, line):
        self._by_kind[line["kind"]].append(line)

    def __getattr__(self, kind):
        return self._by_kind[kind]


class Story(Lines):
    def __init__(self, lines):
        super().__init__()
        self.orders = defaultdict(lambda: Order(self))
        for position, line in enumerate(lines):
            # `n` orders lines exactly. `at` is only for comparing them with faults.
            (self.orders[line["order"]] if "order" in line else self).add(line | {"n": position})
        self.tenant, self.requester, self.thread = (
            self.opened[0][name] if self.opened else None
            for name in ("tenant", "requester", "thread")
        )


class Order(Lines):
    def __init__(self, story):
        super().__init__()
        self.story = story

    @property
    def tool(self):
        return self.proposed[0]["tool"]

    @property
    def is_in_task(self):
        return bool(self.proposed[0]["place"])

    @property
    def said(self):
        """All that the service has said of the call."""
        return self.told + self.final

    def rules(self, args):
        return rules_for(self.tool, args, self.story.requester)

    def is_approver(self, answer, args):
        is_of_tenant = answer["tenant"] == self.story.tenant
        return is_of_tenant and answer["by"] in approvers_of(self.rules(args))

    def standing(self, says):
        """The answers of this sort that were not refused."""
        refused = {line["answer"] for line in self.refused}
        return [a for a in self.answered if a["says"] == says and a["number"] not in refused]

    def acknowledged_at(self, answer):
        return next((t["n"] for t in self.told if t.get("answer") == answer["number"]), NEVER)

    def fellows(self):
        """The story's calls of the same agent's same tool, which one grant covers."""
        known = [order for order in self.story.orders.values() if order.proposed]
        return [o for o in known if (o.tool, o.is_in_task) == (self.tool, self.is_in_task)]
