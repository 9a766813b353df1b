"""Among many approvals: pages agree with a plain sort, and the work for one is bounded.

The bounds are made small here, so that a few hundred approvals pass every one of them.
"""

from itertools import product

import pytest

from agui_hitl import Caller
from agui_hitl.approvals.access import Viewer
from agui_hitl.storage import Storage, search
from agui_hitl.storage.indexes import Indexes, as_seen
from agui_hitl.storage.search import Query
from agui_hitl.storage.words import Words
from agui_hitl.stores import open_store
from benchmarks.search import QUERIES
from tests.search import archive
from tests.support.meter import Meter

WINDOW = 25
CONTROLLER = Viewer(Caller("controller", ["finance"]))
TWO_WAYS = Viewer(Caller("clerk-7", ["finance", "legal"]))
COUNSEL = Viewer(Caller("counsel", ["legal"]))
FILTERS = [
    ({}, lambda a: True),
    ({"status": "pending"}, lambda a: a.status == "pending"),
    ({"can_decide": True}, lambda a: a.can_decide),
    ({"words": Words("REFU")}, lambda a: a.tool_name == "refund"),
    ({"words": Words("a-10007")}, lambda a: a.args["order"].startswith("A-10007")),
    ({"status": "decided", "agent": "shop"}, lambda a: a.decided_at and a.agent == "shop"),
    ({"requested_by": "clerk-3"}, lambda a: a.requested_by == "clerk-3"),
    ({"thread_id": "thread-31"}, lambda a: a.thread_id == "thread-31"),
    ({"tool_name": "refund", "agent": "warehouse"}, lambda a: False),
]
RANKS = {
    "requestedAt": lambda a: 0,
    "decidedAt": lambda a: -a.decided_at.timestamp() if a.decided_at else 0,
    "expiresAt": lambda a: a.expires_at.timestamp() if a.expires_at else float("inf"),
}


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(search, "_WINDOW", WINDOW)
    monkeypatch.setattr(search, "_MOST_WINDOWS", 2)
    monkeypatch.setattr(search, "_MOST_CHECKED", 40)


@pytest.fixture
async def store(any_url):
    yield (store := open_store(any_url))
    await store.close()


async def filled(store, numbers):
    await archive.fill(store, numbers)
    storage = Storage(store)
    while await storage.backfill.step():
        pass
    return storage


async def test_paging_gives_what_a_plain_filter_and_sort_gives(store, any_url):
    storage = await filled(store, range(150))
    stored = [each async for each in Indexes(store).stored_approvals(None)]
    viewers = (TWO_WAYS, COUNSEL, Viewer()) if any_url == "memory://" else (TWO_WAYS,)
    for viewer, (filters, matches), sort in product(viewers, FILTERS, RANKS):
        seen = [as_seen(each, viewer).record for each in stored if viewer.sees(each.audience)]
        wanted = sorted(filter(matches, seen), key=RANKS[sort])
        got, cursor = [], None
        while True:
            page = await storage.search(viewer, Query(sort=sort, **filters), cursor, 17)
            assert page.total == len(wanted) if page.total_is_exact else page.total <= len(wanted)
            assert len(page.items) <= 17
            got += [each.record for each in page.items]
            if (cursor := page.next) is None:
                break
        assert [a.thread_id for a in got] == [a.thread_id for a in wanted], (filters, sort)


class SearchMeter(Meter):
    def __init__(self, store):
        super().__init__(store, "orders", "records", "find", "journal")

    async def page(self, storage, caller=CONTROLLER.caller, q=None, **filters):
        """Gives the work for a page, in reads and items, and the page."""
        self.reset()
        page = await storage.search(
            Viewer(caller), Query(words=q and Words(q), **filters), None, 10
        )
        return self.reads + self.items, page


async def test_a_page_reads_no_more_among_five_times_as_many(store):
    meter, work = SearchMeter(store), []
    for numbers in (range(200), range(200, 1_000)):
        storage = await filled(store, numbers)
        work.append({name: (await meter.page(storage, **q))[0] for name, q in QUERIES.items()})
    assert all(work[1][name] <= 1.2 * work[0][name] for name in QUERIES), work
    assert work[1]["A tool that none has"] < 5
    _, page = await meter.page(storage, q=archive.order_number(77))
    assert ([each.record.thread_id for each in page.items], page.total) == (["thread-77"], 1)
    _, page = await meter.page(storage, q="order")
    assert (len(page.items), page.total, page.total_is_exact) == (10, WINDOW, False)


async def test_what_waits_for_a_role_is_counted_without_loading_it():
    storage = await filled(store := open_store("memory://"), range(300))
    loaded, records = [], store.records
    store.records = lambda ids: loaded.extend(ids) or records(ids)
    page = await storage.search(CONTROLLER, Query(can_decide=True), None, 1)
    assert (page.total, page.total_is_exact, len(loaded)) == (WINDOW, False, 2)


async def test_neither_an_answer_nor_its_cost_tells_of_what_is_hidden():
    meter, answers = SearchMeter(store := open_store("memory://")), []
    asked = [*QUERIES.values(), {"q": "refund", "sort": "expiresAt"}]
    for numbers in (range(archive.FEW), range(archive.FEW, 300)):
        storage = await filled(store, numbers)
        answers.append([await meter.page(storage, **q | {"caller": COUNSEL.caller}) for q in asked])
    assert answers[0] == answers[1]
    assert all(page.total_is_exact for _, page in answers[1])
