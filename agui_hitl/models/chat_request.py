"""A request in the shape of the Chat Completions API."""

from typing import Any

from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import Turn
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.media import chat_content
from agui_hitl.models.replay import Plain, Replay, safe_arguments, safe_name, string

_NO_SIGNATURE = "skip_thought_signature_validator"
# Mistral's models take nothing but an assistant message after a tool result.
_BRIDGE = Turn("bridge", "(No reply.)")


def chat_body(request: ModelRequest, replay: Replay, settings: dict[str, Any]) -> dict[str, Any]:
    body = {
        "model": replay.model,
        "messages": _messages(request, replay),
        "stream": True,
        "stream_options": {"include_usage": True},
        **settings,
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.tool_choice:
            body["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
    return body


def _messages(request: ModelRequest, replay: Replay) -> list[Plain | dict[str, Any]]:
    messages: list[Plain | dict[str, Any]] = []
    if request.instructions:
        messages.append(Plain("system", request.instructions))
    taken: set[str] = set()
    after_result = False
    for entry in request.history:
        if isinstance(entry, Turn):
            if entry.calls:
                messages += _turn_with_calls(entry, replay, taken)
                after_result = True
            elif entry.text:
                plain = not entry.echo and not replay.needs_reasoning
                messages.append(
                    Plain("assistant", entry.text) if plain else _assistant(entry, replay)
                )
                after_result = False
            continue
        if after_result:
            messages.append(_assistant(_BRIDGE, replay))
            after_result = False
        content = entry.content
        if entry.role != "user":
            # Few providers know the developer role, and OpenAI treats the two alike.
            messages.append(Plain("system", text_of(content)))
        elif isinstance(content, str):
            messages.append(Plain("user", content))
        else:
            parts = chat_content(content, replay.attaches(entry, request.history))
            messages.append(Plain("user", parts))
    return messages


def _assistant(turn: Turn, replay: Replay) -> dict[str, Any]:
    message = {"role": "assistant", "content": turn.text or None}
    field = replay.own(turn.echo).get("reasoning_field")
    if field in ("reasoning", "reasoning_content"):
        message[field] = turn.reasoning
    elif replay.needs_reasoning:
        message["reasoning_content"] = turn.reasoning
    return message


def _turn_with_calls(turn: Turn, replay: Replay, taken: set[str]) -> list[dict[str, Any]]:
    message = _assistant(turn, replay)
    calls: list[dict[str, Any]] = []
    results = []
    for call in turn.calls:
        id = replay.call_id(call, taken)
        signature = string(replay.own(call.echo).get("signature"))
        if not signature and not calls and replay.needs_signature:
            signature = _NO_SIGNATURE
        calls.append(_call(call, id, signature))
        results.append({"role": "tool", "tool_call_id": id, "content": call.told})
    message["tool_calls"] = calls
    return [message, *results]


def _call(call: Call, id: str, signature: str) -> dict[str, Any]:
    function = {"name": safe_name(call.name), "arguments": safe_arguments(call.arguments)}
    sent: dict[str, Any] = {"id": id, "type": "function", "function": function}
    if signature:
        sent["extra_content"] = {"google": {"thought_signature": signature}}
    return sent
