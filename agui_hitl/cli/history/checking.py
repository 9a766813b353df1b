"""Finds what would go wrong if a saved history were sent to a provider, and repairs it."""

import hashlib
import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from agui_hitl.agui.payload import poses_as_result
from agui_hitl.cli.history.conversion import CAMEL_CASE, as_ag_ui, get_field, is_openai
from agui_hitl.cli.history.saved import History
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import CONFIRM_TOOL
from agui_hitl.models.openai.quirks import safe_name
from agui_hitl.models.openai.validity import MAX_CALL_ID, problems

_NEVER_SENT = ("reasoning", "activity")
_REFERENCE = re.compile(r"(?<= in )messages\[(\d+)\](?=\.$)")
_PAIRING = {*CAMEL_CASE, *CAMEL_CASE.values()}


class Finding(NamedTuple):
    """One fault of a history. The provider would reject it, or the model would be misled."""

    position: int
    """The position of the message in the file, counted from 0."""
    kind: Literal["refused", "misleading"]
    explanation: str


def diagnose(history: History) -> list[Finding]:
    """List the faults of a history, at the positions that they have in its file."""
    found = [*_invalid_messages(history), *_approval_traces(history.messages, history.client_tools)]
    return [each._replace(position=history.position(each.position)) for each in found]


def _invalid_messages(history: History) -> Iterator[Finding]:
    """Yield the faults for which a provider would answer 400."""
    messages = history.messages
    positions = [
        position
        for position, message in enumerate(messages)
        if not (isinstance(message, dict) and message.get("role") in _NEVER_SENT)
    ]
    sent = [messages[position] for position in positions]
    if not is_openai(messages):
        sent = [_as_sent(message) if isinstance(message, dict) else message for message in sent]
    for problem in problems(sent):
        explanation = _REFERENCE.sub(
            lambda n: history.place(positions[int(n[1])]), problem.explanation
        )
        yield Finding(positions[problem.index], "refused", explanation)


def _as_sent(message: Json) -> Json:
    """Convert an AG-UI message as a server would that translates it field by field."""
    calls = get_field(message, "tool_calls") or None
    if isinstance(calls, list):
        calls = [{"type": "function"} | call if isinstance(call, dict) else call for call in calls]
    return message | {"tool_calls": calls, "tool_call_id": get_field(message, "tool_call_id")}


def _approval_traces(messages: list[Any], client_tools: Collection[str]) -> Iterator[Finding]:
    """Yield the cards and answers that an approval flow has left in the history."""
    names: dict[str, Any] = {}
    for position, message in enumerate(messages):
        if not isinstance(message, dict):
            continue
        for call_id, name in _calls(message):
            names[call_id] = name
            if name == CONFIRM_TOOL:
                text = f"Call {call_id!r} is {CONFIRM_TOOL}, a card that no model asked for."
                yield Finding(position, "misleading", text)
        call_id = str(get_field(message, "tool_call_id"))
        name = names.get(call_id)
        if name and name not in (CONFIRM_TOOL, *client_tools) and _is_an_answer(message):
            text = (
                f"The result of {call_id!r} ({name}) is the answer to an approval, or a filler, "
                "and not what the tool returned."
            )
            yield Finding(position, "misleading", text)


def _calls(message: Json) -> Iterator[tuple[str, Any]]:
    calls = get_field(message, "tool_calls")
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


def repaired_copy(history: History, repaired: list[Json]) -> list[Json]:
    """Return the repaired messages, in the original's format and with its other fields kept."""
    openai = is_openai(history.messages)
    originals: dict[str, Json] = {}
    for converted, original in zip(as_ag_ui(history.messages), history.messages, strict=True):
        originals.setdefault(converted["id"], original)
    has_ids = any("id" in original for original in history.messages)
    messages = []
    for message in repaired:
        merged = _merged(message, originals.get(message["id"], {}), openai)
        if openai and not has_ids:
            del merged["id"]
        messages.append(merged)
    return messages


def _merged(message: Json, original: Json, openai: bool) -> Json:
    """Combine a repaired message with the fields of the original that the repair dropped."""
    kept = {key: value for key, value in original.items() if key not in _PAIRING}
    if openai:
        merged = kept | {key: message.get(key) for key in ("id", "role", "content")}
        # Keep the original's parts, which are already in the provider's format.
        if message["role"] != "tool" and isinstance(kept.get("content"), list) and kept["content"]:
            merged["content"] = kept["content"]
    else:
        merged = {key: value for key, value in kept.items() if value not in (None, [])} | message
        if isinstance(kept.get("metadata"), dict):
            merged["metadata"] = kept["metadata"] | message.get("metadata", {})
    keys = {camel: snake if openai else camel for snake, camel in CAMEL_CASE.items()}
    if "toolCalls" in message:
        earlier = {str(call.get("id")): call for call in get_field(original, "tool_calls") or ()}
        merged[keys["toolCalls"]] = [
            _call(earlier.get(call["id"], {}) | call) for call in message["toolCalls"]
        ]
    if "toolCallId" in message:
        merged[keys["toolCallId"]] = _short(message["toolCallId"])
    return merged


def _call(call: Json) -> Json:
    function = call["function"] | {"name": safe_name(call["function"]["name"])}
    return call | {"id": _short(call["id"]), "function": function}


def _short(call_id: str) -> str:
    if len(call_id) <= MAX_CALL_ID:
        return call_id
    return "call_" + hashlib.sha256(call_id.encode()).hexdigest()[:24]
