"""Declaring tools, and what the model gets when they go wrong."""

import asyncio
import json
import threading
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from agui_hitl import Agent, Approval, ToolContext, tool
from agui_hitl.errors import OutcomeUnknown
from agui_hitl.models import ModelCall
from agui_hitl.testing import call
from tests.support.chat import calls_in
from tests.support.serving import eventually


@pytest.fixture
def dialect():
    return "confirm_changes"


class Payee(BaseModel):
    name: str
    country: Literal["DE", "FR"] = "DE"


def transfer(
    payee: Payee,
    amount: Annotated[Decimal, Field(gt=0)],
    ctx: ToolContext,
    on: date = date(2030, 1, 1),
    json: int = Field(1, description="Any name will do."),
) -> dict:
    """Send money.

    It cannot be undone.

    Args:
        payee: Who gets it.
        amount: In euros.
    """
    return {"types": [type(value).__name__ for value in (payee, amount, on, json)], "on": on}


def test_a_schema_comes_from_the_signature_and_the_docstring():
    spec = tool(transfer).spec
    assert spec.description == "Send money.\n\nIt cannot be undone."
    assert spec.parameters["required"] == ["payee", "amount"]
    descriptions = {name: p.get("description") for name, p in spec.parameters["properties"].items()}
    assert descriptions == {
        "payee": "Who gets it.",
        "amount": "In euros.",
        "on": None,
        "json": "Any name will do.",
    }


async def test_the_card_shows_exactly_what_will_run(chat_with):
    proposed = call("transfer", payee={"name": "Shop"}, amount="10.10", json="2")
    chat = await chat_with(proposed, "Sent.", tools=[tool(approval=True)(transfer)])
    await chat.say("Pay.")
    payee = {"name": "Shop", "country": "DE"}
    shown = {"payee": payee, "amount": "10.10", "on": "2030-01-01", "json": 2}
    assert chat.cards[0]["args"] == shown
    await chat.approve()
    result = json.loads(chat.results[0]["content"])
    assert result == {"types": ["Payee", "Decimal", "date", "int"], "on": "2030-01-01"}


@pytest.mark.parametrize(
    "kind", [SecretStr | None, Annotated[str, AfterValidator(lambda text: text * 2)]]
)
async def test_a_value_that_a_card_cannot_show_is_never_offered(chat_with, kind):
    @tool(approval=True)
    def send(text: kind) -> str:
        raise AssertionError

    chat = await chat_with(call("send", text="x"), "Sorry.", tools=[send])
    await chat.say("Send.")
    assert (chat.cards, chat.statuses) == ([], ["failed"])


def unnamed(*args): ...


def streams():
    yield


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: tool(unnamed), "passable by name"),
        (lambda: tool(timeout=5)(tool(approval=True)(transfer)), "without its approval"),
        (lambda: Agent("m", tools=[cache(tool(approval=True)(transfer))]), "without its approval"),
        (lambda: Approval(when=lambda args: True), "must take (args, caller)"),
        (lambda: Agent("m", models="gpt-4.1"), "a list"),
        (lambda: tool(streams), "yields"),
        (lambda: tool(lambda: 1), "cannot name a tool"),
        (lambda: tool(name="confirm_changes")(transfer), "cannot name a tool"),
        (lambda: tool(approval="yes")(transfer), "a bool, a predicate or an Approval"),
        (lambda: tool(approval=Approval(description="{sum}"))(transfer), "no argument: {sum}"),
        (lambda: Approval(roles="finance"), "a list"),
        (lambda: Approval(self_approval=False), "name the roles or users"),
        (lambda: Approval(decisions=["reject"]), "needs one of the first two"),
        (lambda: Agent("gpt-4.1", tools=[transfer, transfer]), "two tools named"),
        (lambda: Agent(object()), "name or a Model"),
    ],
)
def test_a_wrong_declaration_names_its_cause(declare, cause):
    with pytest.raises((TypeError, ValueError)) as raised:
        declare()
    assert cause in str(raised.value)


async def test_a_sync_tool_does_not_block_the_loop(chat_with):
    entered, release = threading.Event(), threading.Event()

    def slow() -> bool:
        entered.set()
        return release.wait(60)

    chat = await chat_with(call("slow"), "Done.", tools=[slow])
    running = asyncio.create_task(chat.say("Go."))
    await eventually(entered.is_set)
    assert (await chat.http.get("/health")).json()["ready"]
    release.set()
    await running
    assert chat.results[0]["content"] == "true"


async def test_the_context_names_thread_caller_and_call(chat_with):
    seen = []

    async def note(ctx: ToolContext) -> None:
        seen.append(ctx)

    chat = await chat_with([call("note"), call("note")], "Done.", tools=[note])
    await chat.say("Go.")
    assert {(ctx.thread_id, ctx.caller.id) for ctx in seen} == {(chat.thread_id, "local")}
    assert len({ctx.idempotency_key for ctx in seen}) == 2


async def raises():
    raise ValueError("no such order")


def exits():
    raise SystemExit(2)


def exhausts():
    next(iter(()))


async def leaks_a_cancellation():
    raise asyncio.CancelledError


async def hangs():
    await asyncio.Event().wait()


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def raises_something_unprintable():
    raise Unprintable


async def loses_its_connection():
    raise OutcomeUnknown("The bank hung up.")


@pytest.mark.parametrize(
    ("function", "status", "says"),
    [
        (raises, "failed", "ValueError: no such order"),
        (exits, "failed", "SystemExit"),
        (exhausts, "failed", "StopIteration"),
        (leaks_a_cancellation, "failed", "CancelledError"),
        (hangs, "unknown", "timed out after 0.05 s"),
        (raises_something_unprintable, "failed", "Unprintable"),
        (loses_its_connection, "unknown", "The bank hung up."),
    ],
)
async def test_a_tool_that_goes_wrong_gives_an_error_result(chat_with, function, status, says):
    broken = tool(name="broken", approval=True, timeout=0.05 if function is hangs else 60)(function)
    chat = await chat_with(call("broken"), "Sorry.", tools=[broken])
    await chat.say("Go.")
    run = await chat.approve()
    [result] = chat.results
    assert (result["error"], run.text) == (status, "Sorry.")
    assert says in result["content"]
    assert "Traceback" not in json.dumps(run.events)


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (ModelCall("apply_delta", '{"delta": 50'), "cut off"),
        (ModelCall("apply_delta", '{"delta": 50}', truncated=True), "cut off"),
        (ModelCall("apply_delta", "[50]"), "not a JSON object"),
        (call("apply_delta", delta="lots"), "delta: Input should be a valid number"),
        (call("multi_tool_use.parallel"), "no tool named"),
        (call("confirm_changes", function_name="apply_delta"), "no tool named"),
    ],
)
async def test_a_bad_call_is_never_offered_or_run(chat_with, counter, bad, says):
    chat = await chat_with(bad, "Sorry.", "Hello.")
    await chat.say("Go.")
    assert says in chat.results[0]["content"]
    assert (counter.ran, calls_in(chat.messages, "confirm_changes")) == ([], [])
    assert (await chat.say("Hi.")).text == "Hello."


async def test_odd_text_in_a_result_stays_text(chat_with):
    async def odd() -> str:
        return "half \ud83d, line \u2028 break\n\ndata: x"

    chat = await chat_with(call("odd"), "Done.", tools=[odd])
    body = chat.saying("Go.")
    response = await chat.post(body)
    assert response.text.splitlines() == response.text.split("\n")[:-1]
    await chat.send(body)
    assert chat.results[0]["content"] == "half \ufffd, line \u2028 break\n\ndata: x"


async def test_a_run_stops_at_its_turn_limit(chat_with, counter):
    chat = await chat_with(lambda request: call("get_value"), max_turns=3)
    run = await chat.say("Loop.", protocolVersion="1.0")
    assert (run.outcome, run.last["metadata"]) == ("cancelled", {"reason": "turn_limit"})
    assert "limit of 3 model turns" in run.text
    assert (await chat.say("Again.")).outcome is None
    assert len(counter.ran) == 6
