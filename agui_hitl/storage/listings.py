"""The records by which an approval is searched and sorted, beside its own record.

They have no content, only tags and an order that names the approval. A *list* is a tag without its
principal. An approval is listed once for each principal who sees it, so that neither the cost nor
the result of a search depends on what its viewer may not see.

These are records of their own so that a commit which changes no word need not write them, and so
that a worker of format 1, which replaces the approval's record, leaves them alone.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import access
from agui_hitl.approvals.schemas import ApprovalSort
from agui_hitl.storage import words
from agui_hitl.stores.base import Record

UNLISTED_WORDS = "unlisted-words"
"""The list of the approvals that have too many words to list. Each search for words reads them."""
NEVER_EXPIRES = "never-expires"
BY_DECISION = "by-decision"

_MOST_WORD_TAGS = 2_000
_MOST_LISTED_CHARS = 20_000
_END_OF_TIME = 10**15 - 1
_NEVER_A_VIEWER = access.user(access.LOCAL.id)
"""That caller reads the operators' lists."""


class Rule(Struct, rename="camel", gc=False):
    roles: list[str]
    users: list[str]
    self_approval: bool
    signed_by: list[str]


class _Outcome(Struct, gc=False):
    status: str


class Facts(Struct, rename="camel", gc=False):
    """The fields of an `ApprovalRecord` that a search reads, decoded at a tenth of the cost."""

    id: str
    status: str
    thread_id: str
    tool_name: str
    args: Raw
    description: str
    requested_by: str
    approver_roles: list[str]
    approver_users: list[str]
    self_approval: bool
    remember: bool
    rules: list[Rule] = []
    original_args: Raw = Raw()
    expires_at: datetime | None = None
    decided_at: datetime | None = None
    outcome: _Outcome | None = None
    note: str | None = None
    agent: str | None = None

    @property
    def text(self) -> str:
        """What a search for words looks through."""
        return "\n".join([self.description, self.note or "", *_values(_decode_args(self.args))])

    @property
    def statuses(self) -> list[str]:
        """Each value of the `status` filter that lists it."""
        return statuses(self.status, self.outcome.status if self.outcome else None, self.remember)


facts_of = msgspec.json.Decoder(Facts).decode
_decode_args = msgspec.json.Decoder(float_hook=str).decode


def statuses(status: str, outcome: str | None, is_grant: bool) -> list[str]:
    others = {"decided": status != "pending", "unknown": outcome == "unknown", "granted": is_grant}
    return [status, *(name for name, applies in others.items() if applies)]


def tags(lists: Sequence[str], principals: Sequence[str]) -> list[str]:
    return [f"{each}/{principal}" for each in lists for principal in principals]


def word_list(term: str) -> str:
    return f"word/{term}"


def field_lists(tool_name: str | None, agent: str | None, requested_by: str | None) -> list[str]:
    named = {"of-tool": tool_name, "of-agent": agent, "of-requester": requested_by}
    return [
        f"{kind}/{quote(value, safe='', errors='surrogatepass')}"
        for kind, value in named.items()
        if value is not None
    ]


def expiry_list(is_pending: bool) -> str:
    return f"by-expiry/{'pending' if is_pending else 'decided'}"


def timed_order(facts: Facts, order: str, sort: ApprovalSort) -> str | None:
    """An approval's order in a list by time, whose highest comes first, or None if it has none."""
    at = {"decidedAt": facts.decided_at, "expiresAt": facts.expires_at}.get(sort)
    if at is None:
        return None
    milliseconds = round(at.timestamp() * 1000)
    return f"{_END_OF_TIME - milliseconds if sort == 'expiresAt' else milliseconds:015d}-{order}"


def name_in(order: str) -> str:
    """The part of an order that names its approval, in whichever list."""
    return order.rpartition("-")[2]


def words_key(order: str) -> str:
    """It is short, because SQLite and Redis repeat a record's id for each of its tags."""
    return f"w:{name_in(order)}"


def words_record(order: str, facts: Facts, text: str, readers: Sequence[str]) -> Record:
    principals, terms = _viewers(readers), words.terms_of(text[:_MOST_LISTED_CHARS])
    lists = field_lists(facts.tool_name, facts.agent, facts.requested_by)
    is_long = len(text) > _MOST_LISTED_CHARS or len(terms) * len(principals) > _MOST_WORD_TAGS
    # Sorted, so that a store can tell at a glance that the tags have not changed.
    lists += [UNLISTED_WORDS] if is_long else map(word_list, sorted(terms))
    if facts.expires_at is None:
        lists.append(NEVER_EXPIRES)
    return Record(words_key(order), order, tags(lists, principals), b"{}")


def timed_records(order: str, facts: Facts, readers: Sequence[str]) -> Iterator[Record]:
    name, principals = name_in(order), _viewers(readers)
    if decided := timed_order(facts, order, "decidedAt"):
        yield Record(f"d:{name}", decided, tags([BY_DECISION], principals), b"{}")
    expiry = timed_order(facts, order, "expiresAt")
    # An edit may have taken the expiry away.
    if expiry or facts.original_args:
        lists = [expiry_list(facts.status == "pending")] if expiry else []
        yield Record(f"e:{name}", expiry or order, tags(lists, principals), b"{}")


def _viewers(readers: Sequence[str]) -> list[str]:
    return [each for each in readers if each != _NEVER_A_VIEWER]


def _values(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            yield str(value)
