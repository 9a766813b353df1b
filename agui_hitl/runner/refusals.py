"""Lets a thread go on after a provider has refused its words.

The first refusal fails its run, so that the user learns of it. Later runs withhold what was
refused. A withheld call keeps its place, its name and its outcome, so the model knows what has run.
"""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from itertools import takewhile

import msgspec

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.errors import ModelError
from agui_hitl.core.thread import Run, Thread
from agui_hitl.models.base import Model, ModelEvent, ModelRequest
from agui_hitl.models.withholding import IsWithheld, Pieces, Withholding, message_name

WITHHELD = "[This was left out, because your provider refused it.]"
_NO_ARGUMENTS = '{"note": "The arguments were left out, because your provider refused them."}'
_OUTCOMES = {
    "done": "The call has run. Do not repeat it to see its result.",
    "failed": "The call failed.",
    "unknown": "The call may or may not have taken effect. Check before repeating it.",
}
_FILTERED = "model_content_filter"
# A gateway's firewall refuses suspicious text with a 403, and a lost file gets a 404.
_REFUSALS = (_FILTERED, "model_bad_request", "model_auth", "model_not_found")

_with = msgspec.structs.replace


def stream(thread: Thread, model: Model, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
    """Stream the model's reply, without those words of the history that it refuses."""
    failures, unanswered = _failures(thread), _unanswered(request.history)
    may_search = bool(failures) or len(unanswered) > 1
    question = next(filter(is_user, reversed(request.history)), None)
    withholding = Withholding(
        Pieces("refused_words", partial(_redact, question)),
        model.name,
        model.stream,
        lambda error: may_search and isinstance(error, ModelError) and error.code in _REFUSALS,
        request,
    )
    # What a filter has stopped is not sent again: it may stop a reply that has already begun.
    filtered = failures.count(_FILTERED)
    return withholding.stream(_blamed(unanswered, filtered), rehearse=filtered > 1)


def _failures(thread: Thread) -> list[str | None]:
    """The codes of the runs that failed in a row before this one, unless this one has a turn."""
    latest = (part for part in reversed(thread.parts) if isinstance(part, Run | Turn))
    if not isinstance(next(latest, None), Run):
        return []
    runs = (part for part in latest if isinstance(part, Run))
    return [run.code for run in takewhile(lambda run: run.status == "failed", runs)]


def _unanswered(history: Sequence[Entry]) -> list[Entry]:
    """What the model has not replied to, latest first: user messages, and a turn's results."""
    entries: list[Entry] = []
    for entry in reversed(history):
        if isinstance(entry, Turn):
            return [*entries, entry] if entry.calls else entries
        if is_user(entry):
            entries.append(entry)
    return entries


def _blamed(unanswered: list[Entry], filtered_runs: int) -> list[str]:
    """Name what each filtered run was to answer. The latest user message is always sent."""
    earlier = unanswered[1:] if unanswered and is_user(unanswered[0]) else unanswered
    names = []
    for entry in earlier[:filtered_runs]:
        if isinstance(entry, Message):
            names.append(message_name(entry))
        else:
            names += [_result_name(entry, call) for call in entry.calls]
    return names


def _redact(question: Message | None, entry: Entry, is_withheld: IsWithheld) -> Entry:
    if isinstance(entry, Message):
        is_kept = entry is question or not is_withheld(message_name(entry))
        return entry if is_kept else _with(entry, content=WITHHELD)
    if is_withheld(entry.id):
        # A provider's signature no longer holds for words that were changed.
        calls = [_with(call, arguments=_NO_ARGUMENTS, echo={}) for call in entry.calls]
        entry = _with(entry, text=entry.text and WITHHELD, reasoning="", echo={}, calls=calls)
    calls = [_without_result(c) if is_withheld(_result_name(entry, c)) else c for c in entry.calls]
    return _with(entry, calls=calls) if calls else entry


def _result_name(turn: Turn, call: Call) -> str:
    return f"{turn.id} {call.id}"


def _without_result(call: Call) -> Call:
    outcome = _OUTCOMES.get(call.status, f"The call did not run: it is {call.status}.")
    return _with(call, result=WITHHELD, note=outcome)
