"""The ways in which a wait ends without an answer."""

import pytest

from agui_hitl.approvals import waiting
from agui_hitl.core.entries import Message, Turn
from tests.core.making import NOW, answer, asking, calls, statuses, thread_of, thread_with


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("asks", "cancelled"),
        ("done asks ready", "done cancelled cancelled"),
        ("ready asks", "ready cancelled"),
        ("running asks client", "running cancelled cancelled"),
        ("client ready", "cancelled ready"),
        ("asks client ready", "cancelled cancelled cancelled"),
        ("ready ready", "ready ready"),
    ],
)
def test_cancelling_a_pause(before, after):
    thread = thread_with(*calls(before))
    waiting.cancel_pause(thread, "Moved on.", "requester", NOW)
    assert statuses(thread) == after
    for call in thread.calls():
        assert call.result.endswith("Reason: Moved on.") == (call.status == "cancelled")
    assert len(thread.changes.events) == after.count("cancelled")


@pytest.mark.parametrize(
    ("expires_at", "approved", "status"),
    [
        (NOW - 1, False, "expired"),
        (NOW, False, "expired"),
        (NOW + 1, False, "waiting"),
        (None, False, "waiting"),
        (NOW - 1, True, "ready"),
    ],
)
def test_expiry(expires_at, approved, status):
    thread = thread_with(call := asking(expires_at=expires_at), asking())
    if approved:
        answer(thread, call)
    assert waiting.expire(thread, NOW) is (status == "expired")
    assert waiting.expire(thread, NOW) is False
    assert statuses(thread) == f"{status} waiting"


@pytest.mark.parametrize(("keep", "stands"), [(0, False), (1, False), (2, True), (3, True)])
def test_a_cut_ends_calls_and_grants_and_keeps_the_record(keep, stands):
    grant = asking(can_remember=True)
    thread = thread_of(Message("u1", "Secret.", metadata={"a": 1}), Turn("a1", "Secret.", [grant]))
    answer(thread, grant, remember=True)
    grant.status = "done"
    thread.append(Message("u2", "Secret."))
    thread.append(Turn("a2", "Secret.", calls("ready asks"), "Secret.", echo={"a": "Secret."}))
    everything = list(thread.transcript)

    waiting.cut(thread, keep, "Cleared.", "requester", NOW)
    assert thread.transcript == everything[:keep]
    assert statuses(thread) == "cancelled cancelled done"
    assert grant.decision.stands_as_grant is stands
    for position, entry in enumerate(everything):
        assert (entry.cut, "Secret." in repr(entry)) == (position >= keep, position < keep)
    assert {id(entry) for entry in everything[keep:]} <= thread.changes.parts
