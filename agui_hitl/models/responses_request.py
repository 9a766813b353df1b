"""A request in the shape of the Responses API, with nothing stored at the provider."""

from typing import Any

from agui_hitl.core.calls import text_of
from agui_hitl.core.entries import Turn
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.media import responses_content
from agui_hitl.models.replay import Plain, Replay, safe_arguments, safe_name, string

Item = dict[str, Any]


def responses_body(
    request: ModelRequest, replay: Replay, settings: dict[str, Any]
) -> dict[str, Any]:
    body = {
        "model": replay.model,
        "instructions": request.instructions or None,
        "input": _input(request, replay),
        "stream": True,
        "store": False,
        # A model without reasoning may refuse this, and is then asked again without it.
        "include": ["reasoning.encrypted_content"] if replay.use_echo else None,
        **_renamed(settings),
    }
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                # The default here is strict, which makes every optional parameter required.
                "strict": False,
            }
            for tool in request.tools
        ]
        if request.tool_choice:
            body["tool_choice"] = {"type": "function", "name": request.tool_choice}
    return body


def _renamed(settings: dict[str, Any]) -> dict[str, Any]:
    """Accept the usual Chat Completions names, since the base URL may be what picks the API."""
    renamed = dict(settings)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in renamed:
            renamed.setdefault("max_output_tokens", renamed.pop(name))
    if effort := renamed.pop("reasoning_effort", None):
        renamed["reasoning"] = {"effort": effort, **(renamed.get("reasoning") or {})}
    return renamed


def _input(request: ModelRequest, replay: Replay) -> list[Plain | Item]:
    items: list[Plain | Item] = []
    taken: set[str] = set()
    for entry in request.history:
        if isinstance(entry, Turn):
            if entry.text and entry.echo:
                items += _message(entry.text, replay.own(entry.echo))
            elif entry.text:
                items.append(Plain("assistant", entry.text))
            if entry.calls:
                items += _calls(entry, replay, taken)
            continue
        content = entry.content
        if entry.role != "user":
            content = text_of(content)
        elif not isinstance(content, str):
            content = responses_content(content, replay.attaches(entry, request.history))
        items.append(Plain(entry.role, content))
    return items


def _message(text: str, echo: dict[str, Any]) -> list[Item]:
    message: Item = {"role": "assistant", "content": text}
    if echo.get("phase") in ("commentary", "final_answer"):
        message["phase"] = echo["phase"]
    if id := string(echo.get("item")):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message |= {"type": "message", "id": id, "status": "completed", "content": content}
    return [*_reasoning(echo), message]


def _calls(turn: Turn, replay: Replay, taken: set[str]) -> list[Item]:
    calls: list[Item] = []
    results: list[Item] = []
    for call in turn.calls:
        echo = replay.own(call.echo)
        id = replay.call_id(call, taken)
        item = {
            "type": "function_call",
            "call_id": id,
            "name": safe_name(call.name),
            "arguments": safe_arguments(call.arguments),
        }
        if item_id := string(echo.get("item")):
            item["id"] = item_id
        calls += [*_reasoning(echo), item]
        results.append({"type": "function_call_output", "call_id": id, "output": call.told})
    return calls + results


def _reasoning(echo: dict[str, Any]) -> list[Item]:
    """The reasoning that led to an item. The API takes the two only together, by their ids."""
    kept = echo.get("reasoning")
    return [
        {"type": "reasoning", "id": id, "summary": [], "encrypted_content": content}
        for item in (kept if isinstance(kept, list) else ())
        if isinstance(item, dict)
        and (id := string(item.get("id")))
        and (content := string(item.get("encrypted_content")))
    ]
