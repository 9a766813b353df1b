"""What a run does next, and what becomes of it when its worker is lost."""

import pytest

from agui_hitl.core import steps
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import Conflict
from agui_hitl.core.parts import HANDED_OVER, Lease
from tests.core.making import NOW, audited, calls, picture, statuses, thread_of, thread_with


def running(words, until=NOW - 1, **lease):
    thread = thread_with(*calls(words))
    steps.start_run(thread, "run", Lease("old", until, **lease), NOW)
    return thread


def entries(ids):
    """The first letter of an id says who speaks: the user, the system, a developer or the agent."""
    roles = {"u": "user", "s": "system", "d": "developer"}
    return [Message(i, "Hi.", roles[i[0]]) if i[0] in roles else Turn(i) for i in ids.split()]


@pytest.mark.parametrize(
    ("words", "step"),
    [
        ("ready", 0),
        ("running ready", 0),
        ("done ready ready", 1),
        ("ready asks", 0),
        ("client ready", 1),
        ("rejected ready", 1),
        ("asks", "pause"),
        ("client", "pause"),
        ("asks ready", "pause"),
        ("client asks ready", "pause"),
        ("done failed unknown rejected expired cancelled", "ask_model"),
    ],
)
def test_the_next_step_among_calls(words, step):
    made = calls(words)
    assert steps.next_step(thread_with(*made)) == (made[step] if isinstance(step, int) else step)


@pytest.mark.parametrize(
    ("ids", "step"),
    [
        ("", "finish"),
        ("s1", "finish"),
        ("u1", "ask_model"),
        ("u1 s1", "ask_model"),
        ("u1 a1", "finish"),
        ("u1 a1 d1", "finish"),
        ("u1 a1 u2", "ask_model"),
    ],
)
def test_the_next_step_without_calls(ids, step):
    assert steps.next_step(thread_of(*entries(ids))) == step


@pytest.mark.parametrize(
    ("until", "before", "after"), [(NOW - 1, 0, 1), (NOW - 1, 4, 5), (HANDED_OVER, 5, 5)]
)
def test_a_take_over_counts_lost_workers_and_keeps_a_stop(until, before, after):
    old = {"stop": True, "blocked_since": 7.0}
    thread = running("running", until, recoveries=before, last_chance=True, **old)
    steps.take_over(thread, Lease("new", NOW + 10), NOW)
    assert thread.head.lease == Lease("new", NOW + 10, recoveries=after, **old)
    assert statuses(thread) == "running"


def test_a_run_that_loses_a_sixth_worker_is_given_up():
    thread = running("running ready asks ready", recoveries=5)
    steps.take_over(thread, Lease("new", NOW + 10), NOW)
    assert statuses(thread) == "unknown cancelled waiting ready"
    assert (thread.head.lease, thread.last_run.status) == (None, "failed")
    assert thread.last_run.code == "worker_lost"


@pytest.mark.parametrize(
    ("words", "lease", "given"),
    [
        ("running", {}, True),
        ("done running ready", {}, True),
        ("running", {"last_chance": True}, False),
        ("running", {"until": HANDED_OVER}, False),
        ("ready", {}, False),
        ("done", {}, False),
    ],
)
def test_a_last_chance_is_given_once_and_only_during_a_tool(words, lease, given):
    thread = running(words, **lease)
    until = thread.head.lease.until
    assert steps.give_last_chance(thread, NOW + 2) is given
    assert steps.give_last_chance(thread, NOW + 4) is False
    assert thread.head.lease.until == (NOW + 2 if given else until)


@pytest.mark.parametrize(
    ("status", "ends", "says", "is_listed"),
    [("ready", "cancelled", "Skipped.", False), ("running", "unknown", "may or may not", True)],
)
def test_skipping_a_call(status, ends, says, is_listed):
    [call] = calls(status)
    thread = thread_with(call)
    steps.skip_call(thread, call, "Skipped.", NOW)
    assert (call.status, call.approval is not None) == (ends, is_listed)
    assert says in call.result
    assert audited(thread) == ["outcome"]


@pytest.mark.parametrize(
    ("ids", "size", "kept"),
    [
        ("", 1, ""),
        ("u1 a1 u2", None, "u1 a1 u2"),
        ("u1 a1 u2", 3, "u1 a1 u2"),
        ("u1 a1 u2 a2", 2, "u2 a2"),
        ("u1 a1 u2 a2 a3", 1, "u2 a3"),
        ("s1 u1 a1 d1 u2 a2", 1, "s1 d1 u2 a2"),
        ("a1 a2", 1, "a2"),
    ],
)
def test_the_window(ids, size, kept):
    transcript = entries(ids)
    window = steps.window(transcript, size)
    assert [entry.id for entry in window] == kept.split()
    assert window is not transcript


def lost():
    [call] = calls("running")
    thread = thread_with(call)
    steps.lose_call(thread, call, "Lost.", NOW)
    return thread, call


@pytest.mark.parametrize(("status", "says"), [("done", "took effect"), ("failed", "did not")])
def test_an_operator_resolves_a_call_and_may_say_so_again(status, says):
    thread, call = lost()
    steps.resolve_call(thread, call, status, "Checked.", "operator")
    assert (call.status, call.result, call.approval.resolved_by) == (status, "Checked.", "operator")
    assert says in call.told
    before = picture(thread)
    steps.resolve_call(thread, call, status, "Checked.", "another")
    assert picture(thread) == before


@pytest.mark.parametrize(
    ("by", "second"),
    [
        ("operator", ("failed", "Paid.")),
        ("operator", ("done", "Other.")),
        (None, ("done", "Paid.")),
    ],
)
def test_a_known_outcome_cannot_be_resolved_otherwise(by, second):
    thread, call = lost()
    call.move("done", "Paid.")
    call.approval.resolved_by = by
    before = picture(thread)
    with pytest.raises(Conflict):
        steps.resolve_call(thread, call, *second, "operator")
    assert picture(thread) == before
