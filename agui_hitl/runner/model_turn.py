"""One turn of the model: asking for it, streaming it, judging its calls and storing it."""

import asyncio
import copy
import logging
from collections.abc import Callable
from contextlib import aclosing

import msgspec

from agui_hitl import telemetry
from agui_hitl.agent import no_model
from agui_hitl.approvals.repeats import EarlierCalls
from agui_hitl.callbacks import invoke
from agui_hitl.core import background, events, jsontext, notices, steps, subagents
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Turn
from agui_hitl.core.errors import Error, ModelError
from agui_hitl.core.events import Event
from agui_hitl.core.limits import LIST_ITEMS, fit_result
from agui_hitl.core.parts import Options, Setup
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Usage, shorten, well_formed
from agui_hitl.models.base import CallDelta, Model, ModelRequest, ReasoningDelta, Reply, TextDelta
from agui_hitl.runner import gate, overflow, refusals, toolbox
from agui_hitl.runner.advance import AskModel
from agui_hitl.runner.call_streams import CallStreams
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.gate import Judgement
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.toolbox import Offer


class ModelTurn:
    """Gathers a turn in memory, and emits its text as it comes. `store` adds it to the thread."""

    def __init__(
        self, thread: Thread, config: WorkerConfig, action: AskModel, emit: Callable[[Event], None]
    ) -> None:
        self._thread = thread
        self._config = config
        self._room, self._task = action.room, action.task
        self._agents = subagents.chain(thread, self._task) if self._task else (thread.head.agent,)
        self._agent = config.every_agent[self._agents[-1]]
        self._setup = Setup() if self._task else thread.setup
        self._turn = Turn(thread.new_turn_id(), under=self._task.id if self._task else None)
        self._emit = (lambda event: emit(self._attributed(event))) if self._task else emit
        is_report = not (self._task or steps.owes_reply(thread))
        self._news = [] if self._task else background.told_next(thread, is_report)
        self._turn.reports = tuple(self._news) if is_report else ()
        self._turn.follows_a_break = is_report and thread.head.broke_off
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._closers: list[Event] = []
        self._judgements: dict[str, Judgement] = {}
        self._usage: Usage | None = None
        self._calls = CallStreams(self._turn.id, Offer(), False, self._emit)

    async def run(self) -> None:
        async with Scope(self._thread, self._config, self._agents) as scope:
            offer = await toolbox.offer(scope, self._agent)
            self._calls = CallStreams(
                self._turn.id, offer, self._agent.stream_arguments, self._emit
            )
            request = self._request(await self._instructions(scope), offer)
        try:
            reply = await self._ask(request)
            self._switch(([], []))
            await self._take(reply, offer)
        except BaseException:
            self._switch(([], []))
            self._calls.break_off()
            raise

    async def _take(self, reply: Reply, offer: Offer) -> None:
        if len(reply.calls) > LIST_ITEMS:
            raise _too_large(f"has more than {LIST_ITEMS} calls")
        calls: list[Call] = []
        earlier = EarlierCalls(self._thread, self._turn.under, self._turn.reports)
        async with Scope(self._thread, self._config, self._agents) as scope:
            for raw in reply.calls:
                if calls:
                    await asyncio.sleep(0)  # A thousand calls must not keep others waiting.
                call, judged = await gate.judge_proposal(
                    scope, offer, earlier, raw, self._calls.id_for(raw)
                )
                call.under = self._turn.under
                calls.append(call)
                if judged:
                    self._judgements[call.id] = judged
        self._usage, self._turn.calls = reply.usage, calls or ()
        self._turn.echo = jsontext.plain(reply.echo, "A reply's echo") if reply.echo else {}
        if not self._room.takes_turn(self._finished_turn()):
            raise _too_large("does not fit in the thread")

    def store(self, thread: Thread, now: float) -> Judgement | None:
        """Add the turn. If it is one call that needs no approval, return that call's judgement."""
        turn = self._finished_turn()
        if self._usage:
            run = steps.current_run(thread)
            run.usage.append(self._usage)
            thread.touch(run)
        thread.append(turn)
        thread.emit(*map(self._attributed, self._calls.endings(turn.calls)))
        for call in turn.calls:
            gate.record_proposal(thread, call, self._judgements.get(call.id), now)
        if not self._task:
            subagents.date_state(thread, turn)
        if self._news:
            background.forget(thread, self._news)
        if self._task and not turn.calls:
            answer = fit_result(thread, turn.text, self._config.limits)
            subagents.finish(thread, self._task_in(thread), answer)
        is_lone_call = len(turn.calls) == 1 and not turn.calls[0].approval
        judged = self._judgements.get(turn.calls[0].id) if is_lone_call else None
        # The tool was enabled when the turn began, which may be long ago.
        return judged if judged and judged.tool.enabled is True else None

    def store_partial(self, thread: Thread, now: float) -> None:
        """Keep the text that the user saw before they stopped the run.

        After a hand-over, or a stop that was taken back, the turn is asked for again instead. Half
        of a sub-agent's text would pass for its answer, so that is never kept.
        """
        is_kept = self._text and not self._task and steps.lease_of(thread).stop
        if is_kept and self._room.takes_turn(self._finished_turn()):
            self.store(thread, now)
        if self._calls.dropped:
            # A client that has left still shows these predictions, and will send them back.
            record = Turn(thread.new_turn_id(), calls=self._calls.dropped, cut=True)
            thread.parts.append(record)
            thread.touch(record)

    def store_failure(self, thread: Thread, code: str, message: str, now: float) -> None:
        """Fail the run. If the turn was a sub-agent's, fail its call, and let the parent go on."""
        if self._task:
            subagents.break_off(thread, self._task_in(thread), "failed", message)
        else:
            steps.end_run(thread, "failed", now, code, message)

    def _task_in(self, thread: Thread) -> Call:
        return next(call for call in subagents.at_work(thread) if call.id == self._turn.under)

    def _attributed(self, event: Event) -> Event:
        return events.attributed(event, self._turn.under)

    def _finished_turn(self) -> Turn:
        # A copy, because a commit that meets a conflict is applied again, to a fresh thread.
        turn = copy.copy(self._turn)
        turn.text, turn.reasoning = "".join(self._text), "".join(self._reasoning)
        turn.calls = [_with(call, approval=copy.copy(call.approval)) for call in turn.calls] or ()
        return turn

    async def _ask(self, whole: ModelRequest) -> Reply:
        """Ask the model, and show it less for as long as the history overflows its context."""
        options = self._setup.options or Options()
        model = self._agent.models.get(options.model or "", self._agent.model)
        if model is None:
            raise no_model(self._agent)
        request = whole
        smaller = overflow.smaller_requests(whole)
        while True:
            try:
                return await self._stream(model, request)
            except ModelError as error:
                # What the client has already seen cannot be taken back.
                has_begun = self._text or self._reasoning or self._calls.have_begun
                if error.code != "model_context_length" or has_begun:
                    raise
                if not (less := next(smaller, None)):
                    if request is whole:
                        raise
                    raise _never_fits(error) from None
            request = less
            telemetry.log(logging.WARNING, self._thread, "The history overflows. Showing less.")

    async def _stream(self, model: Model, request: ModelRequest) -> Reply:
        reply, chars_left = None, self._room.reply_bytes
        provider = getattr(model, "provider", None)
        with telemetry.model_span(self._thread, model.name, provider) as operation:
            async with aclosing(refusals.stream(self._thread, model, request)) as stream:
                async for item in stream:
                    if not isinstance(item, (TextDelta, ReasoningDelta, CallDelta)):
                        reply = item
                        continue
                    delta = well_formed(item.text)
                    if (chars_left := chars_left - len(delta)) < 0:
                        raise _too_large("does not fit in the thread")
                    if isinstance(item, TextDelta):
                        self._say(delta)
                    elif isinstance(item, ReasoningDelta):
                        self._think(delta)
                    elif self._calls.takes(item):
                        self._switch(([], []))
                        self._calls.add(item)
            if reply is None:
                raise ModelError("The model's reply ended early.", code="model_incomplete")
            if reply.usage:
                operation.count(reply.usage)
        return reply

    def _say(self, delta: str) -> None:
        # Text that comes after a streamed call has begun reaches the client in the snapshot.
        if not self._calls.have_begun:
            if not self._text:
                self._switch(events.text_brackets(self._turn.id))
            self._emit(events.TextContent(self._turn.id, delta))
        self._text.append(delta)

    def _think(self, delta: str) -> None:
        # So does reasoning that comes after text or a call.
        if not (self._text or self._calls.have_begun):
            message_id = self._turn.reasoning_message_id
            if not self._reasoning:
                self._switch(events.reasoning_brackets(message_id))
            self._emit(events.ReasoningContent(message_id, delta))
        self._reasoning.append(delta)

    def _switch(self, brackets: events.Brackets) -> None:
        """End the message that is being streamed, and open the next."""
        openers, closers = brackets
        for event in (*self._closers, *openers):
            self._emit(event)
        self._closers = closers

    def _request(self, instructions: str, offer: Offer) -> ModelRequest:
        thread, agent, setup = self._thread, self._agent, self._setup
        sections, options = [instructions], setup.options or Options()
        if agent.extra_instructions and options.instructions:
            sections.append(options.instructions)
        if setup.context:
            lines = [jsontext.dumps({"description": d, "value": v}) for d, v in setup.context]
            sections.append("\n".join(["Context from the user's application:", *lines]))
        if agent.show_state:
            sections.append(self._state_section())
        # Forcing a tool on every turn would never let the run end.
        is_offered = setup.tool_choice in offer.tools or setup.tool_choice in offer.client_tools
        forced = is_offered and not (self._turn.reports or isinstance(thread.transcript[-1], Turn))
        return ModelRequest(
            instructions="\n\n".join(filter(None, sections)),
            history=_without_approvals(self._history()),
            tools=offer.specs,
            tool_choice=setup.tool_choice if forced else None,
            streams_calls=self._calls.are_wanted,
        )

    def _history(self) -> list[Entry]:
        thread, size = self._thread, self._agent.window
        if self._task:
            return steps.window(subagents.history(thread, self._task), size)
        # A report is shown its calls, and its own first turn, which the notice goes with.
        turns = (self._turn, *steps.exchange(thread))
        report = next((turn for turn in turns if turn.reports), self._turn)
        keep = [*report.reports, *(call.id for call in report.calls)]
        return notices.added_to(steps.window(thread.transcript, size, keep), thread, self._turn)

    def _state_section(self) -> str:
        state, keys = self._thread.state.value, self._agent.show_state
        if not isinstance(keys, bool):
            state = {key: state[key] for key in keys if isinstance(state, dict) and key in state}
        shown = shorten(jsontext.dumps(state), self._config.limits.result_chars)
        return f"The state that you share with the user's application, as it is now:\n{shown}"

    async def _instructions(self, scope: Scope) -> str:
        instructions = self._agent.instructions
        if not callable(instructions):
            return instructions
        context = await scope.context()
        try:
            return well_formed(await invoke(instructions, context))
        except Exception as error:
            telemetry.log_exception(self._thread, "The agent's instructions function", error)
            message = "The agent's instructions function gave no text. See the server's log."
            raise Error(message, code="instructions_failed") from None


_with = msgspec.structs.replace


def _without_approvals(history: list[Entry]) -> list[Entry]:
    """An approval holds its decision's `context`, which is for the tool alone."""
    for position, entry in enumerate(history):
        if type(entry) is Turn and entry.calls:
            history[position] = _with(entry, calls=[_with(c, approval=None) for c in entry.calls])
    return history


def _never_fits(error: ModelError) -> ModelError:
    return ModelError(
        f"{error} A shorter history did not help. "
        "Check the size of the instructions and the tools, and the output limit.",
        code=error.code,
    )


def _too_large(problem: str) -> ModelError:
    return ModelError(f"The model's reply {problem}, so it was not kept.", code="reply_too_large")
