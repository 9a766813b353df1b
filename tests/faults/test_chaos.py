"""A short chaos run, and proof that its checker can fail."""

import pytest

from tests.faults.chaos.checker import PROMISES, violations
from tests.faults.chaos.fleet import STORES
from tests.faults.chaos.report import report, totals
from tests.faults.chaos.run import run


@pytest.mark.timeout(900)
@pytest.mark.parametrize("store", STORES)
async def test_a_short_chaos_run_breaks_no_promise(ledger, store):
    await run(ledger, approvals=60, seed=1, store=store)
    lines = ledger.read()
    assert violations(lines) == [], report(lines)
    counted = totals(lines)
    assert counted["Work"]["approvals"] >= 60
    assert all(counted["Waiting elsewhere"].values()), report(lines)
    assert set(counted["Answers sent"]) == {"confirm_changes", "interrupt", "REST"}
    assert set(counted["Faults"]) >= {
        "kill -9",
        "SIGTERM",
        "worker frozen past its lease",
        "store killed and restarted",
        "connections to the store cut",
        "duplicate answers",
        "conflicting answers",
    }


def line(kind, **fields):
    return {"kind": kind, "order": "A", "amount": 5, **fields}


YES = line("answered", status="approved")
NO = line("answered", status="rejected")
RAN = line("ran", tool="pay", key="key")
RETRY = RAN | {"tool": "pay_idempotently"}
RETURNED = line("returned")
TOLD = line("acknowledged", status="approved")
FINAL = line("final", thread="T", agent="default", background=False)
FINAL |= {"status": "approved", "outcome": "done"}
REJECTED = FINAL | {"status": "rejected", "outcome": "rejected"}
CANCELLED = FINAL | {"outcome": "cancelled"}
CUT_OFF = CANCELLED | {"result": "Not run: the server lost its store just before the start."}
UNKNOWN = FINAL | {"outcome": "unknown"}
STOPPED = {"kind": "stopped", "thread": "T"}
IN_TASK = line("proposed", place="task-1/0")
OTHER = {"order": "B"}


def shown(tool="pay_later", status="done", background=True, reported=True, **fields):
    call = {"tool": tool, "status": status, "background": background, "reported": reported}
    thread = {"thread": "T", "running": False, "code": None, "probed": False}
    return {"kind": "shown", "calls": [call], **thread, **fields}


HONEST = [
    [shown(), shown("billing"), shown("billing", "failed", background=False, reported=False)],
    [shown(reported=False, code="model_rate_limit"), shown(probed=True)],
    [STOPPED, shown(reported=False, code="stopped")],
    [IN_TASK, IN_TASK | OTHER, NO, REJECTED],
    [YES, TOLD, STOPPED, CANCELLED | {"background": True, "agent": "billing"}],
    [YES, NO, TOLD, RAN, RETURNED, FINAL, {"kind": "probed", "thread": "T", "answered": True}],
    [YES, NO, REJECTED],
    [YES, TOLD, RAN, UNKNOWN],
    [YES, TOLD, UNKNOWN],
    [YES, RAN, TOLD | {"outcome": "unknown"}, RETURNED, FINAL],
    [YES, TOLD | {"outcome": "unknown"}, CUT_OFF],
    [YES, RETRY, RETRY, RETURNED, FINAL],
    [YES, TOLD, STOPPED, CANCELLED],
]
DOCTORED = [
    ("ran twice", [YES, RAN, RAN, RETURNED, FINAL]),
    ("ran twice", [YES, RETRY, RETRY | {"key": "another"}, RETURNED, FINAL]),
    ("ran without a yes", [NO, RAN, RETURNED, FINAL]),
    ("ran without a yes", [RAN, YES, RETURNED, FINAL]),
    ("ran without a yes", [YES, NO, RAN, RETURNED, FINAL | {"status": "rejected"}]),
    ("ran with other arguments", [YES, RAN | {"amount": 6}, RETURNED, FINAL | {"amount": 6}]),
    ("ran with other arguments", [YES, YES | {"amount": 6}, RAN | {"amount": 6}, RETURNED, FINAL]),
    ("acknowledged decision lost", [YES, TOLD]),
    ("acknowledged decision lost", [YES, NO, TOLD, REJECTED]),
    ("acknowledged decision lost", [YES, TOLD | {"amount": 6}, RAN, RETURNED, FINAL]),
    ("acknowledged decision lost", [YES, TOLD, CANCELLED]),
    ("false outcome", [YES, FINAL]),
    ("false outcome", [YES, RAN, CUT_OFF]),
    ("false outcome", [YES, RAN, RETURNED, TOLD | {"outcome": "done"}, UNKNOWN]),
    ("false outcome", [YES, RAN, STOPPED, CANCELLED]),
    ("invalid history", [{"kind": "refused", "why": "A call has no result."}]),
    ("stuck thread", [{"kind": "probed", "thread": "T", "answered": False}]),
    ("stuck thread", [YES, TOLD, FINAL | {"outcome": "ready"}]),
    ("stuck thread", [shown(running=True)]),
    ("stuck thread", [shown("pay", None, background=False)]),
    ("asked twice", [NO, REJECTED, REJECTED]),
    ("asked twice", [IN_TASK, IN_TASK | OTHER, REJECTED, REJECTED | OTHER]),
    ("acknowledged decision lost", [YES, TOLD, STOPPED, CANCELLED | {"background": True}]),
    ("stuck parent", [shown("billing", None, background=False)]),
    ("stuck parent", [STOPPED, shown("billing", "delegated")]),
    ("interim result left", [shown(status="waiting")]),
    ("interim result left", [STOPPED, shown(status="ready", code="model_error")]),
    ("report never came", [shown(reported=False)]),
    ("report never came", [shown("billing", reported=False, code="stopped")]),
    ("report never came", [shown(reported=False, code="model_error", probed=True)]),
    ("broken response", [{"kind": "broken", "why": "500"}]),
]


@pytest.mark.parametrize("lines", HONEST)
def test_the_checker_accepts_what_the_promises_allow(lines):
    assert violations(lines) == []


@pytest.mark.parametrize("promise", PROMISES)
def test_the_checker_catches_a_doctored_ledger(promise):
    ledgers = [lines for broken, lines in DOCTORED if broken == promise]
    assert ledgers
    for lines in ledgers:
        assert [violation.promise for violation in violations(lines)] == [promise], lines
