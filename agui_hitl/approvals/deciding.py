"""What a person's answer does to a waiting call. Every way of answering ends in `decide`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agui_hitl.approvals import access, editing, grants, votes, waiting
from agui_hitl.approvals.editing import Edit
from agui_hitl.approvals.request import ApprovalRequest, Choice, Decision, Vote
from agui_hitl.approvals.rules import REASON_CHARS
from agui_hitl.core import jsontext, notes
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import ArgumentsChanged, Forbidden, InvalidInput, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, shorten

SWITCHED_OFF = "The call's step was switched off."


@dataclass(frozen=True, slots=True)
class Answer:
    """What a person said to a waiting call, by whichever way it came."""

    approval_id: str
    says: Literal["yes", "no", "cancel"]
    edited_args: Any = None
    """The arguments to run instead, as JSON whose numbers keep their digits."""
    reason: str | None = None
    context: Any = None
    remember: bool = False
    text: str | None = None
    """The reply, if the call is a question."""
    round: int | None = None
    """Which showing of the card was answered, where the dialect tells."""
    steps: list[Any] | None = None
    """The steps that came with a yes. If any is off, that is a no, unless the call is a plan."""
    unknown: dict[str, Any] = field(default_factory=dict)
    """Fields that mean nothing here. One of them may have been meant as an edit."""
    form: dict[str, Any] = field(default_factory=dict)
    """The whole payload, if it may be a form's fields with no `answer` around them."""
    revision: int | None = None
    """Which revision of the arguments the person was shown, where the way of answering tells."""
    by_service: bool = False
    """It comes from Python code that named no caller, whose yes meets every rule."""


def decide(
    thread: Thread,
    call: Call,
    answer: Answer,
    caller: Caller,
    now: float,
    *,
    edit: Edit | None = None,
    cannot_run: ToolUnavailable | None = None,
) -> None:
    """Take an answer to a waiting call, or raise an error and change nothing.

    A no ends the wait. A yes ends it once each of the request's rules is met.

    Args:
        edit: The answer's arguments, if they differ from the call's.
        cannot_run: Why this worker could not run the call, if it could not.

    Raises:
        ArgumentsChanged: The answer is a yes to arguments that have since been edited.
        Forbidden: The caller may not give this answer.
        InvalidInput: The answer is not one that the call takes.
        ToolUnavailable: The answer is a yes, and this worker could not honour it.
    """
    request = approval_of(call)
    decision = Decision("cancelled", now, caller.id, by_service=answer.by_service)
    decision.reason = answer.reason and shorten(answer.reason, REASON_CHARS)
    declines = answer.says == "no" and not (call.kind == "question" and answer.text is not None)
    refusal = why_not(thread, request, caller)
    # Whoever asked may always take the request back.
    withdraws = answer.says == "cancel" or (declines and refusal)
    if withdraws and access.owns(caller, thread.head.owner):
        waiting.close(thread, call, decision)
    elif refusal:
        raise Forbidden(refusal, code="not_an_approver")
    elif withdraws or declines:
        if not cannot_run:
            _require(request, "reject")
        decision.status = "rejected"
        waiting.close(thread, call, decision)
    elif call.kind == "question":
        decision.status, decision.reason = "answered", None
        waiting.close(thread, call, decision, _reply(call, answer))
    elif cannot_run:
        raise cannot_run
    else:
        _check_yes(thread, call, answer, caller, edit)
        thread.note_caller(caller)
        _take_yes(thread, call, answer, caller, edit, decision)


def why_not(thread: Thread, request: ApprovalRequest, caller: Caller) -> str | None:
    """Say why the caller may not decide a request, or return None if they may."""
    return access.why_not(request.rules, caller, thread.head.owner)


def repeats(
    thread: Thread, call: Call, answer: Answer, same_arguments: bool, by: str | None = None
) -> bool:
    """Whether an answer is harmless: it says what was decided, or makes the same edit again.

    Args:
        same_arguments: Whether the answer's `edited_args` are the arguments that the call has.
        by: Who gives the answer.
    """
    request, decision = approval_of(call), call.decision
    if decision is None:
        is_editor = request.edited is not None and request.edited.by == by
        return is_editor and answer.says == "yes" and same_arguments
    if decision.status == "answered":
        return answer.text == call.result
    if decision.status != "approved":
        return answer.says != "yes"
    has_voted = any(vote.by == by and vote.at is not None for vote in request.votes)
    if answer.says != "yes" or not (has_voted or answer.context == decision.context):
        return False
    # A yes that asks for a grant is met by the one grant for the tool, whichever call holds it.
    if not grants.standing(thread, call) if answer.remember else decision.stands_as_grant:
        return False
    if answer.edited_args is not None:
        return same_arguments
    if request.edited:
        return has_voted if answer.revision is None else answer.revision == request.revision
    return decision.original_arguments is None


def _take_yes(
    thread: Thread,
    call: Call,
    answer: Answer,
    caller: Caller,
    edit: Edit | None,
    decision: Decision,
) -> None:
    request, proposed = approval_of(call), call.arguments
    could_see, had_votes = request.principals, bool(request.votes)
    if edit:
        editing.apply(call, edit)
    vote = Vote(caller.id, tuple(caller.roles))
    if not votes.one_is_enough(request.rules) or request.edited:
        vote.at, vote.context = decision.at, answer.context
    is_new = votes.add(request, vote, thread.head.owner)
    is_approved = votes.suffice(request) or answer.by_service or bool(edit and edit.needs_nobody)
    if edit:
        if had_votes or request.edited or not is_approved:
            editing.note_revision(thread, call, caller, proposed)
        thread.audit("verdict", call, action=edit.ruling.action, reason=edit.ruling.reason)
        decision.original_arguments = proposed
        if not is_approved:
            thread.audit("approval_required", call, caller.id, also_for=could_see)
    if is_new and not (answer.by_service or votes.one_is_enough(request.rules)):
        thread.audit("vote", call, caller.id, digest=call.digest, reason=decision.reason)
    if is_approved:
        _approve(thread, call, answer, decision, could_see)
        if answer.remember:
            grants.give(thread, call, caller)


def _approve(
    thread: Thread, call: Call, answer: Answer, decision: Decision, could_see: list[str]
) -> None:
    contexts = [answer.context, *(vote.context for vote in reversed(approval_of(call).votes))]
    decision.status = "approved"
    decision.context = next((each for each in contexts if each is not None), None)
    waiting.approve(thread, call, decision, could_see)
    if decision.original_arguments is not None:
        call.add_note(
            f"{notes.EDITED_AND_APPROVED}. "
            f"You proposed {decision.original_arguments}; they approved {call.arguments}."
        )


def _check_yes(
    thread: Thread, call: Call, answer: Answer, caller: Caller, edit: Edit | None
) -> None:
    request = approval_of(call)
    states_the_arguments = answer.edited_args is not None and edit is None
    if answer.revision not in (None, request.revision) and not states_the_arguments:
        raise ArgumentsChanged(
            "Someone has edited this call. Check its arguments, and answer again."
        )
    if answer.remember and not request.can_remember:
        raise InvalidInput(f"remember: {call.name} must be approved each time.")
    args = call.args if answer.edited_args is None else answer.edited_args
    if edit is None:
        refuse_misspelt_edit(call.args, answer.unknown)
    if answer.steps is not None:
        _refuse_other_steps(request, args, answer.steps)
    _require(request, "edit" if edit else "approve")
    if edit and edit.ruling.action == "deny":
        message = f"editedArgs: the policy denies these arguments. {edit.ruling.reason}"
        raise InvalidInput(message, code="denied_by_policy")
    if edit and answer.remember:
        judged = edit.request
        if why_not(thread, judged, caller) or not votes.one_is_enough(judged.rules):
            raise InvalidInput("remember: your yes alone cannot approve these arguments.")


def refuse_misspelt_edit(args: dict[str, Any], unknown: dict[str, Any]) -> None:
    """Approving the proposal, when the person meant other arguments, would pay the wrong sum."""
    for key, value in unknown.items():
        holds_arguments = isinstance(value, dict) and value.keys() & args.keys()
        if key in args:
            differs = value != args[key]
        else:
            differs = bool(holds_arguments or "arg" in key.lower()) and value not in (args, None)
        if differs:
            raise InvalidInput(f"{key[:64]}: to change the arguments, send them all as editedArgs.")


def _refuse_other_steps(request: ApprovalRequest, args: Any, steps: list[Any]) -> None:
    """A card offers its description as one step, and shows any `steps` argument of the tool."""
    is_argument = isinstance(args, dict) and steps == args.get("steps")
    if list(map(step_description, steps)) != [request.description] and not is_argument:
        raise other_steps()


def step_description(step: Any) -> Any:
    return step.get("description") if isinstance(step, dict) else step


def other_steps() -> InvalidInput:
    return InvalidInput(
        "steps: these are not the steps that the card offered. To change what runs, send all the "
        "arguments as editedArgs."
    )


def _reply(call: Call, answer: Answer) -> str:
    if not answer.text:
        raise InvalidInput("answer: a question needs an answer in text.")
    choices = call.args.get("choices")
    if choices and answer.text not in choices:
        raise InvalidInput(f"answer: choose one of {jsontext.dumps(choices)}.")
    return answer.text


def _require(request: ApprovalRequest, choice: Choice) -> None:
    if choice not in request.decisions:
        raise InvalidInput(
            f"This call allows {' and '.join(request.decisions)}, not {choice}.",
            code="decision_not_allowed",
        )
