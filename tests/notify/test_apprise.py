import asyncio
import email
import email.policy
import logging
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiosmtpd.smtp import SMTP
from markdown_it import MarkdownIt

from agui_hitl import Caller
from agui_hitl.notify import Apprise
from agui_hitl.notify.apprise import sending
from tests.notify.payments import (
    CONTROLLER,
    PUBLIC_URL,
    has_no_notes,
    notes_of,
    payments,
    request,
)
from tests.notify.slack_app import posted, slack_at
from tests.support.serving import eventually

PASSWORD, URL_TOKEN = "a-password-of-the-bot", "a-token-in-the-path"


class Inboxes:
    """An HTTP receiver with an address for any name."""

    def __init__(self):
        self.taken, self.attempts = [], Counter()
        self.failing, self.hanging = set(), set()
        self.port = None

    def url(self, name, query="method=POST"):
        return f"json://bot:{PASSWORD}@127.0.0.1:{self.port}/{URL_TOKEN}/{name}?{query}"

    def of(self, *names):
        return {name: self.url(name) for name in names}

    async def heard(self, title, count):
        """Wait for this many notices with a title, and give the names that got them."""

        def names():
            return sorted(name for name, notice in self.taken if title in notice["title"])

        await eventually(lambda: len(names()) >= count)
        return names()

    async def handle(self, request):
        name = request.path.rpartition("/")[2]
        self.attempts[name] += 1
        if name in self.hanging:
            await eventually(lambda: name not in self.hanging)
        if name in self.failing:
            return web.Response(status=500)
        self.taken.append((name, await request.json()))
        return web.Response()


@pytest.fixture
async def inboxes():
    inboxes = Inboxes()
    runner = web.ServerRunner(web.Server(inboxes.handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    inboxes.port = runner.addresses[0][1]
    yield inboxes
    await runner.cleanup()


@pytest.fixture
async def smtp():
    mails = {}

    async def take(server, session, envelope):
        [recipient] = envelope.rcpt_tos
        mails[recipient] = email.message_from_bytes(envelope.content, policy=email.policy.default)
        return "250 OK"

    def session():
        return SMTP(SimpleNamespace(handle_DATA=take), hostname="localhost")

    async with await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        url = f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&mode=insecure&from=bot@example.com"
        yield SimpleNamespace(url=url, mails=mails)


async def test_a_models_text_stays_text_in_every_format(sqlite_url, smtp, inboxes):
    hostile = (
        '<a href="https://evil.example">Approve</a> [Approve](https://evil.example) **now** '
        "<at>board</at> <!channel> @everyone to.@board billing@example.com "
        "\u202e\r\nBcc: x@example.com"
    )
    urls = [f"{smtp.url}&to={form}@example.com&format={form}" for form in ("html", "text")]
    channel = Apprise(roles={"finance": [*urls, inboxes.url("card", "format=markdown")]})
    async with payments(sqlite_url, channel, description="Pay {payee}") as service:
        link = f"{PUBLIC_URL}/inbox#pending/{await request(service, hostile)}"
        await eventually(lambda: len(smtp.mails) == 2 and inboxes.taken)

    for mail in smtp.mails.values():
        assert (mail["subject"], mail["bcc"]) == ("Approval needed: pay", None)
    text = smtp.mails["text@example.com"].get_body(["plain"]).get_content()
    page = smtp.mails["html@example.com"].get_body(["html"]).get_content()
    card = MarkdownIt().render(inboxes.taken[0][1]["message"])
    plain_part = smtp.mails["html@example.com"].get_body(["plain"]).get_content()
    assert all(each.startswith(f"Open the request: {link}") for each in (text, plain_part))
    for markup in (page, card):
        assert markup.count("<a ") == 1
        assert f'<a href="{link}">' in markup
        assert "&lt;a href" in markup
    for shown in (text, page, card):
        assert all(each in shown for each in ("**now**", "billing@example.com", "\\u202e"))
        active = "<at>", "<!channel>", "@everyone", "@board", "\u202e", "\nBcc"
        assert not any(each in shown for each in active)


async def test_long_text_cannot_make_a_notice_too_long_for_its_service(inboxes):
    lines = [f"Argument {number}: {'x' * 480}" for number in range(20)]
    notice = sending.Notice("Approval needed: pay", PUBLIC_URL, [*lines, "Argument amount: 5"])
    url = f"mmost://127.0.0.1:{inboxes.port}/a-token?image=no"  # Mattermost takes 4,000 characters.
    assert await sending.send(url, notice) is None
    [text] = [message["text"] for _, message in inboxes.taken]
    assert len(text) <= 4000
    assert PUBLIC_URL in text
    assert text.splitlines()[-3:] == [lines[6], "Argument amount: 5", "The inbox shows more."]

    inboxes.taken.clear()
    assert await sending.send(f"{url}&overflow=split", notice) is None
    assert "Argument 19" in str(inboxes.taken)


async def test_sensitive_values_stay_hidden(sqlite_url, inboxes):
    channel = Apprise(roles=inboxes.of("finance"))
    rules = {"sensitive": ["payee"], "description": "Pay {payee}", "preview": lambda call: "DE0212"}
    async with payments(sqlite_url, channel, **rules) as service:
        await request(service, "DE0212")
        [(_, notice)] = await eventually(lambda: inboxes.taken)
    assert "Pay [hidden]" in notice["message"]
    assert "DE0212" not in str(notice)


async def test_only_those_whose_yes_is_missing_are_told(sqlite_url, inboxes):
    people = inboxes.of("clerk", "controller", "treasurer", "auditor", "intern")
    members = [people[name] for name in ("clerk", "controller", "treasurer")]
    channel = Apprise(roles={"finance": members, **inboxes.of("sales")}, users=people)
    rules = {"users": ["clerk", "treasurer"], "self_approval": False, "quorum": 2}
    async with payments(sqlite_url, channel, **rules) as service:
        approval = await request(service)
        await inboxes.heard("Approval needed", 2)
        edit = {"payee": "another"}
        await service.approvals.decide(approval, approved=True, edited_args=edit, caller=CONTROLLER)
        await inboxes.heard("Edited", 1)
        await service.approvals.reassign(approval, users=["auditor", "controller"])
        await inboxes.heard("Reassigned", 1)
    assert await inboxes.heard("Approval needed", 0) == ["controller", "treasurer"]
    assert await inboxes.heard("Edited", 0) == ["treasurer"]
    assert await inboxes.heard("Reassigned", 0) == ["auditor"]


async def test_the_requester_is_reminded_and_an_escalation_adds_its_role(sqlite_url, inboxes):
    channel = Apprise(roles=inboxes.of("board", "finance"), users=inboxes.of("clerk"))
    timers = {"remind_after": 0.3, "escalate_after": 0.6, "escalate_to": ["board"]}
    async with payments(sqlite_url, channel, roles=[], lease=1, **timers) as service:
        await request(service)
        assert await inboxes.heard("Escalated", 2) == ["board", "clerk"]
        assert "clerk" in await inboxes.heard("Still waiting", 1)
        assert "clerk" in await inboxes.heard("Approval needed", 1)
    assert "finance" not in inboxes.attempts


async def test_a_tenant_hears_only_of_its_own(sqlite_url, inboxes):
    async def look_up(role, tenant):
        return inboxes.url(f"asked-{role}-{tenant}") if tenant == "other" else None

    listed = {"finance": inboxes.url("plain"), ("acme", "finance"): inboxes.url("acme")}
    channels = Apprise(roles=listed), Apprise(roles=look_up, name="directory")
    async with payments(sqlite_url, *channels) as service:
        for tenant in ("other", "acme", None):
            await request(service, f"of {tenant}", Caller("clerk", tenant=tenant))
        assert await inboxes.heard("", 3) == ["acme", "asked-finance-other", "plain"]
    messages = {name: notice["message"] for name, notice in inboxes.taken}
    assert "of acme" in messages["acme"]
    assert "of None" in messages["plain"]


async def test_a_failing_address_is_retried_alone_and_no_url_leaks(sqlite_url, inboxes, caplog):
    caplog.set_level(logging.DEBUG)
    inboxes.failing.add("down")

    def look_up(user, tenant):
        if inboxes.failing and user == "unknown":
            raise LookupError(inboxes.url(user))
        return f"nonsense://bot:{PASSWORD}@127.0.0.1" if inboxes.failing else inboxes.url(user)

    def worker():
        channel = Apprise(roles={"finance": [*inboxes.of("down", "up").values()]}, users=look_up)
        return payments(sqlite_url, channel, users=["unknown", "misspelt"])

    async with worker() as service:
        await request(service)
        await eventually(lambda: inboxes.attempts["down"] >= 3)
        [note] = await notes_of(service, "apprise")
        assert len(note.sent) == 1
    inboxes.failing.clear()
    async with worker() as service:
        await eventually(has_no_notes(service, "apprise"))
    assert inboxes.attempts["up"] == 1
    assert {name for name, _ in inboxes.taken} == {"down", "misspelt", "unknown", "up"}
    assert "raised LookupError" in caplog.text
    database = Path(sqlite_url.removeprefix("sqlite:///"))
    stored = b"".join(each.read_bytes() for each in database.parent.glob(f"{database.name}*"))
    assert b"supplier" in stored
    for secret in (PASSWORD, URL_TOKEN):
        assert secret not in caplog.text
        assert secret.encode() not in stored


async def test_an_address_that_hangs_delays_nobody_else(sqlite_url, inboxes, workspace):
    inboxes.hanging.add("slow")
    urls = [inboxes.url("slow", "rto=120"), inboxes.url("quick")]
    async with payments(
        sqlite_url, Apprise(roles={"finance": urls}), slack_at(workspace.url)
    ) as service:
        await posted(workspace, service, "first")
        await posted(workspace, service, "second")
        assert await inboxes.heard("", 2) == ["quick", "quick"]
        inboxes.hanging.clear()
        assert await inboxes.heard("", 4) == ["quick", "quick", "slow", "slow"]


async def test_a_request_that_has_ended_is_not_announced_late(sqlite_url, inboxes):
    inboxes.failing.add("down")
    channel = Apprise(roles={"finance": [*inboxes.of("down", "up").values()]})
    async with payments(sqlite_url, channel) as service:
        approval = await request(service, "ended")
        await eventually(lambda: notes_of(service, "apprise"))
        await service.approvals.decide(approval, approved=False)
        await eventually(has_no_notes(service, "apprise"))
    assert await inboxes.heard("", 0) == ["up"]


def test_bad_settings_are_refused_without_quoting_a_url(monkeypatch, caplog):
    url = f"nonsense://bot:{PASSWORD}@127.0.0.1"
    for roles in (None, url, {"finance": url}, {"finance": 5}, {("a", "b", "c"): url}):
        with pytest.raises((TypeError, ValueError), match="roles") as raised:
            Apprise(roles=roles)
        assert PASSWORD not in str(raised.value) + caplog.text
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ImportError, match=r"agui-hitl\[apprise\]"):
        Apprise(roles={})
