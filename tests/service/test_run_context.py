"""What instructions, policies and a custom model are given."""

import gc
from types import ModuleType

import pytest

from agui_hitl import Agent, Caller, RunContext, Service, ToolContext, tool
from agui_hitl.policy import allow
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Model, ModelCall, ModelRequest, Reply, TextDelta, Turn

LEAD = Caller("requester", ["lead"])
BODY = {"messages": [{"id": "u1", "role": "user", "content": "Go."}], "state": {"step": 1}}


async def advance(context: ToolContext) -> str:
    context.state["step"] += 1
    return "advanced"


async def run(agent, **callbacks):
    async with Service(agent, store="memory://") as service:
        events = service.run(BODY, thread_id="thread", caller=LEAD, **callbacks)
        return [event async for event in events], await service.threads.get("thread")


def written(context):
    return f"{context.caller.id} in {context.thread_id}, step {context.state.pop('step')}"


async def written_async(context):
    return written(context)


@pytest.mark.parametrize("instructions", [written, written_async])
async def test_instructions_are_written_for_each_turn_from_a_copy(instructions):
    model = ScriptedModel(call("advance"), "Done.")
    _, thread = await run(Agent(model, instructions=instructions, tools=[advance]))
    said = [request.instructions for request in model.requests]
    assert said == ["requester in thread, step 1", "requester in thread, step 2"]
    assert thread.state == {"step": 2}


@pytest.mark.parametrize("instructions", [lambda c: c.state["secret"], lambda c: None])
async def test_the_model_is_not_asked_without_its_instructions(instructions):
    model = ScriptedModel("Done.")
    events, _ = await run(Agent(model, instructions=instructions))
    assert (events[-1].code, model.requests) == ("instructions_failed", [])
    assert "secret" not in events[-1].message


async def test_a_policy_gets_a_copy_of_the_same_context():
    seen = []

    def policy(proposal):
        proposal.context.state.clear()
        seen.append(proposal.context)
        return allow()

    agent = Agent(ScriptedModel(call("advance"), "Done."), tools=[advance], policy=policy)
    _, thread = await run(agent)
    assert seen[0] == RunContext(thread_id="thread", caller=LEAD, state={"step": 1})
    assert thread.state == {"step": 2}


def reachable_text(root):
    """All the text that any attribute or item leads to, private ones too."""
    seen, queue = {}, [root]
    while queue:
        value = queue.pop()
        if id(value) not in seen and not isinstance(value, type | ModuleType):
            seen[id(value)] = value
            queue += gc.get_referents(value)
            # The garbage collector does not look into every struct.
            queue += [getattr(value, name) for name in getattr(value, "__struct_fields__", ())]
    return " ".join(str(value) for value in seen.values() if isinstance(value, str | bytes))


async def test_a_custom_model_cannot_reach_a_decisions_context():
    given, reached = [], []

    @tool(approval=True)
    async def pay(context: ToolContext) -> str:
        given.append(context.approval_context)
        return "the receipt"

    class Custom:
        name = "custom"

        async def stream(self, request: ModelRequest):
            reached.append(reachable_text(request))
            last = request.history[-1]
            if isinstance(last, Turn):
                yield TextDelta(last.calls[0].told)
            yield Reply([] if isinstance(last, Turn) else [ModelCall("pay", "{}")])

        async def aclose(self):
            pass

    assert isinstance(Custom(), Model)
    decision = {"approved": True, "context": {"code": "one-time-code"}}
    _, thread = await run(Agent(Custom(), tools=[pay]), on_approval=lambda approval: decision)
    assert (given, thread.messages[-1]["content"]) == ([decision["context"]], "the receipt")
    assert "the receipt" in reached[-1]
    assert "one-time-code" not in " ".join(reached)
