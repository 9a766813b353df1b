"""A tool gets what was approved, under the rules as they are when it starts, and nothing else."""

import contextvars
import functools
import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from fastapi import Depends, Header, Security
from pydantic import BaseModel, Field, PlainSerializer

from agui_hitl import Approval, Caller, RunContext, Service, Tool, ToolContext, policy, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.models import ModelCall
from agui_hitl.testing import call
from tests.support.chat import Chat, parse, user
from tests.support.serving import eventually

YES = {"approved": True}


@pytest.mark.parametrize("gated", [True, False])
async def test_a_cap_on_the_state_holds_within_one_turn(chat_with, gated):
    @tool(approval=gated)
    async def pay(amount: int, ctx: ToolContext) -> str:
        ctx.state["spent"] = ctx.state.get("spent", 0) + amount
        return "paid"

    def cap(proposal):
        total = proposal.state.get("spent", 0) + proposal.args["amount"]
        return policy.deny("Over the cap.") if total > 100 else policy.allow()

    calls = [call("pay", amount=60), call("pay", amount=61), call("pay", amount=40)]
    chat = await chat_with(calls, "Done.", tools=[pay], policy=cap)
    await chat.say("Pay.")
    if gated:
        await chat.approve()
    assert (chat.statuses, chat.state) == (["done", "cancelled", "done"], {"spent": 100})


async def test_a_yes_during_an_earlier_call_meets_the_policy_again(chat_with, counter):
    blocked = set()

    def blocklist(proposal):
        return policy.deny("Blocked.") if proposal.args["delta"] in blocked else policy.allow()

    calls = [call("apply_delta", delta=1), call("apply_delta", delta=2)]
    chat = await chat_with(calls, "Done.", policy=blocklist)
    await chat.say("Go.")
    counter.may_finish.clear()
    for card in chat.cards:
        await chat.service.approvals.decide(card["id"], approved=True)
    await counter.started.wait()
    blocked.add(2)
    counter.may_finish.set()
    await chat.connect()
    assert (counter.ran, chat.statuses) == ([1], ["done", "cancelled"])


async def test_a_predicate_is_asked_again_before_a_later_call(chat_with):
    paid = []

    @tool(approval=lambda args, caller: bool(paid))
    async def pay() -> None:
        paid.append(1)

    chat = await chat_with([call("pay"), call("pay")], "Done.", tools=[pay])
    await chat.say("Pay twice.")
    assert (paid, chat.statuses) == ([1], ["done", "cancelled"])


async def test_a_policy_cannot_change_what_runs(chat_with):
    def meddles(proposal):
        proposal.args["lines"].append("smuggled")
        return policy.allow()

    def send(lines: list[str]) -> list[str]:
        return lines

    chat = await chat_with(call("send", lines=["a"]), "Done.", tools=[send], policy=meddles)
    await chat.say("Go.")
    assert chat.results[0]["content"] == '["a"]'


STEPS = [{"description": name, "status": "enabled"} for name in ("Build", "Test", "Ship")]


@pytest.mark.parametrize(
    ("answer", "ran"),
    [
        ({"steps": STEPS[:2]}, STEPS[:2]),
        ({"steps": STEPS[::-1]}, None),
        ({"steps": ["Build", "Test"]}, STEPS[:2]),
        ({"steps": STEPS}, STEPS),
        ({"steps": [{"description": "Run release", "status": "enabled"}]}, STEPS),
        ({"steps": STEPS[:2], "editedArgs": {"steps": STEPS[:2]}}, STEPS[:2]),
        ({"steps": STEPS[:2], "function_arguments": {"steps": STEPS}}, STEPS[:2]),
    ],
)
async def test_other_steps_than_the_cards_are_never_a_plain_yes(chat_with, answer, ran):
    @tool(approval=True)
    def release(steps: list[dict]) -> list[dict]:
        return steps

    chat = await chat_with(call("release", steps=STEPS), "Done.", tools=[release])
    await chat.say("Go.")
    await chat.answer({"accepted": True, **answer})
    if ran:
        assert json.loads(chat.results[0]["content"]) == ran
    else:
        assert (chat.results, "editedArgs" in chat.cards[0]["problem"]) == ([], True)


class Line(BaseModel):
    price: Decimal | None


def digits(amount: Decimal, lines: list[Line], ratio: float, count: int) -> str:
    return f"{amount} {lines[0].price} {ratio} {count}"


def arguments(number):
    fields = f'"lines": [{{"price": {number}}}], "ratio": 0.50, "count": 12345678901234567.0'
    return f'{{"amount": {number}, {fields}}}'


@pytest.mark.parametrize("number", ["12345678901234567.89", "19.90", "0.123456789012345678"])
@pytest.mark.parametrize("by", ["the model", "the chat", "the API"])
async def test_a_number_keeps_every_digit(chat_with, number, by):
    proposed = ModelCall("digits", arguments(number if by == "the model" else "1"))
    chat = await chat_with(proposed, "Done.", tools=[tool(approval=True)(digits)])
    await chat.say("Go.")
    edit = f'{{"approved": true, "editedArgs": {arguments(number)}, "context": 1.50}}'
    if by == "the model":
        assert chat.cards[0]["args"]["amount"] == number
        await chat.approve()
    elif by == "the API":
        for _ in range(2):
            path = f"/approvals/{chat.cards[0]['id']}/decision"
            assert (await chat.http.post(path, content=edit)).status_code == 200
        await chat.connect()
    else:
        body = chat.answering(edit)
        text = json.dumps(body)
        text = text.replace(json.dumps(edit), edit) if "resume" in body else text
        chat.take(body, parse((await chat.http.post("/", content=text)).text))
    assert chat.results[0]["content"] == f"{number} {number} 0.5 12345678901234567"


class Aliased(BaseModel, validate_by_name=True):
    net_amount: Decimal = Field(alias="netAmount")


@pytest.mark.parametrize("number", ["9999999999999999.99", "19.90", "20.0"])
@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        (Aliased, '{"net_amount": N}'),
        (dict[int, Decimal], '{"01": N}'),
        (set[Decimal], "[N, N]"),
        (Annotated[Decimal, Field(max_digits=18, decimal_places=2)], "N"),
    ],
)
def test_digits_survive_any_shape(kind, shape, number):
    def pay(value: kind): ...

    arguments = tool(pay).parameters.validate(f'{{"value": {shape.replace("N", number)}}}')
    assert f"Decimal('{number}')" in repr(arguments.values)


def test_a_number_beside_an_equal_decimal_stays_a_number():
    def pay(amount: Decimal, extra: dict, rates: set[Annotated[float, Field(strict=True)]]): ...

    given = '{"amount": 19.90, "extra": {"rate": 19.90}, "rates": [19.90, 19.90]}'
    arguments = tool(pay).parameters.validate(given)
    assert arguments.json == '{"amount":"19.90","extra":{"rate":19.9},"rates":[19.9]}'


def test_a_type_that_would_round_a_decimal_refuses_it():
    def pay(amount: Annotated[Decimal, PlainSerializer(float, when_used="json")]): ...

    with pytest.raises(InvalidInput, match="could not show"):
        tool(pay).parameters.validate('{"amount": 12345678901234567.89}')


async def test_a_misplaced_edit_beside_echoed_arguments_is_no_yes(chat_with, counter):
    chat = await chat_with(call("apply_delta", delta=1000))
    await chat.say("Go.")
    await chat.answer(YES | {"delta": 10, "function_arguments": {"delta": 1000}})
    assert ("editedArgs" in chat.cards[0]["problem"], counter.ran) == (True, [])


@pytest.mark.parametrize("key", ["operation", "tenant"])
def test_an_open_schema_lets_the_model_set_nothing_that_is_the_servers(key):
    def remote(operation, tenant="ours", **arguments): ...

    schema = {
        "properties": {"amount": {}, "of": {"properties": {key: {}}}},
        "additionalProperties": True,
    }
    quote = Tool.from_schema("quote", schema, functools.partial(remote, operation="quote"))
    assert quote.parameters.validate('{"amount": 9, "note": 1}').values == {"amount": 9, "note": 1}
    with pytest.raises(InvalidInput, match=key):
        quote.parameters.validate(json.dumps({"amount": 9, key: "other"}))
    with pytest.raises(TypeError, match="the model would choose"):
        Tool.from_schema("quote", {"properties": {"tenant": {}}}, annotated)


async def test_digits_that_a_float_would_hide_are_validated(chat_with):
    def pay(amount: Annotated[Decimal, Field(decimal_places=2)]) -> None:
        raise AssertionError

    too_fine = ModelCall("pay", '{"amount": 0.10000000000000000001}')
    chat = await chat_with(too_fine, "Sorry.", tools=[pay])
    await chat.say("Go.")
    assert "decimal places" in chat.results[0]["content"]


WHO = contextvars.ContextVar("who", default=None)


async def test_a_run_has_its_owners_context_variables_or_none(serve, agent_with):
    seen = []

    async def sign_in(x_user: Annotated[str, Header()]):
        WHO.set(x_user)
        return Caller(x_user, [x_user])

    def preview(proposal):
        seen.append(("preview", WHO.get()))

    @tool(approval=Approval(roles=["finance", "owner"], preview=preview))
    def pay(amount: int) -> None:
        seen.append(("tool", WHO.get()))

    agent = agent_with(call("pay", amount=1), call("pay", amount=2), "Done.", tools=[pay])
    chat = Chat(await serve(agent, auth=sign_in), headers={"x-user": "owner"})
    await chat.say("Pay.")
    await chat.approve()
    assert seen == [("preview", "owner"), ("tool", "owner"), ("preview", "owner")]
    edit = YES | {"editedArgs": {"amount": 3}}
    path = f"/approvals/{chat.cards[0]['id']}/decision"
    await chat.http.post(path, json=edit, headers={"x-user": "finance"})
    await eventually(lambda: len(seen) == 5)
    assert seen[3:] == [("preview", None), ("tool", None)]


async def test_background_work_has_none_of_the_request_that_started_the_service(
    agent_with, hours_pass
):
    seen = []

    async def look() -> None:
        seen.append(WHO.get())

    hurried = tool(name="hurried", approval=Approval(timeout=3600))(look)
    replies = call("hurried"), call("look"), "Done."
    WHO.set("first visitor")
    agent = agent_with(*replies, tools=[hurried, look])
    service = Service(agent, store="memory://", lease=1, notify=lambda _: seen.append(WHO.get()))
    async with service:
        async for _ in service.run("Go."):
            pass
        hours_pass()
        await eventually(lambda: len(seen) == 4)
    assert set(seen) == {None}


def tenant():
    return "ours"


class Scoped(BaseModel):
    tenant: Annotated[str, Depends(tenant)]


@dataclass
class Smuggled:
    ctx: ToolContext


def annotated(tenant: Annotated[str, Depends(tenant)]): ...
def by_default(tenant: str = Depends(tenant)): ...
def optional(tenant: Annotated[str, Security(tenant)] | None = None): ...
def from_a_header(tenant: Annotated[str, Header()]): ...
def in_a_model(tenant: list[Scoped]): ...
def context_in_a_dataclass(tenant: Smuggled): ...
def context_in_a_list(tenant: list[RunContext]): ...


@pytest.mark.parametrize(
    "function",
    [
        annotated,
        by_default,
        optional,
        from_a_header,
        in_a_model,
        context_in_a_dataclass,
        context_in_a_list,
    ],
)
def test_a_parameter_that_was_meant_to_be_injected_is_refused(function):
    with pytest.raises(TypeError, match=r"parameter tenant .* the model would choose"):
        tool(function)


@pytest.mark.parametrize("order", [["show", "apply_delta"], ["apply_delta", "show"]])
async def test_a_yes_with_a_new_message_runs_beside_a_front_end_call(chat_with, counter, order):
    calls = {"show": call("show"), "apply_delta": call("apply_delta", delta=5)}
    chat = await chat_with([calls[name] for name in order], "Done.")
    chat.defaults["tools"] = [{"name": "show", "description": "A front-end tool."}]
    await chat.say("Go.")
    body = chat.answering(YES)
    await chat.send(body | {"messages": [*body["messages"], user("Thanks.")]})
    assert counter.ran == [5]
    assert dict(zip(order, chat.statuses, strict=True)) == {
        "show": "cancelled",
        "apply_delta": "done",
    }
