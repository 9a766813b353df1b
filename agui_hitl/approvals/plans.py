"""Plans: calls whose argument `steps` a card shows as a list of switches.

A yes with some steps switched off is an edit, which is validated and judged like any other.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from agui_hitl.approvals.deciding import (
    SWITCHED_OFF,
    Answer,
    other_steps,
    refuse_misspelt_edit,
    step_description,
)
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

_SWITCHES = ("status", "enabled")


def steps_of(args: Json, decisions: Collection[str]) -> list[str]:
    """The description of each step. There are none unless the call is a plan."""
    steps = args.get("steps")
    described = list(map(step_description, steps)) if isinstance(steps, list) else []
    is_plan = "edit" in decisions and all(isinstance(each, str) for each in described)
    return described if is_plan else []


def with_kept_steps(call: Call, answer: Answer) -> Answer:
    """Turn the steps that a yes has kept into its arguments, or raise InvalidInput."""
    request = approval_of(call)
    if not isinstance(answer.steps, list) or call.kind != "server":
        return answer
    args = jsontext.loads_object(call.arguments, exact=True) or {}
    offered, edited = steps_of(args, request.decisions), answer.edited_args
    # The card of an earlier release offered the whole call as its one step.
    is_whole_call = list(map(step_description, answer.steps)) == [request.description]
    is_whole_call &= request.description not in offered
    states_its_steps = isinstance(edited, dict) and edited.get("steps") == answer.steps
    if not offered or is_whole_call or (states_its_steps and answer.says == "yes"):
        return answer
    places = _places(args["steps"], answer.steps)
    pairs = zip((args["steps"][at] for at in places), answer.steps, strict=True)
    if not (kept := [step for step, said in pairs if is_on(said, step)]):
        return answer
    if edited is None:
        refuse_misspelt_edit(call.args, answer.unknown)
        edited = None if kept == args["steps"] else args | {"steps": kept}
    elif kept != args["steps"]:
        if not isinstance(edited, dict) or edited.get("steps") not in (args["steps"], kept):
            raise InvalidInput("steps: these are not the steps that editedArgs has.")
        edited = edited | {"steps": kept}
    reason = None if answer.reason == SWITCHED_OFF else answer.reason
    return replace(answer, says="yes", edited_args=edited, steps=None, reason=reason)


def _places(steps: Sequence[Any], said: Sequence[Any]) -> list[int]:
    """Find each of an answer's steps in the plan. Some apps leave out those that are off."""
    earliest = _match(steps, said, range(len(steps)))
    latest = _match(steps, said[::-1], range(len(steps))[::-1])[::-1]
    for each, first, last in zip(said, earliest, latest, strict=True):
        alike = (step for step in steps[first : last + 1] if _is_copy(each, step))
        if first != last and any(step != steps[first] for step in alike):
            raise InvalidInput(
                "steps: two steps read alike. Send them all with their status, or send editedArgs."
            )
    return earliest


def _match(steps: Sequence[Any], said: Sequence[Any], order: Sequence[int]) -> list[int]:
    left, places = iter(order), []
    for each in said:
        if (at := next((at for at in left if _is_copy(each, steps[at])), None)) is None:
            raise other_steps()
        places.append(at)
    return places


def _is_copy(said: Any, step: Any) -> bool:
    """A field that the person has changed or added must not be passed over."""
    fields = step if isinstance(step, dict) else {}
    given = said.keys() - {"description", *_SWITCHES} if isinstance(said, dict) else ()
    is_unchanged = all(key in fields and said[key] == fields[key] for key in given)
    return step_description(said) == step_description(step) and is_unchanged


def is_on(said: Any, step: Any = None) -> bool:
    """Whether an answer leaves a step on. It may repeat a status that is the step's own."""
    if not isinstance(said, dict):
        return True
    own = step.get("status") if isinstance(step, dict) else "enabled"
    status = said.get("status", "enabled")
    is_enabled = status != "disabled" and status in ("enabled", own)
    return is_enabled and said.get("enabled") in (True, None)
