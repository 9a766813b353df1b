"""Searching and exporting the audit trail."""

import csv
import io
import itertools
import json
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agui_hitl import Caller
from agui_hitl.testing import MemoryStore
from tests.company.firm import by, person
from tests.records.bank import ask, bank, decide, entries, indexed
from tests.support.meter import Meter
from tests.support.serving import serving


@pytest.mark.parametrize("is_indexed", [True, False])
async def test_any_filters_give_what_a_scan_would(store_url, hours_pass, is_indexed, monkeypatch):
    if not is_indexed:
        monkeypatch.setattr("agui_hitl.storage.trail.Trail.index", lambda self: nothing())
    async with bank(store_url) as service:
        for hour, tenant in enumerate([None, "acme", None]):
            asker = person("requester", tenant)
            await ask(service, "look", asker, f"{hour}", memo="a")
            approval = await ask(service, "send", asker, f"{hour}", memo="b")
            await decide(service, approval, ["controller", "treasurer"][hour % 2])
            hours_pass(1)
        await indexed(service)
        for caller in (Caller("local"), person("controller"), person("operator", "acme")):
            whole = await entries(service, caller=caller)
            middle = whole[len(whole) // 2].at
            times = [(None, None), (middle, None), (None, middle), (whole[1].at, whole[-1].at)]
            for (since, until), tool_name, actor, type in itertools.product(
                times, [None, "send"], [None, "controller", "requester"], [None, "proposal"]
            ):
                named = {"tool_name": tool_name, "actor": actor, "type": type}
                expected = [
                    each
                    for each in whole
                    if all(value in (None, getattr(each, name)) for name, value in named.items())
                    and (since or each.at) <= each.at < (until or each.at + timedelta(1))
                ]
                filters = {"since": since, "until": until, "caller": caller, **named}
                assert await entries(service, limit=7, **filters) == expected, filters


async def nothing():
    return False


async def test_a_filter_reads_little_of_a_long_trail(hours_pass):
    meter = Meter(MemoryStore(), "journal")
    async with bank(meter.store) as service:
        for number in range(300):
            await ask(service, "look", thread_id=str(number), memo="noise")
            if number == 150:
                hours_pass(1)
                start = datetime.fromtimestamp(time.time() - 1, UTC)
                await decide(service, await ask(service, "send", memo="rare"))
                hours_pass(1)
        for filters, count in [
            ({"actor": "controller"}, 1),
            ({"type": "proposal", "tool_name": "send"}, 1),
            ({"type": "outcome", "caller": person("controller")}, 1),
            ({"since": start, "until": start + timedelta(minutes=30)}, 6),
        ]:
            await meter.start(service)
            assert len(await entries(service, limit=10, **filters)) == count
            assert meter.items < 40, filters


@pytest.fixture
async def http():
    async with serving(bank("memory://")) as http:
        http.headers.update(by("operator"))
        yield http


async def test_the_routes_take_the_filters(http):
    await decide(http.service, await ask(http.service, "send", memo="a"))
    an_hour_ago = datetime.now(timezone(timedelta(hours=9))) - timedelta(hours=1)
    params = {"since": an_hour_ago.isoformat(), "until": "29990101", "toolName": "send"}
    params |= {"actor": "controller", "type": "approval_decision"}
    [listed] = (await http.get("/audit", params=params)).json()["items"]
    assert json.loads((await http.get("/audit/export", params=params)).text) == listed


@pytest.mark.parametrize("path", ["/audit", "/audit/export"])
@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("since=yesterday", "since"),
        ("until=2027", "until"),
        ("since=2026-02-01&until=2026-01-01", "later than since"),
        ("type=approved", "approval_decision"),
        ("tool_name=send", "toolName"),
        ("from=2026-01-01", "since"),
        ("by=controller", "actor"),
    ],
)
async def test_a_bad_filter_is_named(http, path, query, named):
    response = await http.get(f"{path}?{query}")
    assert (response.status_code, named in response.json()["detail"]) == (422, True), response.text


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('Größe, "zwei"\nZeilen', 'Größe, "zwei"\nZeilen'),
        ("=HYPERLINK(1)", "'=HYPERLINK(1)"),
        ("  @SUM(1)", "'  @SUM(1)"),
        ("-2+3", "'-2+3"),
        ("a;=1\n+2", "a;'=1\n'+2"),
        ("007", "'007"),
        ("3-1", "'3-1"),
        ("12345678901234567890", "'12345678901234567890"),
        (" true", "' true"),
        ("1E+5", "'1E+5"),
        ("March 2026, 3 PM", "'March 2026, 3 PM"),
        ("order 1043", "order 1043"),
        ("a\x1b[2J\0", "a\ufffd[2J\ufffd"),
    ],
)
async def test_csv_keeps_text_as_text(http, text, cell):
    approval = await ask(http.service, "send", thread_id=text, memo=text)
    await decide(http.service, approval, approved=False, reason=text)
    response = await http.get("/audit/export?format=csv")
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    assert response.content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
    assert [row["type"] for row in rows] == [each.type for each in await entries(http.service)]
    [decision] = [row for row in rows if row["type"] == "approval_decision"]
    assert (decision["reason"], decision["threadId"], decision["status"]) == (
        cell,
        cell,
        "rejected",
    )


async def test_no_cell_is_longer_than_a_spreadsheet_takes(http):
    await ask(http.service, "send", memo="\U0001f600" * 40_000)
    text = (await http.get("/audit/export?format=csv&type=proposal")).text
    [_, row] = csv.reader(io.StringIO(text, newline=""))
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in row) < 32_767
    assert "[Cut here:" in text
