"""Which paused threads a store is filled with. The service itself makes their moulds."""

import random
import time
from dataclasses import dataclass, replace

from agui_hitl import Caller, Service
from agui_hitl.stores import Commit
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from benchmarks.scale.moulds import Copy, Mould, order_number
from benchmarks.script import Script
from benchmarks.targets import office

FEW = 20
"""So many of the oldest threads wait for the role `legal`, and all others for `finance`."""
CLERKS = 50

_REASONS = (
    "damaged in transit",
    "never arrived",
    "wrong size",
    "charged twice",
    "missing parts",
    "came too late",
    "faulty zip",
)
_AGENTS = {"refund": "shop", "reship": "warehouse", "settle": "shop"}
_SHORT_TIMEOUT = 120
_QUIET_SECONDS = 600
"""A worker that starts reads the audit trail of the last minutes, so the backlog is older."""


@dataclass(frozen=True)
class Moulds:
    common: list[Mould]
    rare: Mould
    hasty: Mould


@dataclass(frozen=True)
class Backlog:
    """Threads that were paused one a second, or faster if the oldest would have expired by now."""

    moulds: Moulds
    size: int
    until: int

    @classmethod
    def of(cls, moulds: Moulds, size: int) -> "Backlog":
        return cls(moulds, size, int(time.time()) - _QUIET_SECONDS)

    def __getitem__(self, number: int) -> Copy:
        common, span = self.moulds.common, min(self.size, office.TIMEOUT // 2)
        mould = self.moulds.rare if number < FEW else common[number % len(common)]
        return mould.copy(number, self.until - span + number * span // self.size)

    def overdue(self, number: int) -> Copy:
        """A further thread, whose approval has just run out of time."""
        copy = self.moulds.hasty.copy(self.size + number, 0)
        return self.moulds.hasty.copy(self.size + number, int(time.time() - copy.wake_at) - 1)


async def make_moulds(clerks: int = CLERKS) -> Moulds:
    tools = ("reship", "refund")
    common = [await _pause(number, tools[number % 2]) for number in range(clerks)]
    return Moulds(common, await _pause(0, "settle"), await _pause(0, "refund", _SHORT_TIMEOUT))


class _Recorder(MemoryStore):
    """Sums up the commits of the one thread that it is given."""

    whole: Commit | None = None

    async def commit(self, commit: Commit) -> None:
        await super().commit(commit)
        if not commit.key.startswith("thread:"):
            return
        before = self.whole or Commit(commit.key, None, "", b"")
        records = {record.id: record for record in (*before.records, *commit.records)}
        self.whole = replace(
            commit,
            expected=None,
            parts={**before.parts, **commit.parts},
            events=[*before.events, *commit.events],
            records=list(records.values()),
            journal=[*before.journal, *commit.journal],
        )


async def _pause(clerk: int, tool: str, timeout: float = office.TIMEOUT) -> Mould:
    # The amount is too short to share a search term with an order number.
    order, amount = order_number(0), random.Random(clerk).randrange(100, 10_000) / 100
    reason = _REASONS[clerk % len(_REASONS)]
    model = ScriptedModel(call(tool, order=order, amount=amount, reason=reason))
    # The benchmark's provider reads this, and answers once the call has been decided.
    message = Script(name=order, user_messages=1, tokens=1, refund=True).encode()
    store, caller = _Recorder(), Caller(f"clerk-{clerk}")
    async with Service(*office.agents(model, timeout), store=store) as service:
        async for _ in service.run(message, agent=_AGENTS[tool], caller=caller):
            pass
    assert store.whole
    return Mould(store.whole)
