"""What is said of a call is true: `done` if it returned, and `unknown` only if nobody knows."""

import asyncio
import enum
import json
import sqlite3
import threading
from collections import UserString
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import numpy as np
import pytest
from pydantic import BaseModel, Field, PlainSerializer, computed_field

from agui_hitl import Agent, Service, ToolContext, callbacks, policy, tool
from agui_hitl.errors import StoreError, Unavailable
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from agui_hitl.tools.results import result_text
from agui_hitl.types import Store
from tests.support.chat import Chat
from tests.support.serving import eventually


@pytest.fixture
def dialect():
    return "interrupt"


class Markup(str): ...


class Colour(enum.StrEnum):
    RED = "red"


class Opaque:
    def __str__(self):
        return "opaque"


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError

    def __str__(self):
        raise RuntimeError


class Blob(BaseModel):
    data: bytes


class HalfBroken(BaseModel):
    receipt: str

    @computed_field
    def total(self) -> int:
        raise RuntimeError


class Card(BaseModel):
    number: Annotated[str, PlainSerializer(lambda number: "****", when_used="json")]
    pdf: bytes
    pin: str = Field("1234", exclude=True)


class Bunch(dict):
    __getattr__ = dict.__getitem__


@dataclass
class Wrapper:
    inner: object


def row():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("select 1 as n").fetchone()


def cycle():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ([row()], [{"n": 1}]),
        (b"text", "text"),
        (b"\x89\xff", "base64:if8="),
        (Blob(data=b"\xff"), {"data": "base64:/w=="}),
        (np.int64(3), 3),
        (np.array([[1.5, np.nan]]), [[1.5, None]]),
        (np.str_("a"), "a"),
        (Markup("<b>"), "<b>"),
        ({"a": 1}.keys(), ["a"]),
        ("caf\udce9", "caf\ufffd"),
        ({(1, 2): Opaque()}, {"1,2": "opaque"}),
        (Wrapper([Opaque(), Decimal("1.10"), Colour.RED]), {"inner": ["opaque", "1.10", "red"]}),
        (iter([1, b"\xff", 3]), [1, "base64:/w==", 3]),
        (HalfBroken(receipt="R-2"), {"receipt": "R-2"}),
        (Card(number="41111111", pdf=b"\xff"), {"number": "****", "pdf": "base64:/w=="}),
        (Bunch(ok=True), {"ok": True}),
        (UserString("hello"), "hello"),
        (Wrapper(iter([1, Opaque(), 3])), {"inner": [1, "opaque", 3]}),
        (Hostile(), "<Hostile>"),
        (cycle(), [1, "..."]),
        ([0] * 600_000, [0] * 600_000),
    ],
    ids=lambda value: type(value).__name__,
)
def test_one_odd_value_costs_no_receipt(value, written):
    assert json.loads(result_text({"receipt": "R-1", "odd": value})) == {
        "receipt": "R-1",
        "odd": written,
    }


@pytest.mark.parametrize(
    ("value", "text"), [(Markup("paid"), "paid"), (Colour.RED, "red"), (Opaque(), '"opaque"')]
)
async def test_a_tool_that_returned_is_done(chat_with, value, text):
    chat = await chat_with(
        call("pay"), "Done.", tools=[tool(name="pay", approval=True)(lambda: value)]
    )
    await chat.say("Pay.")
    await chat.approve()
    assert (chat.statuses, chat.results[0]["content"]) == (["done"], text)


async def test_it_is_done_even_if_its_state_cannot_be_kept(chat_with):
    @tool(approval=True)
    def pay(amount: int, ctx: ToolContext) -> str:
        ctx.state["deep"] = json.loads("[" * 64 + "]" * 64)
        return "R-1"

    chat = await chat_with(call("pay", amount=2), "Done.", tools=[pay])
    await chat.say("Pay.")
    await chat.answer({"approved": True, "editedArgs": {"amount": 1}})
    told = chat.model.requests[-1].history[-1].calls[0].told
    assert (chat.statuses, chat.state) == (["done"], {})
    assert all(words in told for words in ("R-1", "A person changed", "state was not kept"))


async def test_one_odd_value_costs_no_other_change_to_the_state(chat_with):
    def pay(ctx: ToolContext) -> None:
        ctx.state.update(spent=60, row=row())

    chat = await chat_with(call("pay"), "Done.", tools=[pay])
    await chat.say("Pay.")
    assert chat.state == {"spent": 60, "row": {"n": 1}}


async def test_odd_text_from_a_policy_is_stored_as_text(chat_with):
    reason = Markup("half \ud83d")
    chat = await chat_with(call("get_value"), "Sorry.", policy=lambda proposal: policy.deny(reason))
    await chat.say("Go.")
    assert chat.results[0]["content"].endswith("half \ufffd")


@pytest.mark.parametrize(
    ("status", "says"), [("done", "call took effect"), ("failed", "did not take effect")]
)
async def test_the_model_reads_an_operators_verdict(chat_with, status, says):
    @tool(approval=True, timeout=0.05)
    async def pay() -> None:
        await asyncio.Event().wait()

    chat = await chat_with(call("pay"), "Unclear.", "I see.", "I see.", tools=[pay])
    await chat.say("Pay.")
    [card] = chat.cards
    await chat.approve()
    await chat.service.approvals.resolve(card["id"], status=status, result="Ticket 7.")
    for thread_id in (chat.thread_id, "a replay"):
        chat.thread_id = thread_id
        await chat.say("And?")
        assert says in chat.model.requests[-1].history[1].calls[0].told


@pytest.mark.parametrize(
    ("ending", "status"), [("returns", "done"), ("raises", "failed"), ("is misjudged", "done")]
)
async def test_a_sync_tool_that_ends_after_its_timeout_corrects_the_outcome(
    chat_with, ending, status
):
    release = threading.Event()

    @tool(approval=True, timeout=0.05)
    def pay() -> str:
        release.wait(60)
        if ending == "raises":
            raise ValueError("R-1")
        return "R-1"

    chat = await chat_with(call("pay"), "Unclear.", tools=[pay])
    await chat.say("Pay.")
    [card] = chat.cards
    await chat.approve()
    assert chat.statuses == ["unknown"]
    if ending == "is misjudged":
        await chat.service.approvals.resolve(card["id"], status="failed", result="Not seen.")
    release.set()

    async def corrected():
        return (await chat.service.approvals.get(card["id"])).outcome.status == status

    await eventually(corrected)
    await chat.connect()
    assert "R-1" in chat.results[0]["content"]
    assert "operator" not in chat.results[0]["metadata"]["note"]
    assert (await chat.service.approvals.list(status="unknown")).items == []


async def test_hung_calls_of_one_tool_hold_up_no_other_function(serve, monkeypatch):
    monkeypatch.setattr(callbacks, "MOST_HUNG", 2)
    release, started = threading.Event(), []

    @tool(timeout=0.2)
    def hangs_for_ever() -> None:
        started.append(1)
        release.wait(60)

    pay = tool(name="pay", approval=True)(lambda: "paid")
    model = ScriptedModel([call("hangs_for_ever")] * 3 + [call("pay")], "Done.")
    agent = Agent(model, tools=[hangs_for_ever, pay], policy=lambda proposal: policy.allow())
    chat = Chat(await serve(agent))
    try:
        await chat.say("Go.")
        await chat.approve()
    finally:
        release.set()
    assert (chat.statuses, len(started)) == (["unknown", "unknown", "failed", "done"], 2)
    assert chat.results[2]["content"].startswith("Not run")


class SilentStore(MemoryStore):
    """Applies the commit that marks a call as running, and then gives no reply."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.is_down = fault, False
        self.marked = asyncio.Event()

    async def commit(self, commit):
        if self.is_down:
            raise StoreError("Down.")
        await super().commit(commit)
        if not self.marked.is_set() and b'"execution"' in b"".join(commit.journal):
            self.marked.set()
            self.is_down = self.fault == "outage"
            await asyncio.sleep(0 if self.is_down else 60)
            raise StoreError("No reply.")


@pytest.mark.parametrize("fault", ["outage", "the caller gives up"])
async def test_a_call_that_was_marked_and_never_started_still_runs(agent_with, counter, fault):
    store = SilentStore(fault)
    async with Service(agent_with(call("apply_delta", delta=5), "Done."), store=store) as service:
        async for _ in service.run("Go."):
            pass
        [pending] = (await service.approvals.list()).items
        deciding = asyncio.create_task(service.approvals.decide(pending.id, approved=True))
        await store.marked.wait()
        if fault != "outage":
            deciding.cancel()
        with pytest.raises(Unavailable if fault == "outage" else asyncio.CancelledError):
            await deciding
        store.is_down = False
        assert (await service.approvals.wait(pending.id)).outcome.status == "done"
        trail = [entry.type for entry in (await service.audit.list()).items]
    assert counter.ran == [5]
    assert trail[-4:] == ["execution", "not_started", "execution", "outcome"]


class CutOff:
    """One worker's way to a shared store, which can be broken."""

    def __init__(self, store):
        self.is_down = False
        for name in [name for name in dir(Store) if not name.startswith("_")]:
            setattr(self, name, self._through(getattr(store, name)))

    def _through(self, method):
        async def through(*args, **kwargs):
            if self.is_down:
                raise StoreError("Down.")
            return await method(*args, **kwargs)

        return through


async def test_a_receipt_that_arrives_during_a_retry_counts():
    store, retrying, may_fail = MemoryStore(), asyncio.Event(), asyncio.Event()
    link = CutOff(store)

    def service(function, store, *replies):
        pay = tool(name="pay", approval=True, idempotent=True)(function)
        return Service(Agent(ScriptedModel(*replies), tools=[pay]), store=store, lease=0.3)

    async def pays():
        link.is_down = True
        await retrying.wait()
        link.is_down = False
        return "R-1"

    async def fails():
        retrying.set()
        await may_fail.wait()
        raise ConnectionError

    async with service(pays, link, call("pay")) as first:
        async for _ in first.run("Pay.", thread_id="t"):
            pass
        [pending] = (await first.approvals.list()).items
        await first.approvals.decide(pending.id, approved=True)
        await eventually(lambda: link.is_down)
        async with service(fails, store, "Done.") as second:
            await second.approvals.wait(pending.id)
            may_fail.set()
            async for _ in second.run(thread_id="t"):
                pass
            outcome = (await second.approvals.get(pending.id)).outcome
    assert (outcome.status, outcome.result) == ("done", "R-1")
