"""The replies that a stand-in gives."""

import asyncio
import inspect
import json
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, Generic, TypeVar

from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.models import ModelCall, ModelEvent, ModelRequest, ReasoningDelta, Reply, TextDelta
from agui_hitl.models.openai.validity import is_json_object

RequestT = TypeVar("RequestT")

ReplyPart = str | ReasoningDelta | ModelCall | BaseException
ScriptedReply = ReplyPart | Sequence[ReplyPart]
ScriptFunction = Callable[[RequestT], ScriptedReply | Awaitable[ScriptedReply]]
ScriptStep = TextDelta | ReasoningDelta | ModelCall | BaseException


def call(tool: str, /, **args: Any) -> ModelCall:
    """A call of `tool` with these arguments."""
    return ModelCall(tool, json.dumps(args))


def think(text: str) -> ReasoningDelta:
    """Reasoning, which is streamed apart from the text."""
    return ReasoningDelta(text)


class Script(Generic[RequestT]):
    """Fixed replies that are given in order, or one function that makes each reply."""

    def __init__(self, replies: Sequence[ScriptedReply | ScriptFunction[RequestT]]) -> None:
        self._function = replies[0] if len(replies) == 1 and callable(replies[0]) else None
        self._replies = deque(() if self._function else map(_steps, replies))
        self._length = len(self._replies)

    async def next(self, request: RequestT) -> list[ScriptStep]:
        if self._function:
            reply = self._function(request)
            return _steps(await reply if inspect.isawaitable(reply) else reply)
        if not self._replies:
            raise ModelError(f"The script ran out: it has no reply number {self._length + 1}.")
        return self._replies.popleft()


def _steps(reply: object) -> list[ScriptStep]:
    steps: list[ScriptStep] = []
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


class ScriptedModel:
    """Gives the replies in order, or asks one function for each. Refuses an invalid history.

    Args:
        delay: Seconds to wait before each delta.
        keep: How many of the latest requests `requests` holds, each as it was when sent.
    """

    name = "scripted"

    def __init__(
        self,
        *replies: ScriptedReply | ScriptFunction[ModelRequest],
        delay: float = 0.0,
        keep: int = 1000,
    ) -> None:
        self.requests: list[ModelRequest] = []
        self._script = Script(replies)
        self._delay = delay
        self._keep = keep

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        if self._keep:
            self.requests.append(deepcopy(request))
            del self.requests[: -self._keep]
        if faults := " ".join(_faults(request)):
            raise ModelError(f"The history is invalid. {faults}", code="model_bad_request")
        calls = []
        for step in await self._script.next(request):
            if isinstance(step, BaseException):
                raise step
            if isinstance(step, ModelCall):
                calls.append(deepcopy(step))
            else:
                await asyncio.sleep(self._delay)
                yield step
        yield Reply(calls)

    async def aclose(self) -> None:
        """There is nothing to release."""


def _faults(request: ModelRequest) -> Iterator[str]:
    for entry in request.history:
        if entry.cut:
            yield f"Entry {entry.id} was cut from the transcript."
        if not isinstance(entry, Turn):
            continue
        if len({call.id for call in entry.calls}) < len(entry.calls):
            yield f"Two calls of turn {entry.id} share an id."
        for call in entry.calls:
            if call.is_open:
                yield f"Call {call.id} ({call.name}) is {call.status}, so it has no result."
            if not is_json_object(call.arguments):
                yield f"The arguments of call {call.id} ({call.name}) are not a JSON object."
    if request.tool_choice and all(tool.name != request.tool_choice for tool in request.tools):
        yield f"The tool to be called, {request.tool_choice}, is not among the tools."
