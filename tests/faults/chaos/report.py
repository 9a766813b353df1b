"""A ledger's totals and violations, in one pass over its stories."""

import itertools
from collections import Counter, defaultdict

from tests.faults.chaos.checker import PROMISES, violations
from tests.faults.chaos.fleet import LEASE_SECONDS
from tests.faults.chaos.outcomes import LOST
from tests.faults.chaos.story import Story

MOST_EXAMPLES = 50


def judge(record, is_whole=True):
    """The totals under their titles, and the first violations with the stories that hold them.

    A run that broke off has not listed its approvals, so each of them would seem to be lost.
    """
    stories = record.stories()
    fleet = next(stories)
    faults = Story(fleet).struck
    totals, examples = defaultdict(Counter), []
    totals["Violations"].update(dict.fromkeys(PROMISES, 0))
    if not is_whole:
        del totals["Violations"][LOST]
    for lines in itertools.chain([fleet], stories):
        story = Story(lines)
        for title, name, number in _counts(story):
            totals[title][name] += number
        for promise, detail in violations(story, faults):
            if promise == LOST and not is_whole:
                continue
            totals["Violations"][promise] += 1
            if len(examples) < MOST_EXAMPLES:
                examples.append({"promise": promise, "story": lines[0]["story"], "detail": detail})
    return totals, examples


def _counts(story):
    yield "Work", "threads", len(story.probed)
    for line in story.struck:
        yield "Faults of workers and the store", line["name"], 1
    for line in story.fault:
        yield "Faults of clients, the provider and the toolset", line["name"], 1
    for line in getattr(story, "run error"):
        yield "Run errors that clients saw", line["code"], 1
    for shown in story.shown[:1]:
        tasks = [call for call in shown["calls"] if call["tool"] == "billing"]
        yield "Features", "tasks", len(tasks)
        yield "Features", "tasks in the background", sum(call["background"] for call in tasks)
        yield "Features", "calls that joined another", shown["joined"]
    lookups = [o for o in story.orders.values() if o.returned and o.ran[0]["tool"] == "look_up"]
    spans = sorted((order.ran[0]["n"], order.returned[0]["n"]) for order in lookups)
    yield "Features", "lookups", len(spans)
    yield (
        "Features",
        "lookups that overlapped",
        sum(b[0] < a[1] for a, b in itertools.pairwise(spans)),
    )
    for order in story.orders.values():
        if order.proposed and order.final and order.tool != "look_up":
            yield from _counts_of_approval(order)


def _counts_of_approval(order):
    final, proposed = order.final[0], order.proposed[0]
    is_approved = final["status"] == "approved"
    yield "Work", "approvals", 1
    yield "Work", "calls that ran", bool(order.ran)
    yield "Work", "retries of idempotent calls", len(order.ran[1:])
    yield "Decisions and outcomes", f"{final['status']}, {final.get('outcome', 'open')}", 1
    for answer in order.answered:
        yield "Answers sent", answer["way"], 1
    features = {
        "approvals in a named tenant": order.story.tenant,
        "approvals in the background": final["background"],
        "approvals of the sub-agent": order.is_in_task,
        "approvals of a toolset's tool": order.tool == "pay_remotely",
        "calls that were postponed for their toolset": _was_postponed(order),
        "keyed calls": order.story.requester == "program",
        "quorums": order.tool.startswith("pay_jointly"),
        "edited calls": final["revision"] or final["args"] != proposed["args"],
        "calls whose votes an edit cleared": any(
            line.get("votes") and line["revision"] < final["revision"] for line in order.told
        ),
        "grants asked for": any(each.get("remember") for each in order.standing("yes")),
        "calls under a grant": is_approved and not order.standing("yes"),
        "revocations": order.standing("revoke"),
    }
    yield from (("Features", name, bool(holds)) for name, holds in features.items())
    if order.ran and "first" in (releases := (proposed["release"], order.ran[0]["release"])):
        yield "The deploy", "paused by the {} release, run by the {}".format(*releases), 1
    if final.get("outcome") == "unknown":
        truth = "returned" if order.returned else "cut off" if order.ran else "never started"
        yield "What the ledger says of the unknown", truth, 1


def _was_postponed(order):
    """That takes at least a lease. A call that some other fault has held up counts too."""
    approved = [line["at"] for line in order.told if line["status"] == "approved"]
    is_late = order.ran and approved and order.ran[0]["at"] - approved[0] > LEASE_SECONDS - 1
    return order.tool == "pay_remotely" and is_late


def report(totals, examples):
    rows = []
    for title, counts in sorted(
        totals.items(), key=lambda item: (item[0] == "Violations", item[0])
    ):
        rows += [title, *(f"  {number:>7}  {name}" for name, number in sorted(counts.items()))]
    rows += ["{promise} in {story}: {detail}".format(**each)[:2000] for each in examples]
    return "\n".join(rows)
