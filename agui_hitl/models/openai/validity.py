"""Checks a Chat Completions history against the rules that providers enforce."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from agui_hitl.core.values import NAME

MAX_CALL_ID = 40
_ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True, slots=True)
class HistoryProblem:
    """One reason for which a provider would reject a history."""

    index: int
    """The position of the message at fault."""
    explanation: str

    def __str__(self) -> str:
        return f"messages[{self.index}]: {self.explanation}"


def problems(messages: Sequence[Any]) -> list[HistoryProblem]:
    """List every reason for which a provider would reject these messages, in their order."""
    found = [
        HistoryProblem(index, explanation)
        for index, message in enumerate(messages)
        for explanation in _shape(message)
    ]
    return sorted([*found, *_pairing(messages)], key=lambda problem: problem.index)


class _AnyObject(msgspec.Struct):
    """A struct without fields. Decoding into it checks an object's syntax and builds nothing."""


_decode_object = msgspec.json.Decoder(_AnyObject).decode


def is_json_object(text: str) -> bool:
    try:
        _decode_object(text)
    except (ValueError, RecursionError):
        return False
    return True


def _shape(message: Any) -> Iterator[str]:
    """Yield what is wrong with one message, taken by itself."""
    if not isinstance(message, dict):
        yield "A message must be an object."
        return
    role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
    if role not in _ROLES:
        yield f"'role' must be one of {', '.join(_ROLES)}, not {role!r}."
        return
    if content == []:
        yield "'content' must not be an empty array."
    elif content is None and role == "assistant":
        if not calls and not message.get("refusal"):
            yield "An assistant message needs 'content' or 'tool_calls'."
    elif not isinstance(content, str | list):
        yield "'content' must be a string or an array of parts."
    if role == "tool" and not isinstance(message.get("tool_call_id"), str):
        yield "A tool message needs a 'tool_call_id'."
    if calls is None:
        return
    if role != "assistant":
        yield "Only an assistant message may have 'tool_calls'."
    elif not isinstance(calls, list) or not calls:
        yield "'tool_calls' must be a non-empty array, or be left out."
    else:
        for position, call in enumerate(calls):
            yield from (f"tool_calls[{position}] {fault}" for fault in _call_shape(call))


def _call_shape(call: Any) -> Iterator[str]:
    if not isinstance(call, dict) or not isinstance(call.get("function"), dict):
        yield "must be an object with a 'function'."
        return
    id, name, arguments = call.get("id"), *map(call["function"].get, ("name", "arguments"))
    if call.get("type") != "function":
        yield "must have the type 'function'."
    if not isinstance(id, str) or not id:
        yield "needs an 'id'."
    elif len(id) > MAX_CALL_ID:
        yield f"has an id of {len(id)} characters; the most is {MAX_CALL_ID}."
    if not isinstance(name, str) or not NAME.fullmatch(name):
        yield f"has the name {name!r}, which does not match ^{NAME.pattern}$."
    if not isinstance(arguments, str) or not is_json_object(arguments):
        yield "has 'arguments' that are not a string holding a JSON object."


def _pairing(messages: Sequence[Any]) -> Iterator[HistoryProblem]:
    """Check that each call is directly followed by exactly one result."""
    called_at: dict[str, int] = {}
    answered_at: dict[str, int] = {}
    unanswered: list[str] = []
    objects = [message if isinstance(message, dict) else {} for message in messages]
    # The extra message at the end closes the last group of results.
    for index, message in enumerate([*objects, {}]):
        if message.get("role") == "tool":
            id = message.get("tool_call_id")
            if id in unanswered:
                unanswered.remove(id)
                answered_at[id] = index
            elif isinstance(id, str):
                yield HistoryProblem(
                    index, _stray_result(id, called_at.get(id), answered_at.get(id))
                )
            continue
        if unanswered:
            yield HistoryProblem(called_at[unanswered[0]], _missing_results(unanswered))
        unanswered = []
        for id in _call_ids(message):
            if id in unanswered:
                yield HistoryProblem(index, f"Two of its calls have the id {id!r}.")
            else:
                unanswered.append(id)
                called_at[id] = index
                answered_at.pop(id, None)


def _call_ids(message: dict[str, Any]) -> list[str]:
    calls = message.get("tool_calls")
    if message.get("role") != "assistant" or not isinstance(calls, list):
        return []
    ids = [call.get("id") for call in calls if isinstance(call, dict)]
    return [id for id in ids if isinstance(id, str) and id]


def _missing_results(ids: list[str]) -> str:
    # This is OpenAI's own wording, since that is what people search for.
    return (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to "
        "each 'tool_call_id'. The following tool_call_ids did not have response messages: "
        + ", ".join(ids)
    )


def _stray_result(id: str, called_at: int | None, answered_at: int | None) -> str:
    if answered_at is not None:
        return f"Call {id!r} already has its result in messages[{answered_at}]."
    if called_at is not None:
        return f"The result of {id!r} must directly follow its call in messages[{called_at}]."
    return (
        "A message with role 'tool' must be a response to a preceding message with 'tool_calls'. "
        f"No earlier call has the id {id!r}."
    )
