"""Tools that are listed while the service runs. Unreachable is not the same as gone."""

import pytest

from agui_hitl import Agent, Caller, Service, Tool, Toolset
from agui_hitl.errors import Unavailable
from agui_hitl.testing import ScriptedModel, call
from tests.support.serving import eventually

PAY = call("pay", amount=5)
AMOUNT = {"properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


class Bank(Toolset):
    """Its `mood` is `up`, `unreachable`, `gone` or `confused`."""

    def __init__(self, name="bank", mood="up", approval=True):
        self.name, self.mood, self.approval = name, mood, approval
        self.paid, self.contexts, self.closed = [], [], 0
        self.next_mood = None
        """Takes over after one more listing."""

    async def list_tools(self, context):
        self.contexts.append(context)
        mood, self.mood = self.mood, self.next_mood or self.mood
        self.next_mood = None
        if mood == "unreachable":
            raise ConnectionError("No route to the bank.")
        if mood == "confused":
            return [self.pay]
        tool = Tool.from_schema("pay", AMOUNT, self.pay, approval=self.approval)
        return [] if mood == "gone" else [tool]

    async def pay(self, amount):
        self.paid.append(amount)
        return "paid"

    async def aclose(self):
        self.closed += 1


async def look() -> str:
    return "seen"


def offered(model):
    return [tool.name for tool in model.requests[-1].tools]


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
async def paused(chat_with, bank):
    chat = await chat_with([bank], PAY, "Done.", lease=1)
    await chat.say("Pay.")
    chat.approvals, chat.approval_id = chat.service.approvals, chat.cards[0]["id"]
    return chat


async def test_it_is_listed_for_each_caller():
    class ForFinance(Bank):
        async def list_tools(self, context):
            tools = await super().list_tools(context)
            return tools if "finance" in context.caller.roles else []

    bank, model = ForFinance(approval=False), ScriptedModel(PAY, "Done.", PAY, "Sorry.")
    async with Service(Agent(model, tools=[look, bank]), store="memory://") as service:
        for caller, names in (
            (Caller("accountant", ["finance"]), ["look", "pay"]),
            (Caller("guest"), ["look"]),
        ):
            async for _ in service.run("Pay.", thread_id=caller.id, caller=caller):
                pass
            assert offered(model) == names
            assert (bank.contexts[-1].caller, bank.contexts[-1].thread_id) == (caller, caller.id)
    assert bank.paid == [5]


@pytest.mark.parametrize("mood", ["unreachable", "confused", "gone"])
async def test_without_it_the_other_tools_go_on(chat_with, mood):
    chat = await chat_with([Bank(mood=mood), look], [PAY, call("look")], "Sorry.")
    run = await chat.say("Pay.")
    assert (offered(chat.model), chat.statuses, run.text) == (
        ["look"],
        ["failed", "done"],
        "Sorry.",
    )
    assert ("cannot be reached" in chat.results[0]["content"]) == (mood != "gone")
    assert "No route" not in str(run.events)


@pytest.mark.parametrize(("mood", "says"), [("unreachable", "unreachable"), ("gone", "no tool")])
async def test_a_yes_is_not_taken_without_the_tool(paused, bank, mood, says):
    bank.mood = mood
    with pytest.raises(Unavailable, match=says):
        await paused.approvals.decide(paused.approval_id, approved=True)
    response = await paused.post(paused.answering({"approved": True}))
    assert (response.status_code, response.json()["code"]) == (503, "tool_unavailable")
    assert ((await paused.approvals.get(paused.approval_id)).status, bank.paid) == ("pending", [])
    bank.mood = "up"
    await paused.approve()
    assert bank.paid == [5]


@pytest.mark.parametrize("mood", ["unreachable", "gone"])
async def test_a_no_needs_no_tool(paused, bank, mood):
    bank.mood = mood
    await paused.answer({"approved": False})
    assert (paused.statuses, bank.paid) == (["rejected"], [])


async def approve_just_before(mood, chat, bank):
    bank.next_mood = mood
    await chat.approvals.decide(chat.approval_id, approved=True)


async def test_an_approved_call_waits_out_an_outage_and_runs_once(paused, bank):
    await approve_just_before("unreachable", paused, bank)
    # It is tried at most four times in a lease, and a tool that is gone is given up after one.
    tried = len(bank.contexts)
    await eventually(lambda: len(bank.contexts) > tried + 6)
    assert (await paused.approvals.get(paused.approval_id)).outcome.status == "ready"
    assert bank.paid == []
    bank.mood = "up"
    assert (await paused.approvals.wait(paused.approval_id)).outcome.status == "done"
    assert bank.paid == [5]


async def test_stop_cancels_a_call_that_waits_for_its_toolset(paused, bank):
    await approve_just_before("unreachable", paused, bank)
    assert (await paused.http.post(f"/agent/default/stop/{paused.thread_id}")).status_code == 200
    outcome = (await paused.approvals.wait(paused.approval_id)).outcome
    assert (outcome.status, "stopped" in outcome.result) == ("cancelled", True)
    bank.mood = "up"
    await paused.connect()
    assert (await paused.say("Well?")).text == "Done."
    assert bank.paid == []


async def test_an_approved_call_whose_tool_is_gone_is_cancelled(paused, bank):
    await approve_just_before("gone", paused, bank)
    outcome = (await paused.approvals.wait(paused.approval_id)).outcome
    assert (outcome.status, "was removed" in outcome.result, bank.paid) == ("cancelled", True, [])


async def test_a_call_that_needed_no_yes_does_not_wait(chat_with):
    bank = Bank(approval=False)
    bank.next_mood = "unreachable"
    chat = await chat_with([bank], [call("look"), PAY], "Sorry.")
    await chat.say("Pay.")
    assert (chat.statuses[-1], bank.paid) == ("cancelled", [])
    assert "cannot be reached" in chat.results[-1]["content"]


@pytest.mark.parametrize("mood", ["unreachable", "gone"])
async def test_a_call_never_runs_in_another_toolset(chat_with, mood):
    first, second = Bank("first"), Bank("second")
    chat = await chat_with([first, second], PAY, "Done.")
    await chat.say("Pay.")
    assert offered(chat.model) == ["pay"]
    first.mood = mood
    assert (await chat.post(chat.answering({"approved": True}))).status_code == 503
    first.mood = "up"
    await chat.approve()
    assert (first.paid, second.paid) == ([5], [])


async def test_the_agents_own_tool_comes_first(chat_with, bank):
    own = Tool.from_schema("pay", AMOUNT, lambda amount: "paid by the agent")
    chat = await chat_with([bank, own], PAY, "Done.")
    await chat.say("Pay.")
    assert (chat.results[0]["content"], bank.paid) == ("paid by the agent", [])


def test_two_toolsets_need_two_names():
    with pytest.raises(ValueError, match="two toolsets named 'Bank'"):
        Agent(ScriptedModel(), tools=[Bank(""), Bank("")])


async def test_each_is_closed_once_even_if_another_fails_to(bank):
    class Stubborn(Bank):
        async def aclose(self):
            raise OSError

    agents = [Agent(ScriptedModel(), name=n, tools=[Stubborn("stubborn"), bank]) for n in "ab"]
    async with Service(*agents, store="memory://"):
        assert bank.closed == 0
    assert bank.closed == 1
