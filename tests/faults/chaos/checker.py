"""The promises, held against a ledger.

Its lines, by kind:
- `proposed`: the provider made a call. Each has an order of its own, and a sub-agent's also has a
  place in its task.
- `answered`: a client is about to send an answer.
- `ran`: a tool began.
- `acknowledged`: the service told a client what was decided.
- `stopped`: a client left the plain endpoint, which means Stop.
- `final`: an approval as the service has it once all is quiet.
- `shown`: a thread's own calls once all is quiet, and again after the probe.
- `probed`: whether a thread then answered a new message.
- `refused`: the provider found a history invalid.
- `broken`: a response or a worker's log broke the rules.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

PROMISES = [
    "ran twice",
    "asked twice",
    "ran without a yes",
    "ran with other arguments",
    "acknowledged decision lost",
    "false outcome",
    "invalid history",
    "stuck thread",
    "stuck parent",
    "interim result left",
    "report never came",
    "broken response",
]


class Violation(NamedTuple):
    promise: str
    detail: str


def violations(lines):
    by_order = defaultdict(list)
    stopped = {line["thread"] for line in lines if line["kind"] == "stopped"}
    found = []
    for line in lines:
        if "order" in line:
            by_order[line["order"]].append(line)
        elif line["kind"] == "refused":
            found.append(Violation("invalid history", line["why"]))
        elif line["kind"] == "broken":
            found.append(Violation("broken response", line["why"]))
        elif line["kind"] == "probed" and not line["answered"]:
            found.append(Violation("stuck thread", line["thread"]))
        elif line["kind"] == "shown":
            found += [Violation(each, str(line)) for each in sorted({*of_thread(line, stopped)})]
    # A turn that a crash has lost is asked for again, but only one of the two may be stored.
    stored = [story for story in by_order.values() if _of("final", story)]
    places = Counter(line.get("place") for story in stored for line in _of("proposed", story))
    found += [Violation("asked twice", place) for place, n in places.items() if place and n > 1]
    for story in by_order.values():
        promises = {*_of_runs(story), *_of_decision(story, stopped)}
        found += [Violation(promise, str(story)) for promise in sorted(promises)]
    return found


def of_thread(shown, stopped):
    """Every approval has been decided by now, so no call may be open."""
    if shown["running"]:
        yield "stuck thread"
    # A report that the provider failed comes with the reply to the next message.
    has_failed = not shown["probed"] and (shown["code"] or "").startswith("model_")
    is_excused = has_failed or shown["thread"] in stopped
    for call in shown["calls"]:
        if call["status"] in (None, "waiting", "ready", "running", "delegated"):
            if call["tool"] == "billing":
                yield "stuck parent"
            else:
                yield "interim result left" if call["background"] else "stuck thread"
        elif call["background"] and not (call["reported"] or is_excused):
            yield "report never came"


def _of(kind, story):
    return [line for line in story if line["kind"] == kind]


def _of_runs(story):
    runs, finals = _of("ran", story), _of("final", story)
    if not runs:
        return
    is_retry = runs[0]["tool"] == "pay_idempotently" and len({run["key"] for run in runs}) == 1
    if len(runs) > 1 and not is_retry:
        yield "ran twice"
    earlier = _of("answered", story[: story.index(runs[0])])
    approved = {answer["amount"] for answer in earlier if answer["status"] == "approved"}
    if not approved or [final["status"] for final in finals] != ["approved"]:
        yield "ran without a yes"
    elif any(run["amount"] not in approved & {finals[0]["amount"]} for run in runs):
        yield "ran with other arguments"


def _of_decision(story, stopped):
    told, finals = _of("acknowledged", story), _of("final", story)
    if not finals:
        if told:
            yield "acknowledged decision lost"
        return
    if len(finals) > 1:
        yield "asked twice"
    final = finals[0]
    status, outcome = final["status"], final["outcome"]
    if any(line["status"] != status for line in told):
        yield "acknowledged decision lost"
    if status == "approved":
        if any(line["amount"] != final["amount"] for line in told):
            yield "acknowledged decision lost"
        # Only a Stop, or a worker that is cut off at the last moment, may keep it from starting.
        was_cut_off = outcome == "cancelled" and "lost its store" in final.get("result", "")
        # A Stop spares the background. A sub-agent's call may never have got there.
        is_spared = final["background"] and final["agent"] == "default"
        is_excused = was_cut_off or (final["thread"] in stopped and not is_spared)
        if outcome in ("cancelled", "failed") and not is_excused:
            yield "acknowledged decision lost"
    if outcome in (None, "ready", "running"):
        yield "stuck thread"
    # A worker that comes back may correct `unknown`. Every other outcome is for good.
    if any(line.get("outcome", outcome) not in (outcome, "unknown") for line in told):
        yield "false outcome"
    if outcome == "done" and not _of("returned", story):
        yield "false outcome"
    if outcome not in ("done", "unknown") and _of("ran", story):
        yield "false outcome"
