"""Keeping the page current: news, lost connections, paging and time."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.inbox.office import (
    APPROVER,
    LEAD,
    PREFIX,
    REQUESTER,
    alerts,
    button,
    field,
    is_live,
    lists,
    rows,
    set_hidden,
    shows,
    tab,
)
from tests.support.redis_servers import RedisServer

pytestmark = pytest.mark.asyncio(loop_scope="module")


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
    await office.start()
    page = await office.open()
    await is_live(page)
    async with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
        await set_hidden(page, True)
    await office.refund()
    await set_hidden(page, False)
    await expect(rows(page)).to_have_count(1)


async def test_a_grant_that_another_approver_revokes_goes_from_the_open_page(office):
    await office.start_with_keys(remember=True)
    first, second = [await office.refund(order, caller=REQUESTER) for order in ("A-1", "B-2")]
    page = await office.open(f"#pending/{first.id}", caller=APPROVER)
    await is_live(page)
    await expect(tab(page, "Grants")).to_be_hidden()
    for record in (first, second):
        await office.service.approvals.decide(record.id, approved=True, remember=True, caller=LEAD)
    await shows(page, "runs without asking")

    other = await office.open(caller=LEAD)
    await tab(other, "Grants 2").click()
    await lists(other, "refund runs without asking.*Granted by finance-lead.*B-2", "A-1")
    await is_accessible(other)
    await button(other, "Revoke the grant made with: Refund 120 on A-1").dblclick()
    await lists(other, "B-2")
    await expect(rows(other)).to_be_focused()
    await expect(page.get_by_role("article")).not_to_contain_text("runs without asking")
    await expect(tab(page, "Grants")).to_have_text("Grants 1")
    again = await office.refund("C-3", thread_id=first.thread_id, caller=REQUESTER)
    assert again.status == "pending"

    office.refusals.add(0)
    await other.route("**/grant", lambda route: route.abort())
    await other.get_by_role("button", name="Revoke the grant").click()
    await alerts(other, "The grant may still stand")
    await lists(other, "B-2")


async def test_a_redis_that_is_down_is_told_of_plainly_and_the_page_recovers(office, tmp_path):
    async def is_told(page):
        await alerts(page, "The service cannot reach its database.")
        text = await page.locator("body").inner_text()
        assert not re.search(rf"Redis|127\.0|{redis.port}|Loading|Live", text)

    office.refusals.add(503)
    with RedisServer(tmp_path / "redis") as redis:
        await office.start(store=redis.url)
        record = await office.refund("A-1")
        idle, early = await office.open(), await office.open()
        for page in (idle, early):
            await is_live(page)
        await field(early, "amount").fill("7")
        redis.kill()
        late = await office.open(f"#pending/{record.id}")
        await button(early, "Approve").click()
        await shows(early, "cannot reach its database")
        await tab(early, "History").click()
        for page in (early, late, idle):
            await is_told(page)
        await is_accessible(late)

        await asyncio.to_thread(redis.start)
        for page in (early, late, idle):
            await is_live(page)
            await expect(page.get_by_text("keeps trying")).to_have_count(0)
        await expect(early.get_by_text("Nothing has been decided yet")).to_be_visible()
        await shows(late, "Refund 120 on A-1")
        await early.go_back()
        await button(early, "Approve").click()
        await shows(late, "Refunded 7 on A-1")
        await office.refund("B-2")
        await lists(idle, "B-2")
        await office.service.__aexit__()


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
