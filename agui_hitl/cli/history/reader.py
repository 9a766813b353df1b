"""A history from a file, in whichever form it was saved."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agui_hitl.agui import repair, snapshot
from agui_hitl.agui.messages import read_messages
from agui_hitl.cli.exits import Unreadable
from agui_hitl.cli.history.events import Fold
from agui_hitl.cli.history.spelling import as_ag_ui
from agui_hitl.cli.history.values import Value, read_values
from agui_hitl.cli.terminal import note
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Limits

_EVENT_TYPE = re.compile(r"[A-Z][A-Z_]+")
_NO_LIMITS = Limits(messages=sys.maxsize, id_chars=sys.maxsize)


@dataclass
class History:
    source: str
    messages: list[Any]
    """As they were written, faults and all."""
    envelope: Json | None = None
    """The object that held them."""
    is_lines: bool = False
    """One message to a line."""

    @property
    def thread_id(self) -> Any:
        return self._field("threadId", str) or self._field("thread_id", str)

    @property
    def agent(self) -> Any:
        return self._field("agent", str)

    @property
    def state(self) -> Any:
        return self._field("state", object)

    @property
    def context(self) -> Any:
        return self._field("context", list) or []

    @property
    def client_tools(self) -> list[str]:
        """A front-end tool's real result may look like an approval."""
        tools = self._field("tools", list) or ()
        return [tool["name"] for tool in tools if isinstance(tool, dict) and "name" in tool]

    def repaired(self) -> list[Json]:
        """AG-UI messages in which each call is followed by its result, and no approval is left."""
        with _located(self.source):
            messages = read_messages(as_ag_ui(self.messages), _NO_LIMITS)
        return snapshot.messages(repair.transcript(messages, self.client_tools))

    def _field(self, name: str, kind: type) -> Any:
        value = (self.envelope or {}).get(name)
        return value if isinstance(value, kind) else None


def read_history(file: str) -> History:
    """`-` is standard input."""
    source = "standard input" if file == "-" else file
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise Unreadable(f"Cannot read {source}: {error.strerror}.") from None
    with _located(source):
        return _history(source, read_values(data))


def _history(source: str, values: list[Value]) -> History:
    if not values:
        raise InvalidInput("there is nothing in it.")
    line, first = values[0]
    items = [(f"line {value.line}", value.data) for value in values]
    match first:
        case {"messages": messages} if len(values) == 1:
            return _enveloped(source, first, messages)
        case {"messages": _} if not _event(first):
            raise InvalidInput(
                f"line {values[1].line}: more follows the history. Keep one in a file."
            )
        case [*listed] | {"items": [*listed]} if len(values) == 1:
            if isinstance(first, dict) and first.get("next"):
                raise InvalidInput("this is one page of several. Save all: threads events --json.")
            items = [(f"item {index}", item) for index, item in enumerate(listed)]
    if items and _event(items[0][1]):
        return _folded(source, items)
    if items and not any(isinstance(item, dict) and "role" in item for _, item in items):
        raise InvalidInput(
            f"line {line}: expected messages (each with a 'role'), AG-UI events, or an object "
            "with 'messages'."
        )
    return History(source, [item for _, item in items], is_lines=len(values) > 1)


def _enveloped(source: str, envelope: Json, messages: Any) -> History:
    if not isinstance(messages, list):
        raise InvalidInput("'messages' must be an array.")
    if envelope.get("format", 1) != 1 and isinstance(envelope["format"], int):
        raise InvalidInput(f"its format, {envelope['format']}, needs a newer agui-hitl.")
    # A repaired request must not answer a pause.
    return History(source, messages, {k: value for k, value in envelope.items() if k != "resume"})


def _folded(source: str, items: list[tuple[str, Any]]) -> History:
    fold = Fold()
    for place, item in items:
        try:
            if (event := _event(item)) is None:
                raise InvalidInput("expected an AG-UI event, as those before it are.")
            fold.add(event)
        except InvalidInput as error:
            raise InvalidInput(f"{place}: {error}") from None
    if not fold.messages and not fold.is_whole:
        raise InvalidInput("its events hold no messages.")
    if not fold.is_whole:
        note(f"{source} has no MESSAGES_SNAPSHOT, so it holds only what the server said.")
    known = {"threadId": fold.thread_id, "state": fold.state}
    return History(source, fold.messages, {k: value for k, value in known.items() if value})


def _event(item: Any) -> Json | None:
    """The event that an item is, or that an entry of the event log holds."""
    match item:
        case {"event": dict(inner)}:
            return _event(inner)
        case {"type": str(kind)} if _EVENT_TYPE.fullmatch(kind):
            return dict(item)
    return None


@contextmanager
def _located(source: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise Unreadable(f"{source}: {error}") from None
