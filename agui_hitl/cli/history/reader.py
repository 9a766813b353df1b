"""Reads a history from a file, in whichever form it was saved."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agui_hitl.agui import repair, snapshot
from agui_hitl.agui.messages import read_messages
from agui_hitl.cli.exits import Unreadable
from agui_hitl.cli.history.conversion import as_ag_ui
from agui_hitl.cli.history.events import EventReducer
from agui_hitl.cli.sse import read_frames
from agui_hitl.cli.terminal import note
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Limits

_EVENT_TYPE = re.compile(r"[A-Z][A-Z_]+")
_NO_LIMITS = Limits(messages=sys.maxsize, id_chars=sys.maxsize)
_STREAM_LINE = re.compile(r"^data:", re.MULTILINE)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
# This matches the headers that `curl -i` prints before the body.
_HTTP_HEAD = re.compile(r"(?:HTTP/[\d.]+ \d{3}.*\n(?:.+\n)*\n)+")


@dataclass
class History:
    """A saved history, and whatever else its file says about the thread."""

    source: str
    messages: list[Any]
    """The messages as they were written, including their faults."""
    envelope: Json | None = None
    """The JSON object that held the messages, if there was one."""
    is_lines: bool = False
    """Whether the file had one message on each line."""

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
        """The names of the front end's tools, whose real results may look like approvals."""
        tools = self._field("tools", list) or ()
        return [tool["name"] for tool in tools if isinstance(tool, dict) and "name" in tool]

    def repaired(self) -> list[Json]:
        """Return AG-UI messages in which each call has its result and no approval is left."""
        with _errors_in(self.source):
            messages = read_messages(as_ag_ui(self.messages), _NO_LIMITS)
        return snapshot.messages(repair.transcript(messages, self.client_tools))

    def _field(self, name: str, kind: type) -> Any:
        value = (self.envelope or {}).get(name)
        return value if isinstance(value, kind) else None


class _FileValue(NamedTuple):
    """One JSON value of a file, with the number of the line on which it begins."""

    line: int
    data: Any


def read_history(file: str) -> History:
    """Read the history in a file, or raise Unreadable. The file `-` is standard input."""
    source = "standard input" if file == "-" else file
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise Unreadable(f"Cannot read {source}: {error.strerror}.") from None
    with _errors_in(source):
        return _history(source, _read_values(data))


def _history(source: str, values: list[_FileValue]) -> History:
    """Recognise the form in which the values hold a history, and extract it."""
    if not values:
        raise InvalidInput("there is nothing in it.")
    line, first = values[0]
    items = [(f"line {value.line}", value.data) for value in values]
    match first:
        case {"messages": messages} if len(values) == 1:
            return _from_envelope(source, first, messages)
        case {"messages": _} if not _event(first):
            raise InvalidInput(
                f"line {values[1].line}: more follows the history. Keep one in a file."
            )
        case [*listed] | {"items": [*listed]} if len(values) == 1:
            if isinstance(first, dict) and first.get("next"):
                raise InvalidInput("this is one page of several. Save all: threads events --json.")
            items = [(f"item {index}", item) for index, item in enumerate(listed)]
    if items and _event(items[0][1]):
        return _from_events(source, items)
    if items and not any(isinstance(item, dict) and "role" in item for _, item in items):
        raise InvalidInput(
            f"line {line}: expected messages (each with a 'role'), AG-UI events, or an object "
            "with 'messages'."
        )
    return History(source, [item for _, item in items], is_lines=len(values) > 1)


def _from_envelope(source: str, envelope: Json, messages: Any) -> History:
    if not isinstance(messages, list):
        raise InvalidInput("'messages' must be an array.")
    if envelope.get("format", 1) != 1 and isinstance(envelope["format"], int):
        raise InvalidInput(f"its format, {envelope['format']}, needs a newer agui-hitl.")
    # Drop `resume`, since a repaired request must not answer a pause.
    return History(source, messages, {k: value for k, value in envelope.items() if k != "resume"})


def _from_events(source: str, items: list[tuple[str, Any]]) -> History:
    reducer = EventReducer()
    for place, item in items:
        try:
            if (event := _event(item)) is None:
                raise InvalidInput("expected an AG-UI event, as those before it are.")
            reducer.add(event)
        except InvalidInput as error:
            raise InvalidInput(f"{place}: {error}") from None
    if not reducer.messages and not reducer.has_snapshot:
        raise InvalidInput("its events hold no messages.")
    if not reducer.has_snapshot:
        note(f"{source} has no MESSAGES_SNAPSHOT, so it holds only what the server said.")
    known = {"threadId": reducer.thread_id, "state": reducer.state}
    return History(source, reducer.messages, {k: value for k, value in known.items() if value})


def _event(item: Any) -> Json | None:
    """Return the AG-UI event that an item is, or that it holds as an entry of the event log."""
    match item:
        case {"event": dict(inner)}:
            return _event(inner)
        case {"type": str(kind)} if _EVENT_TYPE.fullmatch(kind):
            return dict(item)
    return None


@contextmanager
def _errors_in(source: str) -> Iterator[None]:
    """Turn InvalidInput into an Unreadable error that names the source."""
    try:
        yield
    except InvalidInput as error:
        raise Unreadable(f"{source}: {error}") from None


def _read_values(data: bytes) -> list[_FileValue]:
    """Read the JSON values in a file: one, several in a row, or those of an event stream."""
    text = _decoded(data).replace("\r\n", "\n").replace("\r", "\n")
    if head := _HTTP_HEAD.match(text):
        text = "\n" * head[0].count("\n") + text[head.end() :]
    if not _STREAM_LINE.search(text):
        return list(_values(text, 1))
    # A capture may lack the empty line after its last frame.
    frames = [f for f in read_frames([*text.split("\n"), ""]) if f.data.strip() != "[DONE]"]
    if len(frames) > 1 and not text.endswith("\n") and not jsontext.loads_object(frames[-1].data):
        note(f"The capture ends inside the frame at line {frames.pop().line}, which is left out.")
    return [value for frame in frames for value in _values(frame.data, frame.line)]


def _decoded(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        name = encoding.removesuffix("-sig").upper()
        raise InvalidInput(
            f"line {line}: byte 0x{error.object[error.start]:02x} is not {name}. "
            "Save the file as UTF-8."
        ) from None


def _values(text: str, first_line: int) -> Iterator[_FileValue]:
    """Yield each JSON value in the text, whether it is JSON Lines or indented values in a row."""
    decoder, line, counted, end = json.JSONDecoder(), first_line, 0, 0
    while found := _NOT_SPACE.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            _, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            if error.pos >= len(text.rstrip()):
                cause = "it ends too early"
            else:
                cause += f", found {text[error.pos : error.pos + 20]!r}"
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InvalidInput(f"{place}: not valid JSON ({cause}).") from None
        except (RecursionError, ValueError):
            raise InvalidInput(f"line {line}: a value is too deep or too long to read.") from None
        yield _FileValue(line, jsontext.loads(text[start:end], f"line {line}: the value"))
