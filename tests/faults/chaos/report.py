"""A ledger's totals."""

from collections import Counter

from tests.faults.chaos.checker import PROMISES, violations


def totals(lines):
    def count(kind, label):
        return Counter(label(line) for line in lines if line["kind"] == kind)

    runs = count("ran", lambda line: line["order"])
    returned = count("returned", lambda line: line["order"])
    unknown = Counter(
        "returned" if order in returned else "cut off" if order in runs else "never started"
        for order, outcome in count("final", lambda line: (line["order"], line["outcome"]))
        if outcome == "unknown"
    )
    finals = [line for line in lines if line["kind"] == "final"]
    shown = [line for line in lines if line["kind"] == "shown" and not line["probed"]]
    calls = [call for line in shown for call in line["calls"]]
    left_behind = [call for call in calls if call["background"]]
    tasks = [call for call in calls if call["tool"] == "billing"]
    broken = Counter(violation.promise for violation in violations(lines))
    return {
        "Work": {
            "threads": len(count("probed", lambda line: line["thread"])),
            "approvals": len(count("final", lambda line: line["order"])),
            "calls that ran": len(runs),
            "retries": runs.total() - len(runs),
        },
        "Waiting elsewhere": {
            "approvals that allow the background": sum(line["background"] for line in finals),
            "approvals of the sub-agent": sum(line["agent"] == "billing" for line in finals),
            "calls that joined another": sum(line["joined"] for line in shown),
            "calls in the background": len(left_behind),
            "of those, reported unprompted": sum(call["reported"] for call in left_behind),
            "tasks": len(tasks),
            "tasks in the background": sum(call["background"] for call in tasks),
        },
        "Answers sent": count("answered", lambda line: line["by"]),
        "Faults": count("fault", lambda line: line["name"]),
        "Run errors that clients saw": count("run error", lambda line: line["code"]),
        "Decisions and outcomes": count("final", lambda line: "{status}, {outcome}".format(**line)),
        "What the ledger says of the unknown": unknown,
        "Violations": {promise: broken[promise] for promise in PROMISES},
    }


def report(lines):
    rows = []
    for title, counts in totals(lines).items():
        rows += [title, *(f"  {number:>6}  {name}" for name, number in sorted(counts.items()))]
    rows += [f"{promise}: {detail}" for promise, detail in violations(lines)[:20]]
    return "\n".join(rows)
