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
