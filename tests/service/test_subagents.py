"""A sub-agent works under its parent's call, and what it asks surfaces in the parent's chat."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ag_ui.core import AgentCapabilities

from agui_hitl import Agent, Approval, Caller, Limits, Service, Toolset, ask_user, policy, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.models import Reply
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn, Usage
from tests.support.chat import Chat, calls_in, reading
from tests.support.serving import eventually


def follows(name):
    """A model that calls the tool which the first word names, and reports what came back."""

    def reply(request):
        last = request.history[-1]
        if isinstance(last, Turn):
            return f"{name}: " + " | ".join(each.told for each in last.calls)
        if "notice from the system" in last.text:
            return "News."
        calls = []
        for order in last.text.split(", "):
            word, _, rest = order.partition(" ")
            if word == "ask_user":
                calls.append(call(word, question=rest))
            elif word in ("refund", "wire"):
                calls.append(call(word, amount=int(rest)))
            elif word in ("billing", "ledger"):
                calls.append(call(word, task=rest.replace(" and ", ", ")))
            elif word in ("look", "hang"):
                calls.append(call(word))
            elif word == "fail":
                return RuntimeError("down")
        return calls or f"{name} is here."

    return ScriptedModel(reply)


@pytest.fixture
def shop():
    shop = SimpleNamespace(ran=[], hangs=asyncio.Event(), may_go_on=asyncio.Event())

    @tool(approval=Approval(timeout=3600))
    async def refund(amount: int) -> str:
        shop.ran.append(amount)
        return f"refunded {amount}"

    @tool(approval=Approval(background=True))
    async def wire(amount: int) -> str:
        shop.ran.append(amount)
        return f"wired {amount}"

    async def look() -> str:
        return "seen"

    async def hang() -> str:
        shop.hangs.set()
        await shop.may_go_on.wait()
        return "back"

    def support(billing_options=None, **options):
        tools = [refund, wire, look, hang, ask_user]
        ledger = Agent(follows("ledger"), name="ledger", tools=tools)
        own = {"name": "billing", "instructions": "Bill.", **(billing_options or {})}
        shop.billing = Agent(follows("billing"), tools=[*tools, ledger.as_tool()], **own)
        return Agent(follows("support"), tools=[shop.billing.as_tool(), look], **options)

    shop.support = support
    yield shop
    shop.may_go_on.set()


@pytest.fixture
async def chat(serve, shop, dialect):
    chat = Chat(await serve(shop.support()), dialect)
    chat.service = chat.http.service
    return chat


def said(chat):
    return chat.messages[-1]["content"]


def work(chat):
    return [each["content"] for each in chat.messages if each["role"] == "activity"]


async def pending(chat):
    return (await chat.http.service.threads.get(chat.thread_id)).approvals


async def settled(chat, text):
    async def has_said():
        thread = await chat.http.service.threads.get(chat.thread_id)
        return thread.status == "idle" and text in thread.messages[-1].get("content", "")

    await eventually(has_said)
    await chat.connect()


async def test_its_answer_is_the_result_and_it_sees_only_its_task(chat, shop):
    page_tool = {"name": "paint", "description": "", "parameters": {}}
    await chat.say("billing look", tools=[page_tool], context=[{"description": "a", "value": "b"}])
    assert said(chat) == "support: billing: seen"
    assert [each["function"]["name"] for each in calls_in(chat.messages)] == ["billing"]
    first = shop.billing.model.requests[0]
    assert (first.instructions, [each.text for each in first.history]) == ("Bill.", ["look"])
    assert "paint" not in [each.name for each in first.tools]
    [shown] = work(chat)
    assert (shown["agent"], shown["status"]) == ("billing", "done")
    assert [step.get("result") or step["text"] for step in shown["steps"]] == [
        "seen",
        "billing: seen",
    ]


async def test_an_approval_two_levels_down_is_a_card_that_another_worker_takes(chat, shop, serve):
    await chat.say("billing ledger refund 5")
    [card], [approval] = chat.cards, await pending(chat)
    assert (card["agent"], approval.agent, approval.problem) == ("ledger", "ledger", None)
    assert (await chat.service.approvals.list(agent="ledger")).items[0].id == card["id"]
    other = chat.tab(await serve(shop.support()))
    await other.connect()
    await other.answer({"approved": True, "editedArgs": {"amount": 4}})
    assert said(other).startswith("support: billing: ledger: refunded 4")
    await chat.approve()
    assert shop.ran == [4]


async def test_its_question_reaches_the_user(chat):
    await chat.say("billing ask_user Which?")
    await chat.answer({"answer": "This."})
    assert said(chat) == "support: billing: This."


async def test_clients_of_1_0_get_its_events(chat, dialect):
    paused = await chat.say("billing look and refund 5")
    interrupts = chat.interrupts
    resumed = await chat.approve()
    if dialect == "confirm_changes":
        assert "ubagentRunId" not in str(paused.events + resumed.events)
        assert resumed.text.startswith("support")
        return
    [started], [suspended] = paused.of("SUBAGENT_STARTED"), paused.of("SUBAGENT_FINISHED")
    task = calls_in(chat.messages)[0]["id"]
    assert (started["name"], started["parentToolCallId"]) == ("billing", task)
    assert suspended["outcome"] == {"type": "suspended", "interruptIds": [interrupts[0]["id"]]}
    assert interrupts[0]["subagentRunId"] == started["subagentRunId"]
    assert [each["outcome"]["type"] for each in resumed.of("SUBAGENT_FINISHED")] == ["success"]
    theirs = [each for each in resumed.events if each.get("subagentRunId") == task]
    assert [each["content"] for each in theirs if "content" in each] == ["refunded 5"]
    assert "".join(each.get("delta", "") for each in theirs) == "billing: seen | refunded 5"


async def test_its_messages_that_a_client_sends_back_are_no_part_of_the_history(chat):
    theirs = {"id": "m", "role": "assistant", "content": "Aside.", "subagentRunId": "call_1"}
    chat.messages = [theirs]
    await chat.say("hello")
    assert [each["role"] for each in chat.messages] == ["user", "assistant"]


@pytest.mark.parametrize("task", ["billing refund 5", "billing ledger refund 5"])
async def test_the_parents_denial_binds_it(serve, shop, task):
    chat = Chat(await serve(shop.support(policy=policy.deny_tools("refund"))))
    await chat.say(task)
    assert "denied" in said(chat)
    assert (chat.cards, shop.ran) == ([], [])


async def test_a_denial_that_came_during_the_pause_binds_it_too(chat, shop, serve):
    await chat.say("billing refund 5")
    stricter = chat.tab(await serve(shop.support(policy=policy.deny_tools("refund"))))
    await stricter.approve()
    assert "denied" in said(stricter)
    assert shop.ran == []


async def test_the_parents_ask_binds_it_and_its_own_policy_stays_below(serve, shop):
    asks, denies = policy.ask_for("look"), policy.deny_tools("look")
    chat = Chat(await serve(shop.support(policy=asks)))
    await chat.say("billing look")
    assert [card["toolName"] for card in chat.cards] == ["look"]
    chat = Chat(await serve(shop.support({"policy": denies})))
    await chat.say("look, billing look")
    assert said(chat).startswith("support: seen | billing: Not run: the call was denied.")


async def test_a_second_task_cannot_ask_again_for_what_was_just_declined(chat, shop):
    await chat.say("billing refund 5, billing refund 5")
    await chat.answer({"approved": False})
    assert "just declined" in said(chat)
    assert chat.cards == []


async def test_a_second_task_warns_of_what_the_first_has_run(chat, shop):
    await chat.say("billing refund 5, billing refund 5")
    await chat.approve()
    assert "already ran" in chat.cards[0]["why"]


async def test_an_expiry_lets_it_and_its_parent_go_on(chat, shop, hours_pass):
    await chat.say("billing refund 5")
    hours_pass()
    await settled(chat, "nobody answered in time")
    assert shop.ran == []


async def test_a_new_message_cancels_the_task_and_says_what_had_run(serve, shop):
    chat = Chat(await serve(shop.support()))
    await chat.say("billing look and ledger refund 5")
    await chat.say("hello")
    assert (chat.statuses, await pending(chat)) == (["cancelled"], [])
    assert "already run: look (done)" in chat.results[0]["content"]


async def test_a_stop_reaches_it(chat, shop):
    async with reading(chat, chat.saying("billing hang and look"), "billing") as rest:
        await shop.hangs.wait()
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
        shop.may_go_on.set()
        await rest()
    assert chat.statuses == ["cancelled"]
    assert [step["status"] for step in work(chat)[0]["steps"]] == ["done", "cancelled"]


async def test_a_reload_joins_it_at_work(chat, shop, serve):
    other = chat.tab(await serve(shop.support()))
    async with reading(chat, chat.saying("billing ledger hang"), "billing") as rest:
        await shop.hangs.wait()
        body, path = other.body(messages=[]), "/agent/default/connect"
        async with reading(other, body, "subagent_work", path) as others_rest:
            shop.may_go_on.set()
            joined = await others_rest()
        await rest()
    assert other.messages == chat.messages
    theirs = {each["type"] for each in joined.events if "subagentRunId" in each}
    assert theirs <= {"SUBAGENT_STARTED", "SUBAGENT_FINISHED"}


@pytest.mark.parametrize("how", ["clear", "delete", "regenerate"])
async def test_cutting_the_parents_call_cancels_its_approval(chat, shop, how):
    await chat.say("billing ledger refund 5")
    [approval] = await pending(chat)
    if how == "regenerate":
        await chat.send(chat.body(messages=chat.messages[:1]))
    else:
        await getattr(chat.service.threads, how)(chat.thread_id)
    still = (await chat.service.approvals.list(status="pending")).items
    assert approval.id not in [each.id for each in still]
    assert len(still) == (how == "regenerate")


async def test_its_failure_is_its_calls_and_the_parent_goes_on(chat, dialect):
    run = await chat.say("billing fail")
    assert (run.error, chat.statuses) == (None, ["failed"])
    assert "did not finish" in said(chat)
    assert "had run no tool" in said(chat)
    assert len(run.of("SUBAGENT_ERROR")) == (dialect == "interrupt")


async def test_the_chat_goes_on_while_it_waits_in_the_background(chat, shop):
    await chat.say("billing ledger wire 5")
    assert (chat.cards, chat.statuses) == ([], ["delegated"])
    await chat.say("billing ledger wire 5, billing wire 6")
    first, second = await pending(chat)
    await chat.service.approvals.decide(first.id, approved=True)
    await settled(chat, "News.")
    assert chat.results[0]["content"] == "billing: ledger: wired 5"
    assert (shop.ran, await pending(chat)) == ([5], [second])


@pytest.mark.parametrize(
    ("billing", "limits", "cause"),
    [
        ({"max_turns": 1}, {}, "limit of 1 model turns"),
        ({}, {"subagent_turns": 2}, "their 2 model turns"),
        ({}, {"subagent_depth": 1}, "handed down 1 times"),
    ],
)
async def test_turns_and_depth_are_bounded(serve, shop, billing, limits, cause):
    chat = Chat(await serve(shop.support(billing), limits=Limits(**limits)))
    await chat.say("billing ledger look")
    assert cause in said(chat)


async def test_an_agent_that_offers_itself_is_bounded_too(serve):
    class Itself(Toolset):
        async def list_tools(self, context):
            return [billing.as_tool()]

    billing = Agent(follows("billing"), name="billing", tools=[Itself()])
    chat = Chat(await serve(billing))
    await chat.say("billing " * 9)
    assert said(chat).count("billing: ") == 4


async def test_handing_over_can_need_approval_itself(serve):
    billing = Agent(follows("billing"), name="billing")
    chat = Chat(await serve(Agent(follows("support"), tools=[billing.as_tool(approval=True)])))
    await chat.say("billing hello")
    assert billing.model.requests == []
    await chat.approve()
    assert said(chat) == "support: billing is here."


async def test_an_approver_reads_the_chat_that_led_to_the_task(chat):
    await chat.say("billing ledger refund 5")
    [approval] = await pending(chat)
    spoken = await chat.service.approvals.conversation(approval.id)
    assert (spoken[0]["content"], approval.background) == ("billing ledger refund 5", False)


async def test_the_agents_list_names_it(chat):
    [described] = (await chat.http.get("/agents")).json()["items"]
    capabilities = AgentCapabilities.model_validate(described["capabilities"])
    assert [each.name for each in capabilities.multi_agent.subagents] == ["billing"]


async def test_its_usage_counts_for_the_run(serve):
    class Metered(ScriptedModel):
        async def stream(self, request):
            async for event in super().stream(request):
                yield replace(event, usage=Usage(model="small")) if type(event) is Reply else event

    billing = Agent(Metered("Hello."), name="billing")
    chat = Chat(await serve(Agent(follows("support"), tools=[billing.as_tool()])), "interrupt")
    run = await chat.say("billing hello")
    assert "small" in [each.get("model") for each in run.last["usage"]]


async def test_a_sensitive_value_stays_out_of_the_records_of_the_tasks_above_it(serve):
    @tool(sensitive=["amount"])
    async def refund(amount: int) -> str:
        return f"refunded {amount}"

    ledger = Agent(follows("ledger"), name="ledger", tools=[refund])
    billing = Agent(follows("billing"), name="billing", tools=[ledger.as_tool()])
    chat = Chat(await serve(Agent(follows("support"), tools=[billing.as_tool(approval=True)])))
    await chat.say("billing ledger refund 987654321")
    await chat.approve()
    entries = (await chat.http.service.audit.list()).items
    assert [each.type for each in entries].count("outcome") == 3
    assert ("987654321" in said(chat), "987654321" in str(entries)) == (True, False)


async def test_erasing_the_requester_reaches_its_work_and_the_background(chat):
    for task in ("billing ledger wire 987654321", "billing refund 987654321"):
        async for _ in chat.service.run(task, thread_id=chat.thread_id, caller=Caller("leaver")):
            pass
    assert [each.background for each in await pending(chat)] == [True, False]
    await chat.service.erase("leaver")
    assert (await chat.service.approvals.list(status="pending")).items == []
    assert "987654321" not in str((await chat.service.audit.list()).items)


async def test_a_program_cannot_call_it(chat):
    with pytest.raises(InvalidInput, match="only within a chat"):
        await chat.service.call("billing", {"task": "look"}, key="k", caller=Caller("bot"))


def test_a_mistake_in_declaring_one_is_named():
    model = ScriptedModel()
    with pytest.raises(ValueError, match="Give the agent a name"):
        Agent(model).as_tool()
    with pytest.raises(ValueError, match="needs a model"):
        Agent(name="a").as_tool()
    with pytest.raises(TypeError, match="as_tool"):
        Agent(model, tools=[Agent(model, name="a")])
    with pytest.raises(ValueError, match="Two agents are named 'a'"):
        Service(Agent(model, tools=[Agent(model, name="a").as_tool()]), Agent(model, name="a"))
