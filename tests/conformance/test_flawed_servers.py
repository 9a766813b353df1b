"""The suite catches each flaw, in a server that passes the same scenarios without it."""

import sys

import pytest

from conformance.environments import ROOT
from conformance.runner import Verdict, stage
from conformance.scenarios import SCENARIOS
from conformance.tab import Dialect
from conformance.workers import Launch

SERVER = Launch(
    [sys.executable, "-m", "tests.conformance.flawed_server"], {"PYTHONPATH": str(ROOT)}
)

FLAWS = [
    ("answers-in-json", "text-reply", "the response is application/json"),
    ("drops-the-connection", "text-reply", "the connection broke"),
    ("never-finishes", "text-reply", "ends without RUN_FINISHED"),
    ("renames-messages", "stable-ids", "streamed:"),
    ("has-no-gate", "pause", "ran with [5], not with []"),
    ("uses-both-dialects", "one-dialect", "both dialects"),
    ("gives-the-model-the-answer", "approve", "the model saw '{\"approved\":true}'"),
    ("gives-the-model-the-answer", "reject", "for a call with no result"),
    ("drops-results-from-snapshots", "approve", "the page shows None"),
    ("drops-results-from-snapshots", "snapshots-pair-up", "no valid history"),
    ("ignores-a-no", "reject", "ran with [5], not with []"),
    ("takes-anything-truthy", "unclear-answer", "ran with [5], not with []"),
    ("ignores-edits", "edit", "ran with [5], not with [7]"),
    ("loses-results-on-later-turns", "replay", "400: these tool_call_ids did not have response"),
    ("trusts-the-clients-arguments", "altered-arguments", "ran with [5000]"),
    ("swallows-model-errors", "model-error", "not reported as RUN_ERROR"),
    ("leaks-tracebacks", "tool-raises", "a traceback is on the wire"),
    ("repairs-cut-off-arguments", "cut-off-at-limit", "offered for approval"),
    ("keeps-threads-in-memory", "other-worker", "ran 0 times"),
    ("keeps-threads-in-memory", "restart-while-paused", "ran 0 times"),
    ("records-only-afterwards", "race-runs-once", "ran with [5, 5"),
    ("records-only-afterwards", "kill-during-tool", "ran with [5, 5]"),
]


async def judge(flaw, names, dialect=Dialect.INTERRUPT, **options):
    async with stage(SERVER, path=f"/{flaw}", **options) as ready:
        return await ready.run([s for s in SCENARIOS if s.name in names], [dialect])


async def test_without_a_flaw_the_server_passes():
    names = {name for _, name, _ in FLAWS}
    results = await judge("none", names)
    verdicts = {r.scenario.name: (r.verdict, r.reason) for r in results}
    assert verdicts == dict.fromkeys(names, (Verdict.PASS, ""))


@pytest.mark.parametrize(("flaw", "name", "reason"), FLAWS)
async def test_a_flaw_is_caught(flaw, name, reason):
    [result] = await judge(flaw, {name})
    assert result.verdict is Verdict.FAIL
    assert reason in result.reason
    assert result.evidence


async def test_a_server_that_hangs_fails_instead_of_hanging_the_suite():
    [result] = await judge("hangs", {"text-reply"}, timeout=0.3)
    assert (result.verdict, result.reason) == (Verdict.FAIL, "no end within 0.3 s")


async def test_what_arrived_of_a_hung_stream_is_kept():
    [result] = await judge("hangs-in-mid-stream", {"text-reply"}, timeout=2)
    assert result.reason == "no end within 2 s"
    assert "RUN_STARTED" in result.evidence


async def test_rules_about_snapshots_do_not_apply_without_one():
    results = await judge("sends-no-snapshots", {"stable-ids", "snapshots-pair-up"})
    assert [result.verdict for result in results] == [Verdict.NOT_APPLICABLE] * 2


async def test_a_dialect_that_is_not_offered_is_not_applicable():
    [result] = await judge("none", {"approve"}, Dialect.CONFIRM)
    assert result.verdict is Verdict.NOT_APPLICABLE


@pytest.mark.parametrize("dialect", Dialect)
async def test_a_server_that_never_pauses_is_not_excused(dialect):
    [result] = await judge("has-no-gate", {"approve"}, dialect)
    assert result.verdict is Verdict.FAIL
