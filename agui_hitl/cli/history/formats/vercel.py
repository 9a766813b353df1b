"""Reads the UI and model messages of the Vercel AI SDK from version 4 on, and those of Mastra."""

import base64
from typing import Any

from agui_hitl.approvals.waiting import declined
from agui_hitl.cli.history.formats.builder import (
    Builder,
    as_text,
    attachment,
    part_types,
    parts_of,
    unknown,
)
from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json

_OWN_PARTS = {"tool-call", "tool-result", "reasoning", "redacted-reasoning"}
_NEVER_SENT = ("source", "data-", "redacted-reasoning", "reasoning-file", "custom")

_Result = tuple[Any, str | list[Json], str | None]
"""A call's id, the content of its result, and its status unless it simply succeeded."""


def recognises(message: Json) -> bool:
    content = message.get("content")
    if any(map(message.get, ("parts", "toolInvocations", "experimental_attachments"))):
        return True
    if _mastra_content(message) or not _OWN_PARTS.isdisjoint(part_types(content)):
        return True
    return isinstance(content, list) and any(map(_is_own_attachment, content))


def _is_own_attachment(part: Any) -> bool:
    match part:
        case {"type": "image", "image": _} | {"type": "file", "data": _}:
            return True
    return False


def _mastra_content(message: Json) -> Json | None:
    """Return the UI message in a Mastra message. Its database rows hold that as JSON text."""
    content: Any = message.get("content")
    if isinstance(content, str) and content.startswith('{"format"'):
        content = jsontext.loads_object(content, exact=True)
    match content:
        case {"format": int(), "parts": list()} if message.get("role") != "tool":
            return dict(content)
    return None


def read(message: Json, builder: Builder) -> Json:
    if inner := _mastra_content(message):
        return message | {"content": _read(message["role"], inner, builder)}
    return _read(message["role"], message, builder)


def _read(role: str, message: Json, builder: Builder) -> Json:
    results: list[_Result] = []
    key = "parts" if message.get("parts") else "content"
    own = parts_of(message.get(key))
    skipped = set()

    def end_step() -> None:
        builder.end_turn()
        while results:
            builder.result(*results.pop(0))

    builder.end_turn()
    for part in _with_older_fields(message, own, key):
        kind = part["type"]
        # One UI message holds many steps, and each call holds its result.
        if kind == "step-start" or (results and kind in ("text", "reasoning")):
            end_step()
        if kind.startswith(_NEVER_SENT):
            builder.skipped.append(f"a {kind!r} part")
            skipped.add(id(part))
        elif kind != "step-start" and (result := _add_part(role, part, builder)):
            results.append(result)
    end_step()
    return message | {key: [None if id(part) in skipped else part for part in own]}


def _with_older_fields(message: Json, parts: list[Json], key: str) -> list[Json]:
    """Add what version 4 keeps in fields beside the parts, unless the parts repeat it."""
    kinds = part_types(parts)
    if key == "parts" and "text" not in kinds and message.get("content"):
        parts = [*parts, *parts_of(message["content"])]
    if "tool-invocation" not in kinds and (calls := message.get("toolInvocations")):
        steps: list[Json] = []
        for before, call in zip([calls[0], *calls], calls, strict=False):
            if call.get("step") != before.get("step"):
                steps.append({"type": "step-start"})
            steps.append({"type": "tool-invocation", "toolInvocation": call})
        # The text answers the results, if they have all come.
        parts = [*steps, *parts] if all("result" in call for call in calls) else [*parts, *steps]
    if "reasoning" not in kinds and message.get("reasoning"):
        parts = [{"type": "reasoning", "text": message["reasoning"]}, *parts]
    shown = [part.get("url", part.get("data")) for part in parts]
    files = [
        {"type": "file", "mediaType": file.get("contentType"), "filename": file.get("name"), **file}
        for file in message.get("experimental_attachments") or ()
        if file["url"] not in shown
    ]
    return [*parts, *files]


def _add_part(role: str, part: Json, builder: Builder) -> _Result | None:
    """Add a part. If it holds a result, return that, to be added when its step ends."""
    match part["type"]:
        case "text":
            builder.text(role, part["text"])
        case "reasoning":
            details = "".join(each.get("text", "") for each in part.get("details") or ())
            builder.reasoning(part.get("text") or part.get("reasoning") or details)
        case "tool-invocation" if "toolInvocation" in part:
            return _add_call(part["toolInvocation"], part["toolInvocation"]["toolName"], builder)
        case "tool-approval-request" if "approvalId" in part:
            builder.approvals[part["approvalId"]] = part["toolCallId"]
        case "tool-approval-response" if "approvalId" in part:
            id = builder.approvals.get(part["approvalId"])
            if id and part.get("approved") is False:
                return id, declined(part.get("reason")), "rejected"
        # A UI part of a tool named `call` or `result` has a state, and no `toolName`.
        case "tool-result" if "toolName" in part or "state" not in part:
            return _model_result(part)
        case "tool-call" | "dynamic-tool" if "toolName" in part:
            return _add_call(part, part["toolName"], builder)
        case kind if kind.startswith("tool-"):
            return _add_call(part, kind.removeprefix("tool-"), builder)
        case _:
            builder.part(role, _content_part(part))
    return None


def _add_call(call: Json, name: str, builder: Builder) -> _Result | None:
    id, state = call["toolCallId"], call.get("state")
    given = (call[key] for key in ("input", "args", "rawInput") if call.get(key) is not None)
    builder.call(id, name, next(given, None))
    approval = call.get("approval") or {}
    if state == "output-denied" or approval.get("approved") is False:
        return id, declined(approval.get("reason")), "rejected"
    if state == "output-error":
        return id, as_text(call.get("errorText", "")), "failed"
    if state in ("output-available", "result") or "result" in call:
        output = as_text(call.get("output", call.get("result", "")))
        return id, output, "failed" if call.get("isError") else None
    return None


def _model_result(part: Json) -> _Result:
    id = part["toolCallId"]
    match part.get("output"):
        case {"type": "text" | "json", "value": value}:
            return id, as_text(value), None
        case {"type": "error-text" | "error-json", "value": value}:
            return id, as_text(value), "failed"
        case {"type": "execution-denied"}:
            return id, declined(part["output"].get("reason")), "rejected"
        case {"type": "content", "value": list(parts)}:
            return id, [_content_part(each) for each in parts], None
    output = as_text(part.get("output", part.get("result", "")))
    return id, output, "failed" if part.get("isError") else None


def _content_part(part: Json) -> Json:
    media_type = part.get("mediaType") or part.get("mimeType")
    match part:
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image" | "image-data" | "image-url"}:
            location = part.get("image") or part.get("url") or part["data"]
            return attachment(_encoded(location), media_type, kind="image")
        case {"type": "file" | "media" | "file-data" | "file-url"}:
            location = part.get("url") or part["data"]
            return attachment(_encoded(location), media_type, part.get("filename"))
    raise unknown(part)


def _encoded(location: Any) -> Any:
    """`JSON.stringify` writes a Buffer, or a Uint8Array, as an object of numbers."""
    match location:
        case {"type": "Buffer", "data": list(numbers)}:
            pass
        case {"0": int()}:
            numbers = [location[str(index)] for index in range(len(location))]
        case _:
            return location
    try:
        return base64.b64encode(bytes(numbers)).decode()
    except ValueError:
        raise TypeError from None
