"""Rebuilds a history from a capture of AG-UI events, as the reference client does.

It is more lenient than that client, because a capture may begin in the middle of a run.
"""

import re
from collections import Counter
from typing import Any

import jsonpatch

from agui_hitl.cli.history.conversion import get_field
from agui_hitl.cli.history.texts import Kept, excerpt, left_out, texts
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

_WITHOUT_CONTENT = re.compile(r"(STEP|SUBAGENT)_[A-Z]+|(REASONING|THINKING)_(START|END)")
_SNAKE_CASE = re.compile(r"_([a-z])")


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
        self._restarted: set[str] = set()
        """The calls that are streamed again. Their next arguments replace the earlier ones."""
        self._streaming: set[str] = set()
        self._open: dict[tuple[str, str | None], str] = {}
        """The id that a chunk without one continues, for each kind of chunk and each sub-agent."""
        self._place = ""
        self._remarks: list[str] = []
        self._replaced: list[tuple[str, Any]] = []
        self._skipped: Counter[str] = Counter()
        self._run_without_input: str | None = None

    def add(self, event: Json, place: str) -> None:
        kind, self._place = event["type"], place
        # A Python server's own log has the models' field names, and nulls.
        fields = {
            _SNAKE_CASE.sub(lambda letter: letter[1].upper(), key): value
            for key, value in event.items()
            if value is not None or key == "snapshot"
        }
        try:
            self._add(kind, fields)
        except KeyError as error:
            raise InvalidInput(f"this {kind} event lacks {error}, or follows no start.") from None
        except (TypeError, AttributeError):
            raise InvalidInput(f"this {kind} event has a field of the wrong type.") from None

    def remarks(self) -> list[str]:
        """Say what the events held that the messages do not."""
        kept, remarks = Kept(self.messages), list(self._remarks)
        for what, value in self._replaced:
            remarks += [left_out(what, text) for _, text in kept.missing(value)]
        if self._skipped:
            counts = ", ".join(f"{count} {kind}" for kind, count in self._skipped.items())
            remarks.append(f"Left out events that are not part of any message: {counts}.")
        if self.has_snapshot and self._run_without_input:
            remarks.append(
                f"The run at {self._run_without_input} has no input and no snapshot, "
                "so what the user said in it is missing."
            )
        return remarks

    def _add(self, kind: str, event: Json) -> None:
        match kind:
            case "RUN_STARTED":
                self._start_run(event)
            case "RUN_FINISHED":
                self._replaced.append((f"the run's result at {self._place}", event.get("result")))
            case "RUN_ERROR":
                cause = excerpt(str(event.get("message", "")))
                self._remarks.append(f"A run failed at {self._place}: {cause}")
            case "MESSAGES_SNAPSHOT":
                self._take_snapshot(event["messages"])
            case "STATE_SNAPSHOT":
                self.state = event["snapshot"]
            case "STATE_DELTA":
                self.state = self._patched(self.state, event["delta"], kind)
            case "TOOL_CALL_START":
                self._start_call(event["toolCallId"], event)
            case "TOOL_CALL_ARGS":
                self._add_arguments(event["toolCallId"], event["delta"])
            case "TOOL_CALL_END":
                self._streaming.discard(event["toolCallId"])
                self._restarted.discard(event["toolCallId"])
            case "TOOL_CALL_CHUNK":
                self._add_call_chunk(event)
            case "TOOL_CALL_RESULT":
                self._add_result(event)
            case "REASONING_ENCRYPTED_VALUE":
                owners = self._calls if event.get("subtype") == "tool-call" else self._by_id
                owners.get(event["entityId"], {})["encryptedValue"] = event["encryptedValue"]
            case "ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA":
                self._add_activity(kind, event)
            case _ if kind.startswith("TEXT_MESSAGE_"):
                self._write(kind, event, event.get("role") or "assistant")
            case _ if kind.startswith("REASONING_MESSAGE_"):
                self._write(kind, event, "reasoning")
            case _ if kind.startswith("THINKING_TEXT_MESSAGE_"):
                # These came before the reasoning events, and have no ids.
                if kind.endswith("_START") or ("reasoning", None) not in self._open:
                    event.setdefault("messageId", f"thinking at {self._place}")
                self._write(kind, event, "reasoning")
            case _ if not _WITHOUT_CONTENT.fullmatch(kind):
                self._skipped[kind] += 1

    def _start_run(self, event: Json) -> None:
        thread_id = event.get("threadId")
        if self.thread_id and thread_id and thread_id != self.thread_id:
            raise InvalidInput("another thread begins here. Keep one thread in the file.")
        self.thread_id = thread_id or self.thread_id
        self._open.clear()
        self._streaming.clear()
        self._restarted.clear()
        given = event.get("input") or {}
        if not given.get("messages"):
            self._run_without_input = self._run_without_input or self._place
            return
        # Some runtimes list only the messages that are new in this run.
        new = [each for each in given["messages"] if each.get("id") not in self._by_id]
        for each in given["messages"]:
            if self._by_id.get(each.get("id"), each) != each:
                what = f"the other version of message {each.get('id')!r} at {self._place}"
                self._replaced.append((what, each))
        self._set_messages(self.messages + new)
        self.state = given.get("state", self.state)

    def _take_snapshot(self, snapshot: list[Any]) -> None:
        """Replace the messages, but keep reasoning and activities if the snapshot has none.

        The order is the snapshot's. The client keeps its own, but it also holds the user's
        messages, which a capture first meets here.
        """
        if not isinstance(snapshot, list):
            raise TypeError
        by_id = {each.get("id"): each for each in snapshot}
        own_roles = {"reasoning", "activity"} - {each.get("role") for each in snapshot}
        before: dict[Any, list[Json]] = {}
        waiting: list[Json] = []
        for message in self.messages:
            id = message.get("id")
            if id in by_id:
                before.setdefault(id, []).extend(waiting)
                waiting = []
            elif message.get("role") in own_roles:
                waiting.append(message)
                continue
            if by_id.get(id) != message and any(texts(message)):
                what = f"message {id!r}, which the snapshot at {self._place} replaced"
                self._replaced.append((what, message))
        merged = [one for each in snapshot for one in [*before.pop(each.get("id"), ()), each]]
        self._set_messages(merged + waiting)
        self._run_without_input = None

    def _set_messages(self, messages: list[Any]) -> None:
        self.messages, self.has_snapshot = messages, True
        self._by_id = {each["id"]: each for each in reversed(messages) if "id" in each}
        self._calls = {
            call.get("id"): call
            for each in messages
            for call in get_field(each, "tool_calls") or ()
        }

    def _message(self, id: str, role: str) -> Json:
        if id not in self._by_id:
            self._by_id[id] = {"id": id, "role": role}
            self.messages.append(self._by_id[id])
        return self._by_id[id]

    def _continued(self, kind: str, event: Json, field: str) -> str:
        """Return the id that an event names, or else that of the stream which it continues."""
        lane = kind, event.get("subagentRunId")
        if id := event.get(field):
            self._open[lane] = id
        elif lane not in self._open:
            candidates = [each for each in self._open if each[0] == kind]
            if len(candidates) != 1:
                raise KeyError(field)
            [lane] = candidates
        return self._open[lane]

    def _write(self, kind: str, event: Json, role: str) -> None:
        id = self._continued("reasoning" if role == "reasoning" else "text", event, "messageId")
        if kind.endswith("_END") and id not in self._by_id:
            return
        delta = event["delta"] if kind.endswith("_CONTENT") else event.get("delta", "")
        message = self._message(id, role)
        if message.get("role") == "activity":
            self._replaced.append((f"text for an activity at {self._place}", delta))
            return
        message["content"] = (message.get("content") or "") + delta
        if "name" in event:
            message.setdefault("name", event["name"])
        _merge_metadata(message, event)

    def _add_call_chunk(self, event: Json) -> None:
        id = self._continued("call", event, "toolCallId")
        if id not in self._streaming:
            self._start_call(id, event)
        if "delta" in event:
            self._add_arguments(id, event["delta"])

    def _start_call(self, id: str, event: Json) -> None:
        name = event["toolCallName"]
        if id in self._calls:
            self._calls[id]["function"]["name"] = name
            if id not in self._streaming:
                self._restarted.add(id)
        else:
            parent = event.get("parentMessageId") or id
            if self._by_id.get(parent, {}).get("role", "assistant") != "assistant":
                parent = id
            function = {"name": name, "arguments": ""}
            self._calls[id] = {"id": id, "type": "function", "function": function}
            message = self._message(parent, "assistant")
            message["toolCalls"] = [*(get_field(message, "tool_calls") or ()), self._calls[id]]
        self._streaming.add(id)

    def _add_arguments(self, id: str, delta: str) -> None:
        function = self._calls[id]["function"]
        if id in self._restarted:
            self._restarted.remove(id)
            what = f"the arguments that call {id!r} had before {self._place}"
            self._replaced.append((what, function["arguments"]))
            function["arguments"] = ""
        function["arguments"] += delta

    def _add_result(self, event: Json) -> None:
        id, call_id = event["messageId"], event["toolCallId"]
        result: Json = {"id": id, "role": "tool", "toolCallId": call_id}
        same = (each for each in self.messages if result.items() <= each.items())
        if id in self._by_id and (earlier := next(same, None)):
            what = f"the result that call {call_id!r} had before {self._place}"
            self._replaced.append((what, earlier.get("content")))
            result = earlier
        else:
            self.messages.insert(self._place_for_result(call_id), result)
            self._by_id.setdefault(id, result)
        result["content"] = event["content"]
        _merge_metadata(result, event)

    def _place_for_result(self, call_id: str) -> int:
        """A result goes after its call and that turn's other results, however late it comes."""
        place = len(self.messages)
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if any(call.get("id") == call_id for call in get_field(message, "tool_calls") or ()):
                return place
            if message.get("role") not in ("tool", "activity"):
                place = index
        return len(self.messages)

    def _add_activity(self, kind: str, event: Json) -> None:
        message = self._message(event["messageId"], "activity")
        if message.get("role") != "activity":
            self._skipped[kind] += 1
        elif kind == "ACTIVITY_DELTA":
            message["content"] = self._patched(message.get("content"), event["patch"], kind)
        elif event.get("replace", True) or "content" not in message:
            message.update(activityType=event["activityType"], content=event["content"])

    def _patched(self, value: Any, patch: Any, kind: str) -> Any:
        try:
            return jsonpatch.apply_patch({} if value is None else value, list(patch))
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            self._remarks.append(
                f"Left out the {kind} at {self._place}, which does not fit the value before it."
            )
            return value


def _merge_metadata(message: Json, event: Json) -> None:
    if "metadata" in event:
        message["metadata"] = (message.get("metadata") or {}) | event["metadata"]
