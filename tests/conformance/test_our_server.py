"""agui-hitl passes every scenario, and all the streams that they produce bear a closer look."""

import pytest
from ag_ui_validate.pytest_plugin import validate_agui

from conformance import report
from conformance.environments import launch
from conformance.history import check_snapshot
from conformance.runner import Verdict, stage
from conformance.scenarios import SCENARIOS
from conformance.tab import Dialect
from conformance.transcript import Transcript
from conformance.workers import Launch

WAIVED = "AGUI207"
"""A result with no call in the same run. A resumed run answers the call of an earlier one."""

# No store knows of dialects, so a scenario with two plays only one on each. SQLite plays the groups
# in which stores differ most. `make conformance` plays everything on it.
PLANS = {
    "redis": (Dialect.CONFIRM, SCENARIOS),
    "pgbouncer": (Dialect.INTERRUPT, SCENARIOS),
    "sqlite": (Dialect.INTERRUPT, [s for s in SCENARIOS if s.group in ("failures", "processes")]),
}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("store", PLANS)
async def test_every_scenario_passes(store, request, subtests):
    preferred, scenarios = PLANS[store]
    ours, store_url = launch("agui-hitl"), request.getfixturevalue(f"{store}_url")
    async with stage(Launch(ours.command, {**ours.env, "CONFORMANCE_STORE": store_url})) as ready:
        results = []
        for dialect in Dialect:
            chosen = [s for s in scenarios if dialect is preferred or preferred not in s.dialects]
            results += await ready.run(chosen, [dialect])

    assert {result.scenario for result in results} == set(scenarios)
    for result in results:
        with subtests.test(f"{result.scenario.name}[{result.dialect}]"):
            assert result.verdict is Verdict.PASS, report.explain(result)
            for exchange in result.exchanges:
                if exchange.events:
                    check_with_ag_ui_validate(exchange)
                    check_snapshots(exchange)


def check_with_ag_ui_validate(exchange):
    findings = validate_agui(exchange.events).diagnostics
    assert [f for f in findings if f.severity != "info" and f.rule != WAIVED] == []
    # What the waived rule would have caught: a result that belongs to no call at all.
    answered = {event["toolCallId"] for event in exchange.all("TOOL_CALL_RESULT")}
    assert answered <= {call["id"] for call in transcript_after(exchange).calls}


def check_snapshots(exchange):
    """Unless the run ends by asking for something, each of its snapshots is a valid history."""
    asked = {call["function"]["name"] for call in transcript_after(exchange).unanswered}
    if not exchange.interrupts and not asked & {"confirm_changes", "pick_colour"}:
        for snapshot in exchange.all("MESSAGES_SNAPSHOT"):
            check_snapshot(snapshot)


def transcript_after(exchange):
    transcript = Transcript()
    for event in exchange.events:
        transcript.apply(event)
    return transcript
