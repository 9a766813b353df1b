"""What format 2's data left waiting, running or owed goes on under the rules that it had."""

import asyncio

import pytest

from agui_hitl.testing import ScriptedModel, call
from tests.notify.slack_app import showing, slack_at
from tests.notify.workspace import Workspace
from tests.storage.agency import IBAN, NIGHT
from tests.storage.office import approvals_in, at_rest, by, chat_in, decide, get
from tests.support.serving import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("saved")]

WAITING = {
    # A thread: who may not say yes, who may, and what then runs.
    "shared": ("acme/requester", "requester", ("note", "first")),
    "acme/shared": ("accountant", "acme/accountant", ("pay", 100)),
    "quorum": ("requester", "reviewer", ("wire", f"800 {IBAN}")),
    "reassigned": ("accountant", "reviewer", ("order", "desks")),
    "escalated": ("requester", "accountant", ("chase", 7)),
    "repeat": ("requester", "accountant", ("refund", 10)),
    "background": ("accountant", "requester", ("export", "sales")),
    "broken-off": ("accountant", "requester", ("shelve", 3)),
    "delegated": ("accountant", "requester", ("note", "first")),
    "plan": ("accountant", "requester", ("carry_out", "pack post bill")),
    "predicted": ("accountant", "requester", ("write", "A draft.")),
    "keyed": ("guest", "operator", ("note", "keyed")),
}


@pytest.fixture
def format():
    return 2


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")


async def pending(http):
    found = {}
    for tenant in ("", "acme/"):
        for each in (await get(http, "/approvals?status=pending", f"{tenant}operator"))["items"]:
            found[tenant + ("keyed" if each["note"] else each["threadId"])] = each
    return found


async def test_each_pending_approval_is_decided_under_its_rules_and_runs_once(serve, office):
    http = await serve()
    approvals = await pending(http)
    assert approvals.keys() == {*WAITING, "form"}
    for name, (stranger, approver, runs) in WAITING.items():
        approval, before = approvals[name], office.ran_in(approvals[name]["threadId"])
        assert (await decide(http, approval, stranger)).status_code in (403, 404), name
        assert (await get(http, f"/approvals/{approval['id']}", approver))["status"] == "pending"
        twice = await asyncio.gather(*(decide(http, approval, approver) for _ in range(2)))
        assert [each.status_code for each in twice] == [200, 200], name
        ended = await http.service.approvals.wait(approval["id"], timeout=60)
        assert ended.outcome.status == "done", name
        assert office.ran_in(approval["threadId"]) == [*before, runs]

    assert (await decide(http, approvals["form"], answer={"size": "big"})).status_code == 422
    assert (await decide(http, approvals["form"], answer={"size": 3})).status_code == 200
    assert await pending(http) == {}

    assert office.contexts["quorum"].approvers == ("accountant", "reviewer")
    owner = office.contexts["shared"].caller
    assert (owner.tenant, owner.claims) == ("acme", {"plan": "large"})
    assert (await at_rest(http, "predicted"))["state"] == {"document": "A draft."}
    assert (await at_rest(http, "delegated"))["messages"][-1]["content"] == "Done."
    assert IBAN not in (await http.get("/audit/export", headers=by("operator"))).text

    same = {"tool": "note", "args": {"text": "keyed"}}
    repeated = await http.put("/calls/waiting", json=same, headers=by("guest"))
    assert repeated.json()["result"] == "note keyed"
    assert (await http.put("/calls/withdrawn", json=same, headers=by("guest"))).status_code == 409
    assert office.ran_in(approvals["keyed"]["threadId"]) == [("note", "keyed")]


async def test_work_that_was_under_way_is_taken_up_and_the_grant_stands(serve, office):
    def reply(request):
        is_asked = getattr(request.history[-1], "content", None) == "Again."
        return call("refund", amount=999) if is_asked else "Done."

    http, owner = await serve(ScriptedModel(reply)), f"{NIGHT}/requester"
    await at_rest(http, "shipping", owner)
    export, ship = await approvals_in(http, "shipping", owner)
    assert (export["status"], ship["outcome"]["status"]) == ("rejected", "unknown")
    shelve, _ = await approvals_in(http, "postponed", owner)
    await http.service.approvals.wait(shelve["id"], timeout=60)
    assert office.ran == [("postponed", "shelve", 3)]

    chat = chat_in(http, "grant")
    await chat.connect()
    await chat.say("Again.")
    assert office.ran_in("grant") == [("refund", 999)]


async def test_notices_go_on_from_where_they_were(saved, serve):
    told = []
    async with Workspace().listening() as slack:
        slack.messages = saved["slack"]
        channel = slack_at(slack.url, channel=lambda approval: None)
        http = await serve(notify=told.append, channels=[channel])
        await eventually(lambda: "shared" in [event.approval.thread_id for event in told])
        assert {event.tenant for event in told} <= {"acme", NIGHT}, "Only those were owed."

        await decide(http, (await pending(http))["quorum"], "reviewer")
        await showing(slack, "Approved")
        assert len(slack.messages) == 1, "The saved message was changed, and no other posted."
