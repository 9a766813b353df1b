"""The example under test: its processes, and its page as a user sees it."""

import itertools
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urljoin, urlsplit

from playwright.async_api import expect

from tests.support.redis_servers import HOST, free_port, wait_until

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "copilotkit"
HELP = "I am a script, not a model. Ask me to refund or show an order by its number."
WHOLE_REPLY = "The customer gets $68.00 back for 1042. Is there anything else?"
PATIENCE_SECONDS = 60

_greetings = itertools.count(1)


class Process:
    """A server on a loopback port of its own. `command` is a function of that port."""

    def __init__(self, command, log):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._command = [str(part) for part in command(self.port)]
        self._log = log
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def alive(self):
        return self._process is not None and self._process.poll() is None

    def start(self):
        quiet = {"COPILOTKIT_TELEMETRY_DISABLED": "true", "DO_NOT_TRACK": "1"}
        env = {
            **os.environ,
            **quiet,
            "PYTHONPATH": os.pathsep.join(map(str, (EXAMPLE, HERE.parents[1]))),
        }
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(self._command, env=env, stdout=log, stderr=log)
        try:
            wait_until(lambda: not self.alive or self._listens(), f"{self._command[1]} listens")
            assert self.alive, self._log.read_text()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Rig:
    """The test's side of rigged_server.py."""

    def __init__(self, directory, store):
        self._directory = directory
        self._store = store

    def server(self, *mode):
        script = HERE / "rigged_server.py"
        return Process(
            lambda port: [sys.executable, script, port, self._store, self._directory, *mode],
            self._directory / "server.log",
        )

    def on(self, switch):
        (self._directory / switch).touch()

    def off(self, switch):
        (self._directory / switch).unlink(missing_ok=True)

    def reset(self):
        for switch in ("hold_tool", "hold_reply", "hold_end", "fail_reply", "fail_once"):
            self.off(switch)
        (self._directory / "ledger").write_text("")

    @property
    def refunds(self):
        """Every execution of a gated tool. A refund is (order, amount)."""
        lines = (self._directory / "ledger").read_text().splitlines()
        return [tuple(json.loads(line)) for line in lines]


async def sign_in(page, key):
    await page.get_by_label("API key").fill(key)
    await page.get_by_role("button", name="Sign in").click()


class Desk:
    """One tab of the example."""

    def __init__(self, page):
        self.page = page
        self.box = page.get_by_test_id("copilot-chat-textarea")
        self.cards = page.locator(".hitl-card")
        self.receipts = page.locator(".hitl-receipt")
        self.replies = page.get_by_test_id("copilot-assistant-message")
        self.suggestions = page.get_by_test_id("copilot-suggestion")
        self.error = page.locator(".hitl-error")
        self.unsent = page.locator(".hitl-unsent")
        self.total = page.locator(".total output")

    @property
    def thread_id(self):
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]

    def card(self, name):
        return self.page.get_by_role("form", name=name)

    async def say(self, text):
        await self.is_idle()
        await self.box.fill(text)
        await self.page.get_by_role("button", name="Send message").click()

    async def approve(self, order):
        await self.card(order).get_by_role("button", name="Approve").click()

    async def reject(self, order, reason=""):
        await self.card(order).get_by_role("button", name="Reject…").click()
        await self.card(order).get_by_label("Tell the agent why").fill(reason)
        await self.card(order).get_by_role("button", name="Reject").click()

    async def approvals(self, **options):
        """The service's records of this thread's calls, by order."""
        url = urljoin(self.page.url, f"/approvals?threadId={self.thread_id}")
        listed = await (await self.page.request.get(url, **options)).json()
        return {each["args"].get("order"): each for each in listed["items"]}

    async def decide_elsewhere(self, order, **decision):
        approval = (await self.approvals())[order]
        url = urljoin(self.page.url, f"/approvals/{approval['id']}/decision")
        assert (await self.page.request.post(url, data=decision)).ok

    async def approve_and_hold_the_reply(self, rig):
        """Leave a resumed run in mid-sentence, after its tool has run."""
        await self.say("Refund order 1042")
        await expect(self.card("1042")).to_be_visible()
        rig.on("hold_reply")
        await self.approve("1042")
        await expect(self.replies.last).to_have_text("The customer gets")

    async def stops_following(self):
        """Keep the page from learning what others do to its cards."""
        await self.page.route(re.compile(r"/approvals/[^/]+$"), lambda route: route.abort())

    async def retry(self):
        await self.error.get_by_role("button", name="Try again").click()

    async def stop(self):
        await self.page.get_by_role("button", name="Stop", exact=True).click()

    async def is_idle(self):
        chat = self.page.get_by_test_id("copilot-chat")
        await expect(chat).to_have_attribute("data-copilot-running", "false")

    async def hears(self, text):
        await expect(self.replies.last).to_contain_text(text)

    async def goes_on(self):
        """One more message gets its whole reply, from a model that refuses a broken history."""
        greeting = f"Hello number {next(_greetings)}."
        await self.say(greeting)
        sent = self.page.get_by_test_id("copilot-user-message").filter(has_text=greeting)
        after = sent.locator("xpath=following::*[@data-testid='copilot-assistant-message']")
        await expect(after).to_have_text([HELP])
        await self.is_idle()
        await expect(self.cards).to_have_count(0)
        await expect(self.error).to_have_count(0)
