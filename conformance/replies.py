"""Replies of the scripted model, as the frames of a Chat Completions stream."""

import re
import secrets
from dataclasses import dataclass, field

from . import jsontext
from .verdicts import Json

Reply = list[Json | str]
"""A dict is sent as a `data:` frame, a string as it stands."""

DONE = "data: [DONE]"


@dataclass(frozen=True)
class Call:
    name: str
    args: Json
    id: str = field(default_factory=lambda: "c" + secrets.token_hex(4))

    def with_id(self, call_id: str) -> "Call":
        return Call(self.name, self.args, call_id)

    def deltas(self, index: int = 0) -> list[Json]:
        """The call as OpenAI sends it: a head with id and name, then arguments in pieces."""
        text = jsontext.dumps(self.args)
        head = {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": ""}}
        pieces = [{"function": {"arguments": text[i : i + 12]}} for i in range(0, len(text), 12)]
        return [{"index": index, **head}, *({"index": index, **piece} for piece in pieces)]


def reply(*calls: Call, text: str = "") -> Reply:
    """A well-behaved reply."""
    words = [{"content": word} for word in re.findall(r"\S+\s*", text)]
    parts = [part for index, call in enumerate(calls) for part in call.deltas(index)]
    return stream(*words, *calling(parts), finish="tool_calls" if calls else "stop")


def calling(parts: list[Json]) -> list[Json]:
    return [{"tool_calls": [part]} for part in parts]


def stream(*deltas: Json, finish: str | None = "tool_calls") -> Reply:
    """Any deltas as a reply. Without a finish reason the connection just closes."""
    first, *rest = deltas
    frames: Reply = [chunk({"delta": delta}) for delta in ({"role": "assistant", **first}, *rest)]
    return [*frames, chunk({"delta": {}, "finish_reason": finish}), DONE] if finish else frames


def chunk(choice: Json | None, **fields: object) -> Json:
    choices = [] if choice is None else [{"index": 0, "finish_reason": None, **choice}]
    head = {"object": "chat.completion.chunk", "created": 1_700_000_000, "model": "gpt-4.1"}
    return {**head, "choices": choices, **fields}
