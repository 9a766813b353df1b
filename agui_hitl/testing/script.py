"""Scripts of replies, and `ScriptedModel`, which plays one without a network."""

import asyncio
import inspect
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, Generic, TypeVar

from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Duration, seconds
from agui_hitl.models import (
    CallDelta,
    ModelCall,
    ModelEvent,
    ModelRequest,
    ReasoningDelta,
    Reply,
    TextDelta,
)
from agui_hitl.models.digits import dumps_exact
from agui_hitl.models.openai.validity import is_json_object

RequestT = TypeVar("RequestT")

ReplyPart = str | ReasoningDelta | ModelCall | BaseException
ScriptedReply = ReplyPart | Sequence[ReplyPart]
ScriptFunction = Callable[[RequestT], ScriptedReply | Awaitable[ScriptedReply]]
ScriptStep = TextDelta | ReasoningDelta | ModelCall | BaseException
"""A part of a reply after its text and reasoning have been split into words."""


def call(tool: str, /, **args: Any) -> ModelCall:
    """Make a tool call for a scripted reply, as in `call("refund", amount=5)`.

    Args:
        tool: The name of the tool.
        **args: The call's arguments, which must be JSON values. A `Decimal` is written as a
            JSON number with all of its digits.
    """
    return ModelCall(tool, dumps_exact(args))


def think(text: str) -> ReasoningDelta:
    """Make reasoning for a scripted reply. It is streamed apart from the reply's text.

    Args:
        text: The reasoning.
    """
    return ReasoningDelta(text)


class Script(Generic[RequestT]):
    """The source of a stand-in's replies: a fixed list, or one function that makes each reply."""

    def __init__(self, replies: Sequence[ScriptedReply | ScriptFunction[RequestT]]) -> None:
        self._function = replies[0] if len(replies) == 1 and callable(replies[0]) else None
        self._replies = deque(() if self._function else map(_steps, replies))
        self._length = len(self._replies)

    async def next(self, request: RequestT) -> list[ScriptStep]:
        """Return the steps of the next reply, or raise ModelError if the list has run out."""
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
    """A `Model` that follows a script, for tests that need no provider.

    Like a real provider, it raises ModelError if the history is invalid.

    Example:
        model = ScriptedModel(call("refund", amount=5), "The refund is on its way.")

    Args:
        *replies: The replies, in order. Each is text, `call(...)`, `think(...)`, an exception
            to raise, or a list of those. Or give one function, sync or async, that takes the
            `ModelRequest` and returns a reply.
        delay: How long to wait before each delta, in seconds or as a `timedelta`.
        keep: How many of the latest requests to keep in `requests`.

    Attributes:
        name: Always "scripted".
        requests: The latest requests, oldest first, each copied as it was when it was sent.
    """

    name = "scripted"

    def __init__(
        self,
        *replies: ScriptedReply | ScriptFunction[ModelRequest],
        delay: Duration = 0.0,
        keep: int = 1000,
    ) -> None:
        self.requests: list[ModelRequest] = []
        self._script = Script(replies)
        self._delay = seconds(delay)
        self._keep = keep

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        """Stream the script's next reply, with one delta for each word.

        Args:
            request: The request to check and record. A script function receives it.

        Raises:
            ModelError: The history is invalid, or the script has run out.
        """
        if self._keep:
            self.requests.append(deepcopy(request))
            del self.requests[: -self._keep]
        if faults := " ".join(_faults(request)):
            raise ModelError(f"The history is invalid. {faults}", code="model_bad_request")
        calls: list[ModelCall] = []
        for step in await self._script.next(request):
            if isinstance(step, BaseException):
                raise step
            deltas: list[ModelEvent]
            if isinstance(step, ModelCall):
                words = _words(step.arguments) if request.streams_calls else []
                deltas = [CallDelta(len(calls), step.name, word) for word in words]
                calls.append(deepcopy(step))
            else:
                deltas = [step]
            for delta in deltas:
                await asyncio.sleep(self._delay)
                yield delta
        yield Reply(calls)

    async def aclose(self) -> None:
        """Do nothing, since a scripted model has no connections."""


def _faults(request: ModelRequest) -> Iterator[str]:
    """Yield each reason for which the request is invalid."""
    for entry in request.history:
        if entry.cut:
            yield f"Entry {entry.id} was cut from the transcript."
        if not isinstance(entry, Turn):
            continue
        if len({call.id for call in entry.calls}) < len(entry.calls):
            yield f"Two calls of turn {entry.id} share an id."
        for call in entry.calls:
            if not call.shows_result:
                yield f"Call {call.id} ({call.name}) is {call.status}, so it has no result."
            if not is_json_object(call.arguments):
                yield f"The arguments of call {call.id} ({call.name}) are not a JSON object."
    if request.tool_choice and all(tool.name != request.tool_choice for tool in request.tools):
        yield f"The tool to be called, {request.tool_choice}, is not among the tools."
