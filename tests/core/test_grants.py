"""Which calls a grant covers, and how it ends."""

import pytest

from agui_hitl.approvals import grants, waiting
from agui_hitl.approvals.repeats import EarlierCalls
from agui_hitl.core.entries import Message
from tests.core.making import (
    FINANCE,
    NOW,
    OWNER,
    add_turn,
    answer,
    asking,
    audited,
    plain,
    request,
    thread_with,
)

RULES = {"can_remember": True, "roles": ("finance",), "users": ("requester",)}


def granted(giver=FINANCE, ends="done"):
    thread = thread_with(grant := asking(**RULES))
    answer(thread, grant, caller=giver, remember=True)
    grant.status = ends
    return thread, grant


def propose(thread, **changes):
    add_turn(thread, call := asking(**RULES | changes))
    waiting.begin(thread, call, NOW)
    return call


@pytest.mark.parametrize(
    ("changes", "covered"),
    [
        ({}, True),
        ({"call": {"arguments": '{"amount":900}'}}, True),
        ({"roles": (), "users": ("accountant",)}, True),
        ({"self_approval": False}, True),
        ({"call": {"name": "refund"}}, False),
        ({"call": {"toolset": "bank"}}, False),
        ({"call": {"schema_hash": "v2"}}, False),
        ({"agent": "treasury"}, False),
        ({"roles": ("board",)}, False),
        ({"can_remember": False}, False),
        ({"decisions": ("edit", "reject")}, False),
    ],
)
def test_what_a_grant_covers(changes, covered):
    thread, grant = granted()
    call = propose(thread, **changes)
    found = call.decision and (call.decision.by, call.decision.grant_id)
    assert found == (("accountant", grant.approval.id) if covered else None)
    assert call.status == ("ready" if covered else "waiting")


@pytest.mark.parametrize(("changes", "status"), [({}, "ready"), ({"users": ()}, "waiting")])
def test_a_grant_without_its_givers_roles_needs_the_same_approvers(changes, status):
    thread, grant = granted()
    grant.approval.votes = ()
    assert propose(thread, **changes).status == status


@pytest.mark.parametrize(("needs_person", "status"), [(True, "waiting"), (False, "ready")])
def test_a_grant_does_not_cover_a_call_that_needs_a_person(needs_person, status):
    thread, _ = granted()
    assert propose(thread, needs_person=needs_person).status == status


@pytest.mark.parametrize(
    ("arguments", "warns"),
    [
        ('{"tags":["b","a"]}', True),
        ('{"tags":["a","b"],"added_by_a_deploy":1}', True),
        ('{"tags":["a"]}', False),
    ],
)
def test_after_the_users_next_message_only_the_same_arguments_are_a_repeat(arguments, warns):
    thread = thread_with(plain("done", arguments='{"tags":["a","b"]}'))
    thread.last_turn.cut = True
    thread.append(Message("u2", "Something else."))
    assert bool(EarlierCalls(thread).warning(asking({"arguments": arguments}))) is warns


@pytest.mark.parametrize(("giver", "replaces"), [(FINANCE, False), (OWNER, True)])
def test_a_tool_has_one_grant(giver, replaces):
    thread, first = granted()
    add_turn(thread, second := asking(**RULES))
    answer(thread, second, caller=giver, remember=True)
    assert grants.standing(thread, second) == [second if replaces else first]
    assert audited(thread).count("revocation") == replaces


@pytest.mark.parametrize(("status", "after"), [("ready", "cancelled"), ("running", "running")])
def test_revoking_cancels_only_what_has_not_begun(status, after):
    thread, grant = granted()
    covered = propose(thread)
    covered.status = status
    grants.revoke(thread, covered, "requester")
    assert (covered.status, grant.decision.stands_as_grant) == (after, False)
    assert propose(thread).status == "waiting"


@pytest.mark.parametrize(("refused", "status"), [(False, "ready"), (True, "waiting")])
def test_a_new_grant_takes_a_waiting_call_unless_its_answer_was_refused(refused, status):
    thread = thread_with(first := asking(**RULES), second := asking(**RULES))
    if refused:
        waiting.refuse(thread, second, "A bad edit.", "requester")
    answer(thread, first, remember=True)
    waiting.apply_grants(thread, NOW)
    assert second.status == status


@pytest.mark.parametrize(
    ("status", "fields", "cut", "warns"),
    [
        ("done", {}, False, None),
        ("done", {}, True, "removed from the chat"),
        ("failed", {}, True, "removed from the chat"),
        ("failed", {"schema_hash": None}, True, None),
        ("rejected", {}, True, None),
        ("done", {"name": "refund"}, True, None),
        ("done", {"arguments": '{"amount":"19.90"}'}, True, "removed from the chat"),
        ("done", {"arguments": '{"amount":"199"}'}, True, "may repeat"),
        ("unknown", {"approval": request()}, False, "outcome is unknown"),
    ],
)
def test_the_warning_of_a_repeat(status, fields, cut, warns):
    same = {"arguments": '{"amount":"19.9"}'}
    thread = thread_with(plain(status, **same | fields))
    thread.last_turn.cut = cut
    warning = EarlierCalls(thread).warning(asking(same))
    assert warns in warning if warns else warning is None


@pytest.mark.parametrize(
    ("status", "user_spoke", "declined"),
    [
        ("rejected", False, True),
        ("expired", False, True),
        ("cancelled", False, False),
        ("rejected", True, False),
    ],
)
def test_a_call_that_was_just_declined(status, user_spoke, declined):
    thread = thread_with(plain(status, approval=request()))
    if user_spoke:
        thread.append(Message("u2", "Try again."))
    assert EarlierCalls(thread).was_just_declined(asking()) is declined
