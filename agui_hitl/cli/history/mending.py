"""A repaired history that keeps the spelling and the other fields of the original."""

import hashlib

from agui_hitl.cli.history.reader import History
from agui_hitl.cli.history.spelling import CAMEL_CASE, as_ag_ui, either, is_openai
from agui_hitl.core.jsontext import Json
from agui_hitl.models.replay import safe_name
from agui_hitl.models.validity import MAX_CALL_ID

_PAIRING = {*CAMEL_CASE, *CAMEL_CASE.values()}


def mended(history: History) -> list[Json]:
    repaired, openai = history.repaired(), is_openai(history.messages)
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
    kept = {key: value for key, value in original.items() if key not in _PAIRING}
    if openai:
        merged = kept | {key: message.get(key) for key in ("id", "role", "content")}
        # Its parts are already spelt as the provider wants them.
        if message["role"] != "tool" and isinstance(kept.get("content"), list) and kept["content"]:
            merged["content"] = kept["content"]
    else:
        merged = {key: value for key, value in kept.items() if value not in (None, [])} | message
        if isinstance(kept.get("metadata"), dict):
            merged["metadata"] = kept["metadata"] | message.get("metadata", {})
    spelt = {camel: snake if openai else camel for snake, camel in CAMEL_CASE.items()}
    if "toolCalls" in message:
        earlier = {str(call.get("id")): call for call in either(original, "tool_calls") or ()}
        merged[spelt["toolCalls"]] = [
            _call(earlier.get(call["id"], {}) | call) for call in message["toolCalls"]
        ]
    if "toolCallId" in message:
        merged[spelt["toolCallId"]] = _short(message["toolCallId"])
    return merged


def _call(call: Json) -> Json:
    function = call["function"] | {"name": safe_name(call["function"]["name"])}
    return call | {"id": _short(call["id"]), "function": function}


def _short(call_id: str) -> str:
    if len(call_id) <= MAX_CALL_ID:
        return call_id
    return "call_" + hashlib.sha256(call_id.encode()).hexdigest()[:24]
