"""Taking a person's answer to a waiting call, from the chat or from the API."""

from typing import Any

from agui_hitl.agent import Agent
from agui_hitl.approvals import access, decisions
from agui_hitl.approvals.decisions import Answer, ask_of
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Ask, Call, Choice, Decision
from agui_hitl.core.errors import Forbidden, InvalidInput
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, shorten
from agui_hitl.runner import gate

_REASON_CHARS = 2_000


async def decide(
    thread: Thread, agent: Agent | None, call: Call, answer: Answer, caller: Caller, now: float
) -> None:
    """End the wait, or raise InvalidInput or Forbidden and change nothing."""
    ask = ask_of(call)
    decision = Decision("cancelled", now, caller.id)
    decision.reason = answer.reason and shorten(answer.reason, _REASON_CHARS)
    replies = call.kind == "question" and answer.text is not None
    refusal = access.why_not_approver(caller, thread.head.owner, ask)
    # Whoever asked may always take the request back.
    withdraws = refusal and answer.says == "no" and not replies and access.owns(caller, thread)
    if answer.says == "cancel" or withdraws:
        decisions.close(thread, call, decision)
    elif refusal:
        raise Forbidden(refusal, code="not_an_approver")
    elif answer.says == "no" and not replies:
        _require(ask, "reject")
        decision.ruling = "rejected"
        decisions.close(thread, call, decision)
    elif call.kind == "question":
        decision.ruling, decision.reason = "answered", None
        decisions.close(thread, call, decision, _reply(call, answer))
    else:
        if answer.remember and not ask.rememberable:
            raise InvalidInput(f"remember: {call.name} must be approved each time.")
        arguments = await _approved_arguments(thread, agent, call, answer)
        decision.ruling, decision.context = "approved", answer.context
        decision.remember = answer.remember
        decisions.approve(thread, call, decision, arguments)


def repeats(agent: Agent | None, call: Call, answer: Answer) -> bool:
    """Whether an answer says the same as the decision that stands."""
    decision = call.decision
    if decision is None:
        return False
    if decision.ruling == "answered":
        return answer.text == call.result
    if decision.ruling != "approved":
        return answer.says != "yes"
    if (answer.says, answer.context, answer.remember) != (
        "yes",
        decision.context,
        decision.remember,
    ):
        return False
    if answer.edited_args is None:
        return decision.original_arguments is None
    tool = gate.tool_for(agent, call)
    edited = jsontext.dumps(answer.edited_args)
    try:
        return (tool.parameters.validate(edited).json if tool else edited) == call.arguments
    except InvalidInput:
        return False


async def _approved_arguments(
    thread: Thread, agent: Agent | None, call: Call, answer: Answer
) -> str:
    ask, tool = ask_of(call), gate.tool_for(agent, call)
    if answer.edited_args is None:
        _refuse_misspelt_edit(call.args, answer.unknown)
    # A call whose tool is gone will not run, and says so in its result.
    if answer.edited_args is not None and agent and tool:
        try:
            edited = tool.parameters.validate(jsontext.dumps(answer.edited_args))
            _refuse_dropped_keys(answer.edited_args, jsontext.loads_object(edited.json))
        except InvalidInput as error:
            raise InvalidInput(f"editedArgs: {error}", code=error.code) from None
        if edited.json != call.arguments:
            _require(ask, "edit")
            proposal = gate.proposal_of(thread, tool, edited)
            verdict = await gate.policy_verdict(thread, agent, proposal)
            if verdict.action == "deny":
                message = f"editedArgs: the policy denies these arguments. {verdict.reason}"
                raise InvalidInput(message, code="denied_by_policy")
            gate.record_verdict(thread, call, verdict)
            ask.why = verdict.reason
            await gate.describe(thread, tool, proposal, ask)
            return edited.json
    _require(ask, "approve")
    return call.arguments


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


def _refuse_dropped_keys(given: Any, kept: Any, path: str = "") -> None:
    """A nested model ignores a misspelt key, and would run with the field's default."""
    if isinstance(given, dict) and isinstance(kept, dict):
        for key, value in given.items():
            if key not in kept:
                raise InvalidInput(f"{path}{key[:64]}: no such field", code="invalid_arguments")
            _refuse_dropped_keys(value, kept[key], f"{path}{key}.")
    elif isinstance(given, list) and isinstance(kept, list):
        for index, pair in enumerate(zip(given, kept, strict=False)):
            _refuse_dropped_keys(*pair, f"{path}{index}.")


def _reply(call: Call, answer: Answer) -> str:
    if not answer.text:
        raise InvalidInput("answer: a question needs an answer in text.")
    choices = call.args.get("choices")
    if choices and answer.text not in choices:
        raise InvalidInput(f"answer: choose one of {jsontext.dumps(choices)}.")
    return answer.text


def _require(ask: Ask, choice: Choice) -> None:
    if choice not in ask.choices:
        raise InvalidInput(
            f"This call allows {' and '.join(ask.choices)}, not {choice}.",
            code="decision_not_allowed",
        )
