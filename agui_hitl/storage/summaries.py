"""The index of threads: the summary that a commit writes to it, and how it is read.

An archived thread has its own tags instead of the usual ones. So a list that leaves the archived
out costs only its page, and the records of format 1, which knew no archive, are right as they are.
"""

from collections.abc import AsyncGenerator, Sequence
from datetime import datetime
from typing import Self

import msgspec
from msgspec import Raw
from pydantic import model_validator

from agui_hitl.approvals import access
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import Schema, Tenant
from agui_hitl.core.calls import text_of
from agui_hitl.core.entries import is_user
from agui_hitl.core.events import RunStarted
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread, ThreadStatus
from agui_hitl.core.values import Caller, ThreadAddress, timestamp
from agui_hitl.storage.format import encode, thread_key
from agui_hitl.storage.indexes import Indexes, IndexRecord, listed_for, order_at
from agui_hitl.stores.base import Record, Store

_ANY = "*"
_KEYED = "keyed"
"""Stands for the status of a keyed call's thread, which no list of chats shows."""
_CURRENT, _ARCHIVED = "thread", "archived-thread"
"""The two shelves. Each tag begins with one."""
_TITLE_CHARS = 100
_DEFAULT_NAME_CHARS = 60


class ThreadSummary(Schema):
    """A thread as a list shows it."""

    thread_id: str
    """The id that the client chose for it."""
    agent: str
    """The agent that answered last."""
    owner: str
    """The caller who started it."""
    status: ThreadStatus
    """Whether it is running, waits for an answer, is at rest, or had its last run fail."""
    title: str
    """The start of the first user message."""
    name: str | None = None
    """The name that its owner gave it, or else the first words of `title`, if there are any."""
    archived: bool = False
    """Whether its owner has put it away, so that lists leave it out unless they are asked."""
    created_at: datetime
    """When it was started."""
    updated_at: datetime
    """When it last changed."""
    last_run_at: datetime | None = None
    """When its last run started, if that is known."""
    tenant: Tenant = None
    """The tenant of its owner. Absent if they have none."""

    @model_validator(mode="after")
    def _name_by_default(self) -> Self:
        self.name = self.name or _first_words(self.title)
        return self


class Summaries:
    """The queries for threads. Each costs what it returns, however many others are stored."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexes = Indexes(store)

    async def page(
        self,
        caller: Caller,
        *,
        agent: str | None,
        status: ThreadStatus | None,
        include_archived: bool,
        cursor: str | None,
        limit: int,
    ) -> tuple[list[ThreadSummary], str | None]:
        """A page of the caller's threads, newest first, and the next cursor. None matches all."""
        shelves = (_CURRENT, _ARCHIVED) if include_archived else (_CURRENT,)
        tags = _tags_of(caller, shelves, status or _ANY, agent or _ANY)
        found, following = await self._indexes.page(tags, cursor, limit)
        return [ThreadSummary.model_validate_json(bytes(each.item)) for each in found], following

    async def addresses(self, caller: Caller) -> AsyncGenerator[ThreadAddress, None]:
        """Yield each of the caller's threads, the archived and those of keyed calls too."""
        chats = _tags_of(caller, (_CURRENT, _ARCHIVED), _ANY, _ANY)
        async for each in self._indexes.every(chats + _tags_of(caller, (_CURRENT,), _KEYED, _ANY)):
            found = ThreadSummary.model_validate_json(bytes(each.item))
            yield ThreadAddress(found.tenant, found.thread_id)

    async def holds(self, thread: Thread) -> bool:
        """Whether this very thread is still stored, and not a later one with the same id."""
        body = await self._store.record(thread_key(thread.address))
        return bool(body and msgspec.json.decode(body, type=IndexRecord).order == _order(thread))


def summary(thread: Thread) -> Json:
    """Write a thread's `ThreadSummary` as JSON."""
    head, run = thread.head, thread.last_run
    first = next(filter(is_user, thread.transcript), None)
    optional = {
        "tenant": head.tenant,
        "name": head.name,
        "archived": head.archived,
        "lastRunAt": run and timestamp(run.started_at),
    }
    return {key: value for key, value in optional.items() if value} | {
        "threadId": head.id,
        "agent": head.agent,
        "owner": head.owner,
        "status": thread.status,
        "title": text_of(first.content)[:_TITLE_CHARS] if first else "",
        "createdAt": timestamp(head.created_at),
        "updatedAt": timestamp(head.updated_at),
    }


def changed_records(thread: Thread) -> list[Record]:
    """The thread's record, unless this is one of the many commits in the middle of a run."""
    changes = thread.changes
    run_starts = changes.events and isinstance(changes.events[0], RunStarted)
    return [record(thread)] if run_starts or changes.labels or not thread.is_running else []


def record(thread: Thread) -> Record:
    head, order = thread.head, _order(thread)
    readers = access.audience(head.tenant, [access.user(head.owner)])
    tags = [
        _tag(_ARCHIVED if head.archived else _CURRENT, status, agent, principal)
        for status in ((_KEYED,) if head.keyed else (_ANY, thread.status))
        for agent in ((_ANY,) if head.keyed else (_ANY, head.agent))
        for principal in listed_for(head.tenant, readers)
    ]
    body = encode(IndexRecord(order, readers, Raw(encode(summary(thread)))))
    return Record(thread_key(thread.address), order, tags, body)


def _first_words(title: str) -> str | None:
    line = " ".join(title.split())
    if len(line) <= _DEFAULT_NAME_CHARS:
        return line or None
    # A long address, or a script without spaces, is cut where the room ends.
    space = line.rfind(" ", _DEFAULT_NAME_CHARS // 2, _DEFAULT_NAME_CHARS)
    return line[: space if space > 0 else _DEFAULT_NAME_CHARS - 1] + "…"


def _tag(shelf: str, status: str, agent: str, principal: str) -> str:
    return f"{shelf}/{status}/{agent}/{principal}"


def _tags_of(caller: Caller, shelves: Sequence[str], status: str, agent: str) -> list[str]:
    # Without the roles, since a thread is listed for its owner alone.
    principals = Viewer(Caller(caller.id, tenant=caller.tenant)).principals
    return [_tag(shelf, status, agent, each) for shelf in shelves for each in principals]


def _order(thread: Thread) -> str:
    return order_at(thread.head.created_at, thread.head.nonce)
