"""A history that was read from a file."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from agui_hitl.agui import repair, snapshot
from agui_hitl.agui.messages import read_messages
from agui_hitl.cli.history.conversion import as_ag_ui
from agui_hitl.cli.terminal import Unreadable
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Limits

_NO_LIMITS = Limits(messages=sys.maxsize, id_chars=sys.maxsize)
_INDEX = re.compile(r"^messages[.\[](\d+)\]?")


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
    translated_from: str | None = None
    """The file's format, if the messages had to be translated from it to AG-UI's."""
    origins: list[int | str] | None = None
    """For each translated message, its position in the file, or the field that held it."""
    size: int = 0
    """The number of messages in the file."""
    list_name: str = "messages"
    remarks: list[str] = field(default_factory=list)
    """What the user should know about how the file was read."""

    def position(self, index: int) -> int:
        """Return the position in the file of a message. Instructions count as the first."""
        origin = self.origins[index] if self.origins else index
        return origin if isinstance(origin, int) else 0

    def place(self, index: int) -> str:
        """Name the place in the file of a message."""
        origin = self.origins[index] if self.origins else index
        return origin if isinstance(origin, str) else f"{self.list_name}[{origin}]"

    @property
    def thread_id(self) -> Any:
        return self._field("threadId", str) or self._field("thread_id", str)

    @property
    def agent(self) -> Any:
        return self._field("agent", str)

    @property
    def labels(self) -> dict[str, Any]:
        """A thread's name and whether it is archived, if the file is an export of this service."""
        if self._field("format", int) != 1:
            return {}
        return {"name": self._field("name", str), "archived": bool(self._field("archived", bool))}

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
        with errors_in(self.source):
            try:
                messages = read_messages(as_ag_ui(self.messages), _NO_LIMITS)
            except InvalidInput as error:
                if not self.translated_from:
                    raise
                raise InvalidInput(
                    _INDEX.sub(lambda found: self.place(int(found[1])), str(error))
                ) from None
        return snapshot.messages(repair.transcript(messages, self.client_tools))

    def _field(self, name: str, kind: type) -> Any:
        value = (self.envelope or {}).get(name)
        return value if isinstance(value, kind) else None


@contextmanager
def errors_in(source: str) -> Iterator[None]:
    """Turn InvalidInput into an Unreadable error that names the source."""
    try:
        yield
    except InvalidInput as error:
        raise Unreadable(f"{source}: {error}") from None
