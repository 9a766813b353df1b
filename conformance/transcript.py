"""The message list of a client, kept as @ag-ui/client 1.0.5 keeps it."""

from copy import deepcopy

from .history import text_of
from .verdicts import Json


class Transcript:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self._chunked_id = ""

    @property
    def calls(self) -> list[Json]:
        return [call for message in self.messages for call in message.get("toolCalls") or ()]

    @property
    def unanswered(self) -> list[Json]:
        return [call for call in self.calls if self.result(call["id"]) is None]

    def call(self, call_id: str | None) -> Json | None:
        return next((call for call in reversed(self.calls) if call["id"] == call_id), None)

    def result(self, call_id: str) -> str | None:
        """What the page shows as a call's result. The first one wins."""
        results = (m for m in self.messages if m.get("toolCallId") == call_id)
        return next(map(text_of, results), None)

    def text(self, role: str) -> str:
        return "\n".join(text_of(m) for m in self.messages if m["role"] == role)

    def add(self, message: Json) -> None:
        self.messages.append(message)
        self._move_results()

    def apply(self, event: Json) -> None:
        kind = event["type"]
        if kind.endswith("_CHUNK"):
            # A chunk without an id continues the one before it.
            key = "toolCallId" if kind == "TOOL_CALL_CHUNK" else "messageId"
            self._chunked_id = event.get(key) or self._chunked_id
            event = {**event, key: self._chunked_id}
        if kind == "MESSAGES_SNAPSHOT":
            self._merge(deepcopy(event["messages"]))
        elif kind.startswith(("TEXT_MESSAGE_", "REASONING_MESSAGE_")) and not kind.endswith("END"):
            role = "reasoning" if kind.startswith("REASONING") else event.get("role", "assistant")
            message = self._message(event["messageId"], role)
            message["content"] = message.get("content", "") + event.get("delta", "")
        elif kind in ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK"):
            self._extend_call(event)
        elif kind == "TOOL_CALL_RESULT":
            message = self._message(event["messageId"], "tool")
            message.update(toolCallId=event["toolCallId"], content=event["content"])
            self._move_results()
        elif kind == "REASONING_ENCRYPTED_VALUE":
            for entity in self.calls if event["subtype"] == "tool-call" else self.messages:
                if entity["id"] == event["entityId"]:
                    entity["encryptedValue"] = event["encryptedValue"]

    def _message(self, message_id: str, role: str) -> Json:
        for message in self.messages:
            if message["id"] == message_id:
                return message
        self.messages.append({"id": message_id, "role": role})
        return self.messages[-1]

    def _extend_call(self, event: Json) -> None:
        call = self.call(event["toolCallId"])
        if call is None:
            function = {"name": event.get("toolCallName", ""), "arguments": ""}
            call = {"id": event["toolCallId"], "type": "function", "function": function}
            parent = self._message(event.get("parentMessageId") or call["id"], "assistant")
            parent["toolCalls"] = [*(parent.get("toolCalls") or ()), call]
        elif event["type"] == "TOOL_CALL_START":
            call["function"]["arguments"] = ""
        call["function"]["arguments"] += event.get("delta", "")

    def _merge(self, snapshot: list[Json]) -> None:
        """Known messages keep their place, new ones go to the end, the others are dropped."""
        incoming = {message["id"]: message for message in snapshot}
        keep_reasoning = all(message["role"] != "reasoning" for message in snapshot)
        kept = [
            incoming.pop(message["id"], message)
            for message in self.messages
            if message["id"] in incoming or (keep_reasoning and message["role"] == "reasoning")
        ]
        self.messages = [*kept, *incoming.values()]
        self._move_results()

    def _move_results(self) -> None:
        """Put each result behind the message that made its call."""
        groups: list[list[Json]] = []
        group_of_call: dict[str, list[Json]] = {}
        for message in self.messages:
            if message.get("toolCallId") in group_of_call:
                group_of_call[message["toolCallId"]].append(message)
                continue
            groups.append([message])
            group_of_call.update({c["id"]: groups[-1] for c in message.get("toolCalls") or ()})
        self.messages = [message for group in groups for message in group]
