"""Without a stream, and without HTTP."""

from contextlib import aclosing

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from agui_hitl import Service, ask_user
from agui_hitl.core.errors import InvalidInput, ModelError
from agui_hitl.testing import call
from tests.support.chat import Chat, parse
from tests.support.serving import eventually

ADD_5 = call("apply_delta", delta=5)


async def collect(events):
    return [event async for event in events]


async def test_accepting_only_json_gives_one_reply(serve, agent_with, counter, store_url):
    agent = agent_with(ADD_5, "Done.", ModelError("Down.", code="model_unavailable"))
    chat = Chat(await serve(agent, store=store_url), headers={"Accept": "application/json"})
    paused = (await chat.post(chat.saying("Add 5."))).json()
    assert (paused["outcome"], len(paused["messages"])) == ("paused", 2)

    answer = {"interruptId": paused["approvals"][0]["id"], "status": "resolved", "payload": True}
    done = (await chat.post(chat.body(resume=[answer]))).json()
    assert (done["outcome"], done["approvals"], counter.ran) == ("finished", [], [5])
    assert done["messages"][-1]["content"] == "Done."

    failed = (await chat.post(chat.saying("Again."))).json()
    assert (failed["outcome"], failed["error"]["code"]) == ("failed", "model_unavailable")


async def test_run_yields_the_events_of_the_endpoint(serve, agent_with):
    http = await serve(agent_with(ADD_5, ADD_5))
    over_http = await Chat(http, "interrupt").say("Add 5.")
    in_process = await collect(http.service.run("Add 5."))
    assert [event.type for event in in_process] == over_http.types
    assert in_process[-1].outcome.interrupts[0].reason == "tool_call"


async def test_callbacks_answer_approvals_and_questions(agent_with, counter, store_url):
    async def halve(approval):
        return {"approved": True, "editedArgs": {"delta": approval.args["delta"] / 2}}

    replies = call("ask_user", question="How much?"), ADD_5, "Done."
    agent = agent_with(*replies, tools=[ask_user, counter.apply_delta])
    async with Service(agent, store=store_url) as service:
        run = service.run("Add.", on_approval=halve, on_question=lambda question: "5")
        events = await collect(run)
    assert [message.content for message in events[-2].messages if message.content] == [
        "Add.",
        "5",
        "applied 2.5",
        "Done.",
    ]


async def test_a_pause_is_picked_up_after_a_restart(agent_with, counter, store_url):
    service = Service(agent_with(ADD_5, "Done."), store=store_url)
    async with service:
        await collect(service.run("Add 5.", thread_id="t", on_approval=lambda approval: None))
    assert counter.ran == []
    async with service:
        await collect(service.run(thread_id="t", on_approval=lambda approval: True))
    assert counter.ran == [5]


async def test_a_callback_that_repeats_a_bad_edit_is_an_error(agent_with, sqlite_url):
    def stubborn(approval):
        return {"approved": True, "editedArgs": {"delta": "lots"}}

    async with Service(agent_with(ADD_5), store=sqlite_url) as service:
        with pytest.raises(InvalidInput, match="valid number"):
            await collect(service.run("Add 5.", on_approval=stubborn))
        assert len((await service.approvals.list(status="pending")).items) == 1


async def test_closing_the_generator_stops_the_run(agent_with, sqlite_url):
    async with Service(agent_with("Never said.", delay=600), store=sqlite_url) as service:
        async with aclosing(service.run("Talk.", thread_id="t")) as events:
            await anext(events)

        async def has_stopped():
            return (await service.threads.get("t")).runs[0].status == "stopped"

        assert await eventually(has_stopped)


async def test_automatic_approvals_cannot_go_on_for_ever(agent_with, counter, sqlite_url):
    async with Service(agent_with(lambda request: ADD_5, max_turns=2), store=sqlite_url) as service:
        await collect(service.run("Add.", on_approval=lambda approval: True))
    assert counter.ran == [5, 5]


async def test_two_services_on_the_default_file_are_warned(
    agent_with, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    async with Service(agent_with()), Service(agent_with()):
        assert "Two services use the default store" in caplog.text


def test_it_starts_without_a_lifespan_and_in_the_default_file(agent_with, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = FastAPI()
    app.include_router(Service(agent_with("One.", "Two.")).router)
    chat, client = Chat(None), TestClient(app)
    for said in ("1", "2"):
        body = chat.saying(said)
        chat.take(body, parse(client.post("/", json=body).text))
    assert [message["content"] for message in chat.messages] == ["1", "One.", "2", "Two."]
    assert (tmp_path / "agui-hitl.db").exists()
