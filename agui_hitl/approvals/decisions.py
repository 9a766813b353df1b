"""The ways in which a wait ends, and what the model is told of each."""

from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, Literal

from agui_hitl.core.calls import Ask, Call, Decision, Status
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.errors import Conflict
from agui_hitl.core.thread import Thread


@dataclass(frozen=True, slots=True)
class Answer:
    """What a person said to a waiting call, by whichever way it came."""

    ask_id: str
    says: Literal["yes", "no", "cancel"]
    edited_args: Any = None
    reason: str | None = None
    context: Any = None
    remember: bool = False
    text: str | None = None
    """The reply, if the call is a question."""
    round: int | None = None
    """Which showing of the card was answered, where the dialect tells."""
    unknown: dict[str, Any] = field(default_factory=dict)
    """Fields that mean nothing here. One of them may have been meant as an edit."""


def approve(thread: Thread, call: Call, decision: Decision, arguments: str) -> None:
    if arguments != call.arguments:
        decision.original_arguments, call.arguments = call.arguments, arguments
        call.note = (
            f"A person changed this call's arguments before approving it. "
            f"You proposed {decision.original_arguments}; they approved {arguments}."
        )
    call.move("ready")
    _record(thread, call, decision)
    if decision.remember:
        thread.record("grant", call, decision.by)


def close(thread: Thread, call: Call, decision: Decision, text: str = "") -> None:
    """End a wait without running anything. `text` is the reply to a question."""
    status: Status
    match decision.ruling:
        case "answered":
            status = "done"
        case "rejected":
            status, text = "rejected", declined(decision.reason)
        case "expired":
            status, text = "expired", "Not run: nobody answered in time, so the call was denied."
        case _:
            status, text = (
                "cancelled",
                _cancelled(decision.reason),
            )
    call.move(status, text)
    if call.ask:
        _record(thread, call, decision)
    thread.announce_result(call)


def declined(reason: str | None) -> str:
    return _because("Not run: a person declined this call.", reason)


def refuse(thread: Thread, call: Call, problem: str, by: str) -> None:
    """Leave a call waiting after an answer that cannot be taken, and say why on its card."""
    ask = ask_of(call)
    ask.problem, ask.round = problem, ask.round + 1
    thread.record("refusal", call, by, reason=problem)


def cancel_pause(thread: Thread, reason: str, by: str | None, now: float) -> None:
    """Close the waiting calls, and those behind them, which this would otherwise set off."""
    for call in dropwhile(lambda call: call.status != "waiting", thread.open_calls):
        if call.status == "waiting":
            close(thread, call, Decision("cancelled", now, by, reason))
        else:
            thread.settle(call, "cancelled", _cancelled(reason), by)


def cut(thread: Thread, keep: int, reason: str, by: str | None, now: float) -> None:
    """Shorten the transcript. Ids stay behind, and so does the record of each call."""
    cancel_pause(thread, reason, by, now)
    for entry in thread.transcript[keep:]:
        entry.cut = True
        if isinstance(entry, Message):
            entry.reword("")
            entry.metadata = None
        else:
            entry.text, entry.reasoning, entry.echo = "", "", {}
            for call in entry.calls:
                revoke(thread, call, by)
        thread.touch(entry)
    del thread.transcript[keep:]


def expire(thread: Thread, now: float) -> bool:
    overdue = [
        call
        for call in thread.waiting_calls
        if call.ask and call.ask.expires_at is not None and call.ask.expires_at <= now
    ]
    for call in overdue:
        close(thread, call, Decision("expired", now))
    return bool(overdue)


def resolve(thread: Thread, call: Call, status: Status, result: str, by: str) -> None:
    """Take an operator's word for what became of an `unknown` call."""
    ask = ask_of(call)
    if ask.resolved_by and (call.status, call.result) == (status, result):
        return
    if call.status != "unknown":
        raise Conflict(f"The call's outcome is not unknown: it is {call.status}.")
    call.move(status, result)
    ask.resolved_by = by
    thread.record("resolution", call, by, status=status, result=result)


def revoke(thread: Thread, call: Call, by: str | None) -> None:
    if call.decision and call.decision.remember:
        call.decision.remember = False
        thread.record("revocation", call, by)
        for queued in thread.open_calls:
            granted = queued.decision and queued.decision.grant == ask_of(call).id
            if granted and queued.status == "ready":
                thread.settle(queued, "cancelled", "Not run: its standing grant was revoked.", by)


def by_standing_grant(thread: Thread, proposed: Call, now: float) -> Decision | None:
    for call in thread.calls():
        same_tool = (call.name, call.signature) == (proposed.name, proposed.signature)
        if same_tool and call.decision and call.decision.remember:
            return Decision("approved", now, call.decision.by, grant=ask_of(call).id)
    return None


def just_declined(thread: Thread, proposed: Call) -> bool:
    """Whether this very call was declined, or left to expire, since the user last spoke."""
    for entry in reversed(thread.transcript):
        if is_user(entry):
            break
        if isinstance(entry, Turn):
            for call in entry.calls:
                declined = call.ask and call.status in ("rejected", "expired")
                if declined and call.digest == proposed.digest:
                    return True
    return False


def ask_of(call: Call) -> Ask:
    assert call.ask is not None
    return call.ask


def _record(thread: Thread, call: Call, decision: Decision) -> None:
    ask = ask_of(call)
    ask.decision, ask.problem = decision, None
    thread.record(
        "approval_decision",
        call,
        decision.by,
        status=decision.ruling,
        reason=decision.reason,
        args=call.args,
        originalArgs=decision.original_args,
        digest=call.digest,
        grantId=decision.grant,
    )


def _cancelled(reason: str | None) -> str:
    return _because("Not run: the call was cancelled.", reason)


def _because(text: str, reason: str | None) -> str:
    return f"{text} Reason: {reason}" if reason else text
