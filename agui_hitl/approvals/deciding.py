"""What a person's answer does to a waiting call. Every way of answering ends in `decide`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agui_hitl.approvals import access, grants, waiting
from agui_hitl.approvals.request import ApprovalRequest, Choice, Decision, Vote
from agui_hitl.approvals.rules import REASON_CHARS, Verdict
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import Forbidden, InvalidInput, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, shorten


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
    """The steps that the client says were approved."""
    unknown: dict[str, Any] = field(default_factory=dict)
    """Fields that mean nothing here. One of them may have been meant as an edit."""


@dataclass(frozen=True, slots=True)
class Edit:
    """An answer's new arguments, after the tool has validated them and the policy judged them."""

    arguments: str
    schema_hash: str
    verdict: Verdict
    request: ApprovalRequest
    """What would have been asked, and of whom, had the model proposed these arguments."""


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
    """End a call's wait as the answer says, or raise an error and change nothing.

    Args:
        edit: The answer's arguments, if they differ from the call's.
        cannot_run: Why this worker could not run the call, if it could not.

    Raises:
        Forbidden: The caller may not give this answer.
        InvalidInput: The answer is not one that the call takes.
        ToolUnavailable: The answer is a yes, and this worker could not honour it.
    """
    request = approval_of(call)
    decision = Decision("cancelled", now, caller.id)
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
        if edit:
            _apply_edit(thread, call, edit, decision)
        thread.note_roles(caller)
        request.votes += (Vote(caller.id, tuple(caller.roles)),)
        decision.status, decision.context = "approved", answer.context
        waiting.approve(thread, call, decision)
        if answer.remember:
            grants.give(thread, call, caller)


def why_not(thread: Thread, request: ApprovalRequest, caller: Caller) -> str | None:
    """Say why the caller may not decide a request, or return None if they may."""
    return request.approvers.why_not(caller, thread.head.owner)


def repeats(thread: Thread, call: Call, answer: Answer, same_arguments: bool) -> bool:
    """Whether an answer to a decided call says what was decided, so that it is harmless.

    Args:
        same_arguments: Whether the answer's `edited_args` are the arguments that the call has.
    """
    decision = call.decision
    if decision is None:
        return False
    if decision.status == "answered":
        return answer.text == call.result
    if decision.status != "approved":
        return answer.says != "yes"
    if answer.says != "yes" or answer.context != decision.context:
        return False
    # A yes that asks for a grant is met by the one grant for the tool, whichever call holds it.
    if not grants.standing(thread, call) if answer.remember else decision.stands_as_grant:
        return False
    return decision.original_arguments is None if answer.edited_args is None else same_arguments


def _check_yes(
    thread: Thread, call: Call, answer: Answer, caller: Caller, edit: Edit | None
) -> None:
    request = approval_of(call)
    if answer.remember and not request.can_remember:
        raise InvalidInput(f"remember: {call.name} must be approved each time.")
    args = call.args if answer.edited_args is None else answer.edited_args
    if edit is None:
        _refuse_misspelt_edit(call.args, answer.unknown)
    if answer.steps is not None:
        _refuse_other_steps(request, args, answer.steps)
    _require(request, "edit" if edit else "approve")
    if edit and edit.verdict.action == "deny":
        message = f"editedArgs: the policy denies these arguments. {edit.verdict.reason}"
        raise InvalidInput(message, code="denied_by_policy")
    if edit and (refusal := why_not(thread, edit.request, caller)):
        raise Forbidden(refusal, code="not_an_approver")


def _apply_edit(thread: Thread, call: Call, edit: Edit, decision: Decision) -> None:
    request, judged = approval_of(call), edit.request
    request.description, request.preview = judged.description, judged.preview
    request.why, request.parameters = judged.why, judged.parameters
    request.approvers, request.votes = judged.approvers, ()
    decision.original_arguments = call.arguments
    call.arguments, call.schema_hash = edit.arguments, edit.schema_hash
    call.add_note(
        f"A person changed this call's arguments before approving it. "
        f"You proposed {decision.original_arguments}; they approved {edit.arguments}."
    )
    thread.audit("verdict", call, action=edit.verdict.action, reason=edit.verdict.reason)


def _refuse_misspelt_edit(args: dict[str, Any], unknown: dict[str, Any]) -> None:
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
    described = [step.get("description") if isinstance(step, dict) else step for step in steps]
    is_argument = isinstance(args, dict) and steps == args.get("steps")
    if described != [request.description] and not is_argument:
        raise InvalidInput(
            "steps: these are not the steps that the card offered. To change what runs, send all "
            "the arguments as editedArgs."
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
