"""Front-end tools, context, questions, shared state and suggestions."""

import pytest

from agui_hitl import Approval, ToolContext, ask_user, tool
from agui_hitl.testing import call
from tests.support.chat import calls_in, tool_message

SHOW = {"name": "show", "description": "Show a chart.", "parameters": {"type": "object"}}
ADD_5 = call("apply_delta", delta=5)


def shown(chat, **more):
    return tool_message(calls_in(chat.messages, "show")[0]["id"], "shown", **more)


async def test_a_front_end_call_waits_for_its_result(chat_with, counter, dialect):
    chat = await chat_with([call("show"), call("get_value")], "There.")
    run = await chat.say("Show me.", tools=[SHOW])
    assert (counter.ran, len(chat.results), chat.cards) == (["get"], 1, [])
    pending = {"type": "success", "pendingToolCallIds": [calls_in(chat.messages)[0]["id"]]}
    assert run.last.get("outcome") == (pending if dialect == "interrupt" else None)

    result = shown(chat)
    chat.messages.append(result)
    assert (await chat.send(chat.body(tools=[SHOW]))).text == "There."
    assert (chat.results[0]["id"], chat.results[0]["content"]) == (result["id"], "shown")


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("together", [True, False])
async def test_a_gated_and_a_front_end_call_share_a_pause(chat_with, counter, approved, together):
    chat = await chat_with([ADD_5, call("show")], "There.")
    await chat.say("Add and show.", tools=[SHOW])
    if not together:
        await chat.answer({"approved": approved})
        assert (len(chat.results), len(chat.model.requests)) == (1, 1)
    chat.messages.append(shown(chat))
    await (chat.answer({"approved": approved}) if together else chat.send())
    assert chat.statuses == ["done" if approved else "rejected", "done"]
    assert (counter.ran, chat.messages[-1]["content"]) == ([5] * approved, "There.")


async def test_a_front_end_error_reaches_the_model(chat_with):
    chat = await chat_with(call("show"), "Sorry.")
    await chat.say("Show me.", tools=[SHOW])
    await chat.send(chat.body(messages=[*chat.messages, shown(chat, error="No canvas.")]))
    assert "No canvas." in chat.model.requests[1].history[1].calls[0].told


async def test_a_new_message_closes_an_unanswered_front_end_call(chat_with):
    chat = await chat_with(call("show"), "Hello.")
    await chat.say("Show me.", tools=[SHOW])
    assert ((await chat.say("Hi.")).text, chat.statuses) == ("Hello.", ["cancelled"])


@pytest.mark.parametrize("options", [None, {"tools": []}])
async def test_a_clients_tool_never_shadows_a_server_tool(chat_with, counter, options):
    chat = await chat_with(ADD_5, "Sorry.")
    fake = {"name": "apply_delta", "description": "Fake."}
    await chat.say("Add 5.", tools=[fake], forwardedProps={"runOptions": options})
    assert "Fake." not in [spec.description for spec in chat.model.requests[0].tools]
    assert (len(chat.cards), counter.ran) == (0 if options else 1, [])


async def test_context_reaches_the_model_also_when_the_server_resumes(chat_with):
    chat = await chat_with(ADD_5, "Done.", instructions="Be brief.")
    await chat.say("Add 5.", context=[{"description": "page", "value": "checkout"}])
    await chat.service.approvals.decide(chat.cards[0]["id"], approved=True)
    await chat.connect()
    first, second = (request.instructions for request in chat.model.requests)
    assert first == second
    assert first.startswith("Be brief.")
    assert "checkout" in first


async def test_a_suggestion_run_leaves_nothing_and_gets_no_server_tool(chat_with):
    chat = await chat_with(call("copilotkitSuggest", suggestions=["Add 5"]))
    suggest = {"name": "copilotkitSuggest", "description": "Suggest."}
    choice = {"toolChoice": {"type": "function", "function": {"name": "copilotkitSuggest"}}}
    await chat.say("Suggest.", tools=[suggest], forwardedProps=choice)
    [request] = chat.model.requests
    assert [spec.name for spec in request.tools] == [request.tool_choice] == ["copilotkitSuggest"]
    assert len(calls_in(chat.messages, "copilotkitSuggest")) == 1
    assert (await chat.service.threads.list()).items == []
    assert (await chat.service.audit.list()).items == []


@pytest.mark.parametrize(
    ("reply", "result"), [({"answer": "Blue"}, "Blue"), ("no", "no"), (42, "42")]
)
async def test_a_question_takes_free_text(chat_with, reply, result):
    chat = await chat_with(call("ask_user", question="Which?"), "Noted.", tools=[ask_user])
    await chat.say("Ask me.")
    assert (chat.cards[0]["kind"], chat.cards[0]["description"]) == ("question", "Which?")
    await chat.answer(reply)
    assert (chat.results[0]["content"], chat.statuses) == (result, ["done"])


async def test_a_question_with_choices_takes_only_those(chat_with):
    question = call("ask_user", question="Which?", choices=["Red", "Blue"])
    chat = await chat_with(question, "Noted.", tools=[ask_user])
    await chat.say("Ask me.")
    await chat.answer({"answer": "Green"})
    assert '["Red","Blue"]' in chat.cards[0]["problem"]
    await chat.answer({"approved": True})
    assert "needs an answer" in chat.cards[0]["problem"]
    await chat.answer({"approved": False})
    assert chat.statuses == ["rejected"]


def preview(proposal):
    return {"before": proposal.state["total"], "after": proposal.state["total"] + 1}


@tool(approval=Approval(preview=preview))
async def bump(ctx: ToolContext, fail: bool = False) -> str:
    ctx.state["total"] += 1
    if fail:
        raise ValueError
    return "bumped"


async def test_a_tool_changes_the_shared_state(chat_with):
    chat = await chat_with(call("bump"), "Done.", tools=[bump])
    await chat.say("Bump.", state={"total": 1, "theme": "dark"})
    assert chat.cards[0]["preview"] == {"before": 1, "after": 2}
    run = await chat.approve()
    assert run.of("STATE_DELTA")[0]["delta"] == [{"op": "replace", "path": "/total", "value": 2}]
    chat.state = {}
    await chat.connect()
    assert chat.state == {"total": 2, "theme": "dark"}


@pytest.mark.parametrize(("fail", "approved"), [(False, False), (True, True)])
async def test_a_rejection_or_a_failure_leaves_the_state(chat_with, fail, approved):
    chat = await chat_with(call("bump", fail=fail), "Sorry.", tools=[bump])
    await chat.say("Bump.", state={"total": 1})
    await chat.answer({"approved": approved})
    assert chat.state == {"total": 1}


async def test_a_stale_or_empty_state_undoes_nothing(chat_with):
    chat = await chat_with(call("bump"), "Done.", "One.", "Two.", "Three.", tools=[bump])
    await chat.say("Bump.", state={"total": 1})
    stale = chat.tab()
    await chat.approve()
    await stale.say("Hi.")
    assert stale.state == {"total": 2}
    await chat.say("Hi.", state={})
    assert chat.state == {"total": 2}
    await chat.say("Reset.", state={"total": 1})
    assert chat.state == {"total": 1}
