"""The life of a run: its start, its next step, its change of worker and its end."""

from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Literal

from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.core import background, events, overlap, subagents
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.errors import Conflict
from agui_hitl.core.notes import TOOK_EFFECT, TOOK_NO_EFFECT
from agui_hitl.core.parts import HANDED_OVER, Lease, Run, RunStatus
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import new_id

Step = Call | Literal["ask_model", "pause", "finish"]
"""What a run does next. A call is ready, was started by a lost worker, or needs its sub-agent."""

MAX_RECOVERIES = 5
"""A run that has lost this many workers is probably what kills them."""

_LOST = (
    "The outcome of this call is unknown: the server stopped while the tool was running, so it "
    "may or may not have taken effect. It was not run again. Check before repeating it."
)
_OPERATOR_SAYS = {
    "done": f"{TOOK_EFFECT}. Do not repeat it.",
    "failed": f"{TOOK_NO_EFFECT}.",
}


def next_step(thread: Thread) -> Step:
    foreground, lease = thread.foreground, thread.head.lease
    if call := _next_among(thread, foreground):
        return call
    # A stop is meant for the chat. What it leaves in the background wakes the thread again.
    if not (lease and lease.stop) and (call := _next_in_background(thread)):
        return call
    if foreground:
        return "pause"
    has_more_to_say = owes_reply(thread) or background.news(thread)
    return "ask_model" if has_more_to_say and not thread.head.keyed else "finish"


def holds_up_later_calls(thread: Thread, call: Call) -> bool:
    """Calls take effect in order, but none waits for the front end or for the background."""
    if call.kind == "client" or _next_in(thread, call):
        return False
    # The agent's own call would have left for the background. A sub-agent's stays in its turn.
    return not (call.under and _may_wait_in_background(thread, call))


def neighbours(thread: Thread, call: Call, most: int) -> list[Call]:
    """The calls that could start together with the next one, which makes `most` in all."""
    if not overlap.may_overlap(call):
        return []
    task = thread.find_call(call.under) if call.under else None
    return overlap.neighbours(
        thread.open_under(task) if task else thread.foreground, call, most - 1
    )


def needs_waking(thread: Thread) -> bool:
    """Whether a thread at rest has something from the background to run, or to report."""
    if thread.is_running or not thread.background:
        return False
    has_news = thread.head.has_news and not thread.foreground
    return has_news or _next_in_background(thread) is not None


def leave_waits_behind(thread: Thread, most: int) -> None:
    """Move to the background each call that waits only for approvals which allow that."""
    for call in thread.foreground:
        if len(thread.background) < most and can_be_left_behind(thread, call):
            background.leave(thread, call)


def can_be_left_behind(thread: Thread, call: Call) -> bool:
    return holds_up_later_calls(thread, call) and _may_wait_in_background(thread, call)


def start_run(thread: Thread, run_id: str, lease: Lease, now: float) -> None:
    thread.append(Run(run_id, thread.head.agent, now, thread.head.events))
    thread.head.lease, thread.head.has_news = lease, False
    resumed = map(subagents.started_event, subagents.at_work(thread))
    # The answers that start a run have already emitted their results, which belong inside it.
    thread.changes.events[:0] = [events.RunStarted(thread.id, run_id), *resumed]


def start_call(thread: Thread, call: Call) -> None:
    """Mark a call as running. The tool may start only once this is committed."""
    if call.status == "running":
        thread.audit("retry", call)
    call.move("running")
    call.attempt = lease_of(thread).token
    thread.audit("execution", call, args=call.args)


def skip_call(thread: Thread, call: Call, result: str, now: float) -> None:
    """End a call without starting it. One that a lost worker had started ends as unknown."""
    if call.status == "running":
        lose_call(thread, call, _LOST, now)
    elif call.status == "delegated":
        subagents.break_off(
            thread, call, "cancelled", result.removeprefix("Not run: ").capitalize()
        )
    else:
        thread.end_call(call, "cancelled", result)


def skip_next_calls(thread: Thread, result: str, now: float) -> None:
    """End the calls that would run next. A pause, and what waits behind it, stays."""
    while isinstance(call := next_step(thread), Call):
        skip_call(thread, call, result, now)


def stop_calls(thread: Thread, now: float) -> None:
    """End what a stop ends. In the background, that is only a call which holds the run up."""
    result = "Not run: the run was stopped first."
    is_blocked = lease_of(thread).blocked_since and not _next_among(thread, thread.foreground)
    if is_blocked and (blocker := _next_in_background(thread)):
        skip_call(thread, blocker, result, now)
    for call in thread.open_calls:
        if call.status == "running":
            skip_call(thread, call, result, now)
    skip_next_calls(thread, result, now)


def lose_call(thread: Thread, call: Call, result: str, now: float) -> None:
    """End a running call whose effect nobody knows, and list it for the operators."""
    if call.approval is None:
        call.approval = ApprovalRequest(new_id(), f"Run {call.name}", now, decisions=())
    thread.end_call(call, "unknown", result)


def resolve_call(
    thread: Thread, call: Call, status: Literal["done", "failed"], result: str, by: str
) -> None:
    """Take an operator's word for what became of an `unknown` call."""
    request = approval_of(call)
    if request.resolved_by and (call.status, call.result) == (status, result):
        return
    if call.status != "unknown":
        raise Conflict(f"The call's outcome is not unknown: it is {call.status}.")
    call.move(status, result)
    call.add_note(_OPERATOR_SAYS[status])
    request.resolved_by = by
    thread.audit("resolution", call, by, status=status, result=result)


def take_back_resolution(call: Call) -> None:
    """Forget what an operator said of a call, because its real result has come."""
    request = approval_of(call)
    if request.resolved_by:
        notes = (call.note or "").split("\n")
        call.note = "\n".join(note for note in notes if note not in _OPERATOR_SAYS.values()) or None
        request.resolved_by = None


def give_last_chance(thread: Thread, until: float) -> bool:
    """Extend a lease that has lapsed during a tool, once, and return whether this was done.

    Its holder may be alive and only unable to write. Storing the extension proves that the store
    takes writes, so a holder that stays silent after it is really gone.
    """
    lease = lease_of(thread)
    in_tool = any(call.status == "running" for call in thread.open_calls)
    if lease.last_chance or lease.until == HANDED_OVER or not in_tool:
        return False
    lease.last_chance, lease.until = True, until
    return True


def take_over(thread: Thread, lease: Lease, now: float) -> None:
    """Continue, under a new lease, a run whose lease has lapsed or was handed over."""
    old = lease_of(thread)
    lease.stop, lease.blocked_since = old.stop, old.blocked_since
    lease.recoveries = old.recoveries + (old.until != HANDED_OVER)
    thread.head.lease = lease
    if lease.recoveries > MAX_RECOVERIES:
        lease.stop = False  # It would spare the background.
        skip_next_calls(thread, "Not run: the run was given up.", now)
        error = f"The run was given up after it lost {lease.recoveries} workers."
        end_run(thread, "failed", now, "worker_lost", error)


def hand_over(thread: Thread) -> None:
    """Give the lease up, so that any worker continues the run."""
    lease_of(thread).until = HANDED_OVER


def request_stop(thread: Thread) -> None:
    """Ask the run to stop. Whichever worker drives it sees this at its next commit."""
    if thread.head.lease and not thread.head.lease.stop:
        thread.head.lease.stop = True
        thread.touch(current_run(thread))


def join(thread: Thread) -> None:
    """Note that the same request came again, as after a timeout, so someone still wants the run."""
    lease = thread.head.lease
    if lease and (lease.stop or not lease.joined):
        lease.stop, lease.joined = False, True
        thread.touch(current_run(thread))


def end_run(
    thread: Thread, status: RunStatus, now: float, code: str | None = None, error: str | None = None
) -> None:
    run = current_run(thread)
    run.status, run.ended_at, run.code, run.error = status, now, code, error
    thread.touch(run)
    thread.head.lease = None
    # Or else the next decision in the background would take up what the user has stopped.
    if thread.background and not thread.foreground:
        thread.head.broke_off |= status in ("stopped", "failed")
    thread.emit(*(events.suspended(call.id) for call in reversed(subagents.at_work(thread))))
    if code and error:
        thread.emit(events.RunError(error, code))
    else:
        thread.emit(events.RunFinished(thread.id, run.id, None, run.usage, {"status": status}))


def current_run(thread: Thread) -> Run:
    run = thread.last_run
    assert run is not None
    return run


def lease_of(thread: Thread) -> Lease:
    """The lease of a thread that is known to be running."""
    assert thread.head.lease is not None
    return thread.head.lease


def turns_since_user(thread: Thread) -> list[Turn]:
    """The model's turns since the user last spoke, across any pauses."""
    recent = takewhile(lambda entry: not is_user(entry), reversed(thread.transcript))
    return [entry for entry in recent if isinstance(entry, Turn)]


def exchange(thread: Thread) -> list[Turn]:
    """The turns of the work at hand, newest first. A message begins it, and so does a report."""
    turns = turns_since_user(thread)
    return turns[: next((at + 1 for at, turn in enumerate(turns) if turn.reports), None)]


def window(transcript: list[Entry], size: int | None, keep: Collection[str] = ()) -> list[Entry]:
    """About the last `size` entries. A turn holds its results, so no window can part them.

    Args:
        keep: Calls that must be shown, however old they are.
    """
    if size is None or len(transcript) <= size:
        return list(transcript)
    older, recent = transcript[:-size], transcript[-size:]
    standing = [entry for entry in older if isinstance(entry, Message) and not is_user(entry)]
    # Some providers want a user message first, and the model needs the one it is working on.
    opening = [] if is_user(recent[0]) else [at for at, e in enumerate(older) if is_user(e)][-1:]
    kept = sorted({*opening, *background.places_of(older, keep)})
    return [*standing, *(older[at] for at in kept), *recent]


def owes_reply(thread: Thread) -> bool:
    """Whether the transcript ends with a user's message, or with results, and work goes on."""
    if thread.head.broke_off:
        return False
    for entry in reversed(thread.transcript):
        if isinstance(entry, Turn):
            return bool(entry.calls)
        if entry.role == "user":
            return True
    return False


def _next_among(thread: Thread, calls: Iterable[Call]) -> Call | None:
    """The call to go on with among one turn's open calls, or under them."""
    for call in calls:
        if found := _next_in(thread, call):
            return found
        if holds_up_later_calls(thread, call):
            break
    return None


def _next_in_background(thread: Thread) -> Call | None:
    """Calls in the background do not wait for each other."""
    found = (_next_in(thread, call) for call in thread.background if call.is_open)
    return next(filter(None, found), None)


def _next_in(thread: Thread, call: Call) -> Call | None:
    if call.status == "delegated" and (below := thread.open_under(call)):
        return _next_among(thread, below)
    return None if call.waits else call


def _may_wait_in_background(thread: Thread, call: Call) -> bool:
    return all(approval_of(each).background for each in thread.open_among([call]) if each.waits)
