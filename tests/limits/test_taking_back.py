"""Whatever a model or a tool adds to a thread, its client can send all of it back."""

import json

import pytest

from agui_hitl import Agent, Limits, Service, ToolContext, tool
from agui_hitl.models import ModelCall, Reply, TextDelta
from agui_hitl.testing import ScriptedModel, call, think
from agui_hitl.types import Turn
from tests.support.chat import DIALECTS, Chat
from tests.support.serving import serving

SMALL = {"body_bytes": 100_000}


@tool(approval=True)
async def pay(text: str = "") -> None: ...


async def repeat(text: str, times: int) -> str:
    return text * times


async def fill(items: int, depth: int, ctx: ToolContext) -> str:
    ctx.state["data"] = json.loads("[" * depth + ",".join("0" * items) + "]" * depth)
    return "filled"


CASES = {
    "too many calls": ({}, [call("pay")] * 1001, "reply_too_large"),
    "as many as fit": ({"messages": 100}, [call("pay")] * 30, None),
    "more calls than messages": ({"messages": 100}, [call("pay")] * 50, "reply_too_large"),
    "more calls than values": ({"values": 500}, [call("nothing")] * 60, "reply_too_large"),
    "long text": (SMALL, ["x" * 200_000, call("pay")], "reply_too_large"),
    "text that grows in JSON": (SMALL, "\0" * 30_000, "reply_too_large"),
    "long reasoning": (SMALL, [think("x" * 200_000), "Fine."], "reply_too_large"),
    "long arguments": (SMALL, call("pay", text="x" * 200_000), "reply_too_large"),
    "a large card": (SMALL, call("pay", text='"' * 12_000), None),
    "long provider data": (SMALL, ModelCall("pay", "{}", {"a": "x" * 200_000}), "reply_too_large"),
    "a long name": (SMALL, ModelCall("x" * 200_000, "{}"), None),
    "a state with many values": ({}, call("fill", items=499_995, depth=1), None),
    "a deep state": ({}, call("fill", items=1, depth=63), None),
    "a long result": (SMALL, call("repeat", text="\0", times=100_000), "thread_too_large"),
    "many results": (SMALL, [call("repeat", text="\0", times=900)] * 40, "thread_too_large"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("case", CASES)
async def test_the_snapshot_is_taken_back(case, dialect):
    limits, reply, error = CASES[case]

    def script(request):
        return (
            reply
            if len(request.history) == 1 and not isinstance(request.history[0], Turn)
            else "Fine."
        )

    agent = Agent(ScriptedModel(script, keep=0), tools=[pay, repeat, fill])
    async with serving(Service(agent, store="memory://", limits=Limits(**limits))) as http:
        chat = Chat(http, dialect)
        assert (await chat.say("Go.")).error == error
        if chat.cards:
            assert (await chat.approve()).text == "Fine."
        assert (await chat.say("Hi.")).error == (error if error == "thread_too_large" else None)
        assert (await http.post(f"/threads/{chat.thread_id}/fork")).status_code == 201


async def test_reasoning_counts_as_messages():
    agent = Agent(ScriptedModel(lambda request: [think("Hm."), "Fine."], keep=0))
    async with serving(Service(agent, store="memory://", limits=Limits(messages=30))) as http:
        chat = Chat(http)
        while (run := await chat.say("Hi.")).error is None:
            pass
    assert run.error == "thread_too_large"


async def test_a_model_that_never_stops_is_stopped():
    class Endless:
        name = "endless"

        async def stream(self, request):
            while len(request.history) == 1:
                yield TextDelta("half \ud83d " * 1000)
            yield TextDelta("Fine.")
            yield Reply()

        async def aclose(self): ...

    async with serving(
        Service(Agent(Endless()), store="memory://", limits=Limits(**SMALL))
    ) as http:
        chat = Chat(http)
        assert (await chat.say("Go.")).error == "reply_too_large"
        assert (await chat.say("Hi.")).text == "Fine."


@pytest.mark.parametrize("thread_id", ["b\nc", "ends\n", "a\r\n/b"])
async def test_every_thread_id_that_is_stored_can_be_named_in_a_path(serve, thread_id):
    chat = Chat(await serve(), thread_id=thread_id)
    await chat.say("Hi.")
    path = "/threads/" + "".join(f"%{byte:02X}" for byte in thread_id.encode())
    assert (await chat.http.get(f"{path}/export")).json()["threadId"] == thread_id
    assert (await chat.http.delete(path)).status_code == 204
