"""The suite catches the faults of a real server: the first release of agui-hitl."""

import pytest

from conformance.environments import launch
from conformance.runner import Verdict, stage
from conformance.scenarios import SCENARIOS
from conformance.tab import Dialect
from conformance.workers import Launch
from tests.support.released import released_folder

FAULTS = {
    "usage-adds-up": "outputTokens is 1,",
    "steps-not-offered": "ran with [5], not with []",
    "digits-in-edit": "the tool got 12345678901234568",
    "one-id-for-user": "the model was sent ['One.', 'Two.']",
    "new-ids-each-request": "the model was sent ['One.', 'One.', 'One.'",
    "changed-system-message": "asks for German, the model ['French']",
    "yes-behind-frontend": "ran with [], not with [5]",
    "result-with-bytes": "Its result is not JSON",
    "many-calls": "1001 is above the limit",
    "refused-attachment": "the thread is dead",
    "parameter-added": "ran with [], not with [5]",
    "edit-on-older-worker": "ran with [1, 1000]",
    "failed-reply": "no reply and no error",
    "reasoning-details": "must be passed back",
    "one-system-message": "must be at the beginning",
}


@pytest.mark.programs
async def test_each_fault_is_caught(subtests):
    ours = launch("agui-hitl")
    # Without a safe path, the working directory would give the worker today's package.
    env = {"PYTHONPATH": str(released_folder()), "PYTHONSAFEPATH": "1"}
    released = Launch(ours.command, {**ours.env, **env})
    results = []
    async with stage(released) as ready:
        for dialect in Dialect:
            scenarios = [s for s in SCENARIOS if s.name in FAULTS and s.dialects[-1] is dialect]
            results += await ready.run(scenarios, [dialect])

    assert len(results) == len(FAULTS)
    for result in results:
        with subtests.test(result.scenario.name):
            assert result.verdict is Verdict.FAIL
            assert FAULTS[result.scenario.name] in f"{result.reason} {result.evidence}"
