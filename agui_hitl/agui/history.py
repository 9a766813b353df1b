"""What a client's copy of the history may change in the stored thread."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from agui_hitl.agui import instructions
from agui_hitl.agui.messages import ClientMessage, Result
from agui_hitl.agui.snapshot import result_as_text
from agui_hitl.approvals import waiting
from agui_hitl.approvals.deciding import Answer
from agui_hitl.core import notes
from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.parts import Setup
from agui_hitl.core.predictions import without
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import shorten


@dataclass(slots=True)
class Submission:
    """What a run request brings to its thread, whichever dialect it came in."""

    thread_id: str
    run_id: str
    entries: list[Entry]
    """What was said in the client's history, without its calls."""
    whole_history: Callable[[], list[Entry]]
    """Repairs the history with its calls, which only an empty thread takes."""
    message_ids: list[str] = field(default_factory=list)
    messages: Sequence[ClientMessage] = ()
    has_loose_ids: bool = False
    """Some message has no id, or shares one."""
    ends_with_user: bool = True
    """No reply, result or copy follows the last user message among the entries."""
    instructions: Sequence[Message] = ()
    """The system and developer messages among the entries."""
    answers: list[Answer] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    """Tool messages by call id. One counts only for a waiting front-end call."""
    setup: Setup = field(default_factory=Setup)
    state: Any = None
    resumes: bool = False
    """It has `resume` entries, whether or not they match anything."""
    keeps_pause: bool = False
    """A new message waits behind an open approval instead of cancelling it."""

    @property
    def reads_only(self) -> bool:
        return not self.message_ids and not self.resumes


def new_entries(thread: Thread, submission: Submission) -> list[Entry]:
    """Find the entries that the client adds. Only an empty thread takes calls and results."""
    if not thread.transcript:
        whole = submission.whole_history()
        fresh = _not_left_behind(thread, whole)
        # After a clear, a history that ends with a question is meant to be run again.
        return whole if only_instructs(fresh) and final_question(submission) else fresh
    shown = {entry.id for entry in thread.transcript}
    unknown = [entry for entry in submission.entries if entry.id not in shown]
    return _not_left_behind(thread, unknown) if unknown else []


def only_instructs(entries: list[Entry]) -> bool:
    return all(isinstance(entry, Message) and entry.role != "user" for entry in entries)


def message_ids(thread: Thread) -> set[str]:
    """Every id that a snapshot of the thread has, or will have once its calls have ended."""
    ids = {entry.id for entry in thread.transcript}
    for entry in thread.transcript:
        if isinstance(entry, Turn):
            ids.update([entry.reasoning_message_id], (call.message_id for call in entry.calls))
    return ids


def rewind_point(thread: Thread, submission: Submission) -> Message | None:
    """Find the known user message that a regenerate or an edit ends with, as the client has it."""
    last = final_question(submission)
    stored = last and next((e for e in reversed(thread.transcript) if e.id == last.id), None)
    if last is None or not isinstance(stored, Message):
        return None
    retried = any(run.id == submission.run_id for run in thread.runs)
    if stored.content != last.content:
        namesakes = (part for part in thread.parts if type(part) is Message and part.id == last.id)
        is_late = retried and any(last.digest in each.earlier_digests for each in namesakes)
        return None if is_late else last
    being_answered = thread.is_running and stored is _last_user_message(thread)
    return None if retried or being_answered or stored is thread.transcript[-1] else last


def is_up_to_date(thread: Thread, submission: Submission) -> bool:
    """Whether the request is about the thread's latest exchange, unlike one from a stale tab."""
    latest = _last_user_message(thread)
    if latest and latest.id in submission.message_ids:
        return True
    answered = {answer.approval_id for answer in submission.answers}
    return any(call.approval and call.approval.id in answered for call in thread.open_calls)


def rewind(
    thread: Thread, message: Message, by: str, now: float, standing: Sequence[Message] = ()
) -> None:
    """Cut what follows a message, except for the instructions that the client still sends."""
    position = [entry.id for entry in thread.transcript].index(message.id)
    later = {entry.id for entry in instructions.among(thread.transcript[position:])}
    waiting.cut(thread, position + 1, "The user went back to an earlier message.", by, now)
    stored = thread.transcript[position]
    assert isinstance(stored, Message)
    if stored.content != message.content:
        stored.reword(message.content)
        thread.touch(stored)
    for instruction in standing:
        if instruction.id in later:
            thread.append(instruction)


def take_results(thread: Thread, submission: Submission, result_chars: int) -> bool:
    taken = False
    for call in thread.foreground:
        if call.kind == "client" and (result := submission.results.get(call.id)):
            taken = True
            is_own = submission.message_ids.count(result.id) == 1
            if is_own and result.id not in message_ids(thread):
                call.result_id = result.id
            if result.error:
                call.note = f"{notes.FRONT_END_FAILED}: {shorten(result.error, 2_000)}"
            content = result.content
            content = shorten(content, result_chars) if isinstance(content, str) else content
            thread.end_call(call, "done", content)
    return taken


def add(thread: Thread, entries: list[Entry], keeps_pause: bool, by: str, now: float) -> None:
    if any(map(is_user, entries)) and not (keeps_pause and thread.cards):
        waiting.cancel_pause(thread, "The user sent a new message instead.", by, now)
    has_open_turn = bool(thread.foreground)
    for entry in entries:
        if isinstance(entry, Message) or not has_open_turn:
            thread.append(entry)


def holds_result(submission: Submission, call: Call) -> bool:
    """Whether the client has an ended call's result, under whichever id."""
    result = submission.results.get(call.id)
    forms = text_of(call.result), result_as_text(call)
    return result is not None and text_of(result.content) in forms


def take_state(thread: Thread, submission: Submission, predicted: Collection[str] = ()) -> bool:
    """Adopt the client's state, unless it is empty or older than a tool's change to it."""
    if not submission.state:
        return False
    changed_by = thread.state.changed_by
    if changed_by and not _has_real_result(submission, changed_by):
        held = set(submission.message_ids)
        # A client that sends no history at all cannot be judged, and is believed.
        is_judged = any(entry.id in held for entry in thread.transcript)
        if is_judged and _has_missed(thread, submission, changed_by):
            return False
    return thread.set_state(without(submission.state, predicted, thread.state.value))


def _has_missed(thread: Thread, submission: Submission, changed_by: str) -> bool:
    """Whether the thread still has the change, and nothing shows that the client has seen it."""
    answered = {answer.approval_id for answer in submission.answers}
    has_later_card = False
    for turn in (turn for turn in thread.turns() if not turn.cut):
        if turn.id == changed_by:
            said = (entry.text for entry in submission.entries if isinstance(entry, Turn))
            has_call = any(call.id in submission.results for call in turn.calls)
            return not (has_call or turn.text in said)
        for call in turn.calls:
            if call.message_id == changed_by:
                # No client holds a sub-agent's result.
                return not (has_later_card if call.under else holds_result(submission, call))
        has_later_card |= any(c.approval and c.approval.id in answered for c in turn.calls)
    return False


def _has_real_result(submission: Submission, message_id: str) -> bool:
    """The interim result of a call in the background has the id of the real one."""
    held = (each for each in submission.results.values() if each.id == message_id)
    return message_id in submission.message_ids and not any(each.is_interim for each in held)


def _not_left_behind(thread: Thread, entries: list[Entry]) -> list[Entry]:
    """Drop what only a stale client still shows: cut messages, and turns that were never stored."""
    former: dict[str, tuple[str, ...]] = {}
    for part in thread.parts:
        if isinstance(part, Message | Turn) and part.cut:
            said = part.earlier_digests if isinstance(part, Message) else ()
            former[part.id] = former.get(part.id, ()) + said

    def is_stale(entry: Entry) -> bool:
        if isinstance(entry, Turn):
            return entry.id in former or entry.id.startswith(f"{thread.head.nonce}-")
        return entry.id in former and entry.digest in former[entry.id]

    return [entry for entry in entries if not is_stale(entry)]


def final_question(submission: Submission) -> Message | None:
    """The user message that a request ends with, unless it answers a pause."""
    if submission.resumes or not submission.entries:
        return None
    last = submission.entries[-1]
    return last if is_user(last) and submission.ends_with_user else None


def _last_user_message(thread: Thread) -> Entry | None:
    return next(filter(is_user, reversed(thread.transcript)), None)
