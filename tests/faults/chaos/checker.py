"""The promises, held against one story of a ledger. `story.py` describes its lines."""

from collections import Counter
from typing import NamedTuple

from tests.faults.chaos import authority, outcomes

PROMISES = [
    "ran twice",
    "asked twice",
    "ran without a yes",
    "ran with other arguments",
    "wrong approvers",
    "wrong tenant",
    "approver turned away",
    "acknowledged decision lost",
    "pause lost",
    "false outcome",
    "unknown without a fault",
    "invalid history",
    "stuck thread",
    "stuck parent",
    "interim result left",
    "report never came",
    "broken response",
]
_BY_KIND = {
    "invalid": "invalid history",
    "mixed": "wrong tenant",
    "broken": "broken response",
    "stuck": "stuck thread",
}


class Violation(NamedTuple):
    promise: str
    detail: str


def violations(story, faults):
    """`faults` are the ledger's `struck` lines."""
    found = [
        Violation(promise, line.get("why", ""))
        for kind, promise in _BY_KIND.items()
        for line in getattr(story, kind)
    ]
    for shown in story.shown:
        found += [Violation(each, str(shown)) for each in {*of_thread(shown, bool(story.stopped))}]
    # A turn that a crash has lost is asked for again, but only one of the two may be stored.
    stored = [order for order in story.orders.values() if order.final]
    places = Counter(line["place"] for order in stored for line in order.proposed)
    found += [Violation("asked twice", place) for place, n in places.items() if place and n > 1]
    for name, order in story.orders.items():
        found += [Violation(promise, name) for promise in sorted({*_of_order(order, faults)})]
    return found


def _of_order(order, faults):
    if not order.proposed:  # The client was shown a call of some other story.
        yield "wrong tenant"
        return
    yield from authority.of_runs(order)
    yield from authority.of_replies(order)
    yield from outcomes.of_decision(order)
    yield from outcomes.of_outcome(order, faults)


def of_thread(shown, was_stopped):
    """Every approval has been decided by now, so no call may be open."""
    if shown["running"]:
        yield "stuck thread"
    # A report that the provider failed comes with the reply to the next message.
    has_failed = not shown["probed"] and (shown["code"] or "").startswith("model_")
    for call in shown["calls"]:
        if call["status"] in (None, "waiting", "ready", "running", "delegated"):
            if call["tool"] == "billing":
                yield "stuck parent"
            else:
                yield "interim result left" if call["background"] else "stuck thread"
        elif call["background"] and not (call["reported"] or has_failed or was_stopped):
            yield "report never came"
