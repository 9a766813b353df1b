"""A key names one call."""

import asyncio
import uuid
from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field, Secret, SecretStr

from agui_hitl import (
    Agent,
    Approval,
    Caller,
    Limits,
    Service,
    Tool,
    Toolset,
    ask_user,
    policy,
    tool,
)
from agui_hitl.errors import Conflict, InvalidInput, NotFound, TooLarge, Unavailable
from agui_hitl.testing import ScriptedModel
from tests.calls.shop import BOT, OPERATOR, REFUND, ask
from tests.support.serving import eventually


@pytest.mark.parametrize("kind", ["sqlite", "redis", "postgres"])
async def test_twenty_submissions_on_two_workers_make_one_call(shop, start, kind, request):
    url = request.getfixturevalue(f"{kind}_url")
    workers = [await start(url), await start(url)]
    waiting = [asyncio.create_task(ask(workers[i % 2], wait=60)) for i in range(20)]
    pending = await ask(workers[0])
    assert (pending.status, pending.open, pending.result) == ("pending", True, None)
    await workers[1].approvals.decide(pending.approval_id, approved=True, caller=OPERATOR)

    ended = await asyncio.gather(*waiting)
    assert {(each.status, each.open, each.result, each.approval_id) for each in ended} == {
        ("done", False, "Refunded 80.", pending.approval_id)
    }
    assert len((await workers[0].approvals.list()).items) == 1
    assert shop.refunded == [("A1", 80)]


async def test_a_call_outlasts_a_restart_and_reports_an_edit(shop, start, sqlite_url):
    async with shop.service(sqlite_url) as first:
        pending = await ask(first, wait=0.01, note="The parcel was lost.")
    service = await start(sqlite_url)
    approval = await service.approvals.get(pending.approval_id)
    assert (approval.status, approval.note) == ("pending", "The parcel was lost.")
    assert (approval.agent, approval.tool_description) == ("default", "Pay an order back.")
    await service.approvals.decide(approval.id, approved=True, edited_args=REFUND | {"amount": 5})

    for args in (REFUND, REFUND | {"reason": "none"}):
        call = await ask(service, args=args, wait=60)
        assert (call.args["amount"], call.original_args["amount"]) == ("5", "80")
    assert call.result == "Refunded 5."
    assert "A person changed this call's arguments" in call.told
    with pytest.raises(Conflict):
        await ask(service, args=call.args)
    assert shop.refunded == [("A1", 5)]


async def test_only_another_call_under_the_same_key_is_a_conflict(start):
    service = await start()
    precise = {"order": "A1", "amount": Decimal("0.10000000000000000001")}
    first = await ask(service, args=precise)
    assert await ask(service, args=dict(reversed(precise.items())), note="Again.") == first
    for tool_name, args in [
        ("refund", precise | {"amount": 0.1}),
        ("refund", {"order": "A1"}),
        ("look_up", {"order": "A1"}),
    ]:
        with pytest.raises(Conflict) as raised:
            await service.call(tool_name, args, key="key", caller=BOT)
        assert raised.value.code == "key_reused"


async def test_true_is_not_one_and_the_first_agent_is_not_any_agent(stack):
    def store(value: Any) -> None: ...

    agents = Agent(tools=[store], name="first"), Agent(tools=[store], name="second")
    service = await stack.enter_async_context(Service(*agents, store="memory://"))
    await service.call("store", {"value": 1}, key="first")
    await service.call("store", {"value": 1}, key="first", agent="first")
    await service.call("store", {"value": 1}, key="second", agent="second")
    for key, value in [("first", True), ("second", 1)]:
        with pytest.raises(Conflict):
            await service.call("store", {"value": value}, key=key)


async def test_a_set_is_the_same_call_in_whichever_order_a_process_keeps_it(start):
    @dataclass
    class Batch:
        ids: set[int]

    def close(batches: list[dict]) -> None: ...

    one, other = {1, 9}, {9, 1}
    assert list(one) != list(other)
    service = await start(tools=[close])
    for ids in (one, other):
        call = await service.call("close", {"batches": [{"ids": ids}, Batch(ids)]}, key="key")
        assert call.args == {"batches": [{"ids": [1, 9]}] * 2}


async def test_a_default_that_differs_each_time_is_no_conflict(start):
    @tool(approval=True)
    def send(reference: str = Field(default_factory=lambda: uuid.uuid4().hex)) -> None: ...

    service = await start(tools=[send])
    assert await service.call("send", {}, key="key") == await service.call("send", {}, key="key")


async def test_a_key_belongs_to_its_caller_and_tenant(start):
    service = await start()
    callers = [BOT, Caller("other"), Caller("bot", tenant="acme"), Caller("local")]
    assert len({(await ask(service, caller=each)).approval_id for each in callers}) == 4
    for reach in (service.calls.get, service.calls.withdraw):
        with pytest.raises(NotFound, match="no call with this key"):
            await reach("key", caller=OPERATOR)


async def test_a_call_that_needs_nobody_also_runs_once(shop, start):
    service = await start()
    for _ in range(2):
        call = await service.call("look_up", {"order": "A1"}, key="key", wait=60)
        assert (call.status, call.approval_id) == ("done", None)
    assert call.result == '{"order":"A1","times":1}'


async def test_each_way_of_ending_is_reported(shop, start):
    def no_large_ones(proposal):
        return policy.deny("Too large.") if proposal.args["amount"] > 100 else policy.allow()

    service, hasty = await start(policy=no_large_ones), await start(rules=Approval(timeout=0.05))
    denied = await ask(service, "denied", REFUND | {"amount": 101})
    assert (denied.status, denied.result) == (
        "rejected",
        "Not run: the call was denied. Too large.",
    )
    pending = await ask(service)
    await service.approvals.decide(
        pending.approval_id, approved=False, reason="No.", caller=OPERATOR
    )
    rejected = await ask(service)
    assert (rejected.status, rejected.decided_by, rejected.reason) == (
        "rejected",
        "operator",
        "No.",
    )
    assert (await ask(hasty, wait=60)).status == "expired"
    assert shop.refunded == []


async def test_a_question_is_answered_by_a_person(start):
    service = await start(tools=[ask_user])
    call = await service.call("ask_user", {"question": "Which?"}, key="key", caller=BOT)
    await service.approvals.decide(call.approval_id, answer="That one.", caller=OPERATOR)
    assert (await service.calls.get("key", wait=60, caller=BOT)).result == "That one."


async def test_giving_up_withdraws_nothing_but_withdrawing_does(shop, start):
    service = await start()
    pending = await ask(service)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(ask(service, wait=60), 0.05)
    assert await service.calls.get("key", caller=BOT) == pending

    for _ in range(2):
        assert (await service.calls.withdraw("key", caller=BOT)).status == "cancelled"
    with pytest.raises(Conflict):
        await service.approvals.decide(pending.approval_id, approved=True)
    assert (await ask(service)).status == "cancelled"
    assert shop.refunded == []


async def test_a_call_that_has_started_cannot_be_withdrawn(start):
    started, finish = asyncio.Event(), asyncio.Event()

    async def slow() -> str:
        started.set()
        await finish.wait()
        return "late"

    service = await start(tools=[slow])
    assert (await service.call("slow", {}, key="key")).status == "running"
    await started.wait()
    with pytest.raises(Conflict, match="already running"):
        await service.calls.withdraw("key")
    finish.set()
    assert (await service.calls.get("key", wait=60)).result == "late"


async def test_an_approved_call_waits_for_its_toolset_and_can_be_withdrawn(start):
    class Remote(Toolset):
        listings_left = 2

        async def list_tools(self, context):
            self.listings_left -= 1
            assert self.listings_left >= 0
            return [Tool(lambda: "sent", name="send", approval=True)]

    service = await start(tools=[Remote()])
    pending = await service.call("send", {}, key="key")
    await service.approvals.decide(pending.approval_id, approved=True)
    assert (await service.call("send", {}, key="key")).status == "running"
    with pytest.raises(Unavailable, match="cannot be reached"):
        await service.call("send", {}, key="new")
    assert (await ask(service)).status == "pending"
    assert (await service.calls.withdraw("key")).status == "cancelled"


class Line(BaseModel, frozen=True):
    price: float


class Basket(BaseModel):
    lines: set[Line] = Field(serialization_alias="items")


class Card(Secret[str]):
    def _display(self):
        return "**** 4242"


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"tool": "refnud"}, InvalidInput, "no tool named 'refnud'"),
        ({"args": {"order": "A1"}}, InvalidInput, "args: amount"),
        ({"args": REFUND | {"amuont": 1}}, InvalidInput, "amuont"),
        ({"args": [1]}, InvalidInput, "mapping"),
        ({"args": REFUND | {"amount": float("nan")}}, InvalidInput, "amount: nan is not a number"),
        ({"args": {"lines": [Line(price=float("inf"))]}}, InvalidInput, "lines.0.price: inf"),
        ({"args": REFUND | {"reason": SecretStr("x")}}, InvalidInput, "reason: a secret"),
        ({"args": REFUND | {"reason": Card("x")}}, InvalidInput, "reason: a secret"),
        ({"args": {"a": Basket(lines={Line(price=1e999)})}}, InvalidInput, "a.items.0.price: inf"),
        # The lowest Pydantic cannot write a deque at all.
        ({"args": {"a": deque([1e999])}}, InvalidInput, "a.0: inf|not JSON.*deque"),
        ({"args": {"a": iter([1])}}, InvalidInput, "a: an iterator"),
        ({"args": {"a": {1: 5, "1": 6}}}, InvalidInput, "a: two of its keys"),
        ({"args": REFUND | {"reason": "x" * 400_000}}, TooLarge, "args"),
        ({"key": ""}, InvalidInput, "key"),
        ({"key": "k" * 1_001}, InvalidInput, "key"),
        ({"key": "\ud800"}, InvalidInput, "key"),
        ({"key": "\ud83d\ude00"}, InvalidInput, "key"),
        ({"caller": None}, TypeError, "caller"),
        ({"wait": -1}, InvalidInput, "wait"),
        ({"wait": float("nan")}, InvalidInput, "wait"),
        ({"note": "n" * 2_001}, InvalidInput, "note"),
        ({"agent": "nobody"}, NotFound, "no agent"),
    ],
)
async def test_bad_input_is_named_and_does_not_use_the_key_up(start, changes, error, cause):
    service = await start(limits=Limits(thread_bytes=100_000, body_bytes=400_000))
    good = {"tool": "refund", "args": REFUND, "key": "key"}
    with pytest.raises(error, match=cause):
        await service.call(**good | changes)
    assert (await service.audit.list()).items == []
    assert (await service.call(**good)).status == "pending"


async def test_no_chat_or_thread_route_reaches_a_keyed_call(shop, stack):
    own = shop.service()._backend.settings.agents["default"]
    agents = own, Agent(ScriptedModel("Hello."), name="chat")
    service = await stack.enter_async_context(Service(*agents, store="memory://"))
    pending = await ask(service)
    thread_id = (await service.approvals.get(pending.approval_id)).thread_id
    unused = thread_id[:-8] + "0" * 8

    for caller in (BOT, Caller("local")):
        assert (await service.threads.list(caller=caller)).items == []
        for reach in (service.threads.get, service.threads.clear, service.threads.delete):
            with pytest.raises(NotFound):
                await reach(thread_id, caller=caller)
        for each in (thread_id, unused):
            with pytest.raises(InvalidInput, match="keyed call"):
                await anext(service.run("Hello.", thread_id=each, caller=caller))
            with pytest.raises(InvalidInput, match="keyed call"):
                await service.threads.import_({"messages": []}, thread_id=each, caller=caller)
    assert await ask(service) == pending

    with pytest.raises(InvalidInput, match="has no model"):
        await anext(service.run("Hello.", agent="default"))
    assert [event.type async for event in service.run("Hello.")][-1] == "RUN_FINISHED"


async def test_retention_and_erasure_forget_a_key(start):
    service, brief = await start(), await start(retention=0.05, lease=0.4)
    for each in (service, brief):
        await ask(each, note="A private note.")
    assert await service.reindex() == 1
    assert (await service.erase("bot")).threads == 1
    assert "private note" not in (await service.approvals.list()).model_dump_json()

    async def is_forgotten(each):
        try:
            await each.calls.get("key", caller=BOT)
        except NotFound:
            return True

    assert await is_forgotten(service)
    await eventually(lambda: is_forgotten(brief))


async def test_a_note_does_not_carry_a_sensitive_value_into_a_notification(start):
    @tool(approval=True, sensitive=["card"])
    def charge(card: str) -> None: ...

    events = []
    service = await start(tools=[charge], notify=events.append)
    await service.call("charge", {"card": "4111-1111"}, key="key", note="Card 4111-1111, again.")
    await eventually(lambda: events)
    assert events[0].approval.note == "Card [hidden], again."
