"""The inbox in Chromium, against a service on a real socket under a prefix."""

import asyncio
import re
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
import pytest_asyncio
from fastapi import Cookie, Header
from playwright.async_api import expect
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agui_hitl import Agent, Approval, Caller, Service, ask_user, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.core.entries import is_user
from agui_hitl.policy import ask_for
from agui_hitl.testing import ScriptedModel, call
from tests.support.browser import chromium
from tests.support.serving import eventually, serving

pytestmark = pytest.mark.asyncio(loop_scope="module")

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


class Office:
    """A service whose model proposes what a test tells it to, and the pages that look at it."""

    def __init__(self, browser, store, stack):
        self.ran, self.faults, self.decisions = [], [], []
        self.refusals = set()
        """The statuses that the test provokes. Chromium logs each as an error."""
        self._browser, self._store, self._stack = browser, store, stack
        self._replies = []

    async def start(self, auth=None, policy=(), **rules):
        async def refund(order: str, amount: Annotated[float, Field(gt=0)]) -> str:
            self.ran.append((order, amount))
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
        ]
        agent = Agent(ScriptedModel(reply), tools=tools, policy=policy)
        self.service = Service(agent, store=self._store, auth=auth)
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
        return (await self.service.approvals.list(thread_id=how["thread_id"])).items[0]

    async def refund(self, order="A-1", amount=120, **how):
        return await self.propose(call("refund", order=order, amount=amount), **how)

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
        if request.url.endswith("/decision"):
            self.decisions.append(request.post_data_json)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    expect.set_options(timeout=PATIENCE_MS)
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def office(browser, sqlite_url):
    """Fails the test on any console message (CSP violations are such) or outside request."""
    async with AsyncExitStack() as stack:
        office = Office(browser, sqlite_url, stack)
        yield office
        assert office.faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def rows(page):
    return page.get_by_role("list", name="Requests").get_by_role("link")


async def shows(page, text):
    await expect(page.get_by_role("article")).to_contain_text(text)


async def alerts(page, text):
    await expect(page.get_by_role("alert").filter(has_text=text)).to_be_visible()


async def is_live(page):
    await expect(page.get_by_text("Live", exact=True)).to_be_visible()


async def sign_in(page, key):
    await field(page, "API key or token").fill(key)
    await button(page, "Sign in").click()


@asynccontextmanager
async def cable(url):
    """A relay to `url` whose event streams can be cut, and held off until `mended` is set."""
    streams, mended, port = [], asyncio.Event(), urlsplit(url).port
    mended.set()

    async def pump(reader, writer, back):
        with suppress(OSError):
            while data := await reader.read(65536):
                if data.startswith(f"GET {PREFIX}/approvals/stream".encode()):
                    await mended.wait()
                    streams.append(back)
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, far_writer, writer), pump(far_reader, writer, None))

    def cut():
        mended.clear()
        for writer in streams:
            writer.close()

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{PREFIX}", cut, mended
    finally:
        mended.set()
        server.close()


async def test_the_page_needs_no_credentials_and_has_a_strict_policy(office):
    await office.start_with_keys()
    policy = (await office.http.get("/inbox")).headers["content-security-policy"]
    for rule in ("default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for"):
        assert rule in policy
    assert "unsafe" not in policy
    script = await office.http.get("/inbox/main.js")
    assert script.headers["content-type"].startswith("text/javascript")
    for name in ("missing.js", "index.html", "__init__.py"):
        assert (await office.http.get(f"/inbox/{name}")).status_code == 404


async def test_a_request_arrives_live_with_its_context_and_is_approved(office):
    await office.start(
        policy=ask_for("refund", reason="Money leaves the company."),
        preview=lambda call: {"before": {"balance": 500}, "after": {"balance": 380}},
    )
    page = await office.open("/")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await office.propose(
        "I will refund it.", call("refund", order="A-1", amount=120), says="It arrived broken."
    )
    await expect(page.get_by_role("status").filter(has_text="New request")).to_be_attached()
    await rows(page).filter(has_text="Refund 120 on A-1").click()
    for text in ("Money leaves", "It arrived broken.", "I will refund it.", "23 h 59 min left"):
        await shows(page, text)
    await expect(page.get_by_role("row", name="balance 500 380")).to_be_visible()

    await field(page, "amount").fill("1")
    await field(page, "amount").fill("120.0")
    await field(page, "amount").press("Enter")
    assert office.decisions == []
    await button(page, "Approve").dblclick()
    await shows(page, "Refunded 120 on A-1")
    await expect(rows(page)).to_have_count(0)
    assert office.decisions == [{"approved": True, "remember": False}]
    assert office.ran == [("A-1", 120)]


async def test_an_approver_signs_in_at_a_deep_link_edits_and_finds_it_in_the_history(office):
    await office.start_with_keys()
    wanted = await office.refund("A-1", caller=REQUESTER)
    await office.refund("B-2", caller=REQUESTER)
    page = await office.open(f"#pending/{wanted.id}")
    for wrong, why in (("no-such-key", "not accepted"), ("ключ", "only ASCII")):
        await sign_in(page, wrong)
        await alerts(page, why)
    await sign_in(page, "key-of-approver")
    await field(page, "amount").fill("80.5")
    await expect(page.get_by_role("row", name="amount 120.0 80.5")).to_be_visible()
    await button(page, "Approve").click()
    await shows(page, "Refunded 80.5 on A-1")
    await expect(page.get_by_text("Your draft")).to_have_count(0)
    assert office.ran == [("A-1", 80.5)]

    await page.reload()
    await page.get_by_role("link", name="History").click()
    await expect(rows(page)).to_have_text([re.compile("Approved by approver.*Done")])
    await rows(page).click()
    await expect(page.get_by_role("row", name="amount 120.0 80.5")).to_be_visible()
    assert await page.evaluate("localStorage.length") == 0
    await button(page, "Sign out").click()
    await expect(button(page, "Sign in")).to_be_visible()
    assert await page.evaluate("sessionStorage.length") == 0


async def test_a_cookie_signs_in_and_a_draft_outlasts_its_expiry(office):
    sessions = {"first": APPROVER}

    async def auth(session: Annotated[str, Cookie()], authorization: Annotated[str, Header()] = ""):
        return APPROVER if authorization == "Bearer fresh" else sessions.get(session)

    await office.start(auth=auth, roles=["finance"])
    await office.refund(caller=REQUESTER)
    page = await office.open(cookies=[{"name": "session", "value": "first"}])
    await field(page, "amount").fill("7")
    await shows(page, "Please do it.")
    office.refusals.add(401)
    sessions.clear()
    await button(page, "Approve").click()
    await alerts(page, "Your sign-in has expired")
    await sign_in(page, "fresh")
    await button(page, "Approve").click()
    await shows(page, "Refunded 7 on A-1")


async def test_the_form_follows_the_schema(office):
    await office.start()
    lines = [{"account": "6100", "amount": "10.10"}, {"account": "6200", "amount": "20.20"}]
    record = await office.propose(
        call("pay", invoice=BIG, payee={"name": "Supplier"}, lines=lines, tags=[], extra={"n": BIG})
    )
    page = await office.open()
    await expect(field(page, "invoice")).to_have_value(str(BIG))
    await field(page, "currency").select_option("USD")
    await field(page, "urgent").check()
    await field(page, "No value for memo").uncheck()
    await field(page, "memo").fill("First line\nSecond line")
    await field(page, "No value for parent").uncheck()
    await field(page.get_by_role("group", name="parent"), "name").fill("Holding")
    await button(page, "Remove lines 1").click()
    await button(page, "Add to lines").click()
    await page.keyboard.type("6300")
    await field(page.get_by_role("group", name="lines 3"), "amount").fill("0.30")
    await button(page, "Add to tags").click()
    await field(page, "tags 1").fill("q4")
    await button(page, "Approve").click()
    await shows(page, "Paid")
    assert office.ran == [BIG]
    assert (await office.service.approvals.get(record.id)).args == {
        "invoice": BIG,
        "payee": {"name": "Supplier", "parent": {"name": "Holding", "parent": None}},
        "lines": [lines[1], {"account": "6300", "amount": "0.3"}],
        "currency": "USD",
        "urgent": True,
        "memo": "First line\nSecond line",
        "tags": ["q4"],
        "extra": {"n": BIG},
    }


async def test_dates_enums_tuples_and_keys_that_were_left_out(office):
    await office.start()
    await office.propose(call("schedule", start="2030-01-01", period=1, terms={}, span=[1, "a"]))
    page = await office.open()
    await field(page, "start").fill("2030-02-01")
    await field(page, "period").select_option("12")
    await field(page, "Leave out for days").uncheck()
    await field(page, "days").fill("30")
    await field(page, "span").fill('[2, "b"]')
    await button(page, "Approve").click()
    await shows(page, "Scheduled")
    assert office.ran == [(date(2030, 2, 1), Period.YEAR, {"days": 30}, (2, "b"))]


async def test_json_and_the_form_carry_the_same_edits(office):
    await office.start()
    extra = {"__proto__": {"a": 1.0}}
    await office.propose(
        call("pay", invoice=1, payee={"name": "S"}, lines=[], tags=[], extra=extra)
    )
    page = await office.open()
    await field(page, "invoice").fill(str(BIG))
    await button(page, "Edit as JSON").click()
    editor = field(page, "Arguments as JSON")
    text = await editor.input_value()
    for broken, why in ((text[:-1], "not valid JSON"), ("[]", "enter a JSON object")):
        await editor.fill(broken)
        await button(page, "Approve").click()
        await alerts(page, why)
    await editor.fill(text.replace('"EUR"', '"USD"'))
    await button(page, "Edit as a form").click()
    await expect(field(page, "currency")).to_have_value("USD")
    await button(page, "Approve").click()
    await shows(page, "Paid")
    [sent] = [decision["editedArgs"] for decision in office.decisions]
    assert (sent["invoice"], sent["currency"], repr(sent["extra"])) == (BIG, "USD", repr(extra))


async def test_a_bad_edit_is_explained_and_kept(office):
    office.refusals.add(422)
    await office.start()
    await office.refund()
    page = await office.open()
    await field(page, "amount").fill("1,000")
    await button(page, "Approve").click()
    await alerts(page, "amount: enter a number")
    await expect(field(page, "amount")).to_be_focused()
    await field(page, "amount").fill("-5")
    await button(page, "Approve").click()
    await alerts(page, "amount: Input should be greater than 0")
    await expect(field(page, "amount")).to_have_value("-5")
    assert office.ran == []


async def test_markup_stays_text_and_hidden_characters_are_shown(office):
    markup = "<img src=x><b>bold</b>"
    order = f"{markup}\u202e1-A\u200b\r\n\\u0041\U000e0041"
    await office.start(preview=lambda call: call.args["order"])
    await office.propose(markup, call("refund", order=order, amount=1), says=markup)
    page = await office.open()
    await expect(page.get_by_role("heading", level=2)).to_contain_text(f"{markup}U+202E1-AU+200B")
    escaped = f"{markup}\\u202e1-A\\u200b\\u000d\n\\\\u0041\\udb40\\udc41"
    await expect(field(page, "order")).to_have_value(escaped)
    await shows(page, "Contains hidden characters")
    await expect(page.get_by_text(markup, exact=True)).to_have_count(2)
    await field(page, "amount").fill("2")
    await button(page, "Approve").click()
    await shows(page, "Refunded 2")
    await expect(page.get_by_role("definition").first).to_contain_text("U+E0041")
    assert office.ran == [(order, 2)]
    assert await page.locator("main img, main b").count() == 0
    assert not re.search("[\u202e\u200b]", await page.locator("body").text_content())


async def test_news_leaves_the_open_request_and_its_draft_alone(office):
    await office.start()
    mine = await office.refund("A-1")
    page = await office.open()
    await field(page, "amount").fill("9")
    other = await office.refund("B-2")
    await expect(rows(page)).to_have_count(2)
    await page.keyboard.type("5")
    await rows(page).filter(has_text="B-2").click()
    await expect(field(page, "order")).to_have_value("B-2")
    await page.go_back()
    await expect(field(page, "amount")).to_have_value("95")

    await office.service.approvals.decide(mine.id, approved=False, reason="A duplicate.")
    await shows(page, "A duplicate.")
    await shows(page, "Your draft below was not applied")
    await expect(field(page, "amount")).to_have_value("95")
    await expect(button(page, "Approve")).to_have_count(0)
    await page.get_by_role("link", name="Next pending").click()
    await expect(page).to_have_url(re.compile(other.id))


async def test_a_cut_stream_resumes_and_a_late_decision_is_told_of_the_first(office):
    office.refusals |= {0, 409}
    await office.start_with_keys()
    first = await office.refund("A-1", caller=REQUESTER)
    async with cable(office.url) as (url, cut, mended):
        page = await office.open(url=url, caller=APPROVER)
        await is_live(page)
        async with page.expect_request("**/approvals/stream") as retry:
            cut()
        assert (await retry.value).headers["last-event-id"]
        await expect(page.get_by_text("Reconnecting")).to_be_visible()
        await office.service.approvals.decide(first.id, approved=False, caller=LEAD)
        await office.refund("B-2", caller=REQUESTER)
        await button(page, "Approve").click()
        await alerts(page, "not applied. It is already rejected by finance-lead")
        await expect(button(page, "Approve")).to_have_count(0)
        mended.set()
        await expect(rows(page)).to_have_text([re.compile("B-2")])
        await is_live(page)
        await page.close()
    assert office.ran == []


async def test_a_decision_whose_reply_is_lost_is_shown_as_made(office):
    async def lose_reply(route):
        await route.abort()
        await alerts(page, "did not answer")
        await office.http.post(route.request.url, json=route.request.post_data_json)

    office.refusals.add(0)
    await office.start()
    await office.refund()
    page = await office.open()
    await page.route("**/decision", lose_reply)
    await field(page, "amount").fill("7")
    await button(page, "Approve").click()
    await shows(page, "Refunded 7")
    await expect(page.get_by_text(re.compile("did not answer|Your draft"))).to_have_count(0)


async def test_a_background_tab_gives_up_its_connection_and_catches_up(office):
    # Headless Chromium has no background, so the test says when the tab is in it.
    set_hidden = """value => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    await office.start()
    page = await office.open()
    await is_live(page)
    async with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
        await page.evaluate(set_hidden, True)
    await office.refund()
    await page.evaluate(set_hidden, False)
    await expect(rows(page)).to_have_count(1)


async def test_older_requests_are_paged_in(office):
    await office.start()
    await office.propose(*(call("refund", order=f"N-{n}", amount=1) for n in range(53)))
    page = await office.open()
    await expect(page.get_by_role("link", name="Pending 50+")).to_be_visible()
    await button(page, "Show older").click()
    await expect(rows(page)).to_have_count(53)
    await expect(button(page, "Show older")).to_be_hidden()


async def test_a_requester_is_told_why_not_and_may_withdraw(office):
    office.refusals.add(404)
    await office.start_with_keys()
    others = await office.refund("B-2", caller=LEAD)
    await office.refund("A-1", caller=REQUESTER)
    page = await office.open(f"#pending/{others.id}", caller=REQUESTER)
    await expect(page.get_by_text("no such request, or it is not meant for you")).to_be_visible()
    await rows(page).click()
    await shows(page, "someone else has to approve it: the role finance")
    await expect(page.get_by_role("article").get_by_role("button")).to_have_text(
        ["Withdraw request"]
    )
    await button(page, "Withdraw request").click()
    await shows(page, "Cancelled by requester")


async def test_only_the_allowed_decisions_are_offered(office):
    await office.start(decisions=["approve"], timeout=None)
    await office.refund()
    article = (await office.open()).get_by_role("article")
    await expect(article.get_by_role("button")).to_have_text(["Approve"])
    await expect(article.get_by_role("definition").first).to_have_text("A-1")
    await expect(field(article, "amount")).to_have_count(0)
    await expect(article.get_by_role("checkbox")).to_have_count(0)


async def test_a_grant_is_made_and_revoked(office):
    await office.start(remember=True)
    record = await office.refund("A-1")
    page = await office.open()
    await page.get_by_label("Allow refund for the rest of this conversation").check()
    await button(page, "Approve").click()
    await shows(page, "Refunded 120")
    await office.refund("B-2", thread_id=record.thread_id)
    assert len(office.ran) == 2
    await button(page, "Revoke").click()
    await expect(button(page, "Revoke")).to_have_count(0)
    assert (await office.refund("C-3", thread_id=record.thread_id)).status == "pending"


@pytest.mark.parametrize("choices", [None, ["Card", "Credit note"]])
async def test_a_question_is_answered(office, choices):
    await office.start()
    record = await office.propose(call("ask_user", question="Refund how?", choices=choices))
    page = await office.open()
    await button(page, "Send answer").click()
    await alerts(page, "Answer:")
    if choices:
        await page.get_by_role("radio", name="Credit note").check()
    else:
        await field(page, "Answer").fill("Credit note")
    await button(page, "Send answer").click()
    await shows(page, "Answered by")
    assert (await office.service.approvals.get(record.id)).outcome.result == "Credit note"


async def test_an_expired_request_cannot_be_approved(office):
    await office.start(timeout=0.5)
    record = await office.refund()
    page = await office.open(f"#pending/{record.id}")
    await shows(page, "Nobody decided in time")
    await expect(button(page, "Approve")).to_have_count(0)


async def test_time_left_counts_down_by_the_clock_of_the_server(office):
    await office.start(timeout=3000)
    await office.refund()
    page = await office.open()
    await page.clock.install(time="2001-01-01")
    await page.reload()
    await is_live(page)
    await shows(page, re.compile(r"4\d min left"))
    await page.clock.set_fixed_time("2001-01-01T00:30:00")
    await shows(page, re.compile(r"(1\d|20) min left"))


async def test_only_an_operator_records_an_unknown_outcome(office):
    await office.start_with_keys()
    record = await office.propose(call("wire", amount=5), caller=REQUESTER)
    approver = await office.open(caller=APPROVER)
    await button(approver, "Approve").click()
    await shows(approver, "An operator can record what really happened")
    await expect(button(approver, "Record outcome")).to_have_count(0)

    lead = await office.open(caller=LEAD)
    await lead.get_by_role("link", name="To check 1").click()
    await rows(lead).click()
    await lead.get_by_role("radio", name="It took effect").check()
    await field(lead, "Result").fill("The bank confirms it.")
    await button(lead, "Record outcome").click()
    await shows(approver, "Recorded by finance-lead")
    outcome = (await office.service.approvals.get(record.id)).outcome
    assert (outcome.status, outcome.result) == ("done", "The bank confirms it.")


async def test_a_request_is_rejected_by_keyboard_alone(office):
    await office.start()
    record = await office.refund()
    page = await office.open("#decided")
    await is_live(page)

    async def tab_to(target):
        async def reached():
            await page.keyboard.press("Tab")
            return await target.evaluate("element => element === document.activeElement")

        await eventually(reached)

    for target in (page.get_by_role("link", name="Pending"), rows(page)):
        await tab_to(target)
        await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=2)).to_be_focused()
    await tab_to(field(page, "Reason"))
    await page.keyboard.type("Already refunded.")
    await tab_to(button(page, "Reject"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status").filter(has_text="Rejected")).to_be_attached()
    await expect(page.get_by_role("heading", level=2)).to_be_focused()
    decided = await office.service.approvals.get(record.id)
    assert (decided.status, decided.reason, office.ran) == ("rejected", "Already refunded.", [])


async def test_it_fits_a_phone_in_the_dark(office):
    await office.start()
    await office.refund("X" * 200)
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
    page = await office.open(color_scheme="dark", **phone)
    await rows(page).tap()
    await expect(rows(page)).to_be_hidden()
    overflows = "element => element.scrollWidth > element.clientWidth"
    for selector in ("html", ".reader", ".card", "textarea"):
        assert not await page.locator(selector).first.evaluate(overflows)
    await expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    await button(page, "Approve").tap()
    await shows(page, "Refunded 120")
    await page.get_by_role("link", name="Back to the list").tap()
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
