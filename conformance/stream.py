"""What makes a response a valid AG-UI stream: framing, shapes and order."""

import json
from collections.abc import Iterable, Iterator

from ag_ui.core import Event
from pydantic import TypeAdapter, ValidationError

from .verdicts import Failure, Json, require

EVENT: TypeAdapter[Event] = TypeAdapter(Event)
TERMINAL = ("RUN_FINISHED", "RUN_ERROR")

SPANS = [
    # The key that names a span, then the events that open, continue and close it.
    ("messageId", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"),
    ("toolCallId", "TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"),
    ("messageId", "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"),
    ("messageId", "REASONING_START", None, "REASONING_END"),
    ("stepName", "STEP_STARTED", None, "STEP_FINISHED"),
]


def read_events(body: str) -> list[Json]:
    """Parse a whole response, and fail on anything that a client could not follow."""
    require("Traceback (most recent call last)" not in body, "a traceback is on the wire", body)
    events = [_parse(data) for data in _frames(body)]
    _check_runs(events)
    _check_spans(events)
    return events


def _frames(body: str) -> Iterator[str]:
    require("\r" not in body, "lines must end in LF alone", body[:200])
    *frames, rest = body.split("\n\n")
    require(not rest.strip(), "the stream ends inside a frame", rest)
    for frame in frames:
        data = [line[5:] for line in frame.split("\n") if line.startswith("data:")]
        if data:
            yield "\n".join(data)


def _parse(data: str) -> Json:
    try:
        EVENT.validate_python(json.loads(data, object_hook=_upgrade), by_name=False)
    except json.JSONDecodeError:
        raise Failure("a frame is not JSON", data.strip()) from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise Failure(f"not an AG-UI event ({where}: {first['msg']})", data.strip()) from None
    event: Json = json.loads(data)
    # The Python types let these nulls through; every JavaScript client throws on them.
    for holder in (event, *event.get("messages", ())):
        for key in ("timestamp", "code", "content", "name"):
            require(holder.get(key, "") is not None, f"`{key}` is null instead of absent", event)
    return event


def _upgrade(value: Json) -> Json:
    """The 1.0 types lack the `binary` part, which clients still read."""
    return {"type": "text", "text": ""} if value.get("type") == "binary" else value


def _check_runs(events: list[Json]) -> None:
    running = False
    for event in events:
        kind = event["type"]
        if kind == "RUN_STARTED":
            require(not running, "RUN_STARTED inside a run", event)
        elif kind != "RUN_ERROR":
            require(running, f"{kind} outside a run", event)
        running = kind not in TERMINAL
    require(events, "the stream has no events")
    require(not running, "the stream ends without RUN_FINISHED or RUN_ERROR", events[-1])


def _check_spans(events: Iterable[Json]) -> None:
    open_spans: set[tuple[str, str]] = set()
    for event in events:
        kind = event["type"]
        if kind in TERMINAL:
            unclosed = sorted(open_spans) if kind == "RUN_FINISHED" else []
            require(not unclosed, f"RUN_FINISHED leaves open {unclosed}", event)
            open_spans.clear()
        for key, start, middle, end in SPANS:
            if kind == start:
                require((start, event[key]) not in open_spans, f"a second {start}", event)
                open_spans.add((start, event[key]))
            elif kind in (middle, end):
                require((start, event[key]) in open_spans, f"{kind} without {start}", event)
                if kind == end:
                    open_spans.remove((start, event[key]))
