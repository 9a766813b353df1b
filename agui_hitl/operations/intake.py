"""Applying a run request to its thread."""

from collections.abc import Awaitable, Callable, Sequence

import msgspec

from agui_hitl.agent import Agent, check_options, no_model
from agui_hitl.agui import history, identity, instructions
from agui_hitl.agui.predicted import predicted_keys
from agui_hitl.agui.request import RunRequest
from agui_hitl.approvals import access, waiting
from agui_hitl.core import steps, subagents
from agui_hitl.core.calls import approval_of
from agui_hitl.core.entries import Entry
from agui_hitl.core.errors import (
    ArgumentsChanged,
    Conflict,
    Forbidden,
    InvalidInput,
    ToolUnavailable,
)
from agui_hitl.core.limits import Room
from agui_hitl.core.parts import Options, Setup
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import KEYED_THREAD, Caller
from agui_hitl.runner import answers
from agui_hitl.runner.config import WorkerConfig

ChooseAgent = Callable[[Sequence[Entry]], Awaitable[str]]


class Busy(Conflict):
    """The thread has a run in progress, so its transcript cannot be changed now."""

    code = "thread_busy"

    def __init__(self, thread: Thread) -> None:
        super().__init__("The thread is busy with another run. Wait for it to end, or stop it.")
        self.thread = thread


def check_is_chat(thread_id: str) -> None:
    """A chat could cut a keyed call from its thread, or take the thread before the call does."""
    if KEYED_THREAD.fullmatch(thread_id):
        raise InvalidInput("threadId: an id of this form belongs to a keyed call. Choose another.")


def check_owner(caller: Caller, thread: Thread) -> None:
    check_is_chat(thread.id)
    if not access.owns(caller, thread.head.owner):
        raise Forbidden("This thread belongs to someone else.")


async def apply(
    thread: Thread,
    request: RunRequest,
    caller: Caller,
    config: WorkerConfig,
    choose_agent: ChooseAgent,
    now: float,
) -> bool:
    """Take a request's answers, messages and state, and return whether there is anything to run."""
    check_owner(caller, thread)
    limits = config.limits
    submission, added = identity.compare(thread, request.submission)
    rewind_to = history.rewind_point(thread, submission) if history.only_instructs(added) else None
    if thread.is_running and (added or rewind_to):
        raise Busy(thread)
    thread.note_caller(caller)
    predicted = predicted_keys(thread, submission, _predictions(thread, config))
    answered, must_retry = await _take_answers(thread, request, caller, config, now)
    answered |= history.take_results(thread, submission, limits.result_chars)
    if answered:
        Room(thread, limits).check(with_reserve=True)
    if thread.is_running:
        if history.is_up_to_date(thread, submission):
            steps.join(thread)
        return False
    if rewind_to:
        history.rewind(thread, rewind_to, caller.id, now, submission.instructions)
    history.add(thread, added, submission.keeps_pause or must_retry, caller.id, now)
    brings_messages = bool(added or rewind_to)
    if instructions.update(thread, submission.instructions, may_go_back=brings_messages):
        Room(thread, limits).check()
    if thread.head.broke_off and (brings_messages or not _answers_background(thread, request)):
        thread.head.broke_off = False
    if not (answered or brings_messages) and steps.next_step(thread) in ("pause", "finish"):
        return False
    starts_exchange = brings_messages and not (answered or thread.foreground)
    if starts_exchange:
        thread.head.agent = await choose_agent(thread.transcript)
    agent = config.agents.get(thread.head.agent)
    if starts_exchange and agent and agent.model is None:
        raise no_model(agent)
    _take_setup(thread, submission.setup, agent, starts_exchange)
    # By the ids as they were sent: a client that keeps none of ours cannot be called stale.
    if history.take_state(thread, request.submission, predicted) or brings_messages:
        Room(thread, limits).check()
    return True


async def _take_answers(
    thread: Thread, request: RunRequest, caller: Caller, config: WorkerConfig, now: float
) -> tuple[bool, bool]:
    """Return whether any answer was taken or refused, and whether one must be sent again."""
    taken = must_retry = False
    pending = {approval_of(call).id: call for call in thread.pending_approvals}
    for answer in request.submission.answers:
        call = pending.get(answer.approval_id)
        # The first decision wins, and an answer to anything else changes nothing.
        if call is None or call.status != "waiting":
            continue
        try:
            await answers.take(thread, config, call, answer, caller, now)
        except (ArgumentsChanged, InvalidInput, Forbidden, ToolUnavailable) as problem:
            if isinstance(problem, ToolUnavailable):
                if request.can_resend:
                    raise
                must_retry = True
            if answer.round not in (None, approval_of(call).round):
                continue
            waiting.refuse_on_card(thread, call, str(problem), caller.id)
        else:
            if call.status == "waiting" and answer.round in (None, approval_of(call).round):
                waiting.show_again(thread, call)
        taken = True
    if taken:
        waiting.apply_grants(thread, now)
    return taken, must_retry


def _answers_background(thread: Thread, request: RunRequest) -> bool:
    calls = (thread.find_approval(answer.approval_id) for answer in request.submission.answers)
    return any(call and subagents.in_transcript(thread, call).background for call in calls)


def _predictions(thread: Thread, config: WorkerConfig) -> dict[str, dict[str, str]]:
    agent = config.agents.get(thread.head.agent)
    return {name: tool.predict for name, tool in agent.tools.items()} if agent else {}


def _take_setup(thread: Thread, setup: Setup, agent: Agent | None, afresh: bool) -> None:
    if setup.options and agent:
        check_options(agent, setup.options)
    # An answer continues the run that asked, so what that run had narrowed stays narrow.
    if not afresh and (standing := thread.setup.options):
        fields = msgspec.to_builtins(setup.options or Options()) | msgspec.to_builtins(standing)
        setup = msgspec.structs.replace(setup, options=msgspec.convert(fields, Options))
    thread.set_setup(setup)
