"""A sub-agent's work, as one activity under the call that it works on.

As messages, the work would stand between that call and its result, and no provider takes such a
history. Clients keep an activity to themselves.
"""

from collections.abc import Mapping, Sequence

from agui_hitl.approvals import view
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import Turn
from agui_hitl.core.jsontext import Json
from agui_hitl.core.patches import make_patch
from agui_hitl.core.values import shorten

Subturns = Mapping[str, Sequence[Turn]]

_RESULT_CHARS = 2_000
_WHOLE_CHARS = 10_000
"""Up to this size the activity is sent whole after each step, which every client understands."""


def was_delegated(call: Call, subturns: Subturns) -> bool:
    return call.status == "delegated" or call.id in subturns


def activity(call: Call, subturns: Subturns) -> events.ActivitySnapshot:
    content = {"toolCallId": call.id, "agent": call.name, "status": call.status}
    steps = _steps(call, subturns)
    return events.ActivitySnapshot(f"work-{call.id}", "subagent_work", content | {"steps": steps})


def update(held: events.ActivitySnapshot | None, now: events.ActivitySnapshot) -> events.Event:
    """The event that brings a client's copy up to date."""
    if held is None or len(jsontext.dumps(now.content)) <= _WHOLE_CHARS:
        return now
    patch = make_patch(held.content, now.content)
    return events.ActivityDelta(now.message_id, now.activity_type, patch)


def _steps(call: Call, subturns: Subturns) -> list[Json]:
    steps: list[Json] = []
    for turn in subturns.get(call.id, ()):
        if turn.text:
            steps.append({"type": "text", "id": turn.id, "text": turn.text})
        steps += [_call(each, subturns) for each in turn.calls]
    return steps


def _call(call: Call, subturns: Subturns) -> Json:
    step: Json = {"type": "call", "id": call.id, "name": call.name, "status": call.status}
    optional = {
        "arguments": call.arguments,
        "result": None if call.is_open else shorten(text_of(call.result), _RESULT_CHARS),
        "progress": call.progress,
        "approval": view.receipt(call) if call.approval else None,
        "joined": call.joined,
        "steps": _steps(call, subturns) if was_delegated(call, subturns) else None,
    }
    return step | {name: value for name, value in optional.items() if value is not None}
