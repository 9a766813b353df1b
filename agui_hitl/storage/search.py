"""Finding, sorting and counting the approvals that a viewer sees, for a bounded amount of work.

Each condition of a query has a list in the index. A search reads a window of each list, and takes
its candidates from the one that reaches furthest, which is the rarest. The other windows rule out
what they can, and the records of the rest are loaded and checked. So a list may hold too much.

The search first counts, from the newest request on. If that finds every match, they are sorted in
memory. Otherwise matches are common, and it walks the list that has the wanted order.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from agui_hitl.approvals import view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalFilter, ApprovalSort
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import indexes, listings
from agui_hitl.storage.indexes import ORDER, IndexedApproval, Indexes, IndexRecord
from agui_hitl.storage.words import Words
from agui_hitl.stores.base import Store

MOST_COUNTED = 1_000
"""Counting ends when it has passed this."""

_WINDOW = MOST_COUNTED + 1
_MOST_WINDOWS = 5
_MOST_CHECKED = 2_500
_MOST_BYTES = 16 * 2**20
"""These three bound one walk. A page whose walk meets a bound is short, and has a cursor."""

_MOST_TERMS = 6
_FIRST_BATCH = 16
_BATCH_BYTES = 2**19

_CURSOR = re.compile(rf"{ORDER}|(decidedAt|expiresAt)-(?:1[0-9]{{15}}-{ORDER}|0{ORDER})")
_TIMED, _UNTIMED = "1", "0"
"""A *place* in a sort is one of these and then an order. The highest place comes first."""


@dataclass(frozen=True, slots=True)
class Query:
    """What an approval must match, and how the matches are sorted. None matches anything."""

    status: ApprovalFilter | None = None
    thread_id: str | None = None
    words: Words | None = None
    tool_name: str | None = None
    agent: str | None = None
    requested_by: str | None = None
    can_decide: bool = False
    sort: ApprovalSort = "requestedAt"

    @property
    def field_lists(self) -> list[str]:
        return listings.field_lists(self.tool_name, self.agent, self.requested_by)

    @property
    def is_plain(self) -> bool:
        """Whether the tags of the approvals' own records say exactly which of them match."""
        return not (self.words or self.field_lists or self.can_decide or self.status == "granted")


@dataclass(frozen=True, slots=True)
class Found:
    """One page of a search."""

    items: list[IndexedApproval]
    next: str | None
    total: int
    total_is_exact: bool


@dataclass(frozen=True, slots=True)
class _List:
    """The approvals that have any of `tags`, and any of `also` if that is given."""

    tags: Sequence[str]
    also: Sequence[str] | None = None


@dataclass(slots=True)
class _Walk:
    """The matches that a walk has found, by their places."""

    matches: dict[str, IndexRecord]
    ended_at: str | None = None
    """The last place that it looked at, or None if nothing is left after it."""


class Search:
    """One query by one viewer.

    Args:
        is_listed: Whether all approvals have their listings. If not, only their own records serve.
    """

    def __init__(self, store: Store, viewer: Viewer, query: Query, is_listed: bool) -> None:
        self._store = store
        self._indexes = Indexes(store)
        self._viewer = viewer
        self._query = query
        self._is_listed = is_listed
        # An operator sees every request, but decides only as a user or by a role.
        self._principals = (Viewer(viewer.caller) if query.can_decide else viewer).principals

    async def page(self, cursor: str | None, limit: int) -> Found:
        below, query = self._place_of(cursor), self._query
        whole = None
        if (total := await self._count_in_index()) is not None:
            is_exact = total < _WINDOW
            if is_exact and query.sort != "requestedAt":
                whole = await self._walk(self._lists(), None, _WINDOW)
        else:
            whole = await self._walk(self._lists(), None, _WINDOW)
            total, is_exact = len(whole.matches), whole.ended_at is None
        if whole and (whole.ended_at is None or (query.sort == "requestedAt" and not below)):
            walk = self._sorted(whole, below)
        else:
            walk = await self._walk_in_order(below, limit + 1)
        places = list(walk.matches)
        last = places[limit - 1] if len(places) > limit else walk.ended_at
        items = [indexes.as_seen(walk.matches[place], self._viewer) for place in places[:limit]]
        return Found(items, last and self._cursor_at(last), max(total, len(items)), is_exact)

    async def _count_in_index(self) -> int | None:
        """Count up to a window, or return None if that takes a look at each candidate."""
        query = self._query
        if query.is_plain:
            return len(await self._orders(self._own_list(), None, _WINDOW))
        is_queue = query.status in (None, "pending") and query.thread_id is None
        if query.can_decide and is_queue and not (query.words or query.field_lists):
            return await self._count_by_role()
        return None

    async def _count_by_role(self) -> int | None:
        """Count what waits for the viewer, and load only the approvals that name them.

        Whoever holds a role that is asked may decide, unless they made the request or have signed.
        In both cases the approval is also in their list as a user.
        """
        if Viewer(self._viewer.caller).is_operator:
            return None
        user, *roles = listings.tags([indexes.status_list("pending")], self._principals)
        named = await self._orders(_List([user]), None, _WINDOW)
        sure = set(await self._orders(_List(roles), None, _WINDOW + len(named))).difference(named)
        if len(named) == _WINDOW or len(named) > len(sure):
            return None
        checked = await self._walk([_List([user])], None, _WINDOW) if named else _Walk({})
        return None if checked.ended_at else min(len(sure) + len(checked.matches), _WINDOW)

    def _sorted(self, whole: _Walk, below: str | None) -> _Walk:
        placed = {self._place(each): each for each in whole.matches.values()}
        places = sorted((each for each in placed if not below or each < below), reverse=True)
        return _Walk({place: placed[place] for place in places}, whole.ended_at)

    async def _walk_in_order(self, below: str | None, wanted: int) -> _Walk:
        """Walk those that have the sort's time, and then the others, newest request first."""
        query, timed = self._query, _Walk({})
        if query.sort == "requestedAt":
            return await self._walk(self._lists(), below, wanted)
        if below is None or below.startswith(_TIMED):
            timed = await self._walk([self._timed_list()], below, wanted, _TIMED, keeps_place=True)
            if timed.ended_at:
                return timed
            below = None
        lists = [*self._lists(), self._untimed_list()]
        rest = await self._walk(lists, below, wanted - len(timed.matches), keeps_place=True)
        return _Walk(timed.matches | rest.matches, rest.ended_at)

    async def _walk(
        self,
        lists: Sequence[_List],
        below: str | None,
        wanted: int,
        part: str = _UNTIMED,
        keeps_place: bool = False,
    ) -> _Walk:
        """Find the next matches that are in all the lists.

        Args:
            part: What the places of the lists' orders begin with.
            keeps_place: Pass over an approval whose place in the sort is another.
        """
        walk, before, checked, size = _Walk({}), below and below[1:], 0, 0
        # Where every candidate matches, there is no need to look further ahead.
        is_sure = self._query.is_plain and len(lists) == 1 and not keeps_place
        for _ in range(_MOST_WINDOWS):
            orders, reach = await self._candidates(lists, before, wanted if is_sure else _WINDOW)
            async with aclosing(self._loaded(orders, wanted)) as loaded:
                async for order, stored in loaded:
                    place, checked = part + order, checked + 1
                    size += len(stored.item) if stored else 0
                    is_here = stored and (not keeps_place or self._place(stored) == place)
                    if stored and is_here and self._matches(stored):
                        walk.matches[place] = stored
                    is_spent = checked >= _MOST_CHECKED or size >= _MOST_BYTES
                    if len(walk.matches) == wanted or is_spent:
                        return _Walk(walk.matches, place)
            if reach is None:
                return walk
            before = reach
        return _Walk(walk.matches, f"{part}{before}")

    async def _candidates(
        self, lists: Sequence[_List], before: str | None, window: int
    ) -> tuple[list[str], str | None]:
        """The next orders that may be in all the lists, and how far they reach. None is the end."""
        windows = await asyncio.gather(*(self._orders(each, before, window) for each in lists))

        def reach(orders: list[str]) -> str:
            return orders[-1] if len(orders) == window else ""

        rarest, *others = sorted(windows, key=lambda orders: (reach(orders), len(orders)))
        candidates = rarest
        for other in others:
            known, end = set(other), reach(other)
            candidates = [order for order in candidates if order in known or order < end]
        return candidates, reach(rarest) or None

    async def _loaded(
        self, orders: Sequence[str], wanted: int
    ) -> AsyncGenerator[tuple[str, IndexRecord | None], None]:
        """Yield each order with its record. Those range from a kilobyte to megabytes."""
        start, count = 0, min(wanted, _FIRST_BATCH)
        while batch := orders[start : start + count]:
            records = await self._indexes.approvals_at(batch)
            for pair in zip(batch, records, strict=True):
                yield pair
            start += count
            size = sum(len(each.item) for each in records if each)
            count = max(1, min(4 * count, count * _BATCH_BYTES // max(size, 1)))

    async def _orders(self, of: _List, before: str | None, limit: int) -> list[str]:
        return await self._store.orders(of.tags, before, limit, of.also)

    def _matches(self, stored: IndexRecord) -> bool:
        query, facts = self._query, listings.facts_of(stored.item)
        return (
            self._viewer.sees(stored.audience)
            and query.status in (None, *facts.statuses)
            and query.thread_id in (None, facts.thread_id)
            and query.tool_name in (None, facts.tool_name)
            and query.agent in (None, facts.agent)
            and query.requested_by in (None, facts.requested_by)
            and (not query.can_decide or view.say_of(facts, self._viewer.caller).can_decide)
            and (not query.words or query.words.occur_in(stored.discreet_text or facts.text))
        )

    def _lists(self) -> list[_List]:
        """Lists in the order of requests, each of which holds every match."""
        query = self._query
        names = [[each] for each in query.field_lists]
        for term in query.words.terms[:_MOST_TERMS] if query.words else ():
            names.append([listings.word_list(term), listings.UNLISTED_WORDS])
        if query.words and not query.words.terms:
            return [_List([])]
        lists = [self._list(*each) for each in names] if self._is_listed else []
        adds_nothing = lists and not (query.status or query.can_decide) and query.thread_id is None
        return lists if adds_nothing else [*lists, self._own_list()]

    def _own_list(self) -> _List:
        status, thread_id = self._query.status, self._query.thread_id
        if status == "granted" and not self._is_listed:
            status = "approved"
        listed = self._list(indexes.status_list("pending" if self._query.can_decide else status))
        if self._query.can_decide and status not in (None, "pending"):
            return _List([])
        if thread_id is None:
            return listed
        address = ThreadAddress(self._viewer.caller.tenant, thread_id)
        return _List([indexes.of_thread_tag(address)], listed.tags)

    def _timed_list(self) -> _List:
        status = "pending" if self._query.can_decide else self._query.status
        if self._query.sort == "decidedAt":
            return _List([]) if status == "pending" else self._list(listings.BY_DECISION)
        kinds = (True, False) if status is None else (status == "pending",)
        return self._list(*map(listings.expiry_list, kinds))

    def _untimed_list(self) -> _List:
        if self._query.sort == "expiresAt":
            return self._list(listings.NEVER_EXPIRES)
        return self._list(indexes.status_list("pending"), indexes.status_list("allowed"))

    def _list(self, *names: str) -> _List:
        return _List(listings.tags(names, self._principals))

    def _place(self, stored: IndexRecord) -> str:
        sort = self._query.sort
        if sort == "requestedAt":
            return _UNTIMED + stored.order
        timed = listings.timed_order(listings.facts_of(stored.item), stored.order, sort)
        return _TIMED + timed if timed else _UNTIMED + stored.order

    def _cursor_at(self, place: str) -> str:
        sort = self._query.sort
        return place.removeprefix(_UNTIMED) if sort == "requestedAt" else f"{sort}-{place}"

    def _place_of(self, cursor: str | None) -> str | None:
        if cursor is None:
            return None
        if not (parts := _CURSOR.fullmatch(cursor)):
            raise InvalidInput("cursor: pass the `next` of an earlier page.")
        if (sort := parts[1] or "requestedAt") != self._query.sort:
            raise InvalidInput(
                f"cursor: it is from a list with sort={sort}. Keep that sort, or start again "
                "without a cursor."
            )
        return cursor.removeprefix(f"{sort}-") if parts[1] else _UNTIMED + cursor
