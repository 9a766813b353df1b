"""What makes a list of messages a history that a provider accepts."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from .verdicts import Json, require

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
LONGEST_CALL_ID = 40


def provider_objections(messages: list[Json]) -> Iterator[str]:
    """Why a strict Chat Completions provider would answer 400."""
    yield from _unpaired(messages, "tool_calls", "tool_call_id")
    for message in messages:
        for key in ("tool_calls", "content"):
            if message.get(key) == []:
                yield f"'{key}' must not be an empty array"
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"].get("name"), call["function"].get("arguments")
            if not 0 < len(call.get("id") or "") <= LONGEST_CALL_ID:
                yield f"a tool call id must have 1 to {LONGEST_CALL_ID} characters"
            if not TOOL_NAME.fullmatch(name or ""):
                yield f"the tool name {name!r} does not match {TOOL_NAME.pattern}"
            if arguments != "" and parse_object(arguments) is None:
                yield f"the arguments of {name} are not a JSON object: {arguments!r}"


def check_snapshot(event: Json) -> None:
    """Fail unless every call in a MESSAGES_SNAPSHOT is directly followed by its one result."""
    messages = [m for m in event["messages"] if m["role"] not in ("reasoning", "activity")]
    problem = next(_unpaired(messages, "toolCalls", "toolCallId"), None)
    require(problem is None, f"a snapshot is no valid history: {problem}", event)


def parse_object(text: object) -> Json | None:
    try:
        value = json.loads(text, parse_float=Decimal) if isinstance(text, str) else None
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def _unpaired(messages: Iterable[Json], calls_key: str, id_key: str) -> Iterator[str]:
    waiting: list[str] = []
    for message in (*messages, {"role": "end"}):
        if message["role"] == "tool":
            if message.get(id_key) in waiting:
                waiting.remove(message[id_key])
            else:
                yield f"the tool message for {message.get(id_key)} answers no preceding call"
            continue
        if waiting:
            yield f"these tool_call_ids did not have response messages: {waiting}"
        waiting = [call.get("id") for call in message.get(calls_key) or ()]
        if len(set(waiting)) < len(waiting):
            yield f"one message repeats a tool call id: {waiting}"
