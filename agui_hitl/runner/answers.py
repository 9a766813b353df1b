"""Taking a person's answer: what needs the tool and the policy is found here, and then decided."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from agui_hitl.approvals import deciding, plans
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.editing import Edit
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import InvalidInput, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller
from agui_hitl.runner import gate, toolbox
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.toolbox import AnyTool
from agui_hitl.tools.parameters import Arguments
from agui_hitl.tools.questions import checked_answer


async def take(
    thread: Thread, config: WorkerConfig, call: Call, answer: Answer, caller: Caller, now: float
) -> None:
    """Take an answer to a waiting call, or raise as `deciding.decide` does and change nothing."""
    request, edit, cannot_run = approval_of(call), None, None
    answer = _with_checked_reply(call, plans.with_kept_steps(call, answer))
    # A no needs the tool only where the call allows no rejection, unless it cannot run.
    needs_tool = answer.says == "yes" or "reject" not in request.decisions
    if deciding.why_not(thread, request, caller):
        # Their own edit may have put the call out of their hands.
        if request.edited and await repeats(thread, config, call, answer, caller):
            return
    elif needs_tool and call.kind == "server":
        try:
            async with Scope(thread, config, call.agents) as scope:
                edit = await _edit(scope, call, answer, now)
        except ToolUnavailable as error:
            cannot_run = error
    deciding.decide(thread, call, answer, caller, now, edit=edit, cannot_run=cannot_run)


async def repeats(
    thread: Thread, config: WorkerConfig, call: Call, answer: Answer, caller: Caller
) -> bool:
    """Whether an answer says only what has been taken already."""
    with suppress(InvalidInput):
        answer = _with_checked_reply(call, answer)
    same_arguments = jsontext.dumps(answer.edited_args) == call.arguments
    if answer.edited_args is not None and not same_arguments:
        try:
            async with Scope(thread, config, call.agents) as scope:
                tool = await toolbox.find_tool(scope, call)
            standing = toolbox.restore_arguments(tool, call.arguments)
            same_arguments = _validated(tool, answer.edited_args).json == standing.json
        except (InvalidInput, ToolUnavailable):
            pass
    return deciding.repeats(thread, call, answer, same_arguments, caller.id)


def _with_checked_reply(call: Call, answer: Answer) -> Answer:
    schema = approval_of(call).answer_schema
    if schema and answer.form and answer.form.keys() <= schema.get("properties", {}).keys():
        # Its fields may have names, such as `accepted`, that were read as part of a decision.
        answer = replace(answer, says="yes", text=jsontext.dumps(answer.form))
    if schema is None or answer.text is None:
        return answer
    return replace(answer, text=checked_answer(schema, answer.text))


async def _edit(scope: Scope, call: Call, answer: Answer, now: float) -> Edit | None:
    """Check that this worker can run the call, and judge the answer's arguments if they differ."""
    tool = await toolbox.find_tool(scope, call)
    is_edit = answer.says == "yes" and answer.edited_args is not None
    try:
        proposed = toolbox.restore_arguments(tool, call.arguments).json
    except ToolUnavailable:
        # Arguments that have gone stale, such as a date that has passed, can still be replaced.
        if not is_edit or tool.parameters.schema_hash != call.schema_hash:
            raise
        proposed = call.arguments
    if not is_edit:
        return None
    try:
        edited = _validated(tool, answer.edited_args)
    except InvalidInput as error:
        raise InvalidInput(f"editedArgs: {error}", code=error.code) from None
    is_same = edited.json == proposed
    return None if is_same else await gate.judge_edit(scope, tool, edited, now)


def _validated(tool: AnyTool, edited_args: Any) -> Arguments:
    edited = tool.parameters.validate(jsontext.dumps(edited_args))
    _refuse_dropped_keys(edited_args, jsontext.loads_object(edited.json))
    return edited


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
