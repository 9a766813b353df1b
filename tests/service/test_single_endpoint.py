"""What `/info` tells CopilotKit, and the envelopes of its `useSingleEndpoint`."""

import asyncio
import json
from decimal import Decimal

import pytest
from ag_ui.core import AgentCapabilities

from agui_hitl import Agent, Limits, tool
from agui_hitl.testing import call
from tests.support.chat import Chat, parse
from tests.support.serving import eventually


def wrapped(method, body=None, **params):
    return {"method": method, "params": {"agentId": "default", **params}, "body": body}


class WrappingChat(Chat):
    async def post(self, body, path=None):
        return await super().post(wrapped("agent/connect" if path else "agent/run", body))


async def test_info_says_what_each_agent_can_do(serve, agent_with, counter):
    toolbox = Agent(None, name="toolbox", tools=[counter.apply_delta])
    http = await serve(agent_with(), toolbox, pause="confirm_changes")
    info = (await http.get("/info")).json()
    assert (await http.post("/", json={"method": "info"})).json() == info
    chatting, modelless = (
        AgentCapabilities.model_validate(each["capabilities"]) for each in info["agents"].values()
    )
    assert [each.name for each in chatting.tools.items] == ["get_value", "apply_delta"]
    assert (chatting.multimodal.input.image, chatting.human_in_the_loop.interrupts) == (True, False)
    assert (modelless.multimodal.input.image, modelless.tools.client_provided) == (False, False)
    assert [name for name, on in info["threadEndpoints"].items() if on] == ["list", "mutations"]


async def test_a_pause_is_reloaded_and_answered(serve, agent_with, counter, dialect):
    chat = WrappingChat(await serve(agent_with(call("apply_delta", delta=5), "Done.")), dialect)
    await chat.say("Add 5.", state={"rate": 0.1})
    await chat.connect()
    assert (await chat.approve()).text == "Done."
    assert (counter.ran, chat.state) == ([5], {"rate": 0.1})


async def test_an_edit_keeps_its_digits(serve, agent_with):
    paid = []

    @tool(approval=True)
    def pay(amount: Decimal) -> None:
        paid.append(str(amount))

    chat = WrappingChat(await serve(agent_with(call("pay", amount=1), "Paid.", tools=[pay])))
    chat.dialect = "interrupt"
    await chat.say("Pay.")
    answer = chat.answering({"approved": True, "editedArgs": {"amount": "DIGITS"}})
    text = json.dumps(wrapped("agent/run", answer)).replace('"DIGITS"', "0.10000000000000000001")
    await chat.http.post("/", content=text)
    assert paid == ["0.10000000000000000001"]


async def test_stop_gets_through_at_the_limit_of_streams(serve, agent_with):
    http = await serve(agent_with("word " * 500, delay=0.1), limits=Limits(streams=1))
    chat = WrappingChat(http)
    run = asyncio.create_task(chat.post(chat.saying("Talk.")))

    async def is_running():
        return (await http.service.threads.list(status="running")).items

    await eventually(is_running)
    assert (await chat.post(chat.body(), "connect")).json()["code"] == "too_many_streams"
    stop = wrapped("agent/stop", threadId=chat.thread_id)
    assert (await http.post("/", json=stop)).json() == {"stopped": True}
    assert parse((await run).text)[-1]["type"] == "RUN_FINISHED"
    assert (await http.service.threads.get(chat.thread_id)).runs[-1].status == "stopped"


@pytest.mark.parametrize(
    ("envelope", "status", "cause"),
    [
        ({"method": "transcribe"}, 422, "'info', 'agent/run', 'agent/connect' or 'agent/stop'"),
        ({"method": "agent/run", "params": []}, 422, "params"),
        ({"method": "agent/run"}, 422, "params.agentId"),
        (wrapped("agent/stop", threadId=5), 422, "params.threadId"),
        (wrapped("agent/run"), 422, "a RunAgentInput"),
        (wrapped("agent/run", Chat(None).saying("Hi."), agentId="none"), 404, "no agent 'none'"),
    ],
)
async def test_a_bad_envelope_is_refused_with_its_cause(serve, agent_with, envelope, status, cause):
    refused = await (await serve(agent_with(), store="memory://")).post("/", json=envelope)
    assert refused.status_code == status
    assert cause in refused.json()["detail"]
