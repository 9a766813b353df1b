"""A run's life: its start, its next step, its recovery and its end."""

from collections.abc import Callable
from itertools import takewhile
from typing import Literal

from agui_hitl.core import events
from agui_hitl.core.calls import Ask, Call
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.thread import Lease, Run, RunStatus, Thread
from agui_hitl.core.values import new_id

Step = Call | Literal["ask_model", "pause", "finish"]
"""A call means: run it."""

MAX_RECOVERIES = 5
"""A run that has lost this many workers is probably what kills them."""

_LOST = (
    "The outcome of this call is unknown: the server stopped while the tool was running, so it "
    "may or may not have taken effect. It was not run again. Check before repeating it."
)


def next_step(thread: Thread) -> Step:
    open_calls = thread.open_calls
    for call in open_calls:
        if call.status == "ready":
            return call
        # Calls take effect in the model's order, so the rest wait for this decision.
        if call.kind != "client":
            break
    if open_calls:
        return "pause"
    return "ask_model" if _owes_reply(thread) else "finish"


def start_run(thread: Thread, run_id: str, lease: Lease, now: float) -> None:
    thread.append(Run(run_id, thread.head.agent, now, thread.head.events))
    thread.head.lease = lease
    # The answers that start a run have already emitted their results, which belong inside it.
    thread.changes.events.insert(0, events.RunStarted(thread.id, run_id))


def start_call(thread: Thread, call: Call) -> None:
    call.move("running")
    thread.record("execution", call, args=call.args)


def lose_call(thread: Thread, call: Call, result: str, now: float) -> None:
    """Close a running call whose effect nobody knows, and put it before the operators."""
    if call.ask is None:
        call.ask = Ask(new_id(), f"Run {call.name}", now, choices=())
    thread.settle(call, "unknown", result)


def recover(thread: Thread, lease: Lease, may_repeat: Callable[[Call], bool], now: float) -> None:
    """Take over a run whose lease has lapsed."""
    lapsed = thread.head.lease
    assert lapsed is not None
    lease.stop, lease.recoveries = lapsed.stop, lapsed.recoveries + 1
    thread.head.lease = lease
    give_up = lease.recoveries > MAX_RECOVERIES
    for call in thread.open_calls:
        if call.status != "running":
            continue
        if may_repeat(call) and not (lease.stop or give_up):
            call.move("unknown")
            call.move("ready")
            thread.record("retry", call)
        else:
            lose_call(thread, call, _LOST, now)
    if give_up:
        cancel_ready(thread, "Not run: the run was given up.")
        error = f"The run was given up after it lost {lease.recoveries} workers."
        end_run(thread, "failed", now, "worker_lost", error)


def request_stop(thread: Thread) -> None:
    """Whichever worker drives the run meets this at its next commit."""
    if thread.head.lease and not thread.head.lease.stop:
        thread.head.lease.stop = True
        thread.touch(current_run(thread))


def join(thread: Thread) -> None:
    """The same request came again, as after a timeout, so someone still wants this run."""
    lease = thread.head.lease
    if lease and (lease.stop or not lease.joined):
        lease.stop, lease.joined = False, True
        thread.touch(current_run(thread))


def cancel_ready(thread: Thread, result: str) -> None:
    """Close the calls that would run next. A pause, and what waits behind it, stays."""
    while isinstance(call := next_step(thread), Call):
        thread.settle(call, "cancelled", result)


def end_run(
    thread: Thread, status: RunStatus, now: float, code: str | None = None, error: str | None = None
) -> None:
    run = current_run(thread)
    run.status, run.ended_at, run.code, run.error = status, now, code, error
    thread.touch(run)
    thread.head.lease = None
    if code and error:
        thread.emit(events.RunError(error, code))
    else:
        thread.emit(events.RunFinished(thread.id, run.id, None, run.usage, {"status": status}))


def current_run(thread: Thread) -> Run:
    run = thread.last_run
    assert run is not None
    return run


def turns_since_user(thread: Thread) -> int:
    """Counted across pauses, so that expiries or automatic approvals cannot go on for ever."""
    recent = takewhile(lambda entry: not is_user(entry), reversed(thread.transcript))
    return sum(isinstance(entry, Turn) for entry in recent)


def window(transcript: list[Entry], size: int | None) -> list[Entry]:
    """About the last `size` entries. A turn holds its results, so no cut can part them."""
    if size is None or len(transcript) <= size:
        return list(transcript)
    older, recent = transcript[:-size], transcript[-size:]
    standing = [entry for entry in older if isinstance(entry, Message) and not is_user(entry)]
    # Some providers want a user message first, and the model needs the one it is working on.
    opening = [] if is_user(recent[0]) else [entry for entry in older if is_user(entry)][-1:]
    return [*standing, *opening, *recent]


def _owes_reply(thread: Thread) -> bool:
    for entry in reversed(thread.transcript):
        if isinstance(entry, Turn):
            return bool(entry.calls)
        if entry.role == "user":
            return True
    return False
