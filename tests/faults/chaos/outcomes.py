"""Whether all that the service said of a call was true, and stayed so."""

from tests.faults.chaos.faults import KILL, REPLACEMENT, SHUTDOWN, STORE_RESTART

LOST = "acknowledged decision lost"
AFTERMATH_SECONDS = 30
"""How long after a fault a lease may lapse, or a worker may still hold a result."""
SHUTDOWN_PATIENCE = 30
"""For how many seconds a worker that shuts down tries to reach its store."""
_EXPIRING = ("pay_promptly", "pay_soon")


def of_decision(order):
    ids = {line["id"] for line in order.said} - {None}
    if len(ids) > 1 or len(order.final) > 1:
        yield "asked twice"
    if not order.final:
        if ids:
            yield LOST
        return
    final = order.final[0]
    for line in order.told:
        is_decided = line["status"] not in (None, "pending")
        if is_decided and (line["status"], line["args"]) != (final["status"], final["args"]):
            yield LOST
        revision = line.get("revision", -1)
        kept = set(final["votes"]).issuperset(line.get("votes", ()))
        if revision > final["revision"] or (revision == final["revision"] and not kept):
            yield LOST
    yield from _of_acknowledgements(order)
    if "outcome" not in final:
        yield "stuck thread"
    elif final["status"] == "approved":
        if final["outcome"] not in ("done", "unknown") and not _may_not_start(order, final):
            yield LOST
    elif not _may_end_as(order, final["status"]):
        yield "pause lost"


def _of_acknowledgements(order):
    """A 200 says that the answer was taken as it was meant."""
    answers = {each["number"]: each for each in order.answered}
    for line in order.told:
        answer = answers.get(line.get("answer"))
        if answer is None or answer["says"] == "revoke":
            continue
        if answer["says"] != "yes":
            # A no agrees with an expiry. A call that waits for its toolset keeps its yes.
            is_taken = line.get("outcome") in ("rejected", "expired", "cancelled")
        elif line["status"] == "pending":
            # An editor may have put the call out of their own hands.
            counts = answer["by"] in line["votes"] or not order.is_approver(answer, line["args"])
            is_taken = line["args"] == answer["args"] and counts
        else:
            is_taken = (line["status"], line["args"]) == ("approved", answer["args"])
        if not is_taken:
            yield LOST


def _may_not_start(order, final):
    # A Stop spares the background. A sub-agent's call may never have got there.
    is_spared = final["background"] and not order.is_in_task
    may_be_taken_back = order.story.requester == "program" or order.tool == "pay_remotely"
    return final["outcome"] == "cancelled" and (
        "lost its store" in final["result"]
        or (order.story.stopped and not is_spared)
        or (may_be_taken_back and order.standing("withdraw"))
        or ("revoked" in final["result"] and any(o.standing("revoke") for o in order.fellows()))
    )


def _may_end_as(order, status):
    match status:
        case "rejected":
            versions = [each["args"] for each in order.proposed + order.standing("yes")]
            return any(order.is_approver(no, v) for no in order.standing("no") for v in versions)
        case "expired":
            return order.tool in _EXPIRING
        case "cancelled":
            return order.standing("withdraw") or (order.story.stopped and order.is_in_task)
    return status == "allowed" and order.tool == "look_up"


def of_outcome(order, faults):
    ended = [line for line in order.said if "outcome" in line]
    if not ended:
        return
    last = order.final[0] if order.final else ended[-1]
    for line in ended:
        outcome = line["outcome"]
        # A worker that comes back may correct `unknown`. Every other outcome is for good.
        if outcome != "unknown" and outcome != last.get("outcome"):
            yield "false outcome"
        if outcome == "done":
            results = [each["result"] for each in order.returned if each["n"] < line["n"]]
            has_result = any(result in line["result"] for result in results)
            if not has_result or line["args"] != order.ran[0]["args"]:
                yield "false outcome"
        elif outcome != "unknown" and order.ran:
            yield "false outcome"
    unknown = [line for line in ended if line["outcome"] == "unknown"]
    if unknown and not _is_explained(order, unknown[0], last, faults):
        yield "unknown without a fault"


def _is_explained(order, first, last, faults):
    """Any fault can leave a call unknown for a while, and only its worker's death for good."""
    began = (order.ran or order.standing("yes") or order.proposed)[0]["at"]
    ended = min([first["at"], *(each["at"] + AFTERMATH_SECONDS for each in order.returned[-1:])])
    near = [f for f in faults if f["began"] <= ended and f["at"] + AFTERMATH_SECONDS >= began]
    if not near or last.get("outcome") != "unknown":
        return bool(near)
    if any(fault["at"] + AFTERMATH_SECONDS > last["at"] for fault in near):
        return True  # Its worker may be yet to report.
    later = [fault for fault in faults if fault["at"] >= began]
    # The first release never corrects an unknown outcome.
    if order.ran:
        may_be_old = any(run["release"] == "first" for run in order.ran)
    else:
        may_be_old = any(fault["name"] == REPLACEMENT for fault in later)
    # A worker that was only cut off may be killed before it can report.
    killed = {
        f["pid"] for f in later if f["name"] == KILL and f["began"] <= ended + AFTERMATH_SECONDS
    }
    gone = killed | set(_shut_down_without_a_store(later, near))
    return may_be_old or bool(gone & {run["pid"] for run in order.ran} if order.ran else gone)


def _shut_down_without_a_store(faults, near):
    outages = [fault for fault in near if fault["name"] == STORE_RESTART]
    for fault in faults:
        gave_up = fault["began"] + SHUTDOWN_PATIENCE
        if fault["name"] == SHUTDOWN and any(o["began"] <= gave_up <= o["at"] for o in outages):
            yield fault["pid"]
