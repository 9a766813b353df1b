"""The AG-UI events that we send.

They are structs, not the protocol package's models, because one is made for each token. The tests
check every frame against that package.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from agui_hitl.core.patches import make_patch
from agui_hitl.core.values import Usage


class Event(Struct, tag_field="type", rename="camel", omit_defaults=True):
    """An event. It is encoded with `type` first and no unset fields: clients throw on a null."""


class Attributed(Event, kw_only=True):
    """An event that may be a sub-agent's."""

    subagent_run_id: str | None = None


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


class TextStart(Attributed, tag="TEXT_MESSAGE_START"):
    message_id: str
    role: Literal["assistant"]


class TextContent(Attributed, tag="TEXT_MESSAGE_CONTENT"):
    message_id: str
    delta: str


class TextEnd(Attributed, tag="TEXT_MESSAGE_END"):
    message_id: str


class ReasoningStart(Attributed, tag="REASONING_START"):
    message_id: str


class ReasoningMessageStart(Attributed, tag="REASONING_MESSAGE_START"):
    message_id: str
    role: Literal["reasoning"]


class ReasoningContent(Attributed, tag="REASONING_MESSAGE_CONTENT"):
    message_id: str
    delta: str


class ReasoningMessageEnd(Attributed, tag="REASONING_MESSAGE_END"):
    message_id: str


class ReasoningEnd(Attributed, tag="REASONING_END"):
    message_id: str


class CallStart(Attributed, tag="TOOL_CALL_START"):
    tool_call_id: str
    tool_call_name: str
    parent_message_id: str


class CallArgs(Attributed, tag="TOOL_CALL_ARGS"):
    tool_call_id: str
    delta: str


class CallEnd(Attributed, tag="TOOL_CALL_END"):
    tool_call_id: str


class CallResult(Attributed, tag="TOOL_CALL_RESULT"):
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


class ActivitySnapshot(Attributed, tag="ACTIVITY_SNAPSHOT"):
    message_id: str
    activity_type: str
    content: dict[str, Any]


class ActivityDelta(Event, tag="ACTIVITY_DELTA"):
    message_id: str
    activity_type: str
    patch: list[dict[str, Any]]


class Custom(Event, tag="CUSTOM"):
    name: str
    value: Any


class SubagentStarted(Event, tag="SUBAGENT_STARTED"):
    subagent_run_id: str
    name: str
    parent_tool_call_id: str
    parent_subagent_run_id: str | None = None


class SubagentFinished(Event, tag="SUBAGENT_FINISHED"):
    subagent_run_id: str
    outcome: dict[str, Any]


class SubagentError(Event, tag="SUBAGENT_ERROR"):
    subagent_run_id: str
    message: str
    code: str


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
        | SubagentStarted
        | SubagentFinished
        | SubagentError
    )


Brackets = tuple[list[Event], list[Event]]
"""The events that open a streamed message, and those that close it."""


def attributed(event: Event, subagent: str | None) -> Event:
    """The event as a sub-agent's, which is named by the id of the call that it works on."""
    is_theirs = subagent and isinstance(event, Attributed)
    return replace(event, subagent_run_id=subagent) if is_theirs else event


def suspended(subagent: str, interrupts: Sequence[str] = ()) -> SubagentFinished:
    own = {"interruptIds": interrupts} if interrupts else {}
    return SubagentFinished(subagent, {"type": "suspended", **own})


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
