"""What would go wrong if a history were sent to a provider as it stands."""

import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from agui_hitl.agui.payload import poses_as_result
from agui_hitl.cli.history.spelling import either, is_openai
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import CONFIRM_TOOL
from agui_hitl.models.validity import problems

_NEVER_SENT = ("reasoning", "activity")
_REFERENCE = re.compile(r"(?<= in messages\[)\d+(?=\]\.$)")


class Finding(NamedTuple):
    position: int
    """Of the message in the file, from 0."""
    kind: Literal["refused", "misleading"]
    explanation: str


def diagnose(messages: list[Any], client_tools: Collection[str] = ()) -> list[Finding]:
    return [*_refusals(messages), *_leftovers(messages, client_tools)]


def _refusals(messages: list[Any]) -> Iterator[Finding]:
    positions = [
        position
        for position, message in enumerate(messages)
        if not (isinstance(message, dict) and message.get("role") in _NEVER_SENT)
    ]
    sent = [messages[position] for position in positions]
    if not is_openai(messages):
        sent = [_as_sent(message) if isinstance(message, dict) else message for message in sent]
    for problem in problems(sent):
        explanation = _REFERENCE.sub(lambda n: str(positions[int(n[0])]), problem.explanation)
        yield Finding(positions[problem.index], "refused", explanation)


def _as_sent(message: Json) -> Json:
    """What a server that translates field by field would send for an AG-UI message."""
    calls = either(message, "tool_calls") or None
    if isinstance(calls, list):
        calls = [{"type": "function"} | call if isinstance(call, dict) else call for call in calls]
    return message | {"tool_calls": calls, "tool_call_id": either(message, "tool_call_id")}


def _leftovers(messages: list[Any], client_tools: Collection[str]) -> Iterator[Finding]:
    """The traces of an approval flow that travelled inside the history."""
    names: dict[str, Any] = {}
    for position, message in enumerate(messages):
        if not isinstance(message, dict):
            continue
        for call_id, name in _calls(message):
            names[call_id] = name
            if name == CONFIRM_TOOL:
                text = f"Call {call_id!r} is {CONFIRM_TOOL}, a card that no model asked for."
                yield Finding(position, "misleading", text)
        call_id = str(either(message, "tool_call_id"))
        name = names.get(call_id)
        if name and name not in (CONFIRM_TOOL, *client_tools) and _is_an_answer(message):
            text = (
                f"The result of {call_id!r} ({name}) is the answer to an approval, or a filler, "
                "and not what the tool returned."
            )
            yield Finding(position, "misleading", text)


def _calls(message: Json) -> Iterator[tuple[str, Any]]:
    calls = either(message, "tool_calls")
    for call in calls if isinstance(calls, list) else ():
        match call:
            case {"id": str(call_id), "function": {"name": name}}:
                yield call_id, name


def _is_an_answer(message: Json) -> bool:
    match message:
        case {"metadata": {"status": str()}}:
            return False
        case {"role": "tool", "content": str(text) | [{"type": "text", "text": str(text)}]}:
            return poses_as_result(text)
    return False
