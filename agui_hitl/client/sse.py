"""Parses server-sent events from the lines of a response or of a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field


@dataclass
class Frame:
    """One server-sent event."""

    line: int = 0
    """The number of the line on which its data begins, counted from 1."""
    id: str | None = None
    event: str | None = None
    parts: list[str] = field(default_factory=list)

    @property
    def data(self) -> str:
        return "\n".join(self.parts)


def read_frames(lines: Iterable[str]) -> Iterator[Frame]:
    """Yield each frame when the empty line that ends it comes. It may have an id and no data."""
    frame = Frame()
    for number, line in enumerate(lines, 1):
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line.strip():
            if frame.parts or frame.id:
                yield frame
            frame = Frame()
        elif name == "data":
            frame.line = frame.line or number
            frame.parts.append(value)
        elif name == "id":
            frame.id = value
        elif name == "event":
            frame.event = value


class FrameSplitter:
    """Finds the frames in a response's text, wherever its chunks were cut."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._unfinished: list[str] = []

    def feed(self, chunk: str) -> list[Frame]:
        """Add a chunk, and return the frames that it completes."""
        frames: list[Frame] = []
        # `splitlines` would also split at characters such as U+2028, which JSON does not escape.
        *ends, rest = chunk.split("\n")
        for end in ends:
            self._lines.append("".join([*self._unfinished, end]).removesuffix("\r"))
            self._unfinished = []
            if not self._lines[-1]:
                frames += read_frames(self._lines)
                self._lines = []
        self._unfinished.append(rest)
        return frames
