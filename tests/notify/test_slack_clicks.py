import asyncio
import sqlite3
import time
from contextlib import closing

from agui_hitl.notify.slack import clicks
from agui_hitl.web import slack
from tests.notify.payments import CONTROLLER, TREASURER, has_no_notes, payments
from tests.notify.slack_app import posted, showing, slack_at
from tests.notify.workspace import Workspace, buttons, signed, words
from tests.support.chat import Chat
from tests.support.processes import Served
from tests.support.serving import eventually, http_client, serving


def nobody():
    """An auth that lets no request in."""


async def told(workspace, http, button, user, **changes):
    """Click, and give what the clicker alone is told."""
    workspace.private.clear()
    assert (await workspace.press(http, button, user, **changes)).status_code == 200
    [(hearer, text)] = await eventually(
        lambda: [each for each in workspace.private if each[1] != clicks._SLOW]
    )
    assert hearer == user
    return text


async def test_a_quorum_is_met_across_two_workers_and_a_restart(store_url, workspace):
    paid = []

    def worker():
        channel = slack_at(workspace.url)
        return payments(store_url, channel, paid=paid, quorum=2, auth=nobody, lease=2)

    async with serving(first := worker()), serving(worker()) as second:
        approval, message = await posted(workspace, first)
        for _ in range(2):
            await workspace.press(second, buttons(message)["approve"], "U0CONTROLLER")
        message = await showing(workspace, "Signed by: controller")
        assert "1 of the role finance" in words(message)
        assert not paid
    async with serving(third := worker()) as http:
        await workspace.press(http, buttons(message)["approve"], "U0TREASURER")
        ended = await showing(workspace, "The call has run")
        await eventually(has_no_notes(third, "slack"))
        assert (await third.approvals.get(approval)).decided_by == "treasurer"
        late = await told(workspace, http, buttons(message)["reject"], "U0CLERK")
    assert "already approved" in late
    assert not buttons(ended)
    assert (paid, len(workspace.messages), workspace.replies) == (["supplier"], 1, [])


async def test_the_rules_hold_and_a_refusal_is_private(sqlite_url, workspace):
    service = payments(sqlite_url, slack_at(workspace.url), self_approval=False)
    async with serving(service) as http:
        approval, message = await posted(workspace, service)
        yes, no = buttons(message).values()
        for user, said in {
            "U0CLERK": "someone else has to approve",
            "U0INTERN": "You may not decide",
            "U0ACME": "You may not decide",
            "U0STRANGER": "account may not decide",
            "U0LOCAL": "account may not decide",
            "U0PROGRAM": "account may not decide",
            "U0ODD": "could not be checked",
        }.items():
            assert said in await told(workspace, http, yes, user)
        assert "may not" in await told(workspace, http, no, "U0CONTROLLER", team="T0GUEST")
        assert (await service.approvals.get(approval)).status == "pending"
        assert workspace.messages == [message]

        await workspace.press(http, no, "U0CONTROLLER")
        assert "Rejected" in words(await showing(workspace, "Decided by: controller"))


async def test_a_click_is_bound_to_the_arguments_that_were_shown(sqlite_url, workspace):
    paid = []
    service = payments(sqlite_url, slack_at(workspace.url), paid=paid, quorum=2)
    async with serving(service) as http:
        approval, old = await posted(workspace, service)
        edit = {"payee": "another", "amount": "0.123456789012345678"}
        await service.approvals.decide(approval, approved=True, edited_args=edit, caller=CONTROLLER)
        assert "edited" in await told(workspace, http, buttons(old)["approve"], "U0TREASURER")
        assert [vote.by for vote in (await service.approvals.get(approval)).votes] == ["controller"]

        new = await showing(workspace, "0.123456789012345678")
        [reply] = await eventually(lambda: workspace.replies)
        assert reply["text"] == "Edited, approval needed: pay"
        await workspace.press(http, buttons(new)["approve"], "U0TREASURER")
        await showing(workspace, "The call has run")
    assert paid == ["another"]


async def test_a_button_that_was_not_offered_approves_nothing(sqlite_url, workspace):
    service = payments(sqlite_url, slack_at(workspace.url), sensitive=["payee"])
    async with serving(service) as http:
        approval, _ = await posted(workspace, service)
        button = {"type": "button", "action_id": "approve", "value": f"slack {approval} 0"}
        assert "sensitive" in await told(workspace, http, button, "U0CONTROLLER")
        assert (await service.approvals.get(approval)).status == "pending"


async def test_only_a_fresh_request_that_slack_has_signed_is_read(sqlite_url, workspace):
    service = payments(sqlite_url, slack_at(workspace.url))
    async with serving(service) as http:
        approval, message = await posted(workspace, service)
        click = workspace.click(buttons(message)["approve"], "U0CONTROLLER")
        other = workspace.click(buttons(message)["approve"], "U0CONTROLLER", type="shortcut")
        huge, odd = click + b"x" * 300_000, b"payload=%7B%22type%22%3A5%7D"
        for body, headers, status in [
            (click, {}, 401),
            (click, signed(click, secret="another"), 401),
            (click, signed(click, at=time.time() - 400), 401),
            (click, signed(click, at=time.time() + 400), 401),
            (click, signed(click, at=10**400), 401),
            (click, signed(other), 401),
            (b"\xff", signed(b"\xff"), 401),
            (huge, signed(huge), 413),
            (odd, signed(odd), 422),
            (b"", signed(b""), 422),
            (other, signed(other), 200),
        ]:
            answer = await http.post("/slack/actions", content=body, headers=headers)
            assert answer.status_code == status, headers
        assert (await service.approvals.get(approval)).status == "pending"
    async with serving(payments(sqlite_url)) as http:
        assert (await http.post("/slack/actions")).status_code == 404


async def test_a_response_url_elsewhere_is_not_used(sqlite_url, workspace):
    service = payments(sqlite_url, slack_at(workspace.url))
    async with serving(service) as http, Workspace().listening() as elsewhere:
        _, message = await posted(workspace, service)
        host = elsewhere.url.removeprefix("http://")
        for start in (elsewhere.url, f"{workspace.url}@{host}"):
            url = f"{start}/actions/U0INTERN"
            await told(workspace, http, buttons(message)["approve"], "U0INTERN", response_url=url)
    assert elsewhere.private == []
    assert len(workspace.times("chat.postEphemeral")) == 2


async def test_a_slow_click_is_acknowledged_first_and_never_lost_silently(
    sqlite_url, workspace, monkeypatch, caplog
):
    monkeypatch.setattr(slack, "_ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(clicks, "_WARN_SECONDS", 60)
    monkeypatch.setattr(clicks, "_FINISH_SECONDS", 0.1)
    may_go_on = {"U0CONTROLLER": asyncio.Event(), "U0TREASURER": asyncio.Event()}

    async def slowly(user, team):
        await may_go_on[user].wait()
        return CONTROLLER if user == "U0CONTROLLER" else TREASURER

    service = payments(sqlite_url, slack_at(workspace.url, caller=slowly), quorum=2)
    async with serving(service) as http:
        approval, message = await posted(workspace, service)
        for user in may_go_on:
            answer = await workspace.press(http, buttons(message)["approve"], user)
            assert answer.status_code == 200
            assert workspace.private.pop() == (user, clicks._SLOW)
        may_go_on["U0CONTROLLER"].set()
        await showing(workspace, "Signed by: controller")
    [(hearer, text)] = workspace.private
    assert hearer == "U0TREASURER"
    assert "click again" in text
    assert f"A click on approval {approval} may be lost" in caplog.text


async def test_a_click_that_a_slow_store_holds_up_counts_and_is_not_acknowledged_in_silence(
    sqlite_url, workspace, monkeypatch
):
    monkeypatch.setattr(slack, "_ANSWER_SECONDS", 0.2)
    paid, out_of_reach = [], {"response_url": "", "channel": {"id": "C0GONE"}}
    async with serving(service := payments(sqlite_url, slack_at(workspace.url), paid=paid)) as http:
        _, message = await posted(workspace, service)
        yes = buttons(message)["approve"]
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            answer = await workspace.press(http, yes, "U0CONTROLLER", **out_of_reach)
            assert (answer.status_code, paid) == (503, [])
        await showing(workspace, "The call has run")
    assert paid == ["supplier"]


async def test_serve_takes_clicks_and_owns_up_to_one_that_sigterm_cuts_off(sqlite_url, workspace):
    environment = {"STORE": sqlite_url, "SLACK": workspace.url}
    options = "--public-url", "https://example.org"
    with Served("tests.notify.served_slack:service", *options, env=environment) as server:
        async with http_client(server.url) as http:
            await Chat(http).say("supplier")
            yes = buttons(await showing(workspace, "supplier"))["approve"]
            await workspace.press(http, yes, "U0CONTROLLER")
            await showing(workspace, "The call has run")
            await workspace.press(http, yes, "U0SLOW")
        await asyncio.to_thread(server.terminate)
    assert "https://example.org/inbox" in str(workspace.messages)
    assert workspace.private[-1] == ("U0SLOW", clicks._UNSURE)
