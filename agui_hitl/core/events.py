"""The AG-UI events that we send.

They are structs, not the protocol package's models, because one is made for each token. The tests
check every frame against that package.
"""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from agui_hitl.core.patches import make_patch
from agui_hitl.core.values import Usage


class Event(Struct, tag_field="type", rename="camel", omit_defaults=True):
    """An event. It is encoded with `type` first and no unset fields: clients throw on a null."""


class RunStarted(Event, tag="RUN_STARTED"):
    thread_id: str
    run_id: str
    protocol_version: str | None = None
    input: dict[str, Any] | None = None


class RunFinished(Event, tag="RUN_FINISHED"):
    thread_id: str
    run_id: str
    outcome: dict[str, Any] | None = None
    usage: list[Usage] = []
    metadata: dict[str, Any] | None = None


class RunError(Event, tag="RUN_ERROR"):
    message: str
    code: str


class TextStart(Event, tag="TEXT_MESSAGE_START"):
    message_id: str
    role: Literal["assistant"]


class TextContent(Event, tag="TEXT_MESSAGE_CONTENT"):
    message_id: str
    delta: str


class TextEnd(Event, tag="TEXT_MESSAGE_END"):
    message_id: str


class ReasoningStart(Event, tag="REASONING_START"):
    message_id: str


class ReasoningMessageStart(Event, tag="REASONING_MESSAGE_START"):
    message_id: str
    role: Literal["reasoning"]


class ReasoningContent(Event, tag="REASONING_MESSAGE_CONTENT"):
    message_id: str
    delta: str


class ReasoningMessageEnd(Event, tag="REASONING_MESSAGE_END"):
    message_id: str


class ReasoningEnd(Event, tag="REASONING_END"):
    message_id: str


class CallStart(Event, tag="TOOL_CALL_START"):
    tool_call_id: str
    tool_call_name: str
    parent_message_id: str


class CallArgs(Event, tag="TOOL_CALL_ARGS"):
    tool_call_id: str
    delta: str


class CallEnd(Event, tag="TOOL_CALL_END"):
    tool_call_id: str


class CallResult(Event, tag="TOOL_CALL_RESULT"):
    message_id: str
    tool_call_id: str
    content: str
    role: Literal["tool"]


class StateSnapshot(Event, tag="STATE_SNAPSHOT"):
    snapshot: Any


class StateDelta(Event, tag="STATE_DELTA"):
    delta: list[dict[str, Any]]


class MessagesSnapshot(Event, tag="MESSAGES_SNAPSHOT"):
    messages: list[dict[str, Any]]


class ActivitySnapshot(Event, tag="ACTIVITY_SNAPSHOT"):
    message_id: str
    activity_type: str
    content: dict[str, Any]


class Custom(Event, tag="CUSTOM"):
    name: str
    value: Any


class Logged(Struct, rename="camel"):
    """An event in a thread's log, with its place there. The log holds no snapshots."""

    seq: int
    run_id: str | None
    event: (
        RunStarted
        | RunFinished
        | RunError
        | TextStart
        | TextContent
        | TextEnd
        | ReasoningStart
        | ReasoningMessageStart
        | ReasoningContent
        | ReasoningMessageEnd
        | ReasoningEnd
        | CallStart
        | CallArgs
        | CallEnd
        | CallResult
        | StateDelta
        | ActivitySnapshot
        | Custom
    )


Brackets = tuple[list[Event], list[Event]]
"""The events that open a streamed message, and those that close it."""


def text_brackets(message_id: str) -> Brackets:
    return [TextStart(message_id, "assistant")], [TextEnd(message_id)]


def reasoning_brackets(message_id: str) -> Brackets:
    return (
        [ReasoningStart(message_id), ReasoningMessageStart(message_id, "reasoning")],
        [ReasoningMessageEnd(message_id), ReasoningEnd(message_id)],
    )


def call_events(call_id: str, name: str, arguments: str, message_id: str) -> list[Event]:
    return [CallStart(call_id, name, message_id), CallArgs(call_id, arguments), CallEnd(call_id)]


def progress(call_id: str, tool_name: str, value: Any) -> ActivitySnapshot:
    content = {"toolCallId": call_id, "toolName": tool_name, "progress": value}
    return ActivitySnapshot(f"progress-{call_id}", "tool_progress", content)


def predict_state(predictions: Mapping[str, Mapping[str, str]]) -> Custom:
    """Tell a client which argument of each tool to show under which key of the state."""
    value = [
        {"state_key": key, "tool": tool, "tool_argument": argument}
        for tool, predicted in predictions.items()
        for key, argument in predicted.items()
    ]
    return Custom("PredictState", value)


def state_delta(before: Any, after: Any) -> StateDelta:
    return StateDelta(make_patch(before, after))
