"""A released worker that is still running refuses a thread with a rule that it does not know."""

import asyncio

import pytest

from agui_hitl import Agent, Caller, Service, Toolset, policy
from agui_hitl.testing import ScriptedModel, call
from tests.storage.documents import everything_of, opened, rewrite
from tests.storage.office import approvals_in, at_rest, auth, by, chat_in, decide, get
from tests.storage.recording_app import HELD, reply
from tests.support.released import released_worker
from tests.support.serving import eventually, serving

ALWAYS = {"approved": True, "remember": True}


class Warehouse(Toolset):
    """The release has the very same tool as one of its own."""

    def __init__(self, office):
        self.office = office

    async def list_tools(self, context):
        return [self.office.ship]


@pytest.fixture
def current(office, store_url):
    agent = Agent(ScriptedModel(reply), tools=[office.refund, office.pay, Warehouse(office)])
    return lambda: serving(Service(agent, auth=auth, store=store_url))


@pytest.fixture
async def released(store_url, tmp_path):
    (ran := tmp_path / "ran").touch()
    app = "tests.storage.recording_app:service"
    async with released_worker(app, store_url, env={"RECORDS": tmp_path}) as http:
        http.ran = lambda: ran.read_text().splitlines()
        yield http


async def test_it_leaves_a_grant_and_a_toolsets_call_to_the_current_code(
    released, current, store_url, office
):
    granted, shipping = chat_in(released, "granted"), chat_in(released, "shipping")
    await granted.say("refund 1")
    async with current() as http:
        granted.http = shipping.http = http
        assert (await decide(http, granted.cards[0], "accountant", **ALWAYS)).status_code == 200
        await at_rest(http, "granted")
        await granted.connect()
        await granted.say("pay 2")
        await shipping.say("ship 3")
    paused = {"accountant": granted, "requester": shipping}

    async with opened(store_url) as store:
        for chat in paused.values():
            await rewrite(store, chat.thread_id, wake_at=1.0)  # Due, so that the sweep visits it.
        before = [await everything_of(store, chat.thread_id) for chat in paused.values()]
        for approver, chat in paused.items():
            tab, path = chat.tab(released), f"/threads/{chat.thread_id}"
            for response in (
                await tab.post(tab.answering({"approved": True})),
                await tab.post(tab.saying("refund 4")),
                await decide(released, chat.cards[0], approver),
                await decide(released, chat.cards[0], approver, approved=False),
                await released.post(f"{path}/clear", headers=by("requester")),
                await released.delete(path, headers=by("requester")),
            ):
                assert response.status_code >= 500, (response.request, response.text)

        other = chat_in(released, "other")
        await other.say("ship 5")
        await other.approve()
        await other.say("hurry")

        async def swept():
            return (await approvals_in(released, "other"))[-1]["status"] == "expired"

        # This approval was due after the two threads, so the sweep has met those.
        await eventually(swept)
        await at_rest(released, "other")
        assert [await everything_of(store, c.thread_id) for c in paused.values()] == before

    async with current() as http:
        for approver, chat in paused.items():
            assert (await decide(http, chat.cards[0], approver)).status_code == 200
            assert (await at_rest(http, chat.thread_id))["status"] == "idle"
        granted.http = http
        await granted.connect()
        await granted.say("refund 6")
    assert office.ran_in("granted") == [("refund", 1), ("pay", 2), ("refund", 6)]
    assert office.ran_in("shipping") == [("ship", 3)]
    assert released.ran() == ["other ship 5"]


async def test_a_grant_waits_until_its_tool_has_returned(released, current, office, tmp_path):
    chat = chat_in(released, "busy")
    await chat.say(f"refund {HELD} 2")
    first, second = chat.cards
    assert (await decide(released, first, "accountant")).status_code == 200
    await eventually(released.ran)

    async with current() as http:
        refused = await decide(http, second, "accountant", **ALWAYS)
        assert (refused.status_code, refused.json()["code"]) == (503, "store_format")
        assert "retry-after" in refused.headers

        (tmp_path / "finish").touch()
        thread = await at_rest(http, "busy")
        assert [each["id"] for each in thread["approvals"]] == [second["id"]]
        assert (await decide(http, second, "accountant", **ALWAYS)).json()["remember"]
        await at_rest(http, "busy")
        results = [each["outcome"]["result"] for each in await approvals_in(http, "busy")]
    assert sorted(results) == ["refund 2", f"refund {HELD}, by the release"]
    assert (released.ran(), office.ran) == ([f"busy refund {HELD}"], [("busy", "refund", 2)])


async def test_it_never_runs_a_quorum_call_on_one_yes(released, office, store_url):
    def tiers(proposal):
        return policy.ask(roles=["finance"], quorum=1 + (proposal.args["amount"] > 10))

    agent = Agent(ScriptedModel(reply), tools=[office.pay], policy=tiers)
    service = Service(agent, auth=auth, store=store_url)
    start = await service.approvals.position()
    async with serving(service) as http:
        large, small = chat_in(http, "large"), chat_in(http, "small")
        await large.say("pay 50")
        await small.say("pay 5")
        async for _ in service.run("pay 7", thread_id="large", caller=Caller("requester", [], "a")):
            pass
        [tenants] = (await service.approvals.list(caller=Caller("local", tenant="a"))).items
        raised = {"approved": True, "editedArgs": {"amount": 50}}
        for _ in ("before the first vote", "after it"):
            assert (await decide(released, large.cards[0], "accountant")).status_code >= 500
            refused = await decide(released, small.cards[0], "accountant", **raised)
            assert refused.status_code >= 500
            assert (await decide(http, large.cards[0], "accountant")).json()["status"] == "pending"
        assert (await decide(released, {"id": tenants.id}, "accountant")).status_code == 404
        assert (released.ran(), office.ran) == ([], [])

        await decide(http, large.cards[0], "reviewer", "finance")
        await at_rest(http, "large")
    assert (released.ran(), office.ran) == ([], [("large", "pay", 50)])

    # The kinds of event that it does not know must not break its streams.
    headers = by("accountant") | {"last-event-id": start}
    async with released.stream("GET", "/approvals/stream", headers=headers) as response:
        events = (line async for line in response.aiter_lines() if line.startswith("event:"))
        kinds = [(await anext(events)).removeprefix("event: approval_") for _ in range(4)]
    assert kinds == ["required", "required", "decision", "outcome"]


async def test_a_notification_that_it_cannot_read_is_delivered_later(office, store_url, tmp_path):
    (told := tmp_path / "told").touch()
    texts, events = ["long " * 100, "short"], []
    model = ScriptedModel(*(call("note", text=text) for text in texts))
    app = "tests.storage.notifying_app:service"
    async with released_worker(app, store_url, env={"TOLD": told}) as released:
        async with office.service(model, store=store_url) as service:
            for _ in texts:
                async for _ in service.run("Note it."):
                    pass
        await eventually(told.read_text)
        await asyncio.to_thread(released.worker.terminate)
    assert told.read_text() == "{'text': 'short'}\n"

    async with office.service(model, store=store_url, notify=events.append):
        await eventually(lambda: texts[0] in [event.approval.args["text"] for event in events])


async def test_a_rename_costs_neither_its_result_nor_the_name(released, current, tmp_path):
    chat = chat_in(released, "t")
    await chat.say(f"refund {HELD}")
    await decide(released, chat.cards[0], "accountant")
    await eventually(released.ran)
    async with current() as http:
        refused = await http.patch("/threads/t", json={"name": "Kept"}, headers=by("requester"))
        assert (refused.status_code, refused.json()["code"]) == (503, "store_format")
        (tmp_path / "finish").touch()
        assert "by the release" in str((await at_rest(http, "t"))["messages"])

        await http.patch("/threads/t", json={"name": "Kept"}, headers=by("requester"))
        assert (await chat.post(chat.saying("refund 2"))).status_code >= 500
        assert [each["threadId"] for each in (await get(released, "/threads"))["items"]] == ["t"]
        assert (await get(http, "/threads/t"))["name"] == "Kept"
