"""Finds the pieces of a history that a provider refuses, and goes on without them.

What is refused stays in the thread, and would fail every later request. Providers seldom say which
piece it is, so trial requests find out. The reply's echo then remembers it, on any worker.
"""

import logging
from collections import deque
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

import msgspec

from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import derived_id, well_formed
from agui_hitl.models.base import ModelEvent, ModelRequest, Reply

Send = Callable[[ModelRequest], AsyncGenerator[ModelEvent, None]]
IsWithheld = Callable[[str], bool]
"""Is given the name of a piece, which is the same in every request on the thread."""

_MAX_TRIALS = 24
_REHEARSED_EVENTS = 2_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pieces:
    """A kind of piece that can be withheld.

    Attributes:
        key: The key under which an echo lists the refused pieces.
        redact: Asks about each piece of an entry, and puts a note in place of those withheld.
        forgives: Whether a lone suspect is tried again on the next turn.
    """

    key: str
    redact: Callable[[Entry, IsWithheld], Entry]
    forgives: bool = False


class Withholding:
    """Gets one reply, with as little of the history withheld as the provider allows."""

    def __init__(
        self,
        pieces: Pieces,
        model: str,
        send: Send,
        is_refusal: Callable[[Exception], bool],
        request: ModelRequest,
    ) -> None:
        self._pieces, self._model, self._send, self._is_refusal = pieces, model, send, is_refusal
        history, self._known = _take_marks(request.history, pieces.key)
        self._request = replace(request, history=history) if self._known else request

    async def stream(
        self, presumed: Iterable[str] = (), rehearse: bool = False
    ) -> AsyncGenerator[ModelEvent, None]:
        """Stream the reply.

        Args:
            presumed: The names of pieces to withhold from the start.
            rehearse: Whether to read trial replies through, for a refusal that comes in the middle.
        """
        withheld = learnt = {self._mark(name) for name in presumed}
        has_begun = has_searched = False
        while True:
            try:
                if rehearse and not has_searched:
                    await self._try(withheld, rehearse)
                async with aclosing(self._send(self._without(withheld))) as events:
                    async for event in events:
                        has_begun = True
                        yield self._marked(event, learnt) if isinstance(event, Reply) else event
                return
            except Exception as error:
                # What the client has already seen cannot be taken back.
                if has_begun or has_searched or not self._is_refusal(error):
                    raise
                suspects = [mark for mark in self._marks() if mark not in self._known]
                if withheld.issuperset(suspects):
                    raise
            has_searched = True
            if len(suspects) == 1 and self._pieces.forgives:
                withheld = set(suspects)
            else:
                withheld = learnt = await self._search(suspects, rehearse)
            logger.warning(
                "The provider refused a request. Trying again without %d of its pieces.",
                len(withheld),
            )

    async def _search(self, suspects: list[str], rehearse: bool) -> set[str]:
        """Withhold every suspect, and let them back in by halves. The latest go back first."""
        withheld = set(suspects)
        await self._try(withheld, rehearse)  # If this is refused too, the fault lies elsewhere.
        groups = deque(_halves(suspects[::-1]))
        for _ in range(_MAX_TRIALS):
            if not groups:
                break
            group = groups.popleft()
            try:
                await self._try(withheld.difference(group), rehearse)
            except Exception as error:
                if not self._is_refusal(error):
                    raise
                if len(group) > 1:
                    groups += _halves(group)
            else:
                withheld.difference_update(group)
        return withheld

    async def _try(self, withheld: Collection[str], rehearse: bool) -> None:
        """Send a request only to learn whether it is refused. Its reply is thrown away."""
        async with aclosing(self._send(self._without(withheld))) as events:
            for _ in range(_REHEARSED_EVENTS if rehearse else 1):
                if await anext(events, None) is None:
                    return

    def _marked(self, reply: Reply, learnt: set[str]) -> Reply:
        """Each reply repeats the marks, since the model may not be shown the earlier turns."""
        marks = learnt | self._known.intersection(self._marks() if self._known else ())
        echo = {**reply.echo, self._pieces.key: sorted(marks)} if marks else reply.echo
        return replace(reply, echo=echo)

    def _marks(self) -> list[str]:
        """The mark of each piece of the history, oldest first."""
        names: list[str] = []

        def note(name: str) -> bool:
            names.append(name)
            return False

        for entry in self._request.history:
            self._pieces.redact(entry, note)
        return [self._mark(name) for name in names]

    def _without(self, withheld: Collection[str]) -> ModelRequest:
        if not (marks := self._known.union(withheld)):
            return self._request
        history = [
            self._pieces.redact(entry, lambda name: self._mark(name) in marks)
            for entry in self._request.history
        ]
        return replace(self._request, history=history)

    def _mark(self, name: str) -> str:
        """Another model may well take what this one refuses."""
        return derived_id(well_formed(f"{self._model} {name}"))


def message_name(message: Message) -> str:
    """An edit gives a message a new name, and so a new chance."""
    return f"{message.id} {message.earlier_digests[-1:]}"


def attachment_note(part: Json) -> str:
    return f"[An attachment ({part['type']}) was left out: it cannot be sent to you.]"


def _redact_attachments(entry: Entry, is_withheld: IsWithheld) -> Entry:
    if isinstance(entry, Turn) or entry.role != "user" or isinstance(entry.content, str):
        return entry
    parts = [
        {"type": "text", "text": attachment_note(part)}
        # With its size, since a message that is cut short to fit has its parts in other places.
        if part["type"] != "text"
        and is_withheld(f"{message_name(entry)} {at} {len(part['source']['value'])}")
        else part
        for at, part in enumerate(entry.content)
    ]
    return msgspec.structs.replace(entry, content=parts)


ATTACHMENTS = Pieces("refused_attachments", _redact_attachments, forgives=True)


def _take_marks(history: Sequence[Entry], key: str) -> tuple[list[Entry], set[str]]:
    """Take the marks out of the echoes. They may have come from a client, in any shape."""
    entries, marks = list(history), set[str]()
    for at, entry in enumerate(entries):
        if type(entry) is Turn and entry.echo and isinstance(listed := entry.echo.get(key), list):
            marks.update(mark for mark in listed if isinstance(mark, str))
            echo = {name: value for name, value in entry.echo.items() if name != key}
            entries[at] = msgspec.structs.replace(entry, echo=echo)
    return entries, marks


def _halves(group: list[str]) -> list[list[str]]:
    middle = len(group) // 2
    return [half for half in (group[:middle], group[middle:]) if half]
