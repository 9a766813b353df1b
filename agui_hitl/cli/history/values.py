"""Reads the JSON values in a file, whatever its encoding and layout."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agui_hitl.cli.terminal import note
from agui_hitl.client.sse import read_frames
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput

_STREAM_LINE = re.compile(r"^data:", re.MULTILINE)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
# This matches the headers that `curl -i` prints before the body.
_HTTP_HEAD = re.compile(r"(?:HTTP/[\d.]+ \d{3}.*\n(?:.+\n)*\n)+")


class FileValue(NamedTuple):
    """One JSON value of a file, with the number of the line on which it begins."""

    line: int
    data: Any


def read_values(data: bytes) -> list[FileValue]:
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


def _values(text: str, first_line: int) -> Iterator[FileValue]:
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
        yield FileValue(
            line, jsontext.loads(text[start:end], f"line {line}: the value", exact=True)
        )
