"""The rules by which `StrictProvider` rejects a request."""

from collections.abc import Iterator
from typing import Any

from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import NAME
from agui_hitl.models.openai.validity import problems


def faults(api: str, body: Json) -> Iterator[str]:
    """Yield each reason for which OpenAI would reject this body.

    A body of the wrong shape may raise KeyError, TypeError or AttributeError instead.
    """
    if not body.get("model"):
        yield "You must provide a model parameter."
    names = tool_names(body)
    yield from (f"Invalid tool name {name!r}." for name in names if not NAME.fullmatch(name))
    if api == "responses":
        yield from _input_faults(body)
    else:
        if body.get("tools") == []:
            yield "'tools' must be a non-empty array, or be left out."
        for field in ("tool_choice", "parallel_tool_calls"):
            if field in body and not names:
                yield f"'{field}' is only allowed when 'tools' are specified."
    messages = chat_messages(api, body)
    if not messages:
        yield "The history must not be empty."
    yield from map(str, problems(messages))


def tool_names(body: Json) -> list[str]:
    return [tool.get("function", tool)["name"] for tool in body.get("tools") or ()]


def chat_messages(api: str, body: Json) -> list[Json]:
    """Return a body's history in the shape of Chat Completions, whichever API it is for."""
    if api == "chat":
        return list(body["messages"])
    messages: list[Json] = []
    if body.get("instructions"):
        messages.append({"role": "system", "content": body["instructions"]})
    for item in _items(body):
        kind = item.get("type", "message")
        if kind == "message":
            messages.append({"role": item["role"], "content": _content(item["content"])})
        elif kind == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            result = {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
            messages.append(result)
    return messages


def _items(body: Json) -> list[Json]:
    given = body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _content(content: Any) -> Any:
    if content and isinstance(content, list) and all("text" in part for part in content):
        return "".join(part["text"] for part in content)
    return content


def _input_faults(body: Json) -> Iterator[str]:
    """Yield the faults that only the input of a Responses request can have."""
    items = _items(body)
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    for id in sorted(set(calls) - set(outputs)):
        yield f"No tool output found for function call {id}."
    for id in sorted(set(outputs) - set(calls)):
        yield f"No tool call found for function call output with call_id {id}."
    seen = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        id = item.get("id")
        if id and id in seen:
            yield f"Duplicate item found with id {id}."
        seen.add(id)
        if item.get("type") != "reasoning":
            continue
        if not item.get("encrypted_content"):
            yield f"Item with id {id!r} not found. Items are not persisted when `store` is false."
        if following.get("type") not in ("reasoning", "message", "function_call"):
            yield f"Item {id!r} of type 'reasoning' was provided without its following item."
