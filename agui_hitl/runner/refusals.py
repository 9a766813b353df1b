"""Lets a thread go on after a provider has refused its words.

The first refusal fails its run, so that the user learns of it. Later runs withhold what was
refused. A withheld call keeps its place, its name and its outcome, so the model knows what has run.
"""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from itertools import takewhile

import msgspec

from agui_hitl.core import notes
from agui_hitl.core.calls import Call, text_part
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.errors import ModelError
from agui_hitl.core.parts import Run
from agui_hitl.core.thread import Thread
from agui_hitl.models.base import Blocked, Model, ModelEvent, ModelRequest
from agui_hitl.models.withholding import (
    ATTACHMENTS,
    IsWithheld,
    Pieces,
    Withholding,
    is_unfinished,
    message_name,
)

WITHHELD = "[This was left out, because your provider refused it.]"
_NO_ARGUMENTS = '{"note": "The arguments were left out, because your provider refused them."}'
_OUTCOMES = {
    "done": "The call has run. Do not repeat it to see its result.",
    "failed": "The call failed.",
    "unknown": "The call may or may not have taken effect. Check before repeating it.",
}
_KEY = "refused_words"
_FILTERED = "model_content_filter"
# A lost file gets a 404.
_REFUSALS = (_FILTERED, "model_bad_request", "model_not_found")

_with = msgspec.structs.replace


def stream(thread: Thread, model: Model, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
    """Stream the model's reply, without those words of the history that it refuses."""
    history, failures = request.history, _failures(thread)
    answered = next((at for at in reversed(range(len(history))) if type(history[at]) is Turn), 0)
    question = next(filter(is_user, reversed(history)), None)
    pieces = Pieces(_KEY, partial(_redact, question))
    return Withholding(pieces, model.name, model.stream, _is_refusal, request).stream(
        may_search=bool(failures) or _shows_trouble(history[answered:]),
        answered=answered,
        # A filter may stop a reply that has already begun.
        rehearse=_FILTERED in failures,
    )


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, Blocked) or (isinstance(error, ModelError) and error.code in _REFUSALS)


def _failures(thread: Thread) -> list[str | None]:
    """The codes of the runs that failed in a row before this one, unless this one has a turn."""
    latest = (part for part in reversed(thread.parts) if isinstance(part, Run | Turn))
    if not isinstance(next(latest, None), Run):
        return []
    runs = (part for part in latest if isinstance(part, Run))
    return [run.code for run in takewhile(lambda run: run.status == "failed", runs)]


def _shows_trouble(latest: Sequence[Entry]) -> bool:
    """Whether the last turn and what follows it show that something went unanswered or unfound."""
    unanswered = sum(bool(e.calls) if isinstance(e, Turn) else is_user(e) for e in latest)
    return unanswered > 1 or any(is_unfinished(entry, _KEY) for entry in latest)


def _redact(question: Message | None, entry: Entry, is_withheld: IsWithheld) -> Entry:
    if isinstance(entry, Message):
        if entry is not question and is_withheld(message_name(entry)):
            entry = _without_text(entry)
        # An adapter does not search within a trial, so attachments are suspects here too.
        return ATTACHMENTS.redact(entry, is_withheld)
    if is_withheld(entry.id):
        # A provider's signature no longer holds for words that were changed.
        echo = {key: marks for key, marks in entry.echo.items() if key == ATTACHMENTS.key}
        calls = [_with(call, arguments=_NO_ARGUMENTS, echo={}) for call in entry.calls]
        entry = _with(entry, text=entry.text and WITHHELD, reasoning="", echo=echo, calls=calls)
    calls = [_redact_call(f"{entry.id} {call.id}", call, is_withheld) for call in entry.calls]
    return _with(entry, calls=calls) if calls else entry


def _without_text(message: Message) -> Message:
    if isinstance(message.content, str) or not is_user(message):
        return _with(message, content=WITHHELD)
    note = text_part(WITHHELD)
    return _with(message, content=[note if p["type"] == "text" else p for p in message.content])


def _redact_call(name: str, call: Call, is_withheld: IsWithheld) -> Call:
    """A result and its note are two pieces, so that neither is lost for the other's sake."""
    if call.note and is_withheld(f"{name} note"):
        openings = [f"{opening}." for opening in notes.openings(call.note)]
        call = _with(call, note="\n".join([*openings, WITHHELD]))
    if is_withheld(name) and not call.is_open:
        # A front-end call is `done` even if it reported an error.
        status = "failed" if (call.note or "").startswith(notes.FRONT_END_FAILED) else call.status
        call = _with(call, result=WITHHELD)
        call.add_note(_OUTCOMES.get(status, f"The call did not run: it is {status}."))
    return call
