"""Proof that the chaos run's checker accepts what the promises allow, and can fail."""

from contextlib import closing

import pytest

from tests.faults.chaos.checker import PROMISES, violations
from tests.faults.chaos.record import Record
from tests.faults.chaos.report import judge
from tests.faults.chaos.story import Story
from tests.faults.chaos.witness import flaws_in
from tests.support.chat import assistant, tool_message, user

ARGS = {"amount": 5, "signers": ["signer-1", "signer-2", "signer-3", "requester"]}
EDITED, LARGE = ARGS | {"amount": 6}, ARGS | {"amount": 600}
OPENED = {"kind": "opened", "tenant": "north", "requester": "requester", "thread": "T"}
KEYED = OPENED | {"requester": "program", "thread": None}
STOPPED = {"kind": "stopped"}


def line(kind, **fields):
    return {"kind": kind, "order": "A", "args": ARGS, "at": 100, **fields}


def proposed(tool="pay", **fields):
    return line("proposed", tool=tool, place=None, release="current") | fields


def answer(by="requester", says="yes", number=0, **fields):
    said = {"by": by, "says": says, "number": number, "tenant": "north", "edit": False}
    return line("answered", **said, way="API") | fields


def told(status="approved", **fields):
    return line("told", id="a", status=status) | fields


def waiting(*votes, revision=0, **fields):
    return told("pending", votes=list(votes), revision=revision, **fields)


def refused(code, answer=0):
    return line("refused", code=code, answer=answer)


def ran(tool="pay", approvers=("requester",), **fields):
    where = {"tenant": "north", "requester": "requester", "thread": "T", "release": "current"}
    return line("ran", tool=tool, approvers=approvers, key="key", pid=1, **where) | fields


def final(status="approved", outcome="done", **fields):
    facts = {"id": "a", "tenant": "north", "background": False, "revision": 0, "votes": []}
    ending = {"outcome": outcome, "result": "Paid."} if outcome else {}
    return line("final", status=status, at=1000, **facts, **ending) | fields


def paid(tool="pay", approvers=("requester",), order="A", args=ARGS, **fields):
    """The lines of a call that runs and is reported as done."""
    same = {"order": order, "args": args}
    return [
        ran(tool, approvers, **same),
        RETURNED | same,
        final(id=order.lower(), **same, **fields),
    ]


def struck(name="kill -9", pid=1, began=101):
    return {"kind": "struck", "name": name, "pid": pid, "began": began, "at": began + 2}


def shown(tool="pay_later", status="done", background=True, reported=True, **fields):
    call = {"tool": tool, "status": status, "background": background, "reported": reported}
    thread = {"running": False, "code": None, "probed": False}
    return {"kind": "shown", "calls": [call], **thread, **fields}


PAY, YES, NO, RAN = proposed(), answer(), answer(says="no", number=1), ran()
RETURNED = line("returned", result="Paid.")
REJECTED, UNKNOWN = final("rejected", "rejected"), final(outcome="unknown")
CANCELLED = final(outcome="cancelled")
CUT_OFF = CANCELLED | {"result": "Not run: the server lost its store just before the start."}
FROZEN = struck("worker frozen past its lease")
SHUT_DOWN, SHORT_OUTAGE = struck("SIGTERM"), struck("store killed and restarted", pid=None)
LONG_OUTAGE = SHORT_OUTAGE | {"at": 140}
FOR_NOW = told(outcome="unknown", at=105)
RETRY = [proposed("pay_idempotently"), YES, ran("pay_idempotently")]
B = {"order": "B"}
IN_TASK = proposed(place="task-1/0")

JOINT, FIRST, SECOND = proposed("pay_jointly"), answer("signer-1"), answer("signer-2", number=1)
BOTH = ["signer-1", "signer-2"]
VOTED = [JOINT, FIRST, waiting("signer-1", answer=0)]
EDIT = SECOND | {"edit": True, "args": EDITED}
CLEARED = [*VOTED, EDIT, waiting("signer-2", revision=1, args=EDITED, answer=1)]
BACK = [
    *CLEARED,
    answer("signer-2", number=2, edit=True),
    waiting("signer-2", revision=2, answer=2),
]
SIGNERS_NO = answer("signer-3", "no", 9)

GRANT = [proposed("pay_often"), answer("finance-1", remember=True), told(answer=0)]
GRANT += paid("pay_often", ["finance-1"])
REVOCATION = [answer(says="revoke", number=1), told(answer=1)]
AGAIN, COVERED = proposed("pay_often", **B), paid("pay_often", ["finance-1"], "B")
BY_PROGRAM = {"requester": "program", "thread": "keyed"}

HONEST = [
    [PAY, YES, NO, told(answer=0), refused(409, 1), *paid()],
    [PAY, YES, NO, REJECTED],
    [PAY, answer(edit=True, args=EDITED), *paid(args=EDITED)],
    [
        PAY,
        answer("outsider"),
        refused(404),
        answer(says="withdraw", number=1),
        final("cancelled", "cancelled"),
    ],
    [proposed("pay_promptly"), YES, final("expired", "expired")],
    [proposed("look_up"), ran("look_up", []), RETURNED],
    [PAY, YES, RAN, struck(), UNKNOWN],
    [PAY, YES, struck(pid=2), UNKNOWN],
    [PAY, YES, RAN, RETURNED, LONG_OUTAGE, SHUT_DOWN, UNKNOWN],
    [PAY, YES, ran(release="first"), FROZEN, RETURNED, UNKNOWN],
    [PAY, YES, RAN, FROZEN, FOR_NOW, RETURNED, final()],
    [PAY, YES, FROZEN, FOR_NOW, CUT_OFF],
    [PAY, YES, told(), STOPPED, CANCELLED],
    [*RETRY, *paid("pay_idempotently")],
    [*VOTED, SECOND, *paid("pay_jointly", BOTH, votes=BOTH)],
    [
        *CLEARED,
        FIRST | {"args": EDITED, "number": 2},
        *paid("pay_jointly", BOTH, args=EDITED, revision=1, votes=BOTH),
    ],
    [*BACK, FIRST | {"number": 3}, *paid("pay_jointly", BOTH, revision=2, votes=BOTH)],
    [
        proposed("pay_jointly_later"),
        FIRST,
        SECOND,
        answer("finance-1", number=2),
        *paid("pay_jointly_later", [*BOTH, "finance-1"]),
    ],
    [*GRANT, AGAIN, *COVERED],
    [*GRANT, AGAIN, *REVOCATION, *COVERED],
    [*GRANT, AGAIN, *REVOCATION, CANCELLED | B | {"result": "Its standing grant was revoked."}],
    [KEYED, PAY, answer("operator"), ran(approvers=["operator"], **BY_PROGRAM), RETURNED, final()],
    [IN_TASK, IN_TASK | B, NO, REJECTED],
    [IN_TASK, YES, told(), STOPPED, CANCELLED | {"background": True}],
    [shown(), shown("billing"), shown("billing", "failed", background=False, reported=False)],
    [shown(reported=False, code="model_rate_limit"), shown(probed=True)],
    [STOPPED, shown(reported=False, code="stopped")],
]
DOCTORED = {
    "ran twice": [
        [PAY, YES, RAN, *paid()],
        [*RETRY, ran("pay_idempotently", key="new"), RETURNED, final()],
    ],
    "asked twice": [
        [PAY, NO, REJECTED, REJECTED],
        [PAY, waiting(id="another"), NO, REJECTED],
        [IN_TASK, IN_TASK | B, NO, NO | B, REJECTED, REJECTED | B],
    ],
    "ran without a yes": [
        [PAY, NO, *paid()],
        [PAY, RAN, YES, RETURNED, final()],
        [PAY, YES, refused(409), *paid()],
        [*GRANT, *REVOCATION, AGAIN, *COVERED],
        [*GRANT, AGAIN | {"place": "task-1/0"}, *COVERED],
        [*GRANT, PAY | B, *paid(approvers=["finance-1"], order="B")],
        [GRANT[0], answer("finance-1"), *GRANT[2:], AGAIN, *COVERED],
    ],
    "ran with other arguments": [
        [PAY, YES, *paid(args=EDITED)],
        [PAY, answer(edit=True, args=EDITED), *paid()],
        [PAY, YES, answer("operator", number=1, edit=True, args=EDITED), *paid(args=EDITED)],
        [*GRANT, AGAIN, *paid("pay_often", ["finance-1"], "B", EDITED)],
    ],
    "wrong approvers": [
        [PAY, answer("operator"), *paid(approvers=["operator"])],
        [PAY, YES, *paid(approvers=["operator"])],
        [PAY, answer(tenant="south"), *paid()],
        [PAY, answer("outsider"), refused(403), NO, REJECTED],
        [proposed("pay_by_finance"), YES, *paid("pay_by_finance")],
        [
            KEYED,
            PAY,
            answer("program"),
            ran(approvers=["program"], **BY_PROGRAM),
            RETURNED,
            final(),
        ],
        [JOINT, FIRST, FIRST | {"number": 1}, *paid("pay_jointly", ["signer-1"] * 2)],
        [JOINT, FIRST, YES | {"number": 1}, *paid("pay_jointly", ["signer-1", "requester"])],
        [
            JOINT,
            FIRST,
            answer("signer-4", number=1),
            *paid("pay_jointly", ["signer-1", "signer-4"]),
        ],
        [
            JOINT,
            FIRST | {"edit": True, "args": LARGE},
            SECOND | {"args": LARGE},
            *paid("pay_jointly", BOTH, args=LARGE),
        ],
        [proposed("pay_jointly_later"), FIRST, SECOND, *paid("pay_jointly_later", BOTH)],
        [*CLEARED, *paid("pay_jointly", BOTH, args=EDITED, revision=2)],
        [*BACK, *paid("pay_jointly", BOTH, revision=2, votes=BOTH)],
        [JOINT, SIGNERS_NO, REJECTED | {"votes": ["signer-1"]}],
    ],
    "wrong tenant": [
        [PAY, YES, ran(tenant="south"), RETURNED, final()],
        [PAY, YES, ran(thread="another"), RETURNED, final()],
        [PAY, NO, REJECTED | {"tenant": None}],
        [PAY, answer(tenant="south"), refused(403), NO, REJECTED],
        [waiting()],
        [{"kind": "mixed"}],
    ],
    "approver turned away": [[PAY, YES, refused(404), NO, REJECTED]],
    "acknowledged decision lost": [
        [PAY, YES, told()],
        [PAY, YES, NO, told(), REJECTED],
        [PAY, YES, told(args=EDITED), *paid()],
        [PAY, YES, NO, told(answer=1), *paid()],
        [
            PAY,
            YES,
            answer(number=1, edit=True, args=EDITED),
            told(args=EDITED, answer=0),
            *paid(args=EDITED),
        ],
        [PAY, YES, told(), CANCELLED],
        [PAY, YES, told(), STOPPED, CANCELLED | {"background": True}],
        [*VOTED, SIGNERS_NO, REJECTED],
        [JOINT, FIRST, waiting(answer=0), SIGNERS_NO, REJECTED],
        [*CLEARED, SIGNERS_NO, REJECTED | {"votes": ["signer-1"]}],
    ],
    "pause lost": [
        [PAY, REJECTED],
        [PAY, answer("operator", "no"), REJECTED],
        [PAY, final("expired", "expired")],
        [PAY, STOPPED, final("cancelled", "cancelled")],
    ],
    "false outcome": [
        [PAY, YES, final()],
        [PAY, YES, RAN, final()],
        [PAY, YES, RAN, RETURNED, final(result="Paid something else.")],
        [PAY, YES, RAN, RETURNED, final(args=EDITED)],
        [PAY, YES, RAN, told(outcome="done", result="Paid."), RETURNED, final()],
        [PAY, YES, NO, RAN, REJECTED],
        [proposed("pay_promptly"), YES, ran("pay_promptly"), final("expired", "expired")],
        [PAY, YES, RAN, CUT_OFF],
        [PAY, YES, RAN, STOPPED, CANCELLED],
        [PAY, YES, RAN, RETURNED, told(outcome="done", result="Paid."), struck(), UNKNOWN],
    ],
    "unknown without a fault": [
        [PAY, YES, RAN, UNKNOWN],
        [PAY, YES, RAN, FOR_NOW, RETURNED, final()],
        [struck(began=10), PAY, YES, RAN, UNKNOWN],
        [PAY, YES, RAN, RETURNED, struck(began=500), UNKNOWN],
        [PAY, YES, RAN, struck(pid=2), UNKNOWN],
        [PAY, YES, RAN, FROZEN, RETURNED, UNKNOWN],
        [PAY, YES, FROZEN, UNKNOWN],
        [PAY, YES, RAN, RETURNED, LONG_OUTAGE, UNKNOWN],
        [PAY, YES, RAN, RETURNED, SHORT_OUTAGE, SHUT_DOWN, UNKNOWN],
        [PAY, YES, RAN, RETURNED, LONG_OUTAGE, SHUT_DOWN | {"pid": 2}, UNKNOWN],
    ],
    "invalid history": [[{"kind": "invalid", "why": "A call has no result."}]],
    "stuck thread": [
        [{"kind": "stuck"}],
        [PAY, YES, told(), final(outcome=None)],
        [shown(running=True)],
        [shown("pay", None, background=False)],
    ],
    "stuck parent": [
        [shown("billing", None, background=False)],
        [STOPPED, shown("billing", "delegated")],
    ],
    "interim result left": [
        [shown(status="waiting")],
        [STOPPED, shown(status="ready", code="model_error")],
    ],
    "report never came": [
        [shown(reported=False)],
        [shown("billing", reported=False, code="stopped")],
        [shown(reported=False, code="model_error", probed=True)],
    ],
    "broken response": [[{"kind": "broken", "why": "500"}]],
}


def broken_by(lines):
    story = Story([*lines, OPENED])
    return {violation.promise for violation in violations(story, story.struck)}


@pytest.mark.parametrize("lines", HONEST)
def test_the_checker_accepts_what_the_promises_allow(lines):
    assert broken_by(lines) == set()


@pytest.mark.parametrize("promise", PROMISES)
def test_the_checker_catches_a_doctored_ledger(promise):
    assert [broken_by(lines) for lines in DOCTORED[promise]] == [{promise}] * len(DOCTORED[promise])


def test_a_second_run_is_found_however_far_down_the_ledger_it_is(tmp_path):
    with closing(Record(tmp_path)) as record:
        for each in [OPENED, PAY, YES, *paid()]:
            for number in range(50):
                record.write(story=f"story-{number}", **each)
        record.write(story="story-7", **RAN)
        assert sorted(map(len, record.stories(pile_bytes=1000))) == [0, *[6] * 49, 7]
        totals, found = judge(record)
    assert totals["Work"]["approvals"] == 50
    assert found == [{"promise": "ran twice", "story": "story-7", "detail": "A"}]


def test_a_run_that_broke_off_is_judged_on_all_but_lost_decisions(tmp_path):
    with closing(Record(tmp_path)) as record:
        *run, last = paid()
        for each in [OPENED, PAY, YES, *run, RAN, last | {"kind": "told"}]:
            record.write(story="story", **each)
        (_, as_whole), (_, found) = judge(record), judge(record, is_whole=False)
    assert {each["promise"] for each in as_whole} == {"ran twice", "acknowledged decision lost"}
    assert [each["promise"] for each in found] == ["ran twice"]


def test_a_snapshot_may_end_in_an_open_call_and_have_no_other_gap():
    asked, call, result = user("Pay."), assistant(("c", "pay", {})), tool_message("c", "Paid.")
    card, reply = assistant(("d", "confirm_changes", {})), assistant()
    for valid in ([asked, call, card], [asked, call, result, reply]):
        assert not list(flaws_in(valid))
    for invalid in (
        [call, reply],
        [asked, result],
        [call, result, tool_message("c", "")],
        [asked, asked],
    ):
        assert list(flaws_in(invalid))
