"""Server CPU for each approval cycle and for each streamed token."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Protocol

from benchmarks.chat import ANSWER_TOKENS, MESSAGES_PER_CYCLE, Chat
from benchmarks.profiling import profiled
from benchmarks.results import Results, Sizes
from benchmarks.servers import ALL_OURS, BARE, RELAY, Lab, Server, Spent, Target
from benchmarks.tasks import repeat, together

TOKENS_PER_SECOND = 50
_CYCLES_PER_BATCH = 3


class Workload(Protocol):
    async def prepare(self) -> None:
        """What a batch needs, which is not measured."""

    async def batch(self) -> int:
        """Do some work, and say how many cycles or tokens it was."""


class NewThreads:
    def __init__(self, server: Server, sizes: Sizes) -> None:
        self._server, self._clients = server, sizes.clients

    async def prepare(self) -> None:
        pass

    async def batch(self) -> int:
        cycles = self._clients * _CYCLES_PER_BATCH
        await repeat(lambda: Chat(self._server).cycle(), cycles, self._clients)
        return cycles


class LongThreads:
    """Each client has a thread that the server has seen, and a new one once it is 10% longer."""

    def __init__(self, length: int, cycles: int, server: Server, sizes: Sizes) -> None:
        self._length, self._cycles = length, cycles
        self._server, self._clients = server, sizes.clients
        self._chats: list[Chat] = []
        self._room = 0

    async def prepare(self) -> None:
        if self._room < self._cycles * MESSAGES_PER_CYCLE:
            self._chats = [Chat(self._server, self._length - 2) for _ in range(self._clients)]
            await together(chat.ask(tokens=1) for chat in self._chats)
            self._room = self._length // 10

    async def batch(self) -> int:
        await together(repeat(chat.cycle, self._cycles) for chat in self._chats)
        self._room -= self._cycles * MESSAGES_PER_CYCLE
        return self._clients * self._cycles


class ManyApprovals:
    """One client has one thread, since it takes long to make. A run adds a tenth to it."""

    def __init__(self, server: Server, sizes: Sizes) -> None:
        self._server, self._approvals = server, sizes.approvals
        self._cycles = max(1, sizes.approvals // 10 // sizes.repeats)
        self._chat: Chat | None = None

    async def prepare(self) -> None:
        if self._chat:
            return
        is_ours = self._server.target in ALL_OURS
        self._chat = Chat(self._server, forgetful=is_ours)
        if is_ours:
            await repeat(self._chat.cycle, self._approvals - 1)
            await self._chat.reload()
        else:
            # For the others, an approval that is over is only its messages in the history.
            self._chat.recall(self._approvals - 1, ANSWER_TOKENS)
        await self._chat.cycle()

    async def batch(self) -> int:
        assert self._chat
        await repeat(self._chat.cycle, self._cycles)
        return self._cycles


class TokenStreams:
    def __init__(self, server: Server, sizes: Sizes) -> None:
        self._server, self._streams, self._tokens = server, sizes.token_streams, sizes.stream_tokens

    async def prepare(self) -> None:
        pass

    async def batch(self) -> int:
        await together(self._stream(number) for number in range(self._streams))
        return self._streams * self._tokens

    async def _stream(self, number: int) -> None:
        # Out of step, as real streams are: tokens that arrive together cost less.
        await asyncio.sleep(number / self._streams / TOKENS_PER_SECOND)
        await Chat(self._server).ask(self._tokens, TOKENS_PER_SECOND)


WORKLOADS: dict[str, Callable[[Server, Sizes], Workload]] = {
    "cycle": NewThreads,
    "cycle-200": partial(LongThreads, 200, 2),
    "cycle-2000": partial(LongThreads, 2_000, 1),
    "approvals": ManyApprovals,
    "tokens": TokenStreams,
}


async def measure(
    row: str, lab: Lab, targets: Sequence[Target], results: Results, profiles: Path | None = None
) -> None:
    other_floor = BARE if row == "tokens" else RELAY
    targets = [target for target in targets if target is not other_floor]
    sizes = results.sizes
    async with lab.serve_all(targets) as servers:
        turns = [(server, WORKLOADS[row](server, sizes)) for server in servers]
        await together(_warm_up(server, workload, sizes) for server, workload in turns)
        for number in range(sizes.repeats):
            for server, workload in turns[::-1] if number % 2 else turns:
                name, ours = server.target.name, server.target in ALL_OURS
                stacks = profiles and profiles / f"{row}.{name}.{number}.stacks"
                async with (
                    profiled(server.worker.pid, stacks) if stacks and ours else nullcontext()
                ):
                    await _note(row, server, workload, results)


async def _warm_up(server: Server, workload: Workload, sizes: Sizes) -> None:
    await together(Chat(server).ask(tokens=200) for _ in range(sizes.clients))
    if server.target is not RELAY:
        await together(Chat(server).cycle() for _ in range(sizes.clients))
    await workload.prepare()


async def repetition(server: Server, workload: Workload, seconds: float) -> tuple[int, Spent]:
    """Do batches for at least so long. Gives the cycles or tokens, and what they took."""
    units, total = 0, Spent()
    while not units or total.seconds < seconds:
        await workload.prepare()
        async with server.metered() as spent:
            units += await workload.batch()
        total.seconds += spent.seconds
        total.cpu_seconds += spent.cpu_seconds
        total.database_cpu_seconds += spent.database_cpu_seconds
    return units, total


async def _note(row: str, server: Server, workload: Workload, results: Results) -> None:
    # A second batch would make the thread outgrow its row.
    seconds = 0 if isinstance(workload, ManyApprovals) else results.sizes.seconds
    name, (units, spent) = server.target.name, await repetition(server, workload, seconds)
    results.add(row, name, spent.cpu_seconds / units)
    results.add(f"{row} per second", name, units / spent.seconds)
    if spent.database_cpu_seconds:
        results.add(f"{row} in the database", name, spent.database_cpu_seconds / units)
