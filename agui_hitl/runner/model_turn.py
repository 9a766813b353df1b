"""One reply of the model, streamed as it comes."""

import time
from collections.abc import Callable
from contextlib import aclosing

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.core import events, jsontext, steps
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Options, Thread
from agui_hitl.core.values import ToolSpec, Usage
from agui_hitl.models.base import ModelRequest, ReasoningDelta, Reply, TextDelta
from agui_hitl.runner import gate


class ModelTurn:
    def __init__(self, thread: Thread, agent: Agent, emit: Callable[[Event], None]) -> None:
        self._thread = thread
        self._agent = agent
        self._emit = emit
        self._turn = Turn(thread.new_turn_id())
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._closers: list[Event] = []
        self._judged: list[gate.Judged] = []
        self._usage: Usage | None = None

    async def run(self) -> None:
        try:
            reply = await self._stream()
        finally:
            self._switch(([], []))
        self._usage, self._turn.echo = reply.usage, reply.echo
        self._judged = [
            await gate.admit(self._thread, self._agent, call, time.time()) for call in reply.calls
        ]

    def record(self, thread: Thread, now: float) -> None:
        self._turn.text, self._turn.reasoning = "".join(self._text), "".join(self._reasoning)
        gate.add_turn(thread, self._turn, self._judged, now)
        if self._usage:
            run = steps.current_run(thread)
            run.usage.append(self._usage)
            thread.touch(run)

    def record_partial(self, thread: Thread, now: float) -> None:
        """Keep the text that the user saw before they stopped it.

        After a hand-over, or a stop that was taken back, the turn is asked for again instead.
        """
        if self._text and thread.head.lease and thread.head.lease.stop:
            self.record(thread, now)

    async def _stream(self) -> Reply:
        options = self._thread.setup.options or Options()
        model = self._agent.models.get(options.model or "", self._agent.model)
        turn_id, reply = self._turn.id, None
        with telemetry.model_span(self._thread, model.name) as operation:
            async with aclosing(model.stream(self._request(options))) as stream:
                async for item in stream:
                    if isinstance(item, TextDelta):
                        if not self._text:
                            self._switch(events.text_brackets(turn_id))
                        self._text.append(item.text)
                        self._emit(events.TextContent(turn_id, item.text))
                    elif isinstance(item, ReasoningDelta):
                        self._think(item.text)
                    else:
                        reply = item
            if reply is None:
                raise ModelError("The model's reply ended early.", code="model_incomplete")
            if reply.usage:
                operation.count(reply.usage)
        return reply

    def _think(self, delta: str) -> None:
        # Reasoning that comes after text has begun reaches the client in the snapshot.
        if not self._text:
            message_id = self._turn.reasoning_message_id
            if not self._reasoning:
                self._switch(events.reasoning_brackets(message_id))
            self._emit(events.ReasoningContent(message_id, delta))
        self._reasoning.append(delta)

    def _switch(self, brackets: events.Brackets) -> None:
        openers, closers = brackets
        for event in (*self._closers, *openers):
            self._emit(event)
        self._closers = closers

    def _request(self, options: Options) -> ModelRequest:
        thread, agent, setup = self._thread, self._agent, self._thread.setup
        sections = [agent.instructions]
        if agent.extra_instructions and options.instructions:
            sections.append(options.instructions)
        if setup.context:
            lines = [jsontext.dumps({"description": d, "value": v}) for d, v in setup.context]
            sections.append("\n".join(["Context from the user's application:", *lines]))
        tools = gate.offered_tools(thread, agent)
        # Forcing a tool on every turn would never let the run end.
        forced = setup.tool_choice in tools and not isinstance(thread.transcript[-1], Turn)
        return ModelRequest(
            instructions="\n\n".join(filter(None, sections)),
            history=steps.window(thread.transcript, agent.window),
            tools=[tool if isinstance(tool, ToolSpec) else tool.spec for tool in tools.values()],
            tool_choice=setup.tool_choice if forced else None,
        )
