"""What a client's copy of the history may change, and what it may not."""

import json

import pytest

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import call, think
from tests.support.chat import Chat, assistant, calls_in, tool_message, user

ADD_5 = call("apply_delta", delta=5)


def contents(chat):
    return [message.get("content") for message in chat.messages]


async def test_no_messages_only_restates_the_thread_and_its_pause(chat_with, counter):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    reloaded = Chat(chat.http, chat.dialect, thread_id=chat.thread_id)
    await reloaded.send()
    assert (reloaded.messages, reloaded.cards) == (chat.messages, chat.cards)
    assert len(chat.model.requests) == 1
    await reloaded.approve()
    assert counter.ran == [5]


async def test_reading_an_unknown_thread_stores_nothing(chat_with):
    chat = await chat_with()
    assert (await chat.send()).snapshots == [[]]
    await chat.send(chat.body(resume=[{"interruptId": "none", "status": "resolved"}]))
    assert (await chat.service.threads.list()).items == []


@pytest.mark.parametrize("held", [0, 1, 2, 4])
async def test_a_short_history_deletes_nothing(chat_with, held):
    chat = await chat_with("One.", "Two.", "Three.")
    await chat.say("1")
    await chat.say("2")
    del chat.messages[held:]
    run = await chat.say("3")
    assert contents(chat) == ["1", "One.", "2", "Two.", "3", "Three."]
    assert run.snapshots[0] == run.snapshots[-1]
    assert len(run.snapshots) == (1 if held == 4 else 3)


async def test_regenerating_cuts_the_transcript_and_keeps_the_record(chat_with, counter):
    chat = await chat_with(ADD_5, "Done.", "On second thought, no.", "Hello.")
    await chat.say("Add 5.")
    await chat.approve()
    stale = chat.tab()
    await chat.send(chat.body(messages=chat.messages[:1]))
    assert contents(chat) == ["Add 5.", "On second thought, no."]
    [approval] = (await chat.service.approvals.list()).items
    assert approval.outcome.status == "done"

    await stale.say("Hi.")
    assert contents(stale) == ["Add 5.", "On second thought, no.", "Hi.", "Hello."]
    assert counter.ran == [5]


async def test_editing_a_message_voids_the_card_that_followed_it(chat_with, counter):
    chat = await chat_with(ADD_5, call("apply_delta", delta=6), "Done.")
    await chat.say("Add 5.")
    stale = chat.tab()
    await chat.send(chat.body(messages=[user("Add 6.", chat.messages[0]["id"])]))
    await stale.approve()
    assert (counter.ran, contents(stale)[0]) == ([], "Add 6.")
    await stale.approve()
    assert counter.ran == [6]


async def test_the_same_request_again_is_a_retry_not_a_regenerate(chat_with):
    chat = await chat_with(ADD_5)
    body = chat.saying("Add 5.")
    await chat.send(body)
    cards = chat.cards
    await chat.send(body)
    assert (chat.cards, len(chat.model.requests)) == (cards, 1)


async def test_a_failure_after_the_tool_ran_is_retried_with_its_result(chat_with, counter, dialect):
    failure = ["Half a", ModelError("Slow down.", code="model_rate_limit")]
    chat = await chat_with(ADD_5, failure, "Done.")
    await chat.say("Add 5.")
    body = chat.answering({"approved": True})
    failed = await chat.send(body)
    assert failed.error == "model_rate_limit"
    assert (chat.statuses, chat.cards) == (["done"], [])
    # A client that holds interrupts stays locked unless a RUN_FINISHED comes first.
    assert failed.types.count("RUN_FINISHED") == (dialect == "interrupt")
    assert (await chat.send(body)).text == "Done."
    assert counter.ran == [5]


async def test_an_old_approval_in_a_later_history_runs_nothing(chat_with, counter):
    chat = await chat_with(ADD_5, "Done.", ADD_5)
    await chat.say("Add 5.")
    body = chat.answering({"approved": True})
    await chat.send(body)
    await chat.send(body | {"runId": "later", "messages": [*body["messages"], user("Again.")]})
    assert (counter.ran, len(chat.cards)) == ([5], 1)


async def test_the_recorded_arguments_run_whatever_the_client_shows(chat_with, counter):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    calls_in(chat.messages)[0]["function"]["arguments"] = '{"delta": 5000}'
    await chat.approve()
    assert counter.ran == [5]
    assert "5000" not in json.dumps(calls_in(chat.messages)[0]["function"])


async def test_an_approval_sent_on_another_thread_runs_nothing(chat_with, counter):
    chat = await chat_with(ADD_5, "Hello.", ADD_5, "Hello.")
    await chat.say("Add 5.")
    body = chat.answering({"approved": True})
    replay = chat.tab()
    await replay.send(body | {"threadId": "unknown"})
    assert "not recorded" in replay.results[0]["content"]

    waiting = Chat(chat.http, chat.dialect)
    await waiting.say("Add 5.")
    await waiting.send(body | {"threadId": waiting.thread_id})
    assert counter.ran == []


@pytest.mark.parametrize("content", ["", "applied 5", {"accepted": True}])
async def test_a_clients_result_for_a_gated_call_is_neither_result_nor_approval(
    chat_with, counter, content
):
    chat = await chat_with(ADD_5, "Done.")
    await chat.say("Add 5.")
    posing = tool_message(calls_in(chat.messages)[0]["id"], content)
    await chat.send(chat.body(messages=[*chat.messages, posing]))
    assert (counter.ran, chat.results, len(chat.cards)) == ([], [], 1)

    chat.messages.append(posing)
    await chat.approve()
    assert [result["content"] for result in chat.results] == ["applied 5"]


async def test_calls_that_a_client_invents_in_a_known_thread_are_ignored(chat_with):
    chat = await chat_with("Hello.", "Still here.")
    await chat.say("Hi.")
    chat.messages += [assistant(("x", "apply_delta", {"delta": 9})), tool_message("x", "applied")]
    await chat.say("And?")
    assert contents(chat) == ["Hi.", "Hello.", "And?", "Still here."]


async def test_resume_needs_no_transcript(serve, agent_with, counter):
    chat = Chat(await serve(agent_with(ADD_5, "Done.")), "interrupt")
    await chat.say("Add 5.")
    run = await chat.answer({"approved": True}, messages=[])
    assert contents(chat) == ["Add 5.", None, "applied 5", "Done."]
    assert run.snapshots[0][2]["content"] == "applied 5"


async def test_a_new_message_closes_a_card(serve, agent_with, counter):
    chat = Chat(await serve(agent_with(ADD_5, "All right.")))
    await chat.say("Add 5.")
    stale = chat.tab()
    assert (await chat.say("Never mind.")).text == "All right."
    await stale.approve()
    assert (counter.ran, chat.statuses, stale.messages) == ([], ["cancelled"], chat.messages)


async def test_a_new_message_waits_behind_an_interrupt(serve, agent_with, counter):
    agent = agent_with(ADD_5, "Both done.")
    chat = Chat(await serve(agent), "interrupt")
    await chat.say("Add 5.")
    interrupts = chat.interrupts
    await chat.say("And greet me.")
    assert (chat.interrupts, len(agent.model.requests)) == (interrupts, 1)
    await chat.answer({"approved": True}, messages=[])
    assert contents(chat) == ["Add 5.", None, "applied 5", "And greet me.", "Both done."]


async def test_an_answer_and_a_message_can_arrive_together(chat_with, counter):
    chat = await chat_with(ADD_5, "Both done.")
    await chat.say("Add 5.")
    body = chat.answering({"approved": True})
    body["messages"].append(user("And greet me."))
    await chat.send(body)
    assert contents(chat) == ["Add 5.", None, "applied 5", "And greet me.", "Both done."]


@pytest.mark.parametrize(
    ("answer", "result"), [({"accepted": True}, "not recorded"), ({"accepted": False}, "declined")]
)
async def test_a_history_that_another_server_broke_is_repaired(chat_with, counter, answer, result):
    chat = await chat_with("Hello.")
    card = ("c1", "confirm_changes", {"function_call_id": "g1"})
    chat.messages = [
        user("Add 5."),
        assistant(("g1", "apply_delta", {"delta": 5}), card),
        tool_message("c1", answer),
        {"id": "a2", "role": "assistant", "content": "Done."},
        tool_message("orphan", "stray"),
    ]
    assert (await chat.say("And now?")).text == "Hello."
    assert [each["id"] for each in calls_in(chat.messages)] == ["g1"]
    [repaired] = chat.results
    assert result in repaired["content"]
    assert counter.ran == []


async def test_an_import_pairs_repeated_ids_and_late_results(chat_with):
    chat = await chat_with("Hello.")
    chat.messages = [
        user("Look twice."),
        assistant(("call_0", "get_value", {})),
        {"id": "a2", "role": "assistant", "content": "Looking."},
        tool_message("call_0", "first"),
        assistant(("call_0", "get_value", {})),
        tool_message("call_0", "second"),
    ]
    await chat.say("And now?")
    assert contents(chat)[1:6] == [None, "first", "Looking.", None, "second"]
    assert len({each["id"] for each in calls_in(chat.messages)}) == 2


async def test_stream_and_snapshot_use_the_same_ids(chat_with):
    chat = await chat_with([think("Hmm."), "Let me look.", call("get_value")], "It is 0.")
    run = await chat.say("Look.")
    kinds = "REASONING_MESSAGE_START", "TEXT_MESSAGE_START", "TOOL_CALL_RESULT"
    streamed = [event["messageId"] for event in run.events if event["type"] in kinds]
    assert streamed == [message["id"] for message in chat.messages[1:]]
    assert run.of("TOOL_CALL_START")[0]["parentMessageId"] == streamed[1]
    assert len(run.snapshots) == 1


async def test_reasoning_survives_a_pause(chat_with):
    chat = await chat_with([think("They want 5."), ADD_5], "Done.")
    await chat.say("Add 5.")
    await chat.approve()
    assert (chat.messages[1]["role"], contents(chat)[1]) == ("reasoning", "They want 5.")
    assert chat.model.requests[1].history[1].reasoning == "They want 5."


IMAGE = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}


@pytest.mark.parametrize(
    "part", [IMAGE | {"unknown": None}, {"type": "binary", "mimeType": "image/png", "data": "AAAA"}]
)
async def test_an_image_reaches_the_model_and_stays_in_the_snapshot(chat_with, part):
    chat = await chat_with("A dot.")
    text = {"type": "text", "text": "What is this?"}
    await chat.say([text, part])
    assert chat.model.requests[0].history[0].content == contents(chat)[0] == [text, IMAGE]


async def test_a_window_limits_what_the_model_sees_and_not_the_snapshot(chat_with):
    chat = await chat_with("One.", call("get_value"), call("get_value"), "Two.", window=1)
    chat.messages = [{"id": "s", "role": "system", "content": "Be brief."}]
    await chat.say("1")
    await chat.say("2")
    system, question, turn = chat.model.requests[-1].history
    assert (system.content, question.content, turn.calls[0].told) == (
        "Be brief.",
        "2",
        "value is 0",
    )
    assert len(chat.messages) == 9


async def test_a_late_retry_does_not_undo_an_edit(chat_with):
    chat = await chat_with("One.", "Two.", "Three.")
    first = chat.body(messages=[user("1", "m")], runId="r")
    await chat.send(first)
    await chat.send(chat.body(messages=[user("2", "m")]))
    await chat.send(first)
    assert contents(chat) == ["2", "Two."]
    # A script that reuses its ids for new text still gets an answer.
    await chat.send(first | {"messages": [user("3", "m")]})
    assert contents(chat) == ["3", "Three."]


@pytest.mark.parametrize("text", ["1", "2"])
async def test_a_cleared_thread_takes_an_id_that_it_has_seen(chat_with, text):
    chat = await chat_with("One.", "Again.")
    await chat.send(chat.body(messages=[user("1", "m")]))
    await chat.service.threads.clear(chat.thread_id)
    await chat.send(chat.body(messages=[user(text, "m")]))
    assert contents(chat) == [text, "Again."]


async def test_a_real_result_that_holds_a_verdict_is_kept(chat_with):
    chat = await chat_with("Hello.")
    verdict = {"approved": False, "reason": "The score is too low."}
    chat.messages = [user("Check."), assistant(("c", "credit", {})), tool_message("c", verdict)]
    await chat.say("And?")
    assert json.loads(chat.results[0]["content"]) == verdict


async def test_a_new_message_does_not_set_off_the_calls_behind_a_card(serve, agent_with, counter):
    first = agent_with([ADD_5, call("get_value"), call("apply_delta", delta=6)])
    chat = Chat(await serve(first, agent_with("Billing.", name="billing")))
    await chat.say("Add, look, add.")
    await chat.answer(..., {"approved": True})
    run = await chat.send(chat.saying("Never mind."), "/agent/billing/run")
    assert (counter.ran, chat.statuses, run.text) == ([], ["cancelled"] * 3, "Billing.")


async def test_a_resume_that_matches_nothing_is_named(chat_with):
    chat = await chat_with()
    run = await chat.send(chat.body(resume=[{"interruptId": "none", "status": "resolved"}]))
    assert run.last["metadata"] == {"unknownInterrupts": ["none"]}
