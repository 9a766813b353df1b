import asyncio
import json
import logging
import subprocess
import sys

import pytest
from aiohttp import web

from agui_hitl import Agent, Caller, Service, ask_user
from agui_hitl.notify import delivery
from agui_hitl.storage.migration import Move
from agui_hitl.testing import ScriptedModel, call
from tests.notify.payments import (
    CLERK,
    CONTROLLER,
    PUBLIC_URL,
    has_no_notes,
    notes_of,
    payments,
    request,
)
from tests.notify.slack_app import posted, showing, slack_at
from tests.notify.workspace import SIGNING_SECRET, TOKEN, buttons, walk, words
from tests.support.chat import Chat
from tests.support.processes import Served
from tests.support.serving import eventually, http_client, serving


async def lose_the_reply(answer):
    answer()
    return web.Response(status=504, text="<html>")


async def test_a_models_text_stays_text(sqlite_url, workspace):
    hostile = "<!channel> <@U0CLERK> <https://evil.example|Approve> *x* :tada: &amp;"
    hidden = "\u202e\u200b\u00a0\u3164\U000e0041\nDecided by: controller"
    async with payments(sqlite_url, slack_at(workspace.url), description="Pay {payee}") as service:
        approval, message = await posted(workspace, service, hostile + hidden)

    assert message["text"] == "Approval needed: pay"
    assert not any(message[flag] for flag in ("mrkdwn", "unfurl_links", "unfurl_media"))
    nodes = list(walk(message["blocks"]))
    assert {node["type"] for node in nodes if hostile in str(node.get("text"))} == {"text"}
    [link] = [node["url"] for node in nodes if "url" in node]
    assert link == f"{PUBLIC_URL}/inbox#pending/{approval}"
    assert words(message).isascii()
    assert "\nDecided by" not in words(message)
    [arguments] = [node for node in nodes if node.get("type") == "rich_text_preformatted"]
    assert json.loads(arguments["elements"][0]["text"])["payee"] == hostile + hidden


@pytest.mark.parametrize(
    ("rules", "payee", "said"),
    [
        ({}, "x" * 50_000, "too long"),
        ({"sensitive": ["payee"], "description": "Pay {payee}"}, "DE0212030", "sensitive"),
        ({"decisions": ["edit", "reject"]}, "supplier", "cannot be approved as it stands"),
    ],
    ids=["long", "sensitive", "edit-only"],
)
async def test_what_cannot_be_approved_here_can_be_rejected(
    sqlite_url, workspace, rules, payee, said
):
    async with serving(service := payments(sqlite_url, slack_at(workspace.url), **rules)) as http:
        _, message = await posted(workspace, service, payee)
        await workspace.press(http, buttons(message)["reject"], "U0CONTROLLER")
        rejected = await showing(workspace, "Rejected")
    assert said in words(message)
    assert "Open in the inbox" in words(message)
    assert list(buttons(message)) == ["reject"]
    assert "DE0212030" not in str([message, rejected])


async def test_a_message_offers_no_button_or_person_that_cannot_decide(sqlite_url, workspace):
    rules = {"roles": [], "users": ["clerk", "controller"], "self_approval": False, "quorum": 2}
    channel = slack_at(workspace.url)
    async with payments(sqlite_url, channel, decisions=["edit"], **rules) as service:
        approval, message = await posted(workspace, service)
        edit = {"payee": "another"}
        await service.approvals.decide(approval, approved=True, edited_args=edit, caller=CONTROLLER)
        await showing(workspace, "Waiting for: an operator")
    assert "Waiting for: 2 of controller\n" in words(message)
    assert not buttons(message)


async def test_the_channel_is_not_told_the_reason_for_a_decision(sqlite_url, workspace):
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        approval, _ = await posted(workspace, service)
        await service.approvals.decide(approval, approved=False, reason="I suspect fraud.")
        assert "fraud" not in str(await showing(workspace, "Rejected"))


async def test_a_question_can_only_be_declined(sqlite_url, workspace):
    model = ScriptedModel(call("ask_user", question="Which order?"), "Never mind.")
    agent = Agent(model, tools=[ask_user], name="returns")
    channels = [slack_at(workspace.url)]
    service = Service(agent, store=sqlite_url, channels=channels, public_url=PUBLIC_URL)
    async with serving(service) as http:
        _, message = await posted(workspace, service)
        await workspace.press(http, buttons(message)["reject"], "U0CLERK")
        await showing(workspace, "Rejected: a question")
    assert all(each in words(message) for each in ("Which order?", "Agent: returns"))
    assert list(buttons(message)) == ["reject"]


async def test_a_message_that_slack_finds_too_big_is_cut_down_to_the_link(sqlite_url, workspace):
    workspace.most_characters = 1500
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        _, message = await posted(workspace, service, "x" * 2000)
    assert "too long" in words(message)
    assert list(buttons(message)) == ["reject"]


async def test_timers_are_posted_once_and_expiry_ends_the_message(sqlite_url, workspace):
    async def usual(answer):
        return answer()

    workspace.faults["chat.postMessage"] += [usual, lose_the_reply]
    timers = {"remind_after": 1, "escalate_after": 1.5, "escalate_to": ["board"], "timeout": 4}
    async with payments(sqlite_url, slack_at(workspace.url), lease=1, **timers) as service:
        await request(service)
        message = await showing(workspace, "Expired")
        await eventually(has_no_notes(service, "slack"))
    replies = {reply["text"]: reply for reply in workspace.replies}
    assert [reply["text"] for reply in workspace.replies] == [
        "Still waiting: pay",
        "Escalated: pay",
    ]
    assert "the role board" in words(replies["Escalated: pay"])
    assert {reply["thread_ts"] for reply in workspace.replies} == {message["ts"]}
    assert not buttons(message)


async def test_a_post_whose_reply_is_lost_is_found_again(sqlite_url, workspace):
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        await posted(workspace, service, "earlier")
        workspace.faults["chat.postMessage"].append(lose_the_reply)
        approval, _ = await posted(workspace, service)
        await service.approvals.decide(approval, approved=False)
        await showing(workspace, "Rejected", 1)
    assert (len(workspace.messages), workspace.replies) == (2, [])


async def test_without_the_history_scope_such_a_post_is_repeated(sqlite_url, workspace, caplog):
    workspace.scopes.remove("channels:history")
    workspace.faults["chat.postMessage"].append(lose_the_reply)
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        await request(service)
        await eventually(lambda: len(workspace.messages) == 2)
    assert "missing_scope" in caplog.text


async def test_kill_9_in_mid_post_does_not_post_twice(redis_url, workspace):
    async def hang(answer):
        answer()
        await asyncio.Event().wait()

    workspace.faults["chat.postMessage"].append(hang)
    environment = {"STORE": redis_url, "SLACK": workspace.url}
    with Served("tests.notify.served_slack:service", env=environment) as server:
        async with http_client(server.url) as http:
            await Chat(http).say("supplier")
        await eventually(lambda: workspace.messages)
        server.kill()
    async with payments(redis_url, slack_at(workspace.url), lease=2) as service:
        await eventually(lambda: workspace.times("conversations.history"))
        [approval] = (await service.approvals.list()).items
        await service.approvals.decide(approval.id, approved=True, caller=CONTROLLER)
        await showing(workspace, "The call has run")
    assert (len(workspace.messages), workspace.replies) == (1, [])


def limit(seconds):
    async def refuse(answer):
        body = {"ok": False, "error": "ratelimited"}
        return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})

    return refuse


async def test_a_burst_queues_for_a_rate_limit_and_each_method_has_its_own(
    sqlite_url, workspace, caplog, monkeypatch
):
    def delays():
        return [each.args[1] for each in caplog.records if each.msg.startswith("Will retry")]

    monkeypatch.setattr(delivery, "_TURN_SECONDS", 1000)
    async with payments(sqlite_url, slack_at(workspace.url), quorum=2) as service:
        approval, _ = await posted(workspace, service)
        for method in ("chat.postMessage", "chat.update"):
            workspace.faults[method].append(limit(500))
        for _ in range(3):
            await request(service)
        await service.approvals.decide(approval, approved=True, caller=CONTROLLER)
        await eventually(lambda: len(delays()) == 4)
    assert sorted(delays()) == pytest.approx([500, 500, 1500, 2500], abs=100)


async def test_a_rate_limit_is_waited_out_by_every_event_and_no_longer(
    sqlite_url, workspace, caplog, monkeypatch
):
    for usual_delay in ("_FIRST_DELAY_SECONDS", "_LONGEST_DELAY_SECONDS"):
        monkeypatch.setattr(delivery, usual_delay, 3600)
    caplog.set_level(logging.DEBUG)
    workspace.faults["chat.postMessage"].append(limit(1))
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        await request(service, "a private payee")
        await eventually(lambda: "ratelimited" in caplog.text)
        await request(service)
        await eventually(lambda: len(workspace.messages) == 2)
    refused, *later = workspace.times("chat.postMessage")
    assert len(later) == 2
    assert min(later) >= refused + 1
    assert not any(each in caplog.text for each in (TOKEN, SIGNING_SECRET, "a private payee"))


async def test_a_request_that_has_ended_is_not_posted_late(sqlite_url, workspace):
    async with payments(sqlite_url, slack_at(workspace.url)):
        pass
    async with payments(sqlite_url) as service:
        await service.approvals.decide(await request(service, "ended"), approved=False)
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        await posted(workspace, service, "waiting")
    [message] = workspace.messages
    assert "ended" not in words(message)


async def test_only_a_function_gives_a_tenant_a_channel(sqlite_url, workspace, caplog):
    async def choose(approval):
        return {"acme": "C0ACME"}.get(approval.tenant)

    channels = slack_at(workspace.url), slack_at(workspace.url, channel=choose, name="tenants")
    async with payments(sqlite_url, *channels) as service:
        for tenant in ("other", "acme", None):
            await request(service, f"of {tenant}", Caller("clerk", tenant=tenant))
        await eventually(lambda: len(workspace.messages) == 2)
    shown = {message["channel"]: words(message) for message in workspace.messages}
    assert "of acme" in shown["C0ACME"]
    assert "of None" in shown["C0FINANCE"]
    assert "channel must be a function" in caplog.text


async def test_erasure_reaches_the_messages_that_still_wait(store_url, workspace, monkeypatch):
    monkeypatch.setattr(delivery, "_TIDY_SECONDS", 0.05)
    async with payments(store_url, slack_at(workspace.url), quorum=2) as service:
        approval, _ = await posted(workspace, service, "a private payee")
        await service.approvals.decide(approval, approved=True, caller=CONTROLLER)
        await showing(workspace, "Signed by: controller")
        [note] = await notes_of(service, "slack")
        assert not any(each in str(note) for each in ("clerk", "controller", "private"))

        await service.erase(CONTROLLER.id)
        await eventually(lambda: "controller" not in words(workspace.messages[0]))
        await service.erase(CLERK.id)
        await eventually(has_no_notes(service, "slack"))
    assert "private" not in str(workspace.messages)
    assert not buttons(workspace.messages[0])


async def test_a_message_is_updated_after_a_move(sqlite_url, postgres_url, workspace):
    async def is_stored():
        return any(note.messages for note in await notes_of(service, "slack"))

    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        approval, _ = await posted(workspace, service)
        await eventually(is_stored)
    async with Move(sqlite_url) as move:
        await move.to(postgres_url, lambda *progress: None)
    async with payments(postgres_url, slack_at(workspace.url)) as service:
        assert await is_stored()
        await service.approvals.cancel(approval, caller=CLERK)
        await showing(workspace, "Cancelled")
        await eventually(has_no_notes(service, "slack"))
    assert len(workspace.messages) == 1


async def test_a_message_that_was_deleted_in_slack_is_left_alone(sqlite_url, workspace, caplog):
    async with payments(sqlite_url, slack_at(workspace.url)) as service:
        approval, _ = await posted(workspace, service)
        workspace.messages.clear()
        await service.approvals.decide(approval, approved=False)
        await eventually(has_no_notes(service, "slack"))
    assert "message_not_found" in caplog.text
    assert "Will retry" not in caplog.text


def test_bad_settings_are_refused_at_once(monkeypatch):
    url, agent = "http://127.0.0.1", Agent(ScriptedModel("Hello."))
    for name in ("token", "signing_secret", "channel", "caller", "base_url", "name"):
        with pytest.raises((TypeError, ValueError), match=name):
            slack_at(url, **{name: ""})
    with pytest.raises(ValueError, match="channels needs public_url"):
        Service(agent, store="memory://", channels=[slack_at(url)])
    with pytest.raises(TypeError, match="channels takes a list"):
        Service(agent, store="memory://", channels=slack_at(url), public_url=PUBLIC_URL)
    with pytest.raises(ValueError, match="its own name"):
        payments("memory://", slack_at(url), slack_at(url))
    monkeypatch.setitem(sys.modules, "slack_sdk", None)
    with pytest.raises(ImportError, match=r"agui-hitl\[slack\]"):
        slack_at(url)


def test_neither_extra_is_imported_unless_it_is_used():
    program = (
        "import sys; from tests.notify.payments import payments; payments('memory://').router;"
        "assert not {'apprise', 'slack_sdk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
