"""AG-UI messages from anywhere, as a transcript in which every call is closed."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, get_args

from ag_ui import core as ag_ui

from agui_hitl.core import jsontext
from agui_hitl.core.calls import OPEN, Call, Content, Status, text_of
from agui_hitl.core.decisions import declined
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.values import CONFIRM_TOOL
from agui_hitl.protocol import confirm, payload

NOT_RECORDED = "The outcome of this call was not recorded, and it was not run here."

_SETTLED: dict[str, Status] = {status: status for status in get_args(Status) if status not in OPEN}


def transcript(
    messages: Sequence[ag_ui.Message], client_tools: Collection[str] = ()
) -> list[Entry]:
    """Pseudo calls, their answers and stray results go. No approval is carried over."""
    builder = _Builder(client_tools)
    for message in messages:
        builder.add(message)
    return builder.finish()


def content_of(content: str | Sequence[Any]) -> Content:
    if isinstance(content, str):
        return content
    return [_known_fields(part) for part in content]


class _Builder:
    def __init__(self, client_tools: Collection[str]) -> None:
        self._entries: list[Entry] = []
        self._client_tools = client_tools
        self._seen: dict[str, ag_ui.Message] = {}
        self._call_ids: set[str] = set()
        self._unanswered: dict[str, list[Call]] = {}
        """By the client's id, which a provider may have used for several calls."""
        self._early: dict[str, tuple[ag_ui.ToolMessage, str]] = {}
        self._cards: dict[str, str | None] = {}
        self._thoughts: dict[str, str] = {}

    def add(self, message: ag_ui.Message) -> None:
        message_id = self._unique_id(message)
        if message_id is None or message.role == "activity":
            return
        if message.role == "assistant":
            self._add_turn(message, message_id)
        elif message.role == "tool":
            self._add_result(message, message_id)
        elif message.role == "reasoning":
            self._thoughts[message_id] = message.content
        else:
            self._thoughts.clear()
            content = content_of(message.content)
            self._entries.append(
                Message(message_id, content, message.role, message.name, message.metadata)
            )

    def finish(self) -> list[Entry]:
        turns = (entry for entry in self._entries if isinstance(entry, Turn))
        for call in (call for turn in turns for call in turn.calls if call.result_id is None):
            # The usual id is made from the call's, which here may be of any length.
            call.result_id = _derived(call.id, 0)
            while call.result_id in self._seen:
                call.result_id = _derived(call.result_id, 0)
        return self._entries

    def _unique_id(self, message: ag_ui.Message) -> str | None:
        """None for a plain repeat. Another message under a used id is kept, under a new one."""
        message_id = message.id
        while (earlier := self._seen.setdefault(message_id, message)) is not message:
            if earlier == message:
                return None
            message_id = _derived(message_id, len(self._seen))
        return message_id

    def _add_turn(self, message: ag_ui.AssistantMessage, message_id: str) -> None:
        turn = Turn(message_id, message.content or "", echo=_echo(message.encrypted_value))
        for tool_call in message.tool_calls or ():
            # A result belongs to the latest turn that used its id.
            self._unanswered.pop(tool_call.id, None)
        for tool_call in message.tool_calls or ():
            if tool_call.function.name == CONFIRM_TOOL:
                self._cards[tool_call.id] = confirm.gated_call_id(tool_call.function.arguments)
            else:
                turn.calls.append(self._call(tool_call))
        if self._thoughts:
            turn.reasoning_id = next(iter(self._thoughts))
            turn.reasoning = "".join(self._thoughts.values())
            self._thoughts.clear()
        if turn.text or turn.calls or turn.reasoning:
            self._entries.append(turn)

    def _call(self, tool_call: ag_ui.ToolCall) -> Call:
        call_id, function = tool_call.id or "call", tool_call.function
        while call_id in self._call_ids:
            call_id = _derived(call_id, len(self._call_ids))
        self._call_ids.add(call_id)
        parses = jsontext.loads_object(function.arguments) is not None
        arguments = function.arguments if parses else "{}"
        call = Call(call_id, function.name, arguments, "unknown", result=NOT_RECORDED)
        call.echo = _echo(tool_call.encrypted_value)
        self._unanswered.setdefault(tool_call.id, []).append(call)
        if early := self._early.pop(tool_call.id, None):
            self._add_result(*early)
        return call

    def _add_result(self, message: ag_ui.ToolMessage, message_id: str) -> None:
        content, metadata = content_of(message.content), message.metadata or {}
        text = text_of(content)
        if message.tool_call_id in self._cards:
            gated = self._unanswered.get(self._cards[message.tool_call_id] or "")
            return _mark_if_declined(gated[0], text) if gated else None
        calls = self._unanswered.get(message.tool_call_id)
        if calls is None:
            self._early[message.tool_call_id] = message, message_id
        if not calls:
            return None
        status = _SETTLED.get(str(metadata.get("status")))
        if not status and calls[0].name not in self._client_tools and payload.poses_as_result(text):
            return _mark_if_declined(calls[0], text)
        call = calls.pop(0)
        call.status = status or ("failed" if message.error else "done")
        call.result, call.result_id = content or message.error or "", message_id
        call.note = metadata["note"] if isinstance(metadata.get("note"), str) else None
        return None


def _mark_if_declined(call: Call, text: str) -> None:
    answer = jsontext.loads_object(text) or {}
    if answer.get("approved") is False or answer.get("accepted") is False:
        call.status, call.result = "rejected", declined(payload.read("", answer).reason)


def _derived(taken: str, salt: int) -> str:
    """A short new id, and the same one each time that this history is read."""
    return hashlib.sha256(f"{salt}/{taken}".encode()).hexdigest()[:24]


def _echo(encrypted_value: str | None) -> dict[str, Any]:
    return (jsontext.loads_object(encrypted_value) or {}) if encrypted_value else {}


def _known_fields(model: Any) -> dict[str, Any]:
    """The protocol's models keep unknown keys, which must not be sent on."""
    known = {}
    for name, field in type(model).model_fields.items():
        if (value := getattr(model, name)) is not None:
            known[field.alias or name] = _known_fields(value) if name == "source" else value
    return known
