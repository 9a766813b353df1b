"""Applying a run request to its thread."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import msgspec

from agui_hitl.agent import Agent, check_options
from agui_hitl.agui import history
from agui_hitl.agui.history import Submission
from agui_hitl.approvals import access, decisions
from agui_hitl.approvals.decisions import ask_of
from agui_hitl.core import steps
from agui_hitl.core.entries import Entry
from agui_hitl.core.errors import Conflict, Forbidden, InvalidInput
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import Options, Thread
from agui_hitl.core.values import Caller
from agui_hitl.runner import answers
from agui_hitl.runner.advance import check_size

ChooseAgent = Callable[[Sequence[Entry]], Awaitable[str]]


class Busy(Conflict):
    code = "thread_busy"

    def __init__(self, thread: Thread) -> None:
        super().__init__("The thread is busy with another run. Wait for it to end, or stop it.")
        self.version = thread.head.versions[-1]


def check_owner(caller: Caller, thread: Thread) -> None:
    if not access.owns(caller, thread):
        raise Forbidden("This thread belongs to someone else.")


async def apply(
    thread: Thread,
    submission: Submission,
    caller: Caller,
    agents: Mapping[str, Agent],
    choose_agent: ChooseAgent,
    limits: Limits,
    now: float,
) -> bool:
    """Returns whether the thread has anything to run."""
    check_owner(caller, thread)
    added = history.new_entries(thread, submission)
    rewind_to = None if added else history.rewind_point(thread, submission)
    if thread.head.lease and (added or rewind_to):
        raise Busy(thread)
    answered = await _take_answers(thread, submission, caller, agents, now)
    answered |= history.take_results(thread, submission, limits.result_chars)
    if answered:
        check_size(thread, limits, answering=True)
    if thread.head.lease:
        if history.is_up_to_date(thread, submission):
            steps.join(thread)
        return False
    if rewind_to:
        history.rewind(thread, rewind_to, caller.id, now)
    history.add(thread, added, submission.keeps_pause, caller.id, now)
    brings_messages = bool(added or rewind_to)
    if not (answered or brings_messages) and steps.next_step(thread) in ("pause", "finish"):
        return False
    starts_exchange = brings_messages and not (answered or thread.open_calls)
    if starts_exchange:
        thread.head.agent = await choose_agent(thread.transcript)
    _take_setup(thread, submission, agents.get(thread.head.agent), starts_exchange)
    if history.take_state(thread, submission) or brings_messages:
        check_size(thread, limits)
    if caller.id == thread.head.owner:
        thread.head.roles = tuple(caller.roles)
    return True


async def _take_answers(
    thread: Thread, submission: Submission, caller: Caller, agents: Mapping[str, Agent], now: float
) -> bool:
    """Returns whether any was taken, or refused on its card."""
    taken = False
    waiting = {call.ask.id: call for call in thread.waiting_calls if call.ask}
    for answer in submission.answers:
        call = waiting.get(answer.ask_id)
        # The first decision wins, and an answer to anything else changes nothing.
        if call is None or call.status != "waiting":
            continue
        try:
            await answers.decide(thread, agents.get(thread.head.agent), call, answer, caller, now)
        except (InvalidInput, Forbidden) as problem:
            if answer.round not in (None, ask_of(call).round):
                continue
            decisions.refuse(thread, call, str(problem), caller.id)
        taken = True
    return taken


def _take_setup(thread: Thread, submission: Submission, agent: Agent | None, afresh: bool) -> None:
    setup = submission.setup
    if setup.options and agent:
        check_options(agent, setup.options)
    # An answer continues the run that asked, so what that run had narrowed stays narrow.
    if not afresh and (standing := thread.setup.options):
        fields = msgspec.to_builtins(setup.options or Options()) | msgspec.to_builtins(standing)
        setup = msgspec.structs.replace(setup, options=msgspec.convert(fields, Options))
    thread.set_setup(setup)
