"""Who may give which answer, and what it does."""

import pytest

from agui_hitl.approvals import access, deciding, waiting
from agui_hitl.approvals.access import LOCAL, Approvers
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.editing import Edit
from agui_hitl.approvals.request import Vote
from agui_hitl.approvals.rules import Ruling
from agui_hitl.core.errors import Error, ToolUnavailable
from agui_hitl.core.values import Caller
from agui_hitl.policy import ask, deny
from tests.core.making import (
    FINANCE,
    NOW,
    OWNER,
    STRANGER,
    answer,
    asking,
    audited,
    picture,
    request,
    thread_with,
)

SOMEONE_ELSE = "You asked for this call, so someone else has to approve it."
BY_FINANCE = {"roles": ("finance",)}
REMEMBERS = {"can_remember": True}
NO_REJECT = {"decisions": ("approve",)}
QUESTION = {"call": {"kind": "question", "arguments": '{"question":"Which?"}'}}
CHOICE = {"call": {"kind": "question", "arguments": '{"choices":["red"]}'}}
GONE = {"cannot_run": ToolUnavailable("The tool is gone.")}


def edited(verdict=None, **rules):
    edit = Edit('{"amount":2}', "v2", Ruling.of(verdict or ask()), request(**rules))
    return {"edit": edit, "edited_args": {"amount": 2}}


@pytest.mark.parametrize(
    ("approvers", "caller", "refusal"),
    [
        (Approvers(), OWNER, None),
        (Approvers(), LOCAL, None),
        (Approvers(), FINANCE, "Only requester may decide this call."),
        (Approvers(("finance",)), FINANCE, None),
        (Approvers(("finance",)), LOCAL, None),
        (Approvers(("finance",)), OWNER, "Only the role finance may decide this call."),
        (Approvers(("finance",)), Caller("finance"), "Only the role finance may decide this call."),
        (Approvers(users=("accountant",)), FINANCE, None),
        (Approvers(users=("finance",)), FINANCE, "Only finance may decide this call."),
        (Approvers(("a",), ("b",)), STRANGER, "Only the role a or b may decide this call."),
        (Approvers(("finance",)), Caller("requester", ["finance"]), None),
        (Approvers(("finance",), (), False), Caller("requester", ["finance"]), SOMEONE_ELSE),
        (Approvers((), ("requester",), False), OWNER, SOMEONE_ELSE),
        (Approvers(("finance",), (), False), FINANCE, None),
    ],
)
def test_who_may_decide(approvers, caller, refusal):
    assert access.why_not([approvers], caller, "requester") == refusal


def test_the_local_user_cannot_be_their_own_second_person():
    assert access.why_not([Approvers(("finance",), (), False)], LOCAL, LOCAL.id) == SOMEONE_ELSE


@pytest.mark.parametrize(
    ("rules", "caller", "says", "more", "decision"),
    [
        ({}, OWNER, "yes", {}, "approved"),
        ({}, OWNER, "no", {}, "rejected"),
        ({}, OWNER, "cancel", {}, "cancelled"),
        (BY_FINANCE, FINANCE, "yes", {}, "approved"),
        (BY_FINANCE, FINANCE, "no", {}, "rejected"),
        (BY_FINANCE, FINANCE, "cancel", {}, "rejected"),
        (BY_FINANCE, OWNER, "no", {}, "cancelled"),
        (BY_FINANCE, OWNER, "cancel", {}, "cancelled"),
        (BY_FINANCE, LOCAL, "yes", {}, "approved"),
        (NO_REJECT, OWNER, "cancel", {}, "cancelled"),
        (NO_REJECT, OWNER, "no", GONE, "rejected"),
        ({"decisions": ("edit",)}, OWNER, "yes", edited(), "approved"),
        ({}, OWNER, "yes", {"unknown": {"amount": 5, "source": "web"}}, "approved"),
        ({}, OWNER, "yes", {"steps": [{"description": "Pay 5"}]}, "approved"),
        (QUESTION, OWNER, "yes", {"text": "red"}, "answered"),
        (QUESTION, OWNER, "no", {"text": "red"}, "answered"),
        (QUESTION, OWNER, "no", {}, "rejected"),
        (CHOICE, OWNER, "yes", {"text": "red"}, "answered"),
    ],
)
def test_an_answer_that_is_taken(rules, caller, says, more, decision):
    thread = thread_with(call := asking(**rules))
    answer(thread, call, says, caller, **more)
    assert (call.decision.status, call.decision.by, call.decision.at) == (decision, caller.id, NOW)
    assert call.status == {"approved": "ready", "answered": "done"}.get(decision, decision)
    votes = (Vote(caller.id, caller.roles),) if decision == "approved" else ()
    assert call.approval.votes == votes
    assert audited(thread).count("approval_decision") == 1


@pytest.mark.parametrize(
    ("rules", "caller", "says", "more", "code"),
    [
        ({}, STRANGER, "yes", {}, "not_an_approver"),
        ({}, STRANGER, "no", {}, "not_an_approver"),
        ({}, STRANGER, "cancel", {}, "not_an_approver"),
        ({}, STRANGER, "yes", GONE, "not_an_approver"),
        (BY_FINANCE, OWNER, "yes", {}, "not_an_approver"),
        (BY_FINANCE, OWNER, "yes", edited(), "not_an_approver"),
        (REMEMBERS, OWNER, "yes", edited(**BY_FINANCE) | {"remember": True}, "invalid_input"),
        ({}, OWNER, "yes", {"revision": 1}, "arguments_changed"),
        (QUESTION, STRANGER, "yes", {"text": "red"}, "not_an_approver"),
        ({}, OWNER, "yes", GONE, "tool_unavailable"),
        ({}, OWNER, "yes", edited(deny("Too little.")), "denied_by_policy"),
        (NO_REJECT, OWNER, "no", {}, "decision_not_allowed"),
        (NO_REJECT, OWNER, "yes", edited(), "decision_not_allowed"),
        ({"decisions": ("edit",)}, OWNER, "yes", {}, "decision_not_allowed"),
        ({}, OWNER, "yes", {"remember": True}, "invalid_input"),
        ({}, OWNER, "yes", {"unknown": {"amount": 2}}, "invalid_input"),
        ({}, OWNER, "yes", {"unknown": {"changes": {"amount": 2}}}, "invalid_input"),
        ({}, OWNER, "yes", {"unknown": {"newArgs": "2"}}, "invalid_input"),
        ({}, OWNER, "yes", {"steps": [{"description": "Pay 2"}]}, "invalid_input"),
        (QUESTION, OWNER, "yes", {}, "invalid_input"),
        (CHOICE, OWNER, "yes", {"text": "blue"}, "invalid_input"),
    ],
)
def test_an_answer_that_is_refused_changes_nothing(rules, caller, says, more, code):
    thread = thread_with(call := asking(**rules))
    before = picture(thread)
    with pytest.raises(Error) as raised:
        answer(thread, call, says, caller, **more)
    assert raised.value.code == code
    assert picture(thread) == before


def test_an_edit_replaces_the_arguments_and_the_approvers():
    thread = thread_with(call := asking(**BY_FINANCE))
    answer(thread, call, "yes", FINANCE, **edited(users=("accountant",), why="Small."))
    assert (call.args, call.decision.original_args) == ({"amount": 2}, {"amount": 5})
    assert (call.schema_hash, call.approval.why) == ("v2", "Small.")
    assert call.approval.rules == (Approvers(users=("accountant",)),)


EDIT = {"edited_args": {"amount": 2}}


@pytest.mark.parametrize(
    ("first", "second", "same_arguments", "repeats"),
    [
        (None, {"says": "yes"}, False, False),
        (None, {"says": "no"}, False, False),
        ({}, {"says": "yes"}, False, True),
        ({}, {"says": "no"}, False, False),
        ({}, {"says": "cancel"}, False, False),
        ({}, {"says": "yes", **EDIT}, False, False),
        ({}, {"says": "yes", "edited_args": {"amount": 5}}, True, True),
        ({}, {"says": "yes", "remember": True}, False, False),
        ({"remember": True}, {"says": "yes", "remember": True}, False, True),
        ({"remember": True}, {"says": "yes"}, False, False),
        ({"context": 1}, {"says": "yes", "context": 1}, False, True),
        ({"context": 1}, {"says": "yes", "context": 2}, False, False),
        (edited(), {"says": "yes"}, False, False),
        (edited(), {"says": "yes", **EDIT}, True, True),
        ({"says": "no"}, {"says": "no", "reason": "Another."}, False, True),
        ({"says": "no"}, {"says": "cancel"}, False, True),
        ({"says": "no"}, {"says": "yes"}, False, False),
        ({"says": "cancel"}, {"says": "yes"}, False, False),
    ],
)
def test_whether_an_answer_repeats_the_decision(first, second, same_arguments, repeats):
    thread = thread_with(call := asking(can_remember=True))
    if first is not None:
        answer(thread, call, **first)
    before = picture(thread)
    assert deciding.repeats(thread, call, Answer("id", **second), same_arguments) is repeats
    assert picture(thread) == before


@pytest.mark.parametrize(("text", "repeats"), [("red", True), ("blue", False), (None, False)])
def test_a_reply_repeats_by_its_text(text, repeats):
    thread = thread_with(call := asking(**QUESTION))
    answer(thread, call, text="red")
    assert deciding.repeats(thread, call, Answer("id", "yes", text=text), False) is repeats


@pytest.mark.parametrize(("says", "repeats"), [("no", True), ("yes", False)])
def test_only_a_no_agrees_with_an_expiry(says, repeats):
    thread = thread_with(call := asking(expires_at=NOW))
    waiting.expire(thread, NOW)
    assert deciding.repeats(thread, call, Answer("id", says), False) is repeats
