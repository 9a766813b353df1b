"""Runs the recipes of docs/frameworks.md against the real packages: `make recipes`.

Name some recipes to run only those, as in `python -m tests.recipes langgraph`.
"""

import subprocess
import sys
import time
import traceback

from conformance.environments import peer_python
from tests.recipes.scene import PAGE, scene

RECIPES = {
    "pydantic-ai": ("with_pydantic_ai", "pydantic-ai-slim"),
    "langgraph": ("with_langgraph", "langgraph"),
    "openai-agents": ("with_openai_agents", "openai-agents"),
}
PAUSED = {"answer": None}


def a_pause_survives_restarts_and_an_edit_runs_once(at):
    assert at.step("start", "first", "A1") == PAUSED
    at.service.kill()
    assert at.step("resume", "first") == {"error": "Unavailable"}
    at.service.start()
    assert at.step("resume", "first") == PAUSED
    assert (len(at.provider.requests), at.ledger()) == (1, [])

    edit = {"order": "A1", "amount": 55}
    at.approvals.decide(at.asked("A1").id, approved=True, edited_args=edit)
    wait_for_the_tool(at, "A1")
    answers = at.at_once(2, "resume", "first")
    for each in answers:
        assert each["answer"].startswith("Refunded 55 on A1."), each
        assert "edit" in each["answer"].lower() or "changed" in each["answer"], each
    assert at.step("resume", "first") == answers[0]
    assert at.asked("A1").outcome.status == "done"
    assert at.ledger() == ["A1 55"]


def of_two_calls_one_is_approved_and_one_rejected(at):
    assert at.step("start", "second", "B1 B2") == PAUSED
    at.approvals.decide(at.asked("B1").id, approved=True)
    wait_for_the_tool(at, "B1")
    assert at.step("resume", "second") == PAUSED
    at.approvals.decide(at.asked("B2").id, approved=False, reason="It was refunded before.")
    approved, rejected = at.step("resume", "second")["answer"].split(" | ")
    assert approved == "Refunded 80 on B1."
    assert "It was refunded before." in rejected, rejected
    assert at.ledger() == ["A1 55", "B1 80"]


def a_service_stands_in_for_the_client(at):
    assert at.step("start", "third", "C1", in_process=True) == PAUSED
    at.approvals.decide(at.asked("C1").id, approved=True)
    wait_for_the_tool(at, "C1")
    assert at.step("resume", "third", in_process=True) == {"answer": "Refunded 80 on C1."}
    assert at.ledger() == ["A1 55", "B1 80", "C1 80"]


def arguments_that_are_not_json_do_not_end_the_conversation(at):
    asked = at.approvals.list().total
    assert at.step("start", "third", '{"order": "D1", "amou') != PAUSED
    assert at.step("resume", "third")["answer"] is not None
    assert at.approvals.list().total == asked


def the_provider_refused_no_history(at):
    assert at.provider.refusals == []


STORY = [
    a_pause_survives_restarts_and_an_edit_runs_once,
    of_two_calls_one_is_approved_and_one_rejected,
    a_service_stands_in_for_the_client,
    arguments_that_are_not_json_do_not_end_the_conversation,
    the_provider_refused_no_history,
]


def wait_for_the_tool(at, order):
    deadline = time.monotonic() + 60
    while at.asked(order).outcome.status != "done":
        assert time.monotonic() < deadline, f"The refund of {order} did not run."
        time.sleep(0.05)


def passes(python, name):
    recipe, package = RECIPES[name]
    ask = f"from importlib.metadata import version; print(version({package!r}))"
    version = subprocess.check_output([python, "-c", ask], text=True).strip()
    print(package, version, flush=True)
    try:
        assert version in PAGE.read_text(), f"{PAGE.name} names another version."
        with scene(python, recipe) as at:
            for check in STORY:
                check(at)
                print("  ok:", check.__name__.replace("_", " "), flush=True)
    except Exception:
        traceback.print_exc()
        return False
    return True


def main(names):
    if unknown := set(names) - set(RECIPES):
        sys.exit(f"There is no recipe {min(unknown)}. Choose from {', '.join(RECIPES)}.")
    python = peer_python("recipes")
    if failed := [name for name in names or RECIPES if not passes(python, name)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
