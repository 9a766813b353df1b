"""Joining, stopping and leaving a run, from the same worker or another."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from agui_hitl import Limits
from agui_hitl.agui import outbox
from agui_hitl.core.errors import ModelError
from agui_hitl.models import Reply, TextDelta
from agui_hitl.testing import call
from tests.support.chat import Chat, reading
from tests.support.serving import eventually

ADD_5 = call("apply_delta", delta=5)
RUN = "/agent/default/run"
COPILOTKIT = {"__copilotkitRequestId": "1"}


class Halting:
    """A model that stops in mid-reply until it is released."""

    name = "halting"

    def __init__(self):
        self.release, self.calls, self.failure = asyncio.Event(), 0, None

    async def stream(self, request):
        self.calls += 1
        yield TextDelta("First half")
        await self.release.wait()
        if self.failure:
            raise self.failure
        yield TextDelta(", second half.")
        yield Reply()

    async def aclose(self): ...


async def ended(chat):
    async def record():
        thread = await chat.http.service.threads.get(chat.thread_id)
        return thread if thread.status != "running" else None

    return await eventually(record)


@pytest.fixture
async def workers(serve, agent_with, store_url):
    async def workers(*replies, limits=None, **options):
        agent = agent_with(*replies, **options)
        return [await serve(agent, store=store_url, limits=limits) for _ in range(2)]

    return workers


@pytest.fixture
def model():
    model = Halting()
    yield model
    model.release.set()


async def test_connect_rejoins_a_run_that_outlived_its_connection(workers, model):
    one, two = await workers(model=model)
    chat = Chat(one, path=RUN)
    async with reading(chat, chat.saying("Talk."), "First half"):
        pass
    reloaded = chat.tab(two)
    connect = "/agent/default/connect"
    async with reading(reloaded, reloaded.body(), "First half", connect) as rest:
        model.release.set()
        run = await rest()
    assert run.text == reloaded.messages[-1]["content"] == "First half, second half."
    assert (run.snapshots[0][0]["content"], model.calls) == ("Talk.", 1)


async def test_connect_reports_a_failure_without_locking_the_chat(workers, model):
    one, two = await workers(model=model)
    chat, model.failure = Chat(one, path=RUN), ModelError("No.", code="model_auth")
    async with reading(chat, chat.saying("Talk."), "First half"):
        pass
    async with reading(chat.tab(two), chat.body(), "First half", "/agent/default/connect") as rest:
        model.release.set()
        run = await rest()
    assert (run.types[-1], run.last["metadata"]) == ("RUN_FINISHED", {"reason": "model_auth"})


async def test_the_same_input_joins_and_another_gets_409(workers, model):
    one, two = await workers(model=model, limits=Limits(busy_wait=0.1))
    chat = Chat(one)
    body, tab = chat.saying("Talk."), chat.tab(two)
    async with reading(chat, body, "First half") as rest:
        refused = await tab.post(tab.saying("Me too."))
        assert (refused.status_code, refused.json()["code"]) == (409, "thread_busy")
        assert (await two.delete(f"/threads/{chat.thread_id}")).status_code == 409
        async with reading(tab, body | {"runId": "again"}, "First half") as joined:
            model.release.set()
            assert (await joined()).text == (await rest()).text
    assert (tab.messages, model.calls) == (chat.messages, 1)


async def test_a_new_message_waits_for_a_run_that_ends_soon(workers, model):
    one, two = await workers(model=model, limits=Limits(busy_wait=60))
    chat = Chat(one)
    tab = chat.tab(two)
    async with reading(chat, chat.saying("Talk."), "First half") as rest:
        waiting = asyncio.create_task(tab.say("Me too."))
        await asyncio.wait([waiting], timeout=0.2)
        model.release.set()
        await rest()
    await waiting
    assert [message["role"] for message in tab.messages] == ["user", "assistant"] * 2


async def test_stop_works_from_any_worker_and_keeps_the_text(workers, model, dialect):
    one, two = await workers(model=model)
    chat = Chat(one, dialect, RUN, thread_id="a/b c")
    stop = "/agent/default/stop/a%2Fb%20c"
    async with reading(chat, chat.saying("Talk."), "First half") as rest:
        assert (await two.post(stop)).json() == {"stopped": True}
        run = await rest()
    assert run.outcome == ("cancelled" if dialect == "interrupt" else None)
    assert chat.messages[-1]["content"] == "First half"
    assert (await two.post(stop)).json() == {"stopped": False}
    model.release.set()
    assert (await chat.say("Go on.")).text == "First half, second half."


async def test_leaving_the_plain_endpoint_ends_generation(workers, model):
    one, _ = await workers(model=model)
    chat = Chat(one)
    async with reading(chat, chat.saying("Talk."), "First half"):
        pass
    thread = await ended(chat)
    assert (thread.runs[0].status, thread.messages[-1]["content"]) == ("stopped", "First half")


async def test_after_stop_a_started_tool_finishes_and_the_next_does_not(workers, counter, dialect):
    one, two = await workers([ADD_5, call("apply_delta", delta=6)], "Done.")
    chat = Chat(one, dialect, RUN)
    await chat.say("Add 5 and 6.")
    counter.may_finish.clear()
    body = chat.answering({"approved": True}, {"approved": True})
    async with reading(chat, body, "RUN_STARTED") as rest:
        await counter.started.wait()
        await two.post(f"/agent/default/stop/{chat.thread_id}")
        counter.may_finish.set()
        await rest()
    assert (counter.ran, chat.statuses, chat.cards) == ([5], ["done", "cancelled"], [])
    assert (await chat.send(body)).text == "Done."
    assert counter.ran == [5]


async def test_answers_during_the_tool_all_get_its_result(workers, counter, dialect):
    one, two = await workers(ADD_5, "All done.")
    chat = Chat(one, dialect)
    await chat.say("Add 5.")
    counter.may_finish.clear()
    tab = chat.tab(two)
    async with (
        reading(chat, chat.answering({"approved": True}), "RUN_STARTED") as first,
        reading(tab, tab.answering({"approved": False}), "RUN_STARTED") as second,
    ):
        counter.may_finish.set()
        runs = [await first(), await second()]
    assert (counter.ran, tab.messages) == ([5], chat.messages)
    for run in runs:
        assert run.of("TOOL_CALL_RESULT")[0]["content"] == "applied 5"
        assert all(snapshot[2]["content"] == "applied 5" for snapshot in run.snapshots)


async def test_a_decision_is_taken_while_another_call_runs(workers, counter):
    one, two = await workers([ADD_5, call("apply_delta", delta=6)], "Done.")
    chat = Chat(one, "interrupt")
    await chat.say("Add 5 and 6.")
    counter.may_finish.clear()
    async with reading(chat, chat.answering({"approved": True}, ...), "RUN_STARTED") as rest:
        await two.service.approvals.decide(chat.cards[1]["id"], approved=True)
        counter.may_finish.set()
        assert (await rest()).text == "Done."
    assert (counter.ran, chat.statuses) == ([5, 6], ["done", "done"])


async def test_copilotkit_is_released_from_its_interrupts_before_the_work(workers, counter):
    one, _ = await workers(ADD_5, "Done.")
    chat = Chat(one, "interrupt", forwardedProps=COPILOTKIT)
    await chat.say("Add 5.")
    run = await chat.approve()
    assert run.types[:4] == ["RUN_STARTED", "RUN_FINISHED", "RUN_STARTED", "TOOL_CALL_RESULT"]
    assert run.events[2]["input"]["messages"] == []


async def test_an_idle_stream_sends_keep_alive_comments(workers, model, monkeypatch):
    monkeypatch.setattr(outbox, "KEEP_ALIVE_SECONDS", 0.05)
    one, _ = await workers(model=model)
    chat = Chat(one)
    async with reading(chat, chat.saying("Talk."), "\n\n: keep-alive\n\n") as rest:
        model.release.set()
        assert (await rest()).text == "First half, second half."


async def test_a_retry_that_has_joined_outlives_the_first_connection(workers, model):
    one, two = await workers(model=model)
    chat = Chat(one)
    body = chat.saying("Talk.")
    async with AsyncExitStack() as first:
        await first.enter_async_context(reading(chat, body, "First half"))
        async with reading(chat.tab(two), body, "First half") as rest:
            await first.aclose()
            # Long enough for a stop, if there were one, to have been stored.
            await asyncio.sleep(0.3)
            model.release.set()
            assert (await rest()).text == "First half, second half."
