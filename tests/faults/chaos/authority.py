"""Whether each execution was allowed, going by what people sent and what the tool wrote."""

from tests.faults.chaos.people import are_met
from tests.faults.chaos.story import NEVER


def of_runs(order):
    story, runs = order.story, order.ran
    if any(final["tenant"] != story.tenant for final in order.final):
        yield "wrong tenant"
    if not runs:
        return
    first = runs[0]
    is_retry = order.tool == "pay_idempotently" and len({run["key"] for run in runs}) == 1
    if len(runs) > 1 and not is_retry:
        yield "ran twice"
    for run in runs:
        is_elsewhere = story.thread not in (None, run["thread"])
        if is_elsewhere or (run["tenant"], run["requester"]) != (story.tenant, story.requester):
            yield "wrong tenant"
        if (run["tool"], run["args"]) != (order.tool, first["args"]):
            yield "ran with other arguments"
    if promise := _why_not_allowed(order, first):
        yield promise


def _why_not_allowed(order, run):
    args, rules = run["args"], order.rules(run["args"])
    if args not in _versions(order, run):
        return "ran with other arguments"
    signers = _signers(order, args, run["n"])
    if args == order.proposed[0]["args"]:  # No grant covers an edit.
        signers |= _givers_of_grants(order, run)
    if are_met(rules, signers):
        # The tool is told who approved, and may act on that.
        named = set(run["approvers"])
        return None if named <= signers and are_met(rules, named) else "wrong approvers"
    yeses = [each for each in order.standing("yes") if each["n"] < run["n"]]
    if not yeses:
        return "ran without a yes"
    is_meant = any(each["args"] == args for each in yeses)
    return "wrong approvers" if is_meant else "ran with other arguments"


def _versions(order, run):
    """The proposed arguments, and each edit by someone who could approve an earlier version."""
    versions = [order.proposed[0]["args"]]
    edits = [each for each in order.standing("yes") if each["edit"] and each["n"] < run["n"]]
    for _ in edits:  # Edits may overtake each other on the way.
        for edit in edits:
            if edit["args"] not in versions and any(order.is_approver(edit, v) for v in versions):
                versions.append(edit["args"])
    return versions


def _signers(order, args, before):
    """The approvers who had sent a yes to exactly these arguments, which no edit had cleared."""
    yeses = [each for each in order.standing("yes") if each["n"] < before]
    changes = [
        each["n"]
        for each in yeses
        if each["edit"] and each["args"] != args and order.acknowledged_at(each) < NEVER
    ]
    return {
        each["by"]
        for each in yeses
        if each["args"] == args and order.is_approver(each, args)
        if order.acknowledged_at(each) > max(changes, default=-1)
    }


def _givers_of_grants(order, run):
    """Those whose grant may have stood at some moment between the proposal and the start."""
    fellows, proposed_at = order.fellows(), order.proposed[0]["n"]
    revocations = [
        revocation["n"]
        for other in fellows
        for revocation in other.standing("revoke")
        if other.acknowledged_at(revocation) < proposed_at
    ]
    givers = set()
    for other in fellows:
        decided = [line for line in other.said if line["status"] not in (None, "pending")]
        # A revocation ends a grant for certain if the grant was known to be made before it.
        if decided and decided[0]["status"] == "approved":
            if decided[0]["n"] < max(revocations, default=-1):
                continue
            givers |= {
                yes["by"]
                for yes in other.standing("yes")
                if yes.get("remember") and yes["n"] < run["n"]
                if order.is_approver(yes, run["args"])
            }
    return givers


def of_replies(order):
    """Strangers must learn nothing, and an approver must be heard."""
    answers = {each["number"]: each for each in order.answered}
    for line in order.told + order.refused:
        if answer := answers.get(line.get("answer")):
            code = line.get("code", 200)
            if answer["tenant"] != order.story.tenant and code != 404:
                yield "wrong tenant"
            if answer["by"] == "outsider" and code != 404:
                yield "wrong approvers"
            versions = [each["args"] for each in order.proposed + order.answered]
            if code in (403, 404) and all(order.is_approver(answer, each) for each in versions):
                yield "approver turned away"
    for line in order.said:
        yeses = [each for each in order.standing("yes") if each["args"] == line["args"]]
        voters = {each["by"] for each in yeses if order.is_approver(each, line["args"])}
        votes = line.get("votes", [])
        if not voters.issuperset(votes) or len(set(votes)) < len(votes):
            yield "wrong approvers"
