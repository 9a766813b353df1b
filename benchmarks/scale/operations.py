"""The operations that are measured on a filled store, over HTTP. Each checks its replies."""

import asyncio
import os
import random
import signal
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count, islice
from typing import Any

from pydantic.alias_generators import to_camel

from agui_hitl import Caller
from agui_hitl.stores import Store
from benchmarks.scale import filling
from benchmarks.scale.backlog import FEW, Backlog
from benchmarks.scale.moulds import Copy
from benchmarks.search import QUERIES
from benchmarks.servers import Server, Spent
from benchmarks.targets import office
from benchmarks.tasks import repeat
from conformance.verdicts import Json, require

PAGE = 50
CONTROLLER = Caller("controller", ["finance"])
_SWEEP_SECONDS = 1
_SOON = 3_600
"""Within this time a lease or an overdue approval is due, and none of the backlog."""

Operation = Callable[[int], Awaitable[Spent]]
"""Does something so many times, and says what all of it took."""


class Operations:
    """One client of a worker. `spare` of the backlog's threads are there to be decided."""

    def __init__(self, server: Server, store: Store, backlog: Backlog, spare: int) -> None:
        self.server, self._store, self._backlog = server, store, backlog
        self._chance = random.Random(0)
        self._to_decide = set(self._chance.sample(range(FEW, backlog.size), spare))
        self._undecided = iter(self._chance.sample(sorted(self._to_decide), spare))
        self._overdue = map(backlog.overdue, count())
        self._ended = 0
        self._cursor: Json = {}

    @property
    def changes(self) -> dict[str, Operation]:
        return {"Decide one": self._decide, "Expire one": self._expire}

    @property
    def reads(self) -> dict[str, Operation]:
        reads = {name: partial(self._search, name) for name in QUERIES} | {
            "Pending": self._next_pending,
            "One order number": self._find_order,
            "One user's threads": self._list_threads,
            "Open one thread": self._open_thread,
            "One thread's audit trail": self._read_audit,
        }
        return {name: partial(self._repeated, read) for name, read in reads.items()}

    async def warm_up(self) -> None:
        """It takes one spare thread. From now on the worker indexes the audit trail."""
        for operation in (self.changes | self.reads).values():
            await operation(1)

    async def idle(self) -> Spent:
        async with self.server.metered() as spent:
            await asyncio.sleep(_SWEEP_SECONDS)
        return spent

    async def _decide(self, times: int) -> Spent:
        """With all that follows from a decision: the tool, and the model's answer."""
        copies = [self._backlog[number] for number in islice(self._undecided, times)]
        async with self.server.metered() as spent:
            for copy in copies:
                self.server.ledger.approve(copy.order, time.monotonic())
                await self._ask(f"/approvals/{copy.approval_id}/decision", body={"approved": True})
            await self._settled()
        self.server.ledger.audit()
        await self._check_ended(copies, "approved")
        return spent

    async def _expire(self, times: int) -> Spent:
        copies = list(islice(self._overdue, times))
        # The worker is held, so that it expires none of them before the meter runs.
        os.kill(self.server.worker.pid, signal.SIGSTOP)
        await filling.add(self._store, copies)
        await asyncio.sleep(_SWEEP_SECONDS)
        async with self.server.metered() as spent:
            os.kill(self.server.worker.pid, signal.SIGCONT)
            await self._settled()
        await self._check_ended(copies, "expired")
        return spent

    async def _settled(self) -> None:
        """Wait until no run is in progress and nothing is overdue."""
        while await self._store.due(time.time() + _SOON, 1):
            await asyncio.sleep(0.05)

    async def _check_ended(self, copies: list[Copy], status: str) -> None:
        for copy in copies:
            approval = await self._ask(f"/approvals/{copy.approval_id}")
            require(approval["status"] == status, f"an approval is not {status}", approval)
            thread = await self._thread(copy)
            answer = copy.order if status == "approved" else "There was no refund."
            require(thread["messages"][-1].get("content") == answer, "no answer came", thread)
        self._ended += len(copies)

    async def _repeated(self, read: Callable[[], Awaitable[None]], times: int) -> Spent:
        async with self.server.metered() as spent:
            await repeat(read, times)
        return spent

    async def _search(self, name: str) -> None:
        query = dict(QUERIES[name])
        caller = query.pop("caller", CONTROLLER)
        page = await self._ask("/approvals", caller, **query)
        if query.get("status") == "decided":
            wanted = min(PAGE, self._ended)
        else:
            wanted = 0 if "tool_name" in query else PAGE if caller is CONTROLLER else FEW
        require(len(page["items"]) == wanted, f"{name}: the page does not hold {wanted}", page)

    async def _next_pending(self) -> None:
        page = await self._ask("/approvals", **QUERIES["Pending"], **self._cursor)
        statuses = [each["status"] for each in page["items"]]
        is_full = len(statuses) == PAGE or not page.get("next")
        require(is_full and set(statuses) == {"pending"}, "a page of pending is wrong", page)
        self._cursor = {"cursor": page["next"]} if page.get("next") else {}

    async def _find_order(self) -> None:
        copy = self._any_paused()
        page = await self._ask("/approvals", q=copy.order)
        found = [each["id"] for each in page["items"]]
        require(found == [copy.approval_id], f"{copy.order} was not found alone", page)

    async def _list_threads(self) -> None:
        owner = self._any_paused().mould.owner
        page = await self._ask("/threads", Caller(owner), limit=FEW)
        require({each["owner"] for each in page["items"]} == {owner}, "wrong threads", page)

    async def _open_thread(self) -> None:
        copy = self._any_paused()
        thread = await self._thread(copy)
        waiting = [each["id"] for each in thread["approvals"]]
        require(waiting == [copy.approval_id], "the thread does not wait", thread)

    async def _read_audit(self) -> None:
        copy = self._any_paused()
        page = await self._ask("/audit", thread_id=copy.thread_id)
        about = [each["approvalId"] for each in page["items"]]
        require(about == [copy.approval_id] * len(copy.mould.commit.journal), "wrong lines", page)

    def _any_paused(self) -> Copy:
        """From anywhere in the store, so that a large one rarely has it in its cache."""
        while (number := self._chance.randrange(FEW, self._backlog.size)) in self._to_decide:
            pass
        return self._backlog[number]

    async def _thread(self, copy: Copy) -> Json:
        return await self._ask(f"/threads/{copy.thread_id}", Caller(copy.mould.owner))

    async def _ask(
        self, path: str, caller: Caller = CONTROLLER, body: Json | None = None, **query: Any
    ) -> Json:
        params = {to_camel(name): str(value) for name, value in query.items()}
        return await self.server.ask(path, office.headers_of(caller), params, body)
