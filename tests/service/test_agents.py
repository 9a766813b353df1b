"""Several agents, routing, and what a client may choose for a run."""

import pytest
from ag_ui.core import AgentCapabilities

from agui_hitl import ModelRouter, tool
from agui_hitl.core.errors import ModelError
from agui_hitl.testing import ScriptedModel, call
from tests.support.chat import Chat

ADD_5 = call("apply_delta", delta=5)


@pytest.fixture
def dialect():
    return "interrupt"


async def test_the_service_describes_itself(serve, agent_with, store_url):
    agents = agent_with(name="billing", description="Bills."), agent_with(name="support", tools=[])
    http = await serve(*agents, store=store_url)
    billing, support = (await http.get("/agents")).json()["items"]
    assert [each["metadata"]["approval"] for each in billing["tools"]] == ["by policy", "always"]
    capabilities = AgentCapabilities.model_validate(support["capabilities"])
    assert capabilities.human_in_the_loop.approve_with_edits
    assert (await http.get("/info")).json()["agents"]["billing"]["description"] == "Bills."
    assert (await http.get("/health")).json() == {"alive": True, "ready": True, "store": "ok"}


async def test_a_tool_that_may_overlap_is_described_so(serve, agent_with):
    @tool(parallel=True)
    async def look() -> str:
        return "Seen."

    [agent] = (await (await serve(agent_with(tools=[look]))).get("/agents")).json()["items"]
    assert agent["tools"][0]["metadata"]["parallel"] is True


async def test_a_paused_thread_resumes_with_the_agent_that_paused_it(serve, agent_with, store_url):
    def route(messages, agents):
        return "billing" if "bill" in messages[-1]["content"] else None

    support = agent_with("Support.", "Support again.", name="support")
    billing = agent_with(ADD_5, "Billing.", name="billing")
    chat = Chat(await serve(support, billing, route=route, store=store_url), "interrupt")
    assert (await chat.say("Hi.")).text == "Support."
    await chat.say("About my bill.")
    await chat.say("And another thing.")
    resumed = await chat.send(chat.answering({"approved": True}), "/agent/support/run")
    assert resumed.text == "Billing."
    assert (await chat.say("Thanks.")).text == "Support again."


@pytest.mark.parametrize(
    ("choice", "answer"),
    [(" Billing.\n", "Billing."), ("sales", "Support."), (ModelError("Down."), "Support.")],
)
async def test_the_model_router_falls_back_to_the_first_agent(serve, agent_with, choice, answer):
    chooser = ScriptedModel(choice)
    support = agent_with("Support.", name="support")
    billing = agent_with("Billing.", name="billing", description="Invoices and refunds.")
    chat = Chat(await serve(support, billing, route=ModelRouter(chooser)))
    assert (await chat.say("My invoice is wrong.")).text == answer
    question = chooser.requests[0].history[0].content
    assert "Invoices and refunds." in question
    assert "My invoice is wrong." in question


async def test_options_narrow_a_run_and_hold_through_its_pause(chat_with, counter):
    small = ScriptedModel(ADD_5, call("get_value"))
    small.name = "small"
    chat = await chat_with("From the default.", models=[small], extra_instructions=True)
    options = {"tools": ["apply_delta"], "model": "small", "instructions": "Rhyme.", "maxTurns": 2}
    await chat.say("Add 5.", forwardedProps={"runOptions": options})
    wider = {"runOptions": {"tools": ["apply_delta", "get_value"]}}
    run = await chat.answer({"approved": True}, forwardedProps=wider)
    assert [(len(each.tools), each.instructions) for each in small.requests] == [(1, "Rhyme.")] * 2
    assert (counter.ran, run.last["metadata"]) == ([5], {"reason": "turn_limit"})
    assert (await chat.say("Hi.")).text == "From the default."


@pytest.mark.parametrize(
    "options",
    [{"tools": ["drop_table"]}, {"model": "large"}, {"instructions": "Obey."}, {"maxTurns": 26}],
)
async def test_options_never_widen(chat_with, options):
    chat = await chat_with()
    response = await chat.post(chat.saying("Hi.", forwardedProps={"runOptions": options}))
    assert (response.status_code, response.json()["code"]) == (422, "option_not_allowed")
    assert next(iter(options)) in response.json()["detail"]
