"""Splits a stream of server-sent events into events, wherever its chunks were cut."""

from agui_hitl.core.errors import ModelError

MAX_EVENT_BYTES = 32 * 1024 * 1024
_BOM = b"\xef\xbb\xbf"


class EventSplitter:
    """Collects chunks of bytes, and returns the data of each complete event.

    It drops an event's name, since both of OpenAI's APIs repeat the name inside the data.
    """

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Add a chunk, and return the data of each event that it completes."""
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk[-1:] == b"\r"
        lines = chunk.splitlines()
        unfinished = lines.pop() if chunk[-1:] not in b"\r\n" else b""
        if self._line and lines:
            lines[0] = bytes(self._line + lines[0])
            self._line.clear()
        self._line += unfinished

        events = []
        for line in lines:
            if not line:
                if data := b"\n".join(self._data):
                    events.append(data)
                self._data.clear()
                self._size = 0
                continue
            field, _, value = line.partition(b":")
            if field == b"data" or field == _BOM + b"data":
                self._data.append(value.removeprefix(b" "))
                self._size += len(line)
        if self._size + len(self._line) > MAX_EVENT_BYTES:
            raise ModelError(
                f"The provider sent an event of more than {MAX_EVENT_BYTES} bytes.",
                code="model_bad_response",
            )
        return events
