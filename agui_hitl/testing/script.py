"""The replies that a stand-in gives."""

import inspect
import json
import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from agui_hitl.core.errors import ModelError
from agui_hitl.models import ModelCall, ReasoningDelta, TextDelta

Request = TypeVar("Request")

Part = str | ReasoningDelta | ModelCall | BaseException
ScriptedReply = Part | Sequence[Part]
ScriptFunction = Callable[[Request], ScriptedReply | Awaitable[ScriptedReply]]
Step = TextDelta | ReasoningDelta | ModelCall | BaseException


def call(tool: str, /, **args: Any) -> ModelCall:
    """A call of `tool` with these arguments."""
    return ModelCall(tool, json.dumps(args))


def think(text: str) -> ReasoningDelta:
    """Reasoning, which is streamed apart from the text."""
    return ReasoningDelta(text)


class Script(Generic[Request]):
    """Fixed replies that are given in order, or one function that makes each reply."""

    def __init__(self, replies: Sequence[ScriptedReply | ScriptFunction[Request]]) -> None:
        self._function = replies[0] if len(replies) == 1 and callable(replies[0]) else None
        self._replies = deque(() if self._function else map(_steps, replies))
        self._length = len(self._replies)

    async def next(self, request: Request) -> list[Step]:
        if self._function:
            reply = self._function(request)
            return _steps(await reply if inspect.isawaitable(reply) else reply)
        if not self._replies:
            raise ModelError(f"The script ran out: it has no reply number {self._length + 1}.")
        return self._replies.popleft()


def _steps(reply: object) -> list[Step]:
    steps: list[Step] = []
    for part in reply if isinstance(reply, list | tuple) else [reply]:
        if isinstance(part, str):
            steps += map(TextDelta, _words(part))
        elif isinstance(part, ReasoningDelta):
            steps += map(ReasoningDelta, _words(part.text))
        elif isinstance(part, ModelCall | BaseException):
            steps.append(part)
        else:
            raise TypeError(
                "A reply is text, call(...), think(...), an exception or a list of those, "
                f"not {part!r}. A function must be the whole script."
            )
    return steps


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)
