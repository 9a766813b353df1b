"""A Model that follows a script."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from copy import deepcopy

from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.models import ModelCall, ModelEvent, ModelRequest, Reply
from agui_hitl.models.validity import is_json_object
from agui_hitl.testing.script import Script, ScriptedReply, ScriptFunction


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
