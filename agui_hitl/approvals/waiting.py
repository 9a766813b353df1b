"""The ways in which a call's wait begins and ends, and what the model is told of each."""

from collections.abc import Sequence

from agui_hitl.approvals import grants, reassigning
from agui_hitl.approvals.request import Decision
from agui_hitl.core import background, notes, steps, subagents
from agui_hitl.core.calls import Call, Status, approval_of
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.thread import Thread


def begin(thread: Thread, call: Call, now: float) -> None:
    """Put a new call that needs approval to its approvers, unless a grant covers it."""
    if not _approve_by_grant(thread, call, now):
        thread.audit("approval_required", call, thread.head.owner)


def approve(thread: Thread, call: Call, decision: Decision, also_for: Sequence[str] = ()) -> None:
    call.move("ready")
    _store_decision(thread, call, decision, also_for)


def apply_grants(thread: Thread, now: float) -> None:
    """Approve the waiting calls that a grant covers, once a request's own answers are taken."""
    for call in thread.pending_approvals:
        _approve_by_grant(thread, call, now)


def close(thread: Thread, call: Call, decision: Decision, reply: str = "") -> None:
    """End a wait without running anything. `reply` is the answer to a question."""
    status: Status
    match decision.status:
        case "answered":
            status, text = "done", reply
        case "rejected":
            status, text = "rejected", declined(decision.reason)
        case "expired":
            status, text = "expired", "Not run: nobody answered in time, so the call was denied."
        case _:
            status, text = "cancelled", _cancelled(decision.reason)
    call.move(status, text)
    if call.approval:
        _store_decision(thread, call, decision)
    if decision.original_arguments is not None:
        call.add_note(f"{notes.EDITED}. You proposed {decision.original_arguments}.")
    thread.announce_result(call)


def refuse(thread: Thread, call: Call, problem: str, by: str | None) -> None:
    """Leave a call waiting after an answer that cannot be taken."""
    request = approval_of(call)
    # The answer may have been an edit, which a grant must not override.
    request.needs_person |= request.can_remember
    thread.audit("refusal", call, by, reason=problem)


def refuse_on_card(thread: Thread, call: Call, problem: str, by: str) -> None:
    """Do the same for an answer in the chat, whose card comes back and says why."""
    show_again(thread, call, problem)
    refuse(thread, call, problem, by)


def show_again(thread: Thread, call: Call, problem: str | None = None) -> None:
    """Bring back a card that was answered in the chat, since its call still waits."""
    request = approval_of(call)
    request.problem, request.round = problem, request.round + 1
    thread.touch_call(call)


def pass_time(thread: Thread, now: float) -> bool:
    """Do whatever is due for the waiting calls, and return whether any has expired."""
    expired = expire(thread, now)
    reassigning.fire_timers(thread, now)
    if not thread.is_running:  # Tools that hang must not keep a run from its reply.
        background.end_postponements(thread, now)
    return expired


def expire(thread: Thread, now: float) -> bool:
    """Deny the calls whose time is up, and return whether there were any."""
    overdue = [
        call
        for call in thread.pending_approvals
        if (expires_at := approval_of(call).expires_at) is not None and expires_at <= now
    ]
    for call in overdue:
        close(thread, call, Decision("expired", now))
    return bool(overdue)


def cancel(thread: Thread, call: Call, reason: str | None, by: str | None, now: float) -> None:
    """End a call that is not running, and any under it."""
    if call.status == "waiting":
        close(thread, call, Decision("cancelled", now, by, reason))
    elif call.status == "delegated":
        for each in thread.open_under(call):
            cancel(thread, each, reason, by, now)
        subagents.break_off(thread, call, "cancelled", reason or "It was cancelled.", by)
    else:
        thread.end_call(call, "cancelled", _cancelled(reason), by)


def cancel_pause(thread: Thread, reason: str, by: str | None, now: float) -> None:
    """Cancel the calls that the chat is paused on, and those that they held up."""
    _cancel_waits(thread, thread.foreground, reason, by, now)


def stop_tasks(thread: Thread, now: float) -> None:
    """Cancel the tasks of a stopped run that would otherwise go on in the background."""
    for call in thread.foreground:
        if call.status == "delegated" and steps.can_be_left_behind(thread, call):
            cancel(thread, call, "The run was stopped.", None, now)


def cut(thread: Thread, keep: int, reason: str, by: str | None, now: float) -> None:
    """Shorten the transcript to `keep` entries, which ends the open calls and grants of the rest.

    Their words go. Their ids stay, and so does the record of each call.
    """
    entries: list[Entry] = thread.transcript[keep:]
    calls = [call for entry in entries if isinstance(entry, Turn) for call in entry.calls]
    for call in [*thread.foreground, *calls]:
        if call.is_open:
            cancel(thread, call, reason, by, now)
    background.forget(thread, {call.id for call in calls})
    entries += [turn for call in calls for turn in thread.turns_below(call)]
    for entry in entries:
        entry.cut = True
        if isinstance(entry, Message):
            entry.reword("")
            entry.metadata = None
        else:
            entry.text, entry.reasoning, entry.echo = "", "", {}
            for call in entry.calls:
                thread.subturns.pop(call.id, None)
                if call.decision and call.decision.stands_as_grant:
                    grants.revoke(thread, call, by)
        thread.touch(entry)
    del thread.transcript[keep:]


def declined(reason: str | None) -> str:
    """The result of a call that a person rejected."""
    return _because("Not run: a person declined this call.", reason)


def _cancel_waits(
    thread: Thread, calls: list[Call], reason: str, by: str | None, now: float
) -> None:
    is_held_up = False
    for call in calls:
        is_held_up |= steps.holds_up_later_calls(thread, call)
        if is_held_up or call.status == "waiting":
            cancel(thread, call, reason, by, now)
        elif call.status == "delegated":
            _cancel_waits(thread, thread.open_under(call), reason, by, now)


def _approve_by_grant(thread: Thread, call: Call, now: float) -> bool:
    grant = grants.covering(thread, call, approval_of(call))
    if grant and grant.decision:
        given = Decision("approved", now, grant.decision.by, grant_id=approval_of(grant).id)
        approve(thread, call, given)
    return grant is not None


def _store_decision(
    thread: Thread, call: Call, decision: Decision, also_for: Sequence[str] = ()
) -> None:
    request = approval_of(call)
    request.decision, request.problem = decision, None
    if request.edited:
        decision.original_arguments = request.edited.proposed
    thread.audit(
        "approval_decision",
        call,
        None if decision.by_service else decision.by,
        also_for=also_for,
        byService=decision.by_service or None,
        status=decision.status,
        reason=decision.reason,
        args=call.args,
        originalArgs=decision.original_args,
        digest=call.digest,
        grantId=decision.grant_id,
    )


def _cancelled(reason: str | None) -> str:
    return _because("Not run: the call was cancelled.", reason)


def _because(text: str, reason: str | None) -> str:
    return f"{text} Reason: {reason}" if reason else text
