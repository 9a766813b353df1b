"""Predicates, policies, grants and expiry."""

import pytest

from agui_hitl import Approval, policy, tool
from agui_hitl.testing import call
from tests.support.chat import Chat
from tests.support.serving import eventually


@pytest.fixture
def dialect():
    return "interrupt"


def pay_tool(paid, approval):
    @tool(approval=approval)
    async def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    return pay


async def large(args, caller):
    return args["amount"] > 100 and caller.id == "local"


@pytest.mark.parametrize("predicate", [large, lambda args, caller: args["amount"] > 100])
async def test_a_predicate_sees_validated_arguments(chat_with, predicate):
    paid = []
    replies = [call("pay", amount="50"), call("pay", amount="500")]
    chat = await chat_with(*replies, tools=[pay_tool(paid, predicate)])
    await chat.say("Pay twice.")
    assert (paid, chat.cards[0]["args"]) == ([50], {"amount": 500})


@pytest.mark.parametrize("predicate", [lambda args, caller: 1 / 0, lambda args, caller: None])
async def test_a_broken_predicate_asks(chat_with, predicate):
    paid = []
    chat = await chat_with(call("pay", amount=1), tools=[pay_tool(paid, predicate)])
    await chat.say("Pay.")
    assert (paid, len(chat.cards)) == ([], 1)


@pytest.mark.parametrize(
    ("policies", "gated", "outcome"),
    [
        (policy.ask_for("p*"), False, "asked"),
        (policy.ask_unless("get_*"), False, "asked"),
        (policy.ask_unless("pay"), False, "done"),
        (policy.deny_tools("pay"), True, "rejected"),
        (policy.deny_unless("get_*"), False, "rejected"),
        ([policy.ask_for("pay"), policy.deny_tools("pay")], False, "rejected"),
        ([policy.ask_for("pay"), lambda proposal: policy.allow()], False, "asked"),
        (lambda proposal: policy.allow(), True, "asked"),
        (lambda proposal: 1 / 0, False, "rejected"),
        (lambda proposal: "allow", False, "rejected"),
    ],
)
async def test_the_strictest_verdict_wins(chat_with, policies, gated, outcome):
    paid = []
    tools = [pay_tool(paid, gated)]
    chat = await chat_with(call("pay", amount=1), "Done.", tools=tools, policy=policies)
    await chat.say("Pay.")
    assert ("asked" if chat.cards else chat.statuses[0]) == outcome
    assert bool(paid) is (outcome == "done")


async def test_an_edit_passes_through_the_policy_again(chat_with):
    def ceiling(proposal):
        too_much = proposal.args["amount"] > 100
        return policy.deny("Above 100.") if too_much else policy.ask("Money moves.")

    paid = []
    tools = [pay_tool(paid, Approval(description="Pay {amount} euros"))]
    chat = await chat_with(call("pay", amount=1), "Done.", tools=tools, policy=ceiling)
    await chat.say("Pay.")
    assert (chat.cards[0]["description"], chat.cards[0]["why"]) == ("Pay 1 euros", "Money moves.")
    await chat.answer({"approved": True, "editedArgs": {"amount": 101}})
    assert "Above 100." in chat.cards[0]["problem"]
    await chat.answer({"approved": True, "editedArgs": {"amount": 100}})
    [approval] = (await chat.service.approvals.list()).items
    assert (paid, approval.description) == ([100], "Pay 100 euros")


async def test_a_broken_preview_still_gives_a_card(chat_with):
    rules = Approval(description=lambda args: "Pay", preview=lambda proposal: 1 / 0)
    chat = await chat_with(call("pay", amount=1), tools=[pay_tool([], rules)])
    await chat.say("Pay.")
    assert chat.cards[0]["description"] == "Pay"
    assert "preview" not in chat.cards[0]


async def test_a_grant_lasts_for_the_thread_until_it_is_revoked(serve, agent_with, store_url):
    def reply(request):
        last = request.history[-1]
        return "Done." if hasattr(last, "calls") else call("pay", amount=last.content)

    def ceiling(proposal):
        return policy.deny("Too much.") if proposal.args["amount"] > 100 else policy.allow()

    paid = []
    agent = agent_with(reply, tools=[pay_tool(paid, Approval(remember=True))], policy=ceiling)
    one, two = await serve(agent, store=store_url), await serve(agent, store=store_url)
    chat = Chat(one, "interrupt")
    await chat.say("1")
    grant = chat.cards[0]["id"]
    await chat.answer({"approved": True, "remember": True})
    chat.http = two
    await chat.say("2")
    await chat.say("500")
    await Chat(two, "interrupt").say("3")
    assert paid == [1, 2]

    assert (await one.delete(f"/approvals/{grant}/grant")).json()["remember"] is False
    await chat.say("4")
    assert (paid, len(chat.cards)) == ([1, 2], 1)
    trail = (await one.service.audit.list(thread_id=chat.thread_id)).items
    assert [entry.type for entry in trail if entry.type in ("grant", "revocation")] == [
        "grant",
        "revocation",
    ]
    _, granted, _ = (await one.service.approvals.list(thread_id=chat.thread_id)).items
    assert (granted.grant_id, granted.decided_by, granted.args) == (grant, "local", {"amount": 2})


async def test_an_expired_call_is_denied_and_the_run_goes_on(serve, agent_with, store_url):
    paid = []
    tools = [pay_tool(paid, Approval(timeout=0.2))]
    agent = agent_with(call("pay", amount=1), "Nobody approved.", tools=tools)
    http = await serve(agent, store=store_url, lease=2)
    chat = Chat(http, "interrupt")
    await chat.say("Pay.")
    assert "expiresAt" not in chat.interrupts[0]
    [card] = chat.cards

    async def is_idle():
        return (await http.service.threads.get(chat.thread_id)).status == "idle"

    await eventually(is_idle)
    late = await http.post(f"/approvals/{card['id']}/decision", json={"approved": True})
    assert (late.status_code, paid) == (409, [])
    await chat.approve()
    assert (chat.statuses, chat.messages[-1]["content"]) == (["expired"], "Nobody approved.")


async def test_revoking_a_grant_stops_a_call_that_is_still_queued(chat_with, counter):
    paid = []
    tools = [pay_tool(paid, Approval(remember=True)), counter.apply_delta]
    replies = call("pay", amount=1), [call("apply_delta", delta=5), call("pay", amount=2)], "Done."
    chat = await chat_with(*replies, tools=tools)
    await chat.say("Pay.")
    grant = chat.cards[0]["id"]
    await chat.answer({"approved": True, "remember": True})
    await chat.service.approvals.revoke(grant)
    await chat.approve()
    assert (paid, chat.statuses) == ([1], ["done", "done", "cancelled"])


@pytest.mark.parametrize(
    ("new_policy", "ran", "says"),
    [
        (policy.ask_for("get_value"), [5], "now needs approval"),
        (policy.deny_tools("apply_delta"), ["get"], "was denied"),
    ],
)
async def test_calls_that_waited_meet_the_rules_of_the_new_deploy(
    chat_with, serve, agent_with, counter, new_policy, ran, says
):
    chat = await chat_with([call("apply_delta", delta=5), call("get_value")])
    await chat.say("Add and look.")
    chat.http = await serve(agent_with("Done.", policy=new_policy))
    await chat.approve()
    assert counter.ran == ran
    assert says in chat.results[chat.statuses.index("cancelled")]["content"]


def test_a_pattern_that_guards_nothing_is_warned_of(agent_with):
    with pytest.warns(UserWarning, match="aply_delta"):
        agent_with(policy=policy.ask_for("aply_delta"))


@pytest.mark.parametrize(("rules", "may"), [({}, True), ({"self_approval": False}, False)])
async def test_a_card_says_whether_its_reader_may_decide(chat_with, rules, may):
    tools = [pay_tool([], Approval(roles=["finance"], **rules))]
    chat = await chat_with(call("pay", amount=1), tools=tools)
    await chat.say("Pay.")
    assert chat.cards[0]["canDecide"] is may
