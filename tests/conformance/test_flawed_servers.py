"""The suite catches each flaw, in a server that passes the same scenarios without it."""

import sys
from dataclasses import replace

import pytest
import pytest_asyncio

from conformance.environments import ROOT
from conformance.runner import Verdict, stage
from conformance.scenarios import SCENARIOS, failures
from conformance.tab import Dialect
from conformance.workers import Launch

pytestmark = pytest.mark.asyncio(loop_scope="module")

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
    ("rounds-long-numbers", "digits-on-card", "the tool got 12345678901234568"),
    ("shows-no-amount", "digits-on-card", "an unexpected shape"),
    ("checks-no-arguments", "invalid-arguments", "ran with ['plenty']"),
    ("lets-a-message-cancel-a-yes", "yes-with-message", "ran 0 times"),
    ("keeps-a-yes-for-a-regenerate", "regenerate", "ran with [5, 5]"),
    ("doubles-messages-without-ids", "missing-message-ids", "sent ['One.', 'One.', 'Two.'"),
    ("ignores-messages-while-busy", "message-during-tool", "the message vanished"),
    ("rejects-a-started-call", "no-during-tool", "but 'Declined.' is told"),
    ("rejects-a-started-call", "no-after-kill", "but 'Declined.' is told"),
    ("takes-only-small-requests", "long-reply", "the run failed"),
    ("cuts-a-history-anywhere", "context-overflow", "answers no preceding call"),
    ("keeps-threads-in-memory", "other-worker", "ran 0 times"),
    ("keeps-threads-in-memory", "restart-while-paused", "ran 0 times"),
    ("records-only-afterwards", "race-runs-once", "ran with [5, 5"),
    ("records-only-afterwards", "kill-during-tool", "ran with [5, 5]"),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ready():
    async with stage(SERVER) as ready:
        yield ready


@pytest.fixture
def judge(ready, monkeypatch):
    # This server never waits for a tool, so the suite can hold one however slow the machine is.
    monkeypatch.setattr(failures, "OVERLAP_SECONDS", 60)

    async def judge(flaw, names, dialect=Dialect.INTERRUPT, **options):
        for worker in ready.workers:
            worker.path = f"/{flaw}"
        scenarios = [s for s in SCENARIOS if s.name in names]
        return await replace(ready, **options).run(scenarios, [dialect])

    return judge


async def test_without_a_flaw_the_server_passes(judge):
    names = {name for _, name, _ in FLAWS}
    results = await judge("none", names)
    verdicts = {r.scenario.name: (r.verdict, r.reason) for r in results}
    assert verdicts == dict.fromkeys(names, (Verdict.PASS, ""))


@pytest.mark.parametrize(("flaw", "name", "reason"), FLAWS)
async def test_a_flaw_is_caught(judge, flaw, name, reason):
    [result] = await judge(flaw, {name})
    assert result.verdict is Verdict.FAIL
    assert reason in result.reason
    assert result.evidence


async def test_a_server_that_hangs_fails_instead_of_hanging_the_suite(judge):
    [result] = await judge("hangs", {"text-reply"}, timeout=0.3)
    assert (result.verdict, result.reason) == (Verdict.FAIL, "no end within 0.3 s")


async def test_what_arrived_of_a_hung_stream_is_kept(judge):
    for timeout in 0.3, 3, 20:  # On a busy machine, nothing may arrive within the shortest.
        [result] = await judge("hangs-in-mid-stream", {"text-reply"}, timeout=timeout)
        if result.exchanges[-1].body:
            break
    assert result.reason == f"no end within {timeout} s"
    assert "RUN_STARTED" in result.evidence


@pytest.mark.parametrize(
    ("flaw", "name", "reason"),
    [
        ("sends-no-snapshots", "stable-ids", "sent no snapshot"),
        ("sends-no-snapshots", "snapshots-pair-up", "sent no snapshot"),
        ("never-shortens-a-history", "context-overflow", "does not shorten"),
        ("none", "usage-adds-up", "reports no usage"),
        ("none", "result-with-bytes", "has no tool export"),
        ("none", "changed-system-message", "no system message"),
    ],
)
async def test_a_rule_does_not_apply_to_a_server_without_its_feature(judge, flaw, name, reason):
    [result] = await judge(flaw, {name})
    assert result.verdict is Verdict.NOT_APPLICABLE
    assert reason in result.reason


async def test_a_dialect_that_is_not_offered_is_not_applicable(judge):
    [result] = await judge("none", {"approve"}, Dialect.CONFIRM)
    assert result.verdict is Verdict.NOT_APPLICABLE


@pytest.mark.parametrize("dialect", Dialect)
async def test_a_server_that_never_pauses_is_not_excused(judge, dialect):
    [result] = await judge("has-no-gate", {"approve"}, dialect)
    assert result.verdict is Verdict.FAIL
