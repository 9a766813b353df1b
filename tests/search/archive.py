"""Puts many varied approvals into a store's index, without the runs that would take hours.

One real thread is paused. Its call is then varied, and the service's own code makes the records.
"""

import json
import random
from collections.abc import Iterator

from agui_hitl import Agent, Approval, Service, tool
from agui_hitl.approvals.request import Decision
from agui_hitl.core.calls import approval_of
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import Storage, indexes
from agui_hitl.stores import Commit, Record, Store
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from benchmarks.scale.moulds import order_number

FEW = 20
"""How many of the approvals, all among the oldest, the role `legal` may decide."""

_PER_DOCUMENT = 100
_START = 1_700_000_000


@tool(approval=Approval(roles=["finance"]))
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return "Refunded."


async def fill(store: Store, numbers: range) -> None:
    """Add these approvals to the store. Every other one is a refund, and a third are pending."""
    thread = await _paused_thread()
    for start in range(0, len(numbers), _PER_DOCUMENT):
        batch = numbers[start : start + _PER_DOCUMENT]
        records = [record for number in batch for record in _records(thread, number)]
        commit = Commit(f"archive:{batch[0]}", None, "1", b"{}", records=records)
        await store.commit(commit)


async def _paused_thread() -> Thread:
    store, model = MemoryStore(), ScriptedModel(call("refund", order="A-1", amount=1))
    async with Service(Agent(model, tools=[refund]), store=store) as service:
        async for _ in service.run("Refund it.", thread_id="template"):
            pass
    thread = await Storage(store).load(ThreadAddress(None, "template"))
    assert thread
    return thread


def _records(thread: Thread, number: int) -> Iterator[Record]:
    chance, [varied] = random.Random(number), thread.calls()
    request, order = approval_of(varied), order_number(number)
    thread.head.id, thread.head.owner = f"thread-{number}", f"clerk-{number % 50}"
    varied.name, request.agent = ("refund", "shop") if number % 2 else ("reship", "warehouse")
    varied.arguments = json.dumps({"order": order, "amount": chance.randrange(10_000) / 100})
    request.id, request.at = f"{chance.getrandbits(96):024x}", _START + number
    request.description = f"{varied.name.capitalize()} order {order}"
    request.roles = ("legal",) if number < FEW else ("finance",)
    request.expires_at = request.at + chance.randrange(100_000) if number % 5 else None
    varied.status, request.decision = "waiting", None
    if number % 3:
        varied.status, varied.result = "rejected", "Not run."
        request.decision = Decision("rejected", request.at + chance.randrange(1_000), "controller")
    yield from indexes.all_records(thread)
