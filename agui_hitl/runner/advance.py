"""Choosing what a run does next. The choice is committed before it is carried out."""

from contextlib import suppress
from dataclasses import dataclass

from agui_hitl.agent import SubagentTool
from agui_hitl.approvals import waiting
from agui_hitl.core import background, events, steps, subagents
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import (
    DepsFailed,
    IllegalMove,
    TooLarge,
    ToolsetUnreachable,
    ToolUnavailable,
)
from agui_hitl.core.limits import Room, cards_fit
from agui_hitl.core.parts import HANDED_OVER
from agui_hitl.core.thread import Thread
from agui_hitl.runner import gate, toolbox
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.gate import Judgement, Unrunnable
from agui_hitl.runner.toolbox import AnyTool
from agui_hitl.tools.parameters import Arguments

_TOOL_CHANGED = (
    "Not run: the tool was removed, or its parameters changed, after this call was made."
)
_TOOL_UNREACHABLE = "Not run: the tool cannot be reached at the moment."


@dataclass(frozen=True, slots=True)
class JudgeCall:
    """Ask the user's rules whether a call may start."""

    call: Call


@dataclass(frozen=True, slots=True)
class RunTool:
    """A call that is marked as running, with what it takes to run it."""

    call: Call
    tool: AnyTool
    arguments: Arguments
    is_retry: bool
    """A worker that was lost had started it before, so it may already have taken effect."""


@dataclass(frozen=True, slots=True)
class RunTools:
    """Run one call, or several that overlap."""

    calls: list[RunTool]

    @property
    def never_started(self) -> list[str]:
        """The ids of those that no worker has started before."""
        return [each.call.id for each in self.calls if not each.is_retry]


@dataclass(frozen=True, slots=True)
class AskModel:
    """Get the model's next turn."""

    room: Room
    task: Call | None = None
    """The call that a sub-agent works on, if the turn is that agent's."""


Action = JudgeCall | RunTools | AskModel


def advance(
    thread: Thread, config: WorkerConfig, now: float, judged: Judgement | Unrunnable | None = None
) -> Action | None:
    """Move a run on to its next action. None means that it has ended, or was handed over.

    Args:
        judged: What the rules have just said of the next call, if they were asked.
    """
    lease = thread.head.lease
    if lease is None or lease.until == HANDED_OVER:
        return None
    if any(call.attempt == lease.token for call in thread.open_calls):
        raise IllegalMove("A run cannot move on while one of its calls is running.")
    waiting.pass_time(thread, now)
    if not cards_fit(thread, config.limits):
        waiting.cancel_pause(thread, "Its card is too large for this thread.", None, now)
    while True:
        if lease.stop:
            steps.stop_calls(thread, now)
            waiting.stop_tasks(thread, now)
        steps.leave_waits_behind(thread, config.limits.background_calls)
        if not isinstance(step := steps.next_step(thread), Call):
            break
        if lease.stop:
            continue
        action: Action | None
        if step.status == "delegated":
            action = _ask_subagent(thread, step, config, now)
        else:
            if judged is None or judged.call_id != step.id:
                judged = gate.judge_start_at_once(thread, config, step)
            action = _start_all(thread, step, judged, config, now) if judged else JudgeCall(step)
        if action or lease.until == HANDED_OVER:
            return action
    if step == "pause":
        steps.end_run(thread, "paused", now)
    elif lease.stop:
        steps.end_run(thread, "stopped", now, "stopped")
    elif step == "finish":
        steps.end_run(thread, "finished", now)
    else:
        return _ask_model(thread, config, now)
    return None


def _start_all(
    thread: Thread, call: Call, judged: Judgement | Unrunnable, config: WorkerConfig, now: float
) -> RunTools | None:
    """Start the call and its neighbours, end it without that, or leave the run to others."""
    try:
        if isinstance(judged, Unrunnable):
            raise judged.error
        first = _start(thread, call, judged, config, now)
    except ToolUnavailable as error:
        _wait_or_skip(thread, call, error, config, now)
        return None
    if first is None:
        return None
    started = [first]
    if judged.neighbours:
        # The thread may have been loaded again since they were judged.
        judgements = {each.call_id: each for each in judged.neighbours}
        with suppress(ToolUnavailable):
            for other in steps.neighbours(thread, call, config.limits.parallel_calls):
                if other.id not in judgements:
                    break
                if run := _start(thread, other, judgements[other.id], config, now):
                    started.append(run)
    return RunTools(started)


def _start(
    thread: Thread, call: Call, judged: Judgement, config: WorkerConfig, now: float
) -> RunTool | None:
    """Mark a call as running, delegate it, or end it. Raises ToolUnavailable."""
    # Afresh, because a policy may have changed the objects that it was shown.
    arguments = toolbox.restore_arguments(judged.tool, call.arguments)
    steps.lease_of(thread).blocked_since = None
    is_retry = call.status == "running"
    if is_retry and not judged.tool.idempotent:
        steps.skip_call(thread, call, "", now)
    elif result := gate.why_not_start(thread, call, judged, now):
        gate.audit_verdict(thread, call, judged.ruling)
        steps.skip_call(thread, call, result, now)
    elif isinstance(judged.tool, SubagentTool):
        _delegate(thread, call, judged.tool, config, now)
    else:
        steps.start_call(thread, call)
        return RunTool(call, judged.tool, arguments, is_retry)
    return None


def _delegate(
    thread: Thread, call: Call, tool: SubagentTool, config: WorkerConfig, now: float
) -> None:
    depth = config.limits.subagent_depth
    if config.every_agent.get(call.name) is not tool.agent:
        problem = "a toolset can offer only an agent that the service or one of its agents lists"
    elif len(thread.agents_of(call)) > depth:
        problem = f"a task may be handed down {depth} times at most. Do it yourself, or say so"
    else:
        return subagents.begin(thread, call)
    return steps.skip_call(thread, call, f"Not run: {problem}.", now)


def _ask_subagent(thread: Thread, call: Call, config: WorkerConfig, now: float) -> AskModel | None:
    """Ask for the sub-agent's next turn, or end its call if it may take none."""
    agents, limits = config.agents_named(subagents.chain(thread, call)), config.limits
    if joined := subagents.joined_elsewhere(thread, call):
        why = (
            f"An earlier task was already waiting for the same call to {joined.name}, and goes on "
            "by itself after the decision. If this task had other work, hand over only that."
        )
        subagents.break_off(thread, call, "cancelled", why)
        return None
    if not agents and _leave_to_others(thread, now, config.lease_seconds):
        return None
    steps.lease_of(thread).blocked_since = None
    if not agents:
        why = "The server no longer has it."
    elif len(thread.subturns.get(call.id, ())) >= agents[-1].max_turns:
        why = f"It reached its limit of {agents[-1].max_turns} model turns."
    elif subagents.turns_spent(thread, call, steps.exchange(thread)) >= limits.subagent_turns:
        why = f"Sub-agents have had their {limits.subagent_turns} model turns for this message."
    else:
        try:
            return AskModel(_room(thread, config), call)
        except TooLarge as error:
            why = str(error)
    subagents.break_off(thread, call, "failed", why)
    return None


def _wait_or_skip(
    thread: Thread, call: Call, error: ToolUnavailable, config: WorkerConfig, now: float
) -> None:
    if isinstance(error, DepsFailed):
        steps.skip_call(thread, call, f"Not run. {error}", now)
    elif isinstance(error, ToolsetUnreachable) and call.status == "ready":
        await_toolset(thread, call, config, now)
    elif not _leave_to_others(thread, now, config.lease_seconds):
        steps.skip_call(thread, call, _TOOL_CHANGED, now)


def await_toolset(thread: Thread, call: Call, config: WorkerConfig, now: float) -> None:
    """Deal with a ready call whose tool is unreachable."""
    # A person's yes outlasts an outage. A call that needed none can simply be made again.
    if not call.decision:
        steps.skip_call(thread, call, _TOOL_UNREACHABLE, now)
    elif subagents.in_transcript(thread, call).background:
        background.postpone(thread, call, call.decision.at, config.lease_seconds, now)
    else:
        steps.lease_of(thread).blocked_since = now
        steps.hand_over(thread)


def _leave_to_others(thread: Thread, now: float, seconds: float) -> bool:
    """Hand the run over, unless it has waited `seconds` already for a worker that can go on."""
    lease = steps.lease_of(thread)
    lease.blocked_since = lease.blocked_since or now
    if now - lease.blocked_since >= seconds:
        return False
    steps.hand_over(thread)
    return True


def _ask_model(thread: Thread, config: WorkerConfig, now: float) -> AskModel | None:
    agents = config.agents
    if thread.head.agent not in agents:
        if _leave_to_others(thread, now, config.lease_seconds):
            return None
        thread.head.agent = next(iter(agents))
    steps.lease_of(thread).blocked_since = None
    most, options = agents[thread.head.agent].max_turns, thread.setup.options
    if options and options.max_turns:
        most = min(most, options.max_turns)
    # Counted across pauses, so that expiries or automatic approvals cannot go on for ever.
    taken = len(steps.exchange(thread))
    if not steps.owes_reply(thread):
        thread.head.has_news = False  # A report is tried once.
        # Reports may lead to more calls in the background, and so to more reports.
        reports = sum(1 for turn in steps.turns_since_user(thread) if turn.reports)
        taken = reports - config.limits.background_calls
    if taken >= most:
        _say(thread, f"I stopped at the limit of {most} model turns. Send a message to go on.")
        steps.end_run(thread, "stopped", now, "turn_limit")
        return None
    try:
        return AskModel(_room(thread, config))
    except TooLarge as error:
        steps.end_run(thread, "failed", now, error.code, str(error))
        return None


def _room(thread: Thread, config: WorkerConfig) -> Room:
    room = Room(thread, config.limits)
    room.check()
    return room


def _say(thread: Thread, text: str) -> None:
    turn = Turn(thread.new_turn_id(), text)
    thread.append(turn)
    openers, closers = events.text_brackets(turn.id)
    thread.emit(*openers, events.TextContent(turn.id, text), *closers)
