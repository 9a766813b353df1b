"""The base of the state machines in which two workers race and crash on one store."""

import asyncio
import itertools
import time
from unittest import mock

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine

from agui_hitl.operations.approvals import Approvals
from agui_hitl.runner.jobs import Sweep
from agui_hitl.storage import MemoryStore

LEASE, HOUR = 10, 3600
DELAYS = st.lists(st.integers(0, 3), min_size=1, max_size=6)
CRASH = st.none() | st.none() | st.tuples(st.integers(0, 2), st.booleans())


class Crash(BaseException):
    """The worker is gone."""


class UnevenStore(MemoryStore):
    """Lets other tasks in before each load and commit, and may end a worker at a commit."""

    delays = itertools.repeat(0)
    crash = None

    async def load(self, key):
        found = await super().load(key)
        await self.dawdle()
        return found

    async def commit(self, commit):
        await self.dawdle()
        if self.crash and self.crash[0] == 0:
            applied, self.crash = self.crash[1], None
            if applied:
                await super().commit(commit)
            raise Crash
        self.crash = self.crash and (self.crash[0] - 1, self.crash[1])
        await super().commit(commit)

    async def dawdle(self):
        for _ in range(next(self.delays)):
            await asyncio.sleep(0)


class TwoWorkers(RuleBasedStateMachine):
    """A subclass has a method `worker`, which makes one on `self.store`."""

    def __init__(self):
        super().__init__()
        self.loop, self.now = asyncio.Runner(), time.time()
        self.clock = mock.patch("time.time", self.time)
        self.clock.start()
        self.store, self.faults = UnevenStore(), []
        self.workers = [self.worker(), self.worker()]

    def time(self):
        return self.now

    def teardown(self):
        self.clock.stop()
        self.loop.close()

    def api(self, worker=0):
        async def ready():
            return self.workers[worker]

        return Approvals(ready, "operator")

    def attempt(self, *works, delays=(0,), crash=None):
        async def together():
            results = await asyncio.gather(*works, return_exceptions=True)
            while tasks := [task for worker in self.workers for task in worker._tasks]:
                results += await asyncio.gather(*tasks, return_exceptions=True)
                await asyncio.sleep(0)
            for result in results:
                assert not isinstance(result, Exception), repr(result)
            return results

        self.store.delays, self.store.crash = itertools.cycle(delays), crash
        results = self.loop.run(together())
        has_crashed, self.store.crash = crash and not self.store.crash, None
        if has_crashed:
            self.workers = [self.worker(), self.worker()]
            for _ in range(2):
                self.sweep(LEASE + 1)
        return results

    def sweep(self, seconds):
        self.now += seconds
        self.attempt(*(Sweep(worker).step() for worker in self.workers), delays=(0, 1))
