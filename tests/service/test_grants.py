"""What a grant covers: one agent's tool, calls that its giver could approve, and no repeats."""

import asyncio
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
from pydantic import Field

from agui_hitl import Agent, Approval, Caller, ToolContext, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.errors import InvalidInput
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat
from tests.support.serving import eventually

ALWAYS = {"approved": True, "remember": True}
FINANCE = Caller("approver", ["finance"])
KEYS = {"requester": Caller("requester"), "lead": Caller("requester", ["lead"])}


def pay_each(request):
    """The user's message lists the amounts."""
    last = request.history[-1]
    return (
        "Done." if isinstance(last, Turn) else [call("pay", amount=a) for a in last.content.split()]
    )


@pytest.fixture
def paid():
    return []


@pytest.fixture
def payer(paid):
    def payer(name="default", **rules):
        @tool(approval=Approval(**{"remember": True} | rules), timeout=0.5)
        async def pay(amount: Decimal, ctx: ToolContext) -> str:
            paid.append((str(amount), ctx.approved_by))
            if amount == 13:
                await asyncio.Event().wait()
            return "paid"

        return Agent(ScriptedModel(pay_each), name=name, tools=[pay])

    return payer


@pytest.fixture
def signed_in(serve, dialect):
    async def signed_in(*agents, key="requester"):
        return Chat(await serve(*agents, auth=ApiKeys(KEYS)), dialect, headers={"x-api-key": key})

    return signed_in


@pytest.mark.parametrize("rules", [{}, {"roles": ["finance"], "self_approval": False}])
async def test_a_grant_does_not_reach_another_agents_tool(signed_in, payer, paid, rules):
    chat = await signed_in(payer("sandbox"), payer("treasury", **rules))
    await chat.say("1")
    await chat.answer(ALWAYS)
    await chat.say("2")
    await chat.send(chat.saying("50000"), "/agent/treasury/run")
    assert (len(chat.cards), [amount for amount, _ in paid]) == (1, ["1", "2"])


@pytest.mark.parametrize(
    "tightened",
    [{"roles": ["finance"]}, {"users": ["approver"]}, {"remember": False}, {"decisions": ["edit"]}],
)
async def test_a_grant_covers_only_what_its_giver_could_approve_now(
    signed_in, payer, paid, tightened
):
    chat = await signed_in(payer())
    await chat.say("1")
    await chat.answer(ALWAYS)
    chat.http = (await signed_in(payer(**tightened))).http
    await chat.say("70000")
    assert (len(chat.cards), paid) == (1, [("1", "requester")])


async def test_a_grant_ends_with_the_role_that_it_rested_on(signed_in, payer, paid):
    chat = await signed_in(payer(roles=["lead"]), key="lead")
    await chat.say("1")
    await chat.answer(ALWAYS)
    await chat.say("2")
    chat.headers = {"x-api-key": "requester"}
    await chat.say("3")
    assert (len(chat.cards), [amount for amount, _ in paid]) == (1, ["1", "2"])


async def test_an_approvers_grant_covers_the_waiting_and_the_later_calls(signed_in, payer, paid):
    chat = await signed_in(payer(roles=["finance"], self_approval=False))
    await chat.say("1 2")
    approvals, (first, second) = chat.http.service.approvals, chat.cards
    await approvals.decide(first["id"], approved=True, remember=True, caller=FINANCE)
    assert (await approvals.wait(second["id"])).grant_id == first["id"]
    await chat.connect()
    await chat.say("3")
    assert paid == [(amount, "approver") for amount in "123"]


@pytest.mark.parametrize("by", ["chat", "api"])
@pytest.mark.parametrize("revoked", [0, 1])
async def test_two_yeses_make_one_grant_and_one_revoke_ends_it(signed_in, payer, paid, by, revoked):
    chat = await signed_in(payer())
    await chat.say("1 2")
    approvals, ids = chat.http.service.approvals, [card["id"] for card in chat.cards]
    if by == "chat":
        await chat.answer(ALWAYS, ALWAYS)
    else:
        for each in ids:
            await approvals.decide(each, **ALWAYS, caller=KEYS["requester"])
        await chat.connect()
    assert sum(approval.remember for approval in (await approvals.list()).items) == 1
    await approvals.revoke(ids[revoked])
    await chat.say("3")
    assert (len(chat.cards), [amount for amount, _ in paid]) == (1, ["1", "2"])


@pytest.mark.parametrize(
    ("second", "amounts", "cards"),
    [
        ({"approved": False}, ["1"], 0),
        ({"approved": True, "editedArgs": {"amount": "5"}}, ["1", "5"], 0),
        ({"approved": True, "editedArgs": {"amuont": "5"}}, ["1"], 1),
        (..., ["1", "1000"], 0),
    ],
)
async def test_a_grant_never_overrides_an_answer_beside_it(
    signed_in, payer, paid, second, amounts, cards
):
    chat = await signed_in(payer())
    await chat.say("1 1000")
    await chat.answer(ALWAYS, second)
    assert ([amount for amount, _ in paid], len(chat.cards)) == (amounts, cards)


async def test_a_call_that_a_grant_had_queued_meets_the_rules_of_the_new_deploy(
    serve, payer, paid, counter, dialect
):
    def agent(**rules):
        replies = call("pay", amount=1), [call("apply_delta", delta=5), call("pay", amount=2)]
        model = ScriptedModel("Done.") if rules else ScriptedModel(*replies)
        return Agent(model, tools=[payer(**rules).tools["pay"], counter.apply_delta])

    chat = Chat(await serve(agent()), dialect)
    await chat.say("Pay.")
    await chat.answer(ALWAYS)
    chat.http = await serve(agent(roles=["finance"], self_approval=False))
    await chat.approve()
    assert (len(paid), chat.statuses) == (1, ["done", "done", "cancelled"])


@pytest.mark.parametrize("again", ["500.50", "500.5"])
async def test_a_regenerated_payment_gets_a_card_that_says_so(signed_in, payer, paid, again):
    chat = await signed_in(payer())
    await chat.say("1")
    await chat.answer(ALWAYS)
    body = chat.saying("500.50")
    await chat.send(body)
    body["messages"][-1]["content"] = again
    await chat.send(body | {"runId": "another"})
    [card] = chat.cards
    assert "already ran" in card["why"]
    assert [amount for amount, _ in paid] == ["1", "500.50"]
    await chat.approve()
    await chat.say("7")
    assert [amount for amount, _ in paid] == ["1", "500.50", again, "7"]


async def test_the_card_says_so_without_a_grant_and_after_an_edit(signed_in, payer):
    chat = await signed_in(payer())
    body = chat.saying("500")
    await chat.send(body)
    assert "why" not in chat.cards[0]
    await chat.answer({"approved": True, "editedArgs": {"amount": "400"}})
    await chat.send(body | {"runId": "another"})
    assert "already ran" in chat.cards[0]["why"]


async def test_a_deliberate_repeat_that_the_chat_shows_needs_no_card(signed_in, payer, paid):
    chat = await signed_in(payer())
    await chat.say("1")
    await chat.answer(ALWAYS)
    await chat.say("1")
    assert (chat.cards, len(paid)) == ([], 2)


async def test_repeating_a_call_whose_outcome_is_unknown_gets_a_card(signed_in, payer, paid):
    chat = await signed_in(payer())
    await chat.say("13")
    await chat.answer(ALWAYS)
    await eventually(lambda: chat.statuses == ["unknown"])
    await chat.say("13")
    assert "outcome is unknown" in chat.cards[0]["why"]
    assert len(paid) == 1


async def test_a_regenerated_payment_in_other_words_gets_a_card_too(serve, paid, dialect):
    @tool(approval=Approval(remember=True))
    def pay(amount: int, memo: str, reference: UUID = Field(default_factory=uuid4)) -> None:  # noqa: B008
        paid.append(amount)

    replies = [
        call("pay", amount=a, memo=m) for a, m in ((1, ""), (500, "Rent"), (500, "The rent"))
    ]
    model = ScriptedModel(replies[0], "Done.", replies[1], "Done.", replies[2])
    chat = Chat(await serve(Agent(model, tools=[pay])), dialect)
    await chat.say("Pay.")
    await chat.answer(ALWAYS)
    body = chat.saying("Pay the rent.")
    await chat.send(body)
    await chat.send(body | {"runId": "another"})
    assert ("may repeat" in chat.cards[0]["why"], paid) == (True, [1, 500])


async def test_a_warned_card_stays_for_a_person_once_the_outcome_is_known(signed_in, payer, paid):
    chat = await signed_in(payer())
    await chat.say("13")
    approvals, [lost] = chat.http.service.approvals, chat.cards
    await chat.answer(ALWAYS)
    await chat.say("13 13")
    await approvals.resolve(lost["id"], status="done", result="Paid.")
    await chat.answer({"approved": False}, ...)
    assert (len(chat.cards), len(paid)) == (1, 1)


async def test_a_grant_never_overrides_an_edit_that_the_api_refused(signed_in, payer, paid):
    chat = await signed_in(payer())
    await chat.say("1 1000")
    approvals, (first, second) = chat.http.service.approvals, chat.cards
    with pytest.raises(InvalidInput):
        await approvals.decide(second["id"], approved=True, edited_args={"amuont": 10})
    await approvals.decide(first["id"], **ALWAYS)
    await chat.connect()
    assert (len(chat.cards), len(paid)) == (1, 1)
