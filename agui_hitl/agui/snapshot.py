"""Writing a transcript as the AG-UI messages of a snapshot."""

from collections.abc import Iterable, Mapping, Sequence

from agui_hitl.agui import work
from agui_hitl.approvals import view
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import Call, flattened
from agui_hitl.core.collector import in_bulk
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread


def of(thread: Thread, *, with_parts: bool = True) -> list[Json]:
    """List a thread's messages, with the work of its sub-agents."""
    return messages(thread.transcript, with_parts=with_parts, subturns=thread.subturns)


@in_bulk
def messages(
    transcript: Iterable[Entry],
    *,
    with_parts: bool = True,
    subturns: Mapping[str, Sequence[Turn]] | None = None,
) -> list[Json]:
    """List the messages, with each result after its call. No field is null: clients throw on it.

    Args:
        with_parts: Whether a tool's content parts are sent as such. Clients before 1.0 throw on it.
    """
    found: list[Json] = []
    for entry in transcript:
        if isinstance(entry, Message):
            found.append(_said(entry))
            continue
        if entry.reasoning:
            thought = {"id": entry.reasoning_message_id, "role": "reasoning"}
            found.append(thought | {"content": entry.reasoning})
        if entry.text or entry.calls or entry.reasoning:
            found.append(_turn(entry))
            for call in entry.calls:
                if call.progress is not None:
                    found.append(_activity(events.progress(call.id, call.name, call.progress)))
                if subturns is not None and work.was_delegated(call, subturns):
                    found.append(_activity(work.activity(call, subturns)))
                if call.shows_result:
                    found.append(_result(call, with_parts))
    return found


def _said(entry: Message) -> Json:
    message: Json = {"id": entry.id, "role": entry.role, "content": entry.content}
    if entry.name:
        message["name"] = entry.name
    if entry.metadata:
        message["metadata"] = entry.metadata
    return message


def _turn(turn: Turn) -> Json:
    message: Json = {"id": turn.id, "role": "assistant"}
    if turn.text or not turn.calls:
        message["content"] = turn.text
    if turn.calls:
        message["toolCalls"] = [_call(call) for call in turn.calls]
    if turn.echo:
        message["encryptedValue"] = jsontext.dumps(turn.echo)
    return message


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    described: Json = {"id": call.id, "type": "function", "function": function}
    # Carried along, so that a replay on a new thread gives the provider the same history.
    if call.echo:
        described["encryptedValue"] = jsontext.dumps(call.echo)
    return described


def _activity(event: events.ActivitySnapshot) -> Json:
    kind = {"role": "activity", "activityType": event.activity_type}
    return {"id": event.message_id, **kind, "content": event.content}


def result_as_text(call: Call) -> str:
    return flattened(call.result, "this client cannot be sent it")


def _result(call: Call, with_parts: bool) -> Json:
    metadata: Json = {"status": call.status}
    if call.note:
        metadata["note"] = call.note
    if call.structured is not None:
        metadata["structured"] = call.structured
    if call.background:
        metadata["background"] = True
    if call.joined:
        metadata["joined"] = call.joined
    if call.approval:
        metadata["approval"] = view.receipt(call)
    as_text = not with_parts and call.has_parts_from_tool
    message = {
        "id": call.message_id,
        "role": "tool",
        "toolCallId": call.id,
        "content": result_as_text(call) if as_text else call.result,
        "metadata": metadata,
    }
    went_wrong = not (call.status == "done" or call.is_open or call.joined)
    return message | {"error": call.status} if went_wrong else message
