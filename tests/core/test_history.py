"""What a client's copy of the history changes in a thread."""

import pytest

from agui_hitl.agui import history
from agui_hitl.agui.messages import Result
from agui_hitl.approvals import waiting
from agui_hitl.approvals.deciding import Answer
from agui_hitl.core import steps
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.parts import Lease, Run
from tests.core.making import NOW, asking, calls, plain, statuses, thread_of, thread_with


def entries(words):
    """`u1` is a user message, `u1*` the same with other text, and any other word a turn."""
    return [Message(w.rstrip("*"), w) if w[0] == "u" else Turn(w, w) for w in words.split()]


def sent(words, **fields):
    said = entries(words)
    fields.setdefault("message_ids", [entry.id for entry in said])
    return history.Submission("thread", "run", said, lambda: said, **fields)


@pytest.mark.parametrize(
    ("stored", "keep", "words", "new"),
    [
        ("", None, "u1 a1 u2", "u1 a1 u2"),
        ("u1 a1", None, "u1 a1", ""),
        ("u1 a1", None, "u1 a1 u2", "u2"),
        ("u1 a1", None, "u2", "u2"),
        ("u1 a1", None, "u1* a1", ""),
        ("u1", None, "u1 nonce-unstored u2", "u2"),
        ("u1 a1 u2 a2", 2, "u1 a1 u2 a2 u3", "u3"),
        ("u1 a1 u2 a2", 2, "u1 a1 u2*", "u2*"),
        ("u1 a1", 0, "u1 a1", ""),
        ("u1 a1", 0, "u1 a1 u2", "u2"),
        ("u1 a1", 0, "u1", "u1"),
    ],
)
def test_the_entries_that_are_new(stored, keep, words, new):
    thread = thread_of(*entries(stored))
    thread.head.nonce = "nonce"
    if keep is not None:
        waiting.cut(thread, keep, "Cut.", None, NOW)
    assert history.new_entries(thread, sent(words)) == entries(new)


@pytest.mark.parametrize(
    ("words", "circumstance", "rewinds"),
    [
        ("u1", None, True),
        ("u1 a1 u2", None, True),
        ("u1 a1 u2*", None, True),
        ("u1 a1", None, False),
        ("u1 a1 u3", None, False),
        ("", None, False),
        ("u1", "resumes", False),
        ("u1", "retried", False),
        ("u1*", "retried", True),
        ("u1 a1 u2", "running", False),
        ("u1", "running", True),
    ],
)
def test_when_a_request_rewinds(words, circumstance, rewinds):
    thread = thread_of(*entries("u1 a1 u2 a2"))
    if circumstance == "retried":
        thread.append(Run("run", "default", NOW, 0))
    if circumstance == "running":
        steps.start_run(thread, "another", Lease("token", NOW), NOW)
    point = history.rewind_point(thread, sent(words, resumes=circumstance == "resumes"))
    assert point == (entries(words)[-1] if rewinds else None)


@pytest.mark.parametrize("word", ["u1", "u1*"])
def test_a_rewind_keeps_the_message_as_the_client_has_it(word):
    thread = thread_with(asking())
    history.rewind(thread, *entries(word), "requester", NOW)
    assert [entry.content for entry in thread.transcript] == [word]
    assert statuses(thread) == "cancelled"


@pytest.mark.parametrize(
    ("words", "answers", "current"),
    [("u1 a1 u2", False, True), ("u1 a1", False, False), ("", True, True), ("", False, False)],
)
def test_whether_a_tab_is_up_to_date(words, answers, current):
    thread = thread_of(*entries("u1 a1 u2"), Turn("a2", calls=[call := asking()]))
    given = [Answer(call.approval.id if answers else "another", "yes")]
    assert history.is_up_to_date(thread, sent(words, answers=given)) is current


@pytest.mark.parametrize(
    ("word", "after"), [("client", "done"), ("asks", "waiting"), ("ready", "ready")]
)
def test_only_a_waiting_front_end_call_takes_a_result(word, after):
    [call] = calls(word)
    results = {call.id: Result(id="r1", tool_call_id=call.id, content="blue")}
    submission = sent("", results=results, message_ids=["r1"])
    taken = history.take_results(thread_with(call), submission, 100)
    assert (taken, call.status) == (after == "done", after)
    assert (call.result, call.result_id) == (("blue", "r1") if taken else ("", None))


@pytest.mark.parametrize(
    ("word", "added", "keeps_pause", "status", "last"),
    [
        ("asks", "u2", False, "cancelled", "u2"),
        ("asks", "u2", True, "waiting", "u2"),
        ("client", "u2", True, "cancelled", "u2"),
        ("asks", "a2", False, "waiting", "a1"),
        ("done", "a2", False, "done", "a2"),
    ],
)
def test_adding_entries(word, added, keeps_pause, status, last):
    thread = thread_with(*calls(word))
    history.add(thread, entries(added), keeps_pause, "requester", NOW)
    assert (statuses(thread), thread.transcript[-1].id) == (status, last)


@pytest.mark.parametrize(
    ("state", "changed_by", "held", "taken"),
    [
        ({"n": 2}, None, "u1", True),
        ({"n": 1}, None, "u1", False),
        ({}, None, "u1", False),
        ({"n": 2}, "result-c1", "u1 a1", False),
        ({"n": 2}, "result-c1", "u1 a1 result-c1", True),
        ({"n": 2}, "result-c1", "u2", True),
        ({"n": 2}, "result-of-a-cut-call", "u1", True),
    ],
)
def test_whose_state_wins(state, changed_by, held, taken):
    thread = thread_with(plain("done", id="c1"))
    thread.set_state({"n": 1}, changed_by)
    assert history.take_state(thread, sent("", state=state, message_ids=held.split())) is taken
    assert thread.state.value == (state if taken else {"n": 1})
