"""The inbox under test: a service on a real socket under a prefix, and its pages in Chromium."""

import asyncio
import re
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from uuid import uuid4

from playwright.async_api import expect
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agui_hitl import Agent, Approval, Caller, Service, ask_user, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.core.entries import is_user
from agui_hitl.testing import ScriptedModel, call
from tests.support.serving import serving

PATIENCE_MS = 30_000
PREFIX = "/finance/agent"
REQUESTER = Caller("requester")
APPROVER = Caller("approver", roles=["finance"])
LEAD = Caller("finance-lead", roles=["finance", "operator"])
CALLERS = {f"key-of-{caller.id}": caller for caller in (REQUESTER, APPROVER, LEAD)}
BIG = 2**53 + 1


class Line(BaseModel):
    account: str
    amount: Decimal


class Payee(BaseModel):
    name: str
    parent: "Payee | None" = None


class Period(Enum):
    MONTH = 1
    YEAR = 12


class Terms(TypedDict, total=False):
    days: int
    note: str


class Booking(BaseModel):
    day: date
    seats: int


class Office:
    """A service whose model proposes what a test tells it to, and the pages that look at it."""

    def __init__(self, browser, store, stack):
        self.ran, self.faults, self.decisions = [], [], []
        self.listings = []
        """The address of each list that a page has asked for."""
        self.refusals = set()
        """The statuses that the test provokes. Chromium logs each as an error."""
        self.slow_refund_may_end = asyncio.Event()
        self._browser, self._store, self._stack = browser, store, stack
        self._replies = []

    async def start(
        self, auth=None, policy=(), other_agents=(), store=None, sub_agent=None, **rules
    ):
        async def refund(order: str, amount: Annotated[float, Field(gt=0)]) -> str:
            self.ran.append((order, amount))
            if order == "slow":
                await self.slow_refund_may_end.wait()
            return f"Refunded {amount:g} on {order}"

        async def pay(
            invoice: int,
            payee: Payee,
            lines: list[Line],
            currency: Literal["EUR", "USD"] = "EUR",
            urgent: bool = False,
            memo: str | None = None,
            tags: list[str] = (),
            extra: dict[str, Any] | None = None,
        ) -> str:
            self.ran.append(invoice)
            return "Paid"

        async def schedule(start: date, period: Period, terms: Terms, span: tuple[int, str]) -> str:
            self.ran.append((start, period, terms, span))
            return "Scheduled"

        async def wire(amount: int) -> str:
            await asyncio.Event().wait()

        def reply(request):
            return self._replies.pop() if is_user(request.history[-1]) else "Done."

        tools = [
            tool(approval=Approval(description="Refund {amount:g} on {order}", **rules))(refund),
            tool(approval=True)(pay),
            tool(approval=True)(schedule),
            tool(approval=Approval(**rules), timeout=0.01)(wire),
            ask_user,
            ask_user.with_schema(Booking, name="book"),
        ]
        if sub_agent:
            tools.append(Agent(ScriptedModel(reply), tools=tools, name=sub_agent).as_tool())
        self.agent = agent = Agent(ScriptedModel(reply), tools=tools, policy=policy)
        others = [Agent(ScriptedModel(reply), tools=tools, name=name) for name in other_agents]
        self.service = Service(agent, *others, store=store or self._store, auth=auth)
        self.http = await self._stack.enter_async_context(serving(self.service, PREFIX))
        self.url = str(self.http.base_url).rstrip("/")

    async def start_with_keys(self, **rules):
        self.refusals.add(401)
        await self.start(auth=ApiKeys(CALLERS), roles=["finance"], self_approval=False, **rules)

    async def propose(self, *reply, says="Please do it.", **how):
        """The newest approval after a turn in which the model gives this reply."""
        self._replies.append(reply)
        how.setdefault("thread_id", uuid4().hex)
        async for _ in self.service.run(says, **how):
            pass
        of_thread = {name: how[name] for name in ("thread_id", "caller") if name in how}
        return (await self.service.approvals.list(**of_thread)).items[0]

    async def delegate(self, sub_agent, *reply):
        """The newest approval after a sub-agent has been given a task, and has given this reply."""
        self._replies.append(reply)
        return await self.propose(call(sub_agent, task="See to it."))

    async def refund(self, order="A-1", amount=120, **how):
        return await self.propose(call("refund", order=order, amount=amount), **how)

    async def refunds(self, count, prefix="N", **how):
        """Many refunds from one turn of the model, which is the quickest way to make them."""
        calls = (call("refund", order=f"{prefix}-{n}", amount=1) for n in range(count))
        await self.propose(*calls, **how)

    async def open(self, place="", *, caller=None, url=None, cookies=(), **options):
        url = url or self.url
        context = await self._browser.new_context(**options)
        self._stack.push_async_callback(context.close)
        context.set_default_timeout(PATIENCE_MS)
        await context.add_cookies([{**cookie, "url": url} for cookie in cookies])
        context.on("console", self._check_console)
        context.on("weberror", lambda thrown: self.faults.append(thrown.error))
        context.on("request", lambda request: self._check_request(request, url))
        page = await context.new_page()
        await page.goto(f"{url}/inbox{place}")
        if caller:
            await sign_in(page, f"key-of-{caller.id}")
        return page

    def _check_console(self, message):
        status = re.match(r"Failed to load resource: (?:.* status of (\d+)|net::)", message.text)
        if not (status and int(status[1] or 0) in self.refusals):
            self.faults.append(message.text)

    def _check_request(self, request, url):
        if not request.url.startswith(f"{url}/"):
            self.faults.append(request.url)
        if "/approvals?" in request.url:
            self.listings.append(request.url)
        if request.url.endswith("/decision"):
            self.decisions.append(request.post_data_json)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def rows(page):
    return page.get_by_role("list", name="Requests").get_by_role("link")


def tab(page, name):
    return page.get_by_role("navigation", name="Lists").get_by_role("link", name=name)


async def lists(page, *texts):
    """Waits until the rows are these, in this order."""
    await expect(rows(page)).to_have_text([re.compile(text) for text in texts])


async def shows(page, text):
    await expect(page.get_by_role("article")).to_contain_text(text)


async def alerts(page, text):
    await expect(page.get_by_role("alert").filter(has_text=text)).to_be_visible()


async def is_live(page):
    await expect(page.get_by_text("Live", exact=True)).to_be_visible()


async def sign_in(page, key):
    await field(page, "API key or token").fill(key)
    await button(page, "Sign in").click()


async def set_hidden(page, is_hidden):
    """Headless Chromium has no background, so a test says when the tab is in it."""
    script = """value => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    await page.evaluate(script, is_hidden)
