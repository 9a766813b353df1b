"""A short chaos run on each store."""

from contextlib import closing

import pytest

from tests.faults.chaos.record import Record
from tests.faults.chaos.report import judge, report
from tests.faults.chaos.run import Plan, run

FAULTS = {
    "kill -9",
    "worker frozen past its lease",
    "store killed and restarted",
    "connections to the store cut",
    "worker cut off from the store",
    "replies to commits dropped",
}


async def clean_totals(folder, plan):
    with closing(Record(folder)) as record:
        await run(record, plan)
        totals, violations = judge(record)
    assert violations == [], report(totals, violations)
    assert totals["Work"]["approvals"] >= plan.approvals
    assert totals["Work"]["calls that ran"]
    return totals


@pytest.mark.timeout(1500)
async def test_a_short_run_with_a_deploy_breaks_no_promise(tmp_path):
    totals = await clean_totals(tmp_path, Plan("redis", approvals=40, old_workers=1))
    assert set(totals["Faults of workers and the store"]) >= {*FAULTS, "first release replaced"}


@pytest.mark.timeout(1500)
async def test_a_short_run_of_every_kind_of_story_breaks_no_promise(tmp_path):
    totals = await clean_totals(tmp_path, Plan("postgres", approvals=60))
    assert set(totals["Faults of workers and the store"]) == {*FAULTS, "SIGTERM"}
    assert set(totals["Answers sent"]) >= {"confirm_changes", "interrupt", "API"}
    # The seed fixes what the first stories ask for, so these do not depend on timing.
    assert set(+totals["Features"]) >= {
        "approvals in a named tenant",
        "approvals in the background",
        "approvals of the sub-agent",
        "keyed calls",
        "quorums",
    }
