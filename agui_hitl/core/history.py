"""What a client's copy of the history may change in the stored thread."""

from dataclasses import dataclass, field
from typing import Any

from agui_hitl.core import decisions
from agui_hitl.core.calls import Content, Decision
from agui_hitl.core.decisions import Answer
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.thread import Setup, Thread
from agui_hitl.core.values import shorten


@dataclass(frozen=True, slots=True)
class ClientResult:
    """A tool message from the client. It counts only for a waiting front-end call."""

    message_id: str
    content: Content
    error: str | None = None


@dataclass(slots=True)
class Submission:
    """A run request, in no dialect."""

    thread_id: str
    run_id: str
    entries: list[Entry] = field(default_factory=list)
    """The client's history, repaired: every call in it is closed."""
    message_ids: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    results: dict[str, ClientResult] = field(default_factory=dict)
    """By call id."""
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
    """What the client adds. Only an unknown thread takes calls and results from it."""
    if thread.is_new:
        return submission.entries
    known = {part.id for part in thread.parts if isinstance(part, Message | Turn)}
    ours = f"{thread.head.nonce}-"
    added: list[Entry] = []
    for entry in submission.entries:
        if entry.id in known:
            continue
        if isinstance(entry, Message):
            added.append(entry)
        elif entry.text and not entry.id.startswith(ours):
            added.append(Turn(entry.id, entry.text))
    return added


def rewind_point(thread: Thread, submission: Submission) -> Message | None:
    """The known user message that a regenerate or an edit ends with, as the client has it."""
    if submission.resumes or not submission.entries:
        return None
    last = submission.entries[-1]
    if not is_user(last):
        return None
    stored = next((entry for entry in reversed(thread.transcript) if entry.id == last.id), None)
    if not isinstance(stored, Message) or submission.message_ids[-1] != last.id:
        return None
    if stored.content != last.content:
        return last
    retried = any(run.id == submission.run_id for run in thread.runs)
    being_answered = thread.head.lease and stored is _last_user_message(thread)
    return None if retried or being_answered or stored is thread.transcript[-1] else last


def is_up_to_date(thread: Thread, submission: Submission) -> bool:
    """Whether the request is about the thread's latest exchange, unlike one from a stale tab."""
    latest = _last_user_message(thread)
    if latest and latest.id in submission.message_ids:
        return True
    answered = {answer.ask_id for answer in submission.answers}
    return any(call.ask and call.ask.id in answered for call in thread.open_calls)


def rewind(thread: Thread, message: Message, by: str, now: float) -> None:
    position = [entry.id for entry in thread.transcript].index(message.id)
    cut(thread, position + 1, "The user went back to an earlier message.", by, now)
    stored = thread.transcript[position]
    assert isinstance(stored, Message)
    stored.content = message.content
    thread.touch(stored)


def cut(thread: Thread, keep: int, reason: str, by: str | None, now: float) -> None:
    """Shorten the transcript. Ids stay behind, and so does the record of each call."""
    for call in thread.open_calls:
        if call.status == "waiting":
            decisions.close(thread, call, Decision("cancelled", now, by, reason))
        else:
            thread.settle(call, "cancelled", f"Not run. {reason}")
    for entry in thread.transcript[keep:]:
        entry.cut = True
        if isinstance(entry, Message):
            entry.content, entry.metadata = "", None
        else:
            entry.text, entry.reasoning, entry.echo = "", "", {}
            for call in entry.calls:
                decisions.revoke(thread, call, by)
        thread.touch(entry)
    del thread.transcript[keep:]


def take_results(thread: Thread, submission: Submission, result_chars: int) -> None:
    for call in thread.waiting_calls:
        if call.kind == "client" and (result := submission.results.get(call.id)):
            if submission.message_ids.count(result.message_id) == 1:
                call.result_id = result.message_id
            if result.error:
                call.note = f"The front end reported an error: {shorten(result.error, 2_000)}"
            content = result.content
            content = shorten(content, result_chars) if isinstance(content, str) else content
            thread.settle(call, "done", content)


def add(thread: Thread, entries: list[Entry], keeps_pause: bool, by: str, now: float) -> None:
    asking = any(call.ask for call in thread.waiting_calls)
    if any(map(is_user, entries)) and not (asking and keeps_pause):
        decisions.cancel_waiting(thread, "The user sent a new message instead.", by, now)
    has_open_turn = bool(thread.open_calls)
    for entry in entries:
        if isinstance(entry, Message) or not has_open_turn:
            thread.append(entry)


def take_state(thread: Thread, submission: Submission) -> None:
    """Adopt the client's state, unless it is empty or older than a tool's change to it."""
    if not submission.state:
        return
    changed_by = thread.state.changed_by
    if changed_by and changed_by not in submission.message_ids:
        held = set(submission.message_ids)
        still_shown = any(
            call.message_id == changed_by
            for entry in thread.transcript
            if isinstance(entry, Turn)
            for call in entry.calls
        )
        # A client that sends no history at all cannot be judged, and is believed.
        if still_shown and any(entry.id in held for entry in thread.transcript):
            return
    thread.set_state(submission.state)


def _last_user_message(thread: Thread) -> Entry | None:
    return next(filter(is_user, reversed(thread.transcript)), None)
