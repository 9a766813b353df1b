"""Rebuilds a history from a capture of AG-UI events."""

from typing import Any

import jsonpatch

from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json


class EventReducer:
    """Applies AG-UI events in order, to get the messages and state that a client would hold."""

    def __init__(self) -> None:
        self.messages: list[Any] = []
        self.state: Any = None
        self.thread_id: str | None = None
        self.has_snapshot = False
        """Whether any event held the history itself. If none did, only the replies are known."""
        self._by_id: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}
        self._open_message = self._open_call = ""

    def add(self, event: Json) -> None:
        kind = event["type"]
        try:
            self._add(kind, event)
        except KeyError as error:
            raise InvalidInput(f"this {kind} event lacks {error}, or follows no start.") from None
        except (TypeError, AttributeError):
            raise InvalidInput(f"this {kind} event has a field of the wrong type.") from None
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            raise InvalidInput(f"this {kind} event does not fit the state before it.") from None

    def _add(self, kind: str, event: Json) -> None:
        match kind:
            case "RUN_STARTED":
                self._start(event)
            case "MESSAGES_SNAPSHOT":
                self._replace_messages(event["messages"])
            case "STATE_SNAPSHOT":
                self.state = event["snapshot"]
            # A capture that begins in mid-thread can have deltas to an unknown state. Skip those.
            case "STATE_DELTA" if self.state is not None:
                self.state = jsonpatch.apply_patch(self.state, event["delta"])
            case "TEXT_MESSAGE_START":
                self._message(event["messageId"], event.get("role") or "assistant")
            case "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                self._write(event, event.get("role") or "assistant")
            case "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK":
                self._write(event, "reasoning")
            case "TOOL_CALL_START":
                self._call(event)
            case "TOOL_CALL_ARGS":
                self._calls[event["toolCallId"]]["arguments"] += event["delta"]
            case "TOOL_CALL_CHUNK":
                if event.get("toolCallId") not in (None, self._open_call):
                    self._call(event)
                self._calls[self._open_call]["arguments"] += event.get("delta") or ""
            case "TOOL_CALL_RESULT":
                result = {"toolCallId": event["toolCallId"], "content": event["content"]}
                self._message(event["messageId"], "tool").update(result)

    def _start(self, event: Json) -> None:
        thread_id = event.get("threadId")
        if self.thread_id and thread_id and thread_id != self.thread_id:
            raise InvalidInput("another thread begins here. Keep one thread in the file.")
        self.thread_id = thread_id or self.thread_id
        if (given := event.get("input") or {}).get("messages"):
            # Some runtimes list only the messages that are new in this run.
            new = [each for each in given["messages"] if each.get("id") not in self._by_id]
            self._replace_messages(self.messages + new)
            self.state = given.get("state", self.state)

    def _replace_messages(self, messages: list[Any]) -> None:
        if not isinstance(messages, list):
            raise TypeError
        self.messages, self.has_snapshot = messages, True
        self._by_id = {each.get("id"): each for each in messages}

    def _message(self, id: str, role: str) -> Json:
        if id not in self._by_id:
            self._by_id[id] = {"id": id, "role": role}
            self.messages.append(self._by_id[id])
        return self._by_id[id]

    def _write(self, event: Json, role: str) -> None:
        self._open_message = event.get("messageId") or self._open_message
        message = self._message(self._open_message, role)
        message["content"] = (message.get("content") or "") + (event.get("delta") or "")

    def _call(self, event: Json) -> None:
        id = self._open_call = event["toolCallId"]
        self._calls[id] = {"name": event["toolCallName"], "arguments": ""}
        message = self._message(event.get("parentMessageId") or id, "assistant")
        others = [call for call in message.get("toolCalls") or () if call.get("id") != id]
        message["toolCalls"] = [
            *others,
            {"id": id, "type": "function", "function": self._calls[id]},
        ]
