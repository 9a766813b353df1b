"""Makes smaller and smaller requests for a history that overflows the model's context.

Only the model knows what fits, so sizes are rough counts of characters. Entries are replaced and
never changed, since they belong to the stored thread. A turn holds its results, so leaving one out
cannot make the history invalid.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from agui_hitl.core import background
from agui_hitl.core.calls import Call, flattened, left_out, text_of, told_parts
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.jsontext import Json
from agui_hitl.core.notices import Notice
from agui_hitl.core.values import shorten
from agui_hitl.models.base import ModelRequest

NOTICE = (
    "This conversation is too long for your context, so parts of it are cut short or left out. "
    "A call that you cannot see may already have run."
)
_SHARES = (0.75, 0.65, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0)
"""How much of the last try each try keeps. Most histories overflow by little, a few by far."""
_LEAST_HISTORY = 1_000
_LEAST_TEXT = 200
_CUT_MARK = 50
"""Room for the words with which `shorten` ends a text."""
_OVERHEAD = 20
_ATTACHMENT = 4_000
_TOO_LARGE = "it is too large"
_NO_ARGUMENTS = '{"note": "The arguments are too long to show."}'

_with = msgspec.structs.replace


def smaller_requests(request: ModelRequest) -> Iterator[ModelRequest]:
    """Yield a bounded number of requests, each of which shows the model less than the last."""
    instructions = "\n\n".join(filter(None, [request.instructions, NOTICE]))
    size = budget = sum(map(_size, request.history))
    for share in _SHARES:
        budget = max(int(min(budget, size) * share), _LEAST_HISTORY)
        fitted = _Fitting(request.history, budget)
        if fitted.size < size:
            size = fitted.size
            yield replace(request, instructions=instructions, history=fitted.history)


class _Fitting:
    """A history that is brought down to a budget, by giving up what matters least first."""

    def __init__(self, history: Sequence[Entry], budget: int) -> None:
        self._entries = dict(enumerate(history))
        self._budget = budget
        self._last = len(history) - 1
        self._question = max((at for at, e in enumerate(history) if is_user(e)), default=0)
        self._last_turn = max((at for at, e in enumerate(history) if type(e) is Turn), default=-1)
        question = self._entries.get(self._question)
        self._reported = question.call_ids if isinstance(question, Notice) else ()
        self._needed = {self._question, *background.places_of(history, self._reported)}
        if self._last_turn > self._question:
            self._needed.add(self._last_turn)
        self.size = sum(map(_size, history))
        self._shorten_results()
        self._shorten_bulky_entries()
        self._drop_older_entries()
        self._shorten_the_rest()

    @property
    def history(self) -> list[Entry]:
        return list(self._entries.values())

    @property
    def _excess(self) -> int:
        return self.size - self._budget

    def _shorten_results(self) -> None:
        turns = {at: e for at, e in self._entries.items() if isinstance(e, Turn) and e.calls}
        calls = {at: list(turn.calls) for at, turn in turns.items()}
        by_age_and_size = [
            ((self._last - at + 1) * _told_size(call), at, number)
            for at in calls
            for number, call in enumerate(calls[at])
        ]
        for _, at, number in sorted(by_age_and_size, reverse=True):
            if self._excess <= 0:
                break
            call = calls[at][number]
            # A model that cannot read the result that it has just asked for would ask again.
            is_awaited = at == self._last_turn > self._question
            least = self._budget // 2 // len(calls[at]) if is_awaited else 0
            if call.id in self._reported:
                least = self._budget // 4 // len(self._reported)
            size, noted = _told_size(call), len(call.told) - len(text_of(call.result))
            shorter = _clip_result(call, max(size - noted - self._excess, least))
            calls[at][number] = shorter
            self.size -= size - _told_size(shorter)
        for at, turn in turns.items():
            self._entries[at] = _with(turn, calls=calls[at])

    def _shorten_bulky_entries(self) -> None:
        """One pasted book must not take with it everything that was said before."""
        limit = self._budget // 4
        for at, entry in self._entries.items():
            if self._excess > 0 and at < self._question and _is_spoken(entry):
                self._shorten(at, limit)

    def _drop_older_entries(self) -> None:
        spoken = [at for at, entry in self._entries.items() if _is_spoken(entry)]
        standing = [at for at, entry in self._entries.items() if not _is_spoken(entry)]
        for at in spoken:
            # An exchange goes whole, since some providers want a user message first.
            if self._excess <= 0 and (at >= self._question or is_user(self._entries[at])):
                break
            if at not in self._needed:
                self._drop(at)
        # System messages go only once they crowd out the conversation itself.
        taken = sum(_size(self._entries[at]) for at in standing)
        # The one that opens the thread is the client's prompt, and the others report events.
        for at in sorted(standing[:-1], key=lambda at: at == 0):
            if self._excess > 0 and taken > self._budget // 2:
                taken -= self._drop(at)

    def _shorten_the_rest(self) -> None:
        fair_share = self._budget // max(len(self._entries), 1)
        for at in sorted(self._entries, key=lambda at: at == self._question):
            if self._excess > 0:
                self._shorten(at, max(_size(self._entries[at]) - self._excess, fair_share))

    def _shorten(self, at: int, limit: int) -> None:
        entry = self._entries[at]
        if (size := _size(entry)) > limit:
            room = limit - _OVERHEAD
            shorter = (
                _clip_turn(entry, room) if isinstance(entry, Turn) else _clip_message(entry, room)
            )
            self._entries[at] = shorter
            self.size += _size(shorter) - size

    def _drop(self, at: int) -> int:
        size = _size(self._entries.pop(at))
        self.size -= size
        return size


def _is_spoken(entry: Entry) -> bool:
    return isinstance(entry, Turn) or entry.role == "user"


def _size(entry: Entry) -> int:
    if isinstance(entry, Turn):
        calls = sum(_OVERHEAD + len(call.arguments) + _told_size(call) for call in entry.calls)
        return _OVERHEAD + len(entry.text) + len(entry.reasoning) + calls
    content = entry.content
    return _OVERHEAD + (len(content) if isinstance(content, str) else sum(map(_part_size, content)))


def _told_size(call: Call) -> int:
    return sum(map(_part_size, parts)) if (parts := told_parts(call)) else len(call.told)


def _part_size(part: Json) -> int:
    if part["type"] == "text":
        return len(part["text"])
    # An image costs about the same however many bytes it has.
    return (
        _ATTACHMENT if part["type"] == "image" else max(_ATTACHMENT, len(part["source"]["value"]))
    )


def _clip(text: str, limit: int) -> str:
    limit = max(limit, _LEAST_TEXT)
    return text if len(text) <= limit else shorten(text, limit - _CUT_MARK)


def _clip_message(message: Message, limit: int) -> Message:
    """Shorten the text, and keep those attachments for which there is room beside it."""
    text = _clip(text_of(message.content), limit)
    if isinstance(message.content, str):
        return _with(message, content=text)
    parts, room = [{"type": "text", "text": text}] if text else [], limit - len(text)
    for part in message.content:
        if part["type"] == "text":
            continue
        if _part_size(part) > room:
            part = {"type": "text", "text": left_out(part, _TOO_LARGE)}
        parts.append(part)
        room -= _part_size(part)
    return _with(message, content=parts)


def _clip_turn(turn: Turn, limit: int) -> Turn:
    each = limit // (len(turn.calls) + 1)
    text, reasoning = _clip(turn.text, each), _clip(turn.reasoning, each)
    # A provider's signature no longer holds for words that were changed.
    echo = turn.echo if (text, reasoning) == (turn.text, turn.reasoning) else {}
    calls = [_clip_call(call, each) for call in turn.calls]
    return _with(turn, text=text, reasoning=reasoning, echo=echo, calls=calls)


def _clip_call(call: Call, limit: int) -> Call:
    arguments = call.arguments if len(call.arguments) <= max(limit, _LEAST_TEXT) else _NO_ARGUMENTS
    return _with(_clip_result(call, limit), arguments=arguments)


def _clip_result(call: Call, limit: int) -> Call:
    if _told_size(call) <= limit:
        return call
    return _with(call, result=_clip(flattened(call.result, _TOO_LARGE), limit))
