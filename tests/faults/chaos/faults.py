"""What is done to the workers and their store. Each fault is a `struck` line once it is over."""

import asyncio
import signal
import time
from contextlib import contextmanager

from tests.faults.chaos.fleet import LEASE_SECONDS

KILL, SHUTDOWN, REPLACEMENT = "kill -9", "SIGTERM", "first release replaced"
STORE_RESTART = "store killed and restarted"
DEPLOY_STEP = 0.05
"""The share of the run that passes before each worker of the first release is replaced."""


class Faults:
    def __init__(self, fleet, record, progress, spacing):
        """`progress` gives the share of the run that is done. `spacing` stretches the pauses."""
        self._fleet = fleet
        self._record = record
        self._progress = progress
        self._spacing = spacing

    async def harm_workers(self, random):
        faults = [self._kill, self._freeze, self._terminate]
        old_workers, replaced = len(self._fleet.old_seats), 0
        # A replacement is a SIGTERM too, which spares a short run one start.
        for fault in self._rounds(faults, random, faults[:2] if old_workers else faults):
            await self._strike(fault, random)
            while replaced < old_workers and self._progress() >= DEPLOY_STEP * (replaced + 1):
                await self._strike(self._replace, random)
                replaced += 1

    async def harm_store(self, random):
        faults = [self._restart_store, self._cut, self._partition, self._lose_reply]
        for fault in self._rounds(faults, random, faults):
            await self._strike(fault, random)

    def _rounds(self, faults, random, first_round):
        """The first round is whole, so that even the shortest run meets every fault."""
        yield from random.sample(first_round, len(first_round))
        while True:
            for fault in random.sample(faults, len(faults)):
                if self._progress() >= 1:
                    return
                yield fault

    async def _strike(self, fault, random):
        await asyncio.sleep(random.uniform(1, 3) * self._spacing)
        began = time.monotonic()
        name, pid = await fault(random)
        self._record.write("struck", name=name, pid=pid, began=began)
        # Starting a worker or reloading a large store must not take most of a long run.
        if self._progress() < 1:
            await asyncio.sleep((time.monotonic() - began) * (self._spacing - 1))

    @contextmanager
    def _out_of_rotation(self, seat):
        if (code := seat.worker.process.poll()) is not None:
            self._record.write("broken", why=f"A worker has exited by itself, with {code}.")
        self._fleet.in_rotation.remove(seat)
        yield seat.worker.pid
        self._fleet.in_rotation.append(seat)

    async def _kill(self, random):
        seat = random.choice(self._fleet.seats)
        with self._out_of_rotation(seat) as pid:
            await seat.start()
        return KILL, pid

    async def _freeze(self, random):
        seat = random.choice(self._fleet.seats)
        with self._out_of_rotation(seat) as pid:
            seat.worker.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(LEASE_SECONDS + random.uniform(0.5, 2))
            seat.worker.process.send_signal(signal.SIGCONT)
        return "worker frozen past its lease", pid

    async def _terminate(self, random):
        seat = random.choice(self._fleet.seats)
        return SHUTDOWN, await self._shut_down_and_start(seat, seat.release)

    async def _replace(self, random):
        seat = random.choice(self._fleet.old_seats)
        return REPLACEMENT, await self._shut_down_and_start(seat, "current")

    async def _shut_down_and_start(self, seat, release):
        with self._out_of_rotation(seat) as pid:
            await asyncio.to_thread(seat.worker.terminate)
            seat.release = release
            await seat.start()
        return pid

    async def _restart_store(self, random):
        await asyncio.to_thread(self._fleet.server.kill)
        await asyncio.sleep(random.uniform(0, 1))
        await asyncio.to_thread(self._fleet.server.start)
        return STORE_RESTART, None

    async def _cut(self, random):
        for seat in self._fleet.seats:
            seat.proxy.cut()
        return "connections to the store cut", None

    async def _partition(self, random):
        proxy = random.choice(self._fleet.seats).proxy
        proxy.down = True
        proxy.cut()
        await asyncio.sleep(random.uniform(0.5, LEASE_SECONDS + 1))
        proxy.down = False
        return "worker cut off from the store", None

    async def _lose_reply(self, random):
        commits = ["approval_required", "approval_decision", "vote", "execution", "outcome"]
        for seat in self._fleet.seats:
            seat.proxy.lose_reply_to(random.choice(commits))
        return "replies to commits dropped", None
