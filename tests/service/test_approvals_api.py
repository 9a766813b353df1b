"""Deciding from outside the chat, and the audit trail. Who may do so is in tests/access."""

import asyncio
import hashlib
import json

import pytest
from pydantic import create_model

from agui_hitl import ask_user, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.testing import call
from tests.support.chat import Chat
from tests.support.serving import eventually

ADD_5 = call("apply_delta", delta=5)


@pytest.fixture
async def paused(serve, agent_with, store_url):
    """A chat that is paused on one worker, and a client of another worker."""

    async def paused(*replies, **options):
        agent = agent_with(*replies, **options)
        chat = Chat(await serve(agent, store=store_url), "interrupt")
        await chat.say("Go.")
        chat.model = agent.model
        return chat, await serve(agent, store=store_url), f"/approvals/{chat.cards[0]['id']}"

    return paused


async def sse(lines, count):
    found, fields = [], {}
    async for line in lines:
        name, _, value = line.partition(": ")
        if line:
            fields[name] = value
        elif "data" in fields:
            found.append(fields | {"data": json.loads(fields["data"])})
            fields = {}
            if len(found) == count:
                return found
    raise AssertionError("The stream ended early.")


async def test_a_decision_continues_the_run_with_no_chat_open(paused, counter):
    chat, api, path = await paused(ADD_5, "Done.")
    query = {"status": "pending", "threadId": chat.thread_id}
    [pending] = (await api.get("/approvals", params=query)).json()["items"]
    assert pending == (await api.get(path)).json()
    assert pending["digest"] == hashlib.sha256(b'["apply_delta",{"delta":5.0}]').hexdigest()
    assert (pending["requestedBy"], pending["outcome"]) == ("local", None)
    assert pending["expiresAt"] > pending["requestedAt"]

    edit = {"approved": True, "editedArgs": {"delta": 4}, "reason": "Less."}
    decided = (await api.post(f"{path}/decision", json=edit)).json()
    assert (decided["args"], decided["originalArgs"]) == ({"delta": 4}, {"delta": 5})
    await chat.connect()
    assert (counter.ran, chat.messages[-1]["content"]) == ([4], "Done.")
    assert (await api.get(path)).json()["outcome"]["result"] == "applied 4"
    left = (await api.get("/approvals", params=query)).json()
    assert left == {"items": [], "next": None, "total": 0, "totalIsExact": True}


async def test_a_repeat_is_harmless_and_a_conflict_is_409(paused, counter):
    _, api, path = await paused(ADD_5, "Done.")

    async def status(**body):
        return (await api.post(f"{path}/decision", json=body)).status_code

    assert await status(approved=True, editedArgs={"delta": "x"}) == 422
    assert await status(approved=True, editArgs={"delta": 1}) == 422
    assert await status(approved="yes") == 422
    assert await status(answer="yes") == 422
    assert await status() == 422
    assert set(await asyncio.gather(*(status(approved=True) for _ in range(10)))) == {200}
    assert await status(approved=True, editedArgs={"delta": 5}) == 200
    assert await status(approved=True, editedArgs={"delta": 6}) == 409
    assert await status(accepted=True) == 200
    assert await status(approved=True, context="another") == 409
    assert await status(approved=False) == 409
    await eventually(lambda: counter.ran)
    assert counter.ran == [5]
    assert (await api.post("/approvals/none/decision", json={"approved": True})).status_code == 404


async def test_a_question_is_answered_here_too(paused):
    chat, api, path = await paused(call("ask_user", question="Which?"), "Noted.", tools=[ask_user])
    codes = [
        (await api.post(f"{path}/decision", json={"answer": answer})).status_code
        for answer in ("", "Blue", "Blue", "Red")
    ]
    await chat.connect()
    assert (codes, chat.results[0]["content"]) == ([422, 200, 200, 409], "Blue")


async def test_an_operator_records_what_became_of_an_unknown_call(paused):
    @tool(approval=True, timeout=0.05)
    async def pay() -> None:
        await asyncio.Event().wait()

    chat, api, path = await paused(call("pay"), "It is unclear.", "It was paid.", tools=[pay])
    outcome = {"status": "done", "result": "Paid, says the bank."}
    assert (await api.post(f"{path}/outcome", json=outcome)).status_code == 409
    await chat.approve()
    [unknown] = (await api.get("/approvals?status=unknown")).json()["items"]
    assert unknown["canResolve"]
    assert (await api.delete(f"/threads/{chat.thread_id}")).json()["code"] == "outcome_unknown"
    for _ in range(2):
        recorded = (await api.post(f"{path}/outcome", json=outcome)).json()["outcome"]
        assert recorded == outcome | {"resolvedBy": "local"}
    assert (await api.get("/approvals?status=unknown")).json()["items"] == []
    await chat.say("And?")
    told = chat.model.requests[-1].history[1].calls[0].told
    assert told.startswith("Paid, says the bank.")
    assert "An operator has since confirmed that this call took effect" in told


async def test_pages_give_each_approval_once(paused):
    _, api, _ = await paused([call("apply_delta", delta=n) for n in range(5)])
    seen, params = [], {"limit": 2}
    for _ in range(3):
        page = (await api.get("/approvals", params=params)).json()
        seen += [item["args"]["delta"] for item in page["items"]]
        params["cursor"] = page["next"]
    assert (seen, page["next"]) == ([4, 3, 2, 1, 0], None)
    assert (await api.get("/approvals?cursor=x")).status_code == 422
    assert "status" in (await api.get("/approvals?status=open")).json()["detail"]


async def test_the_stream_filters_by_thread_and_resumes(paused):
    chat, api, _ = await paused(ADD_5, ADD_5, "Done.", ADD_5)
    url = f"/approvals/stream?threadId={chat.thread_id}"
    async with api.stream("GET", url) as mine, api.stream("GET", "/approvals/stream") as every:
        await Chat(chat.http).say("Add 5 elsewhere.")
        await chat.approve()
        [decision] = await sse(mine.aiter_lines(), 1)
        kinds = [event["event"] for event in await sse(every.aiter_lines(), 3)]
    assert kinds == ["approval_required", "approval_decision", "approval_outcome"]
    assert decision["data"]["approval"]["status"] == "approved"

    await chat.say("Again.")
    async with api.stream("GET", url, headers={"Last-Event-ID": decision["id"]}) as resumed:
        missed = [event["event"] for event in await sse(resumed.aiter_lines(), 2)]
    assert missed == ["approval_outcome", "approval_required"]
    assert (await api.get(url, headers={"Last-Event-ID": "nonsense"})).status_code == 422


async def test_the_audit_trail_outlives_the_thread(paused):
    chat, api, _ = await paused(ADD_5, "Done.")
    await chat.answer({"approved": True, "editedArgs": {"delta": 4}})
    assert (await api.delete(f"/threads/{chat.thread_id}")).status_code == 204

    exported = await api.get("/audit/export", params={"threadId": chat.thread_id})
    trail = [json.loads(line) for line in exported.text.splitlines()]
    assert [entry["type"] for entry in trail] == [
        "proposal",
        "verdict",
        "approval_required",
        "verdict",
        "approval_decision",
        "execution",
        "outcome",
    ]
    decision = trail[4]
    assert (decision["actor"], decision["detail"]["originalArgs"]) == ("local", {"delta": 5})
    assert decision["detail"]["args"] == trail[5]["detail"]["args"] == {"delta": 4}

    first = (await api.get("/audit?limit=4")).json()
    rest = (await api.get("/audit", params={"cursor": first["next"]})).json()
    assert (first["items"] + rest["items"], rest["next"]) == (trail, None)


async def test_a_refused_decision_is_audited(paused):
    _, api, path = await paused(ADD_5)
    await api.post(f"{path}/decision", json={"approved": True, "editedArgs": {}})
    refusal = (await api.get("/audit")).json()["items"][-1]
    assert (refusal["type"], refusal["actor"]) == ("refusal", "local")


async def test_the_stream_ends_so_that_credentials_are_checked_again(paused, monkeypatch):
    monkeypatch.setattr("agui_hitl.web.sse._SUBSCRIPTION_SECONDS", 0.5)
    monkeypatch.setattr("agui_hitl.web.sse.KEEP_ALIVE_SECONDS", 0.05)
    _, api, _ = await paused(ADD_5)
    assert "error" not in (await api.get("/approvals/stream")).text


@pytest.mark.parametrize("edit", [{"delta": float("nan")}, float("nan")])
async def test_an_edit_that_json_would_turn_into_null_is_refused(paused, counter, edit):
    chat, http, _ = await paused(ADD_5)
    with pytest.raises(InvalidInput, match=r"editedArgs: .*(JSON can carry|as a mapping)"):
        await http.service.approvals.decide(chat.cards[0]["id"], approved=True, edited_args=edit)
    assert counter.ran == []


async def test_an_edit_may_be_a_model(paused, counter):
    chat, http, _ = await paused(ADD_5, "Done.")
    approvals, edit = http.service.approvals, create_model("Edit", delta=float)(delta=2)
    await approvals.decide(chat.cards[0]["id"], approved=True, edited_args=edit)
    await approvals.wait(chat.cards[0]["id"])
    assert counter.ran == [2]
