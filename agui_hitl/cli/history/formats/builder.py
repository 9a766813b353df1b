"""Collects AG-UI messages from a format that divides a conversation differently."""

from typing import Any

from agui_hitl.cli.history.conversion import url_source
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json

# Several formats save a file without its type, and providers take none without it.
_BASE64_STARTS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
    "JVBERi": "application/pdf",
}


class Builder:
    """Joins the pieces of an assistant's turn, and remembers where each message came from."""

    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.origins: list[int | str] = []
        self.touched: list[Json] = []
        """The messages to which the file's current message has added."""
        self.skipped: list[str] = []
        """The things in the file's current message that an AG-UI history has no place for."""
        self.approvals: dict[str, Any] = {}
        """The id of the call that each request for approval is about."""
        self._declined: dict[str, Json] = {}
        self._origin: int | str = 0
        self._id = ""
        self._ids: set[str] = set()
        self._turn: Json | None = None
        self._said: Json | None = None

    def begin(self, origin: int | str, id: Any) -> None:
        """Begin the file's next message. A turn that has calls stays open for more of them."""
        self._origin, self.touched, self.skipped, self._said = origin, [], [], None
        self.name_after(id)

    def name_after(self, id: Any) -> None:
        self._id = id if id and isinstance(id, str) else f"message-{self._origin}"

    def end_turn(self) -> None:
        self._turn = None

    def text(self, role: str, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError
        if role != "assistant":
            self.part(role, {"type": "text", "text": text})
            return
        continues = self._is_touched(self._turn)
        if not continues and "toolCalls" not in (self._turn or {}):
            self.end_turn()
        turn = self._open_turn()
        gap = "\n\n" if turn["content"] and text and not continues else ""
        turn["content"] += gap + text

    def part(self, role: str, part: Json) -> None:
        """Add an AG-UI content part. Only a user's message can hold an attachment."""
        if role not in ("user", "system", "developer", "assistant"):
            raise InvalidInput(f"its role, {role!r}, cannot be read.")
        is_text = part["type"] == "text"
        if role != "user" and not is_text:
            self.skipped.append(f"an attachment ({part['type']})")
        elif self._said is None:
            self.end_turn()
            self._said = self._add({"role": role, "content": part["text"] if is_text else [part]})
        elif role != "user":
            self._said["content"] += "\n" + part["text"]
        else:
            said = self._said["content"]
            earlier = [{"type": "text", "text": said}] if isinstance(said, str) else said
            self._said["content"] = [*(earlier if said else ()), part]

    def reasoning(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError
        if not text:
            return
        if not self._is_touched(self._turn) and "toolCalls" not in (self._turn or {}):
            self.end_turn()
        # Reasoning goes before the turn that it belongs to, which is the last message if open.
        self._add({"role": "reasoning", "content": text}, before_last=self._turn is not None)

    def call(self, id: Any, name: Any, arguments: Any) -> None:
        turn = self._open_turn()
        self._declined.pop(str(id), None)
        if "toolCalls" not in turn:
            # A turn's faults are those of its calls, so a report should point at them.
            turn["toolCalls"], self.origins[-1] = [], self._origin
        function = {"name": name, "arguments": as_text({} if arguments is None else arguments)}
        turn["toolCalls"].append({"id": id, "type": "function", "function": function})

    def result(self, call_id: Any, content: str | list[Json], status: str | None = None) -> None:
        """Add a call's result. `status` is for a call that did not simply succeed."""
        self._turn = self._said = None
        if status and (refusal := self._declined.pop(str(call_id), None)):
            # A refusal may be saved twice: as the person's answer, and as the result.
            self.touched.append(refusal)
            return
        if isinstance(content, list) and all(part["type"] == "text" for part in content):
            content = "\n".join(part["text"] for part in content)
        ending = {"metadata": {"status": status}} if status else {}
        message = self._add({"role": "tool", "toolCallId": call_id, "content": content, **ending})
        if status == "rejected":
            self._declined[str(call_id)] = message

    def _is_touched(self, message: Json | None) -> bool:
        return any(each is message for each in self.touched)

    def _open_turn(self) -> Json:
        if self._turn is None:
            self._turn, self._said = self._add({"role": "assistant", "content": ""}), None
        elif not self._is_touched(self._turn):
            self.touched.append(self._turn)
        return self._turn

    def _add(self, fields: Json, before_last: bool = False) -> Json:
        id = self._id
        while id in self._ids:
            id = f"{self._id}-{len(self._ids)}" if id == self._id else f"{id}_"
        self._ids.add(id)
        message, index = {"id": id, **fields}, len(self.messages) - before_last
        self.messages.insert(index, message)
        self.origins.insert(index, self._origin)
        self.touched.append(message)
        return message


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def parts_of(content: Any) -> list[Json]:
    """Return a message's content as parts, whether it is a string or an array."""
    listed = [content] if isinstance(content, str) else [] if content is None else content
    if not isinstance(listed, list):
        raise InvalidInput("its content must be a string or an array.")
    return [{"type": "text", "text": each} if isinstance(each, str) else each for each in listed]


def part_types(content: Any) -> set[str]:
    """Return the types of the parts in any value, for recognising a format."""
    parts = content if isinstance(content, list) else ()
    return {str(part.get("type")) for part in parts if isinstance(part, dict)}


def attachment(location: str, media_type: Any, filename: Any = None, kind: str = "") -> Json:
    """Make the AG-UI part for a URL or for base64 data. Its media type can tell its kind."""
    if not isinstance(location, str):
        raise InvalidInput("an attachment must be a URL or base64 text.")
    source = url_source(location) if ":" in location else {"type": "data", "value": location}
    if media_type:
        source.setdefault("mimeType", media_type)
    elif source["type"] == "data":
        known = (name for start, name in _BASE64_STARTS.items() if location.startswith(start))
        vague = "image/*" if kind == "image" else "application/octet-stream"
        source.setdefault("mimeType", next(known, vague))
    family = kind or str(source.get("mimeType")).partition("/")[0]
    part = {"type": family if family in ("image", "audio", "video") else "document"}
    return part | {"source": source} | ({"metadata": {"filename": filename}} if filename else {})


def stored_file(kind: str, file_id: str) -> Json:
    """Make the AG-UI part for a file that the provider holds."""
    return {"type": kind, "source": {"type": "file", "value": file_id}}


def unknown(part: Json) -> InvalidInput:
    return InvalidInput(f"a part of type {part.get('type')!r} cannot be read.")
