"""Reads a history from a file, in whichever form it was saved."""

import re
import sys
from pathlib import Path
from typing import Any

from agui_hitl.cli.history import formats
from agui_hitl.cli.history.events import EventReducer
from agui_hitl.cli.history.formats import langchain, others, responses
from agui_hitl.cli.history.losses import losses
from agui_hitl.cli.history.saved import History, errors_in
from agui_hitl.cli.history.values import FileValue, read_values
from agui_hitl.cli.terminal import Unreadable, note, one_line
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

_EVENT_TYPE = re.compile(r"[A-Z][A-Z_]+")


def read_history(file: str) -> History:
    """Read the history in a file, or raise Unreadable. The file `-` is standard input."""
    source = "standard input" if file == "-" else file
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise Unreadable(f"Cannot read {source}: {error.strerror}.") from None
    with errors_in(source):
        return _history(source, read_values(data))


def read_repaired(file: str) -> tuple[History, list[Json]]:
    """Read and repair the history in a file, and tell the user what is left out of it."""
    history = read_history(file)
    messages = history.repaired()
    for remark in [*history.remarks, *losses(history, messages, messages)]:
        note(one_line(remark))
    return history, messages


def _history(source: str, values: list[FileValue]) -> History:
    """Recognise the form in which the values hold a history, and extract it."""
    if not values:
        raise InvalidInput("there is nothing in it.")
    line, first = values[0]
    items = [(f"line {value.line}", value.data) for value in values]
    if found := _envelope(first):
        if len(values) == 1:
            return _from_envelope(source, *found)
        if not _event(first):
            raise InvalidInput(
                f"line {values[1].line}: more follows the history. Keep one in a file."
            )
    match first:
        case {"role": _}:
            pass
        case [*listed] | {"items": [*listed]} | {"events": [*listed]} if len(values) == 1:
            if isinstance(first, dict) and first.get("next"):
                raise InvalidInput("this is one page of several. Save all: threads events --json.")
            items = [(f"item {index}", item) for index, item in enumerate(listed)]
    if items and _event(items[0][1]):
        return _from_events(source, items)
    messages = [item for _, item in items]
    history = formats.translated(
        History(source, messages, is_lines=len(values) > 1, size=len(messages))
    )
    if items and not history.translated_from and not any(map(_has_role, messages)):
        raise InvalidInput(
            f"line {line}: expected messages (each with a 'role'), AG-UI events, or an object "
            "with 'messages'."
        )
    return history


def _has_role(item: Any) -> bool:
    return isinstance(item, dict) and "role" in item


def _envelope(value: Any) -> tuple[Json, str] | None:
    """Return the object that holds the messages, if there is one, and their field's name."""
    if isinstance(value, dict) and "messages" in value:
        return value, "messages"
    if state := langchain.graph_state(value):
        return state, "messages"
    return responses.envelope(value)


def _from_envelope(source: str, envelope: Json, list_name: str) -> History:
    if not isinstance(messages := envelope[list_name], list):
        raise InvalidInput(f"'{list_name}' must be an array.")
    if envelope.get("format", 1) != 1 and isinstance(envelope["format"], int):
        raise InvalidInput(f"its format, {envelope['format']}, needs a newer agui-hitl.")
    # Drop `resume`, since a repaired request must not answer a pause.
    envelope = {key: value for key, value in envelope.items() if key != "resume"}
    return formats.translated(
        History(source, messages, envelope, size=len(messages), list_name=list_name)
    )


def _from_events(source: str, items: list[tuple[str, Any]]) -> History:
    reducer = EventReducer()
    for place, item in items:
        try:
            if (event := _event(item)) is None:
                raise InvalidInput("expected an AG-UI event, as those before it are.")
            reducer.add(event, place)
        except InvalidInput as error:
            raise InvalidInput(f"{place}: {error}") from None
    messages, remarks = reducer.messages, reducer.remarks()
    if not messages and not reducer.has_snapshot:
        raise InvalidInput("its events hold no messages.")
    if not reducer.has_snapshot:
        remarks.append(f"{source} has no MESSAGES_SNAPSHOT, so it holds only what the server said.")
    others.refuse(messages)
    known = {"threadId": reducer.thread_id, "state": reducer.state}
    envelope = {key: value for key, value in known.items() if value}
    return History(source, messages, envelope, size=len(messages), remarks=remarks)


def _event(item: Any) -> Json | None:
    """Return the AG-UI event that an item is, or that it holds as an entry of the event log."""
    match item:
        case {"event": dict(inner)}:
            return _event(inner)
        case {"type": str(kind)} if _EVENT_TYPE.fullmatch(kind):
            return dict(item)
    return None
