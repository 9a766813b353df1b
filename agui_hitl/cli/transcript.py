"""Prints a conversation, from whole messages or from the events of a run."""

from collections.abc import Iterable
from typing import Any

import click

from agui_hitl.cli.terminal import hanging, one_line
from agui_hitl.core.calls import INTERIM
from agui_hitl.core.jsontext import Json, loads_object
from agui_hitl.core.values import CONFIRM_TOOL, shorten

_INDENT = 11
_PROGRESS_CHARS = 200
_COLOURS = {"user": "cyan", "assistant": "green", "call": "magenta", "result": "magenta"}


class Transcript:
    """Prints each message, call and result once, even if both an event and a snapshot hold it."""

    def __init__(self, result_chars: int | None = None) -> None:
        self._result_chars = result_chars
        self._shown: set[tuple[str, str]] = set()
        self._open_calls: dict[str, tuple[str, list[str]]] = {}
        self._streaming: str | None = None
        self._speakers: dict[str | None, str] = {None: "assistant"}
        """The names of sub-agents, by their `subagentRunId`."""

    def skip(self, message_id: str) -> None:
        """Mark a message as printed, because the user has just typed it."""
        self._is_new("text", message_id)

    def event(self, event: Json) -> None:
        match event:
            case {"type": "SUBAGENT_STARTED", "subagentRunId": id, "name": name}:
                self._speakers[id] = name[: _INDENT - 1]
            case {"type": "TEXT_MESSAGE_START", "messageId": id} if self._is_new("text", id):
                self.end_line()
                self._streaming = id
                click.echo(_label(self._speakers[event.get("subagentRunId")]), nl=False)
            case {"type": "TEXT_MESSAGE_CONTENT", "messageId": id} if id == self._streaming:
                click.echo(hanging(event["delta"], _INDENT), nl=False)
            case {"type": "TEXT_MESSAGE_END"}:
                self.end_line()
            case {"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name}:
                self._open_calls[id] = name, []
            case {"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": piece}:
                self._open_calls[id][1].append(piece)
            case {"type": "TOOL_CALL_END", "toolCallId": id}:
                name, pieces = self._open_calls.pop(id)
                # A call that broke off is printed from the snapshot, if it was stored.
                if loads_object(arguments := "".join(pieces)) is not None:
                    self._call(id, name, arguments)
            case {"type": "ACTIVITY_SNAPSHOT", "content": {"progress": progress}}:
                self._print("progress", shorten(one_line(progress), _PROGRESS_CHARS))
            case {"type": "TOOL_CALL_RESULT"}:
                self._result(event)
            case {"type": "MESSAGES_SNAPSHOT"}:
                self.messages(event["messages"])

    def messages(self, messages: Iterable[Json]) -> None:
        for message in messages:
            if message["role"] == "tool":
                self._result(message)
            elif message["role"] in ("reasoning", "activity"):
                continue
            elif message.get("content") and self._is_new("text", message["id"]):
                self._print(message["role"], as_text(message["content"]))
            for call in message.get("toolCalls", ()):
                self._call(call["id"], call["function"]["name"], call["function"]["arguments"])

    def end_line(self) -> None:
        """End the line of a reply that is still streaming, if there is one."""
        if self._streaming:
            self._streaming = None
            click.echo()

    def _call(self, id: str, name: str, arguments: str) -> None:
        if name != CONFIRM_TOOL and self._is_new("call", id):
            self._print("call", one_line(f"{name} {arguments}"))

    def _result(self, result: Json) -> None:
        text = as_text(result["content"])
        if self._is_new("interim" if text in INTERIM.values() else "result", result["toolCallId"]):
            self._print("result", shorten(text, self._result_chars or len(text)))

    def _print(self, label: str, text: str) -> None:
        self.end_line()
        click.echo(_label(label) + hanging(text, _INDENT))

    def _is_new(self, kind: str, id: str) -> bool:
        is_new = (kind, id) not in self._shown
        self._shown.add((kind, id))
        return is_new


def as_text(content: Any) -> str:
    """Return a message's content as text, with a placeholder for each attachment."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", f"[{part['type']}]") for part in content)


def _label(label: str) -> str:
    return click.style(one_line(label).ljust(_INDENT), fg=_COLOURS.get(label))
