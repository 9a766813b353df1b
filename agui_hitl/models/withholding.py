"""Finds the pieces of a history that a provider refuses, and goes on without them.

What is refused stays in the thread, and would fail every later request. Providers seldom say which
piece it is, so trial requests find out. The reply's echo then remembers it, on any worker.
"""

import logging
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, fields, replace
from functools import partial

import msgspec

from agui_hitl.core.calls import Call, left_out, text_part
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import derived_id, well_formed
from agui_hitl.models.base import ModelEvent, ModelRequest, Reply
from agui_hitl.models.search import Budget, Search

Send = Callable[[ModelRequest], AsyncGenerator[ModelEvent, None]]
IsWithheld = Callable[[str], bool]
"""Is given the name of a piece, which is the same in every request on the thread."""

_UNFINISHED = "unfinished"
"""Stands among the marks of a reply whose search ran out of trials."""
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


@dataclass(frozen=True, slots=True)
class _Nested(ModelRequest):
    """Keeps the searches of the runner and of an adapter from multiplying each other's trials."""

    budget: Budget = field(default_factory=Budget)
    is_trial: bool = False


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
        self._budget = request.budget if isinstance(request, _Nested) else Budget()
        self._is_trial = isinstance(request, _Nested) and request.is_trial

    async def stream(
        self, *, may_search: bool = True, answered: int = 0, rehearse: bool = False
    ) -> AsyncGenerator[ModelEvent, None]:
        """Stream the reply.

        Args:
            may_search: Whether a refusal starts a search. If not, only what is known is withheld.
            answered: How many of the first entries the provider has accepted before.
            rehearse: Whether to read trial replies through, for a refusal that comes in the middle.
        """
        withheld, learnt = set[str](), set[str]()
        has_begun = False
        while True:
            try:
                if rehearse and may_search:
                    await self._try(withheld, rehearse)
                request = self._without(withheld)
                if may_search or not self._budget.left:
                    request = self._nested(request)
                async with aclosing(self._send(request)) as events:
                    async for event in events:
                        has_begun = True
                        yield self._marked(event, learnt) if isinstance(event, Reply) else event
                return
            except Exception as error:
                # What the client has already seen cannot be taken back.
                if has_begun or not may_search or not self._is_refusal(error):
                    raise
                if not (suspects := self._suspects(self._request.history)):
                    raise
                if self._is_trial:
                    # The search that sent this would take a 5xx about an attachment for an outage.
                    raise ModelError("A trial was refused.", code="model_bad_request") from None
                if not self._budget.left:
                    raise
            may_search = False
            if len(suspects) == 1 and self._pieces.forgives:
                self._budget.spend()
                withheld = set(suspects)
            else:
                withheld, learnt = await self._search(suspects, answered, rehearse)
            logger.warning(
                "The provider refused a request. Trying again without %d of its pieces.",
                len(withheld),
            )

    async def _search(
        self, suspects: list[str], answered: int, rehearse: bool
    ) -> tuple[set[str], set[str]]:
        """Return what to withhold from this reply, and the marks to store with it."""
        await self._try(suspects, rehearse)  # If this is refused too, the fault lies elsewhere.
        old = len(self._suspects(self._request.history[:answered]))
        search = Search(partial(self._accepts_without, rehearse=rehearse), suspects)
        # The latest go back first, in case they are refused only for their size together.
        await search.run(suspects[:old][::-1], suspects[old:][::-1])
        self._budget.left = 0
        is_finished = search.withheld == search.proven
        return search.withheld, search.proven if is_finished else {*search.proven, _UNFINISHED}

    async def _accepts_without(self, withheld: Collection[str], rehearse: bool) -> bool:
        try:
            await self._try(withheld, rehearse)
        except Exception as error:
            if not self._is_refusal(error):
                raise
            return False
        return True

    async def _try(self, withheld: Collection[str], rehearse: bool) -> None:
        """Send a request only to learn whether it is refused. Its reply is thrown away."""
        self._budget.spend()
        trial = self._nested(self._without(withheld), is_trial=True)
        async with aclosing(self._send(trial)) as events:
            for _ in range(_REHEARSED_EVENTS if rehearse else 1):
                if await anext(events, None) is None:
                    return

    def _nested(self, request: ModelRequest, is_trial: bool = False) -> ModelRequest:
        given = {each.name: getattr(request, each.name) for each in fields(ModelRequest)}
        return _Nested(**given, budget=self._budget, is_trial=is_trial)

    def _marked(self, reply: Reply, learnt: set[str]) -> Reply:
        """Each reply repeats the marks, since the model may not be shown the earlier turns."""
        history = self._request.history if self._known else ()
        marks = learnt | self._known.intersection(self._marks(history))
        echo = {**reply.echo, self._pieces.key: sorted(marks)} if marks else reply.echo
        return replace(reply, echo=echo)

    def _suspects(self, history: Sequence[Entry]) -> list[str]:
        return [mark for mark in self._marks(history) if mark not in self._known]

    def _marks(self, history: Sequence[Entry]) -> list[str]:
        """The mark of each piece of the history, oldest first."""
        names: list[str] = []

        def note(name: str) -> bool:
            names.append(name)
            return False

        for entry in history:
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


def is_unfinished(entry: Entry, key: str) -> bool:
    """Whether this is a turn that went without more than its search could prove."""
    return _UNFINISHED in _take_marks([entry], key)[1]


def message_name(message: Message) -> str:
    """An edit gives a message a new name, and so a new chance."""
    return f"{message.id} {message.earlier_digests[-1:]}"


def attachment_note(part: Json) -> str:
    return left_out(part, "it cannot be sent to you")


def _redact_attachments(entry: Entry, is_withheld: IsWithheld) -> Entry:
    if isinstance(entry, Turn):
        calls = [_redact_result(f"{entry.id} {call.id}", call, is_withheld) for call in entry.calls]
        return msgspec.structs.replace(entry, calls=calls) if calls else entry
    if entry.role != "user" or isinstance(entry.content, str):
        return entry
    parts = _redact_parts(message_name(entry), entry.content, is_withheld)
    return msgspec.structs.replace(entry, content=parts)


def _redact_result(name: str, call: Call, is_withheld: IsWithheld) -> Call:
    if isinstance(call.result, str):
        return call
    return msgspec.structs.replace(call, result=_redact_parts(name, call.result, is_withheld))


def _redact_parts(name: str, parts: list[Json], is_withheld: IsWithheld) -> list[Json]:
    return [
        text_part(attachment_note(part))
        # With its size, since a message that is cut short to fit has its parts in other places.
        if part["type"] != "text" and is_withheld(f"{name} {at} {len(part['source']['value'])}")
        else part
        for at, part in enumerate(parts)
    ]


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
